"""Shading behind a plot's curves and labelled marks over them, each painted as one item."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from PyQt5.QtCore import QLineF, QPointF, QRectF, Qt
from PyQt5.QtGui import QColor, QPainter, QPen
from PyQt5.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from rtlms_gui import theme

T = TypeVar("T")
LINE_HEIGHT = 14


@dataclass(frozen=True)
class Band:
    left: float
    right: float
    colour: str
    opacity: float


@dataclass(frozen=True)
class Mark:
    """A ring at (x, y), or without y a line across the plot."""

    x: float
    text: str
    colour: str
    y: float | None = None
    solid: bool = False
    below: bool = False  # where a ring's label goes


class Layer(QGraphicsItem, Generic[T]):
    """Places in the data's units, painted in pixels so that text and lines keep their size."""

    z = 0.0

    def __init__(self, box: Any) -> None:
        super().__init__(box)
        self._box = box
        self.items: Sequence[T] = ()
        self.setZValue(self.z)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        box.sigResized.connect(lambda: self.prepareGeometryChange())

    def set(self, items: Sequence[T]) -> None:
        if items != self.items:
            self.items = items
            self.update()

    def boundingRect(self) -> QRectF:
        return QRectF(self._box.rect())

    def paint(
        self,
        painter: QPainter | None,
        option: QStyleOptionGraphicsItem | None,
        widget: QWidget | None = None,
    ) -> None:
        assert painter is not None
        self.draw(painter, self.boundingRect())

    def draw(self, painter: QPainter, area: QRectF) -> None:
        raise NotImplementedError

    def _pixel(self, axis: int, value: float, length: float) -> float:
        low, high = self._box.state["viewRange"][axis]
        return float((value - low) / (high - low) * length)


class Bands(Layer[Band]):
    z = -200.0

    def draw(self, painter: QPainter, area: QRectF) -> None:
        for band in self.items:
            left = max(self._pixel(0, band.left, area.width()), -1)
            right = min(self._pixel(0, band.right, area.width()), area.width())
            if right >= left:
                place = QRectF(left, 0, max(right - left, 1), area.height())
                painter.fillRect(place, theme.faded(band.colour, band.opacity))


class Marks(Layer[Mark]):
    """A label that would cover that of an earlier mark moves aside, or else is left out."""

    z = 200.0

    def draw(self, painter: QPainter, area: QRectF) -> None:
        painter.setFont(theme.font(10))
        labels: list[tuple[QRectF, Mark]] = []
        for mark in self.items:
            x = self._pixel(0, mark.x, area.width())
            if not 0 <= x <= area.width():
                continue
            if mark.y is None:
                style = Qt.PenStyle.SolidLine if mark.solid else Qt.PenStyle.DotLine
                painter.setPen(QPen(theme.faded(mark.colour, 0.8), 1, style))
                painter.drawLine(QLineF(x, 0, x, area.height()))
                tops = [1.0, 1.0 + LINE_HEIGHT]
            else:
                y = area.height() - self._pixel(1, mark.y, area.height())
                sign = 1 if mark.below else -1
                tops = [y - LINE_HEIGHT / 2 + sign * LINE_HEIGHT * row for row in (1, 2, 3, 4, 0)]
            width = painter.fontMetrics().horizontalAdvance(mark.text) + 6
            left = x + 3 if x + 3 + width < area.width() else x - 3 - width
            places = [QRectF(left, top, width, LINE_HEIGHT) for top in tops if mark.text]
            free = [
                place
                for place in places
                if area.contains(place) and not any(place.intersects(taken) for taken, _ in labels)
            ]
            labels += [(place, mark) for place in free[:1]]
            if mark.y is not None and 0 <= y <= area.height():
                self._ring(painter, QPointF(x, y), mark.colour, free[0].center().y() if free else y)
        for place, mark in labels:
            painter.fillRect(place, theme.faded(theme.PLOT, 0.75))
            painter.setPen(QColor(mark.colour))
            painter.drawText(place, Qt.AlignmentFlag.AlignCenter, mark.text)

    @staticmethod
    def _ring(painter: QPainter, centre: QPointF, colour: str, label_y: float) -> None:
        painter.save()
        painter.setPen(QPen(theme.faded(colour, 0.5), 1))
        painter.drawLine(centre, QPointF(centre.x(), label_y))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(theme.TEXT), 1))
        painter.drawEllipse(centre, 3, 3)
        painter.restore()
