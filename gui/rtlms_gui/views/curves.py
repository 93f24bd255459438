"""All the lines of a plot, painted as one item.

An item of pyqtgraph's for each line costs more in bookkeeping than the painting does.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PyQt5 import sip
from PyQt5.QtCore import QPointF, QRectF, Qt
from PyQt5.QtGui import QPainter, QPen, QTransform

from rtlms.arrays import Floats
from rtlms.snapshot import SILENCE_DB
from rtlms_gui import theme
from rtlms_gui.views.annotations import Layer

BOLD_WIDTH, MAX_BOLD_POINTS = 1.4, 620
FILL_OPACITY = 0.28
#: Qt fills many narrow shapes faster than one wide one.
FILL_POINTS = 64


def _points(x: Floats, y: Floats) -> Any:
    """An array of Qt's points, filled without a loop."""
    points = sip.array(QPointF, len(x))  # type: ignore[call-arg,var-annotated]
    if len(x):
        pairs = np.frombuffer(sip.voidptr(points, 16 * len(x))).reshape(-1, 2)  # type: ignore[call-overload,arg-type]
        pairs[:, 0], pairs[:, 1] = x, y
    return points


@lru_cache(256)
def _pen(colour: str, opacity: float, width: float) -> QPen:
    """A wide line is opaque, as its pieces overlap."""
    pen = QPen((theme.faded if width == 1 else theme.dimmed)(colour, opacity), width)
    pen.setCosmetic(True)
    return pen


class Curve:
    """A line in the data's units. It breaks where y is NaN, and after a point that is not `joined`.

    A bold line is smooth, and so slow to paint that a long one is drawn plain all the same.
    """

    def __init__(
        self,
        x: Floats,
        y: Floats,
        colour: str,
        opacity: float = 1.0,
        *,
        bold: bool = False,
        filled: bool = False,
        joined: NDArray[np.bool_] | None = None,
    ) -> None:
        self.x, self.y, self.colour, self._opacity = x, y, colour, opacity
        self._bold = bold and len(x) <= MAX_BOLD_POINTS
        known = np.isfinite(y)
        self._in_pieces = self._bold or joined is not None or not known.all()
        if self._in_pieces:
            links = known[:-1] & known[1:]
            starts = (links if joined is None else links & joined[: len(links)]).nonzero()[0]
            ends = (starts[:, None] + (0, 1)).ravel()
            self._points = _points(x[ends], y[ends])
        else:
            self._points = _points(x, y)
        self._fills: list[Any] = []
        for first in range(0, len(x) - 1, FILL_POINTS) if filled else ():
            xs, ys = (each[first : first + FILL_POINTS + 1] for each in (x, np.fmax(y, SILENCE_DB)))
            floor = SILENCE_DB, SILENCE_DB
            self._fills.append(_points(np.append(xs, xs[[-1, 0]]), np.append(ys, floor)))

    def paint(self, painter: QPainter, pixel_ratio: float) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, self._bold)
        if self._fills:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.faded(self.colour, FILL_OPACITY * self._opacity))
            for shape in self._fills:
                painter.drawPolygon(shape)
        painter.setPen(
            _pen(self.colour, self._opacity, BOLD_WIDTH * pixel_ratio if self._bold else 1)
        )
        if len(self._points):
            (painter.drawLines if self._in_pieces else painter.drawPolyline)(self._points)


class Curves(Layer[Curve]):
    """The later ones lie on top."""

    z = 1.0

    def draw(self, painter: QPainter, area: QRectF) -> None:
        (left, right), (low, high) = self._box.state["viewRange"]
        across, up = area.width() / (right - left), area.height() / (high - low)
        painter.setTransform(QTransform(across, 0, 0, -up, -left * across, high * up), True)
        ratio = device.devicePixelRatioF() if (device := painter.device()) else 1.0
        for curve in self.items:
            curve.paint(painter, ratio)
