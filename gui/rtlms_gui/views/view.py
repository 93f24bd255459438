"""What all views share: a legend, a cursor read-out, and drawing only when something changed."""

import html
import math
from collections.abc import Hashable, Iterable
from functools import partial

import numpy as np
from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QFrame, QLabel, QWidget

from rtlms.analysis.curves import envelope
from rtlms.arrays import Floats
from rtlms_gui import theme
from rtlms_gui.model.analyst import Needs
from rtlms_gui.model.scene import Scene
from rtlms_gui.model.wording import in_window_terms
from rtlms_gui.views.cursor import CursorTable, Reading
from rtlms_gui.views.plot import Plot, Span
from rtlms_gui.widgets import column, label, row, yielding

Legend = list[tuple[str, str]]
#: More microphones would crowd the rest out of the legend. The meters have their colours.
MAX_OTHERS_NAMED = 3


class View(QFrame):
    """One plot, or several above one another that share their x axis."""

    #: Its name in the menu and on its tab, and the key that turns to it.
    title = tab = key = ""
    tip = ""
    handling = "Scroll to zoom, drag to pan, double-click to fit."
    #: How much height it wants, beside other views.
    wish = 1.0

    def __init__(self, *plots: Plot) -> None:
        super().__init__()
        self.setObjectName("plots")
        self.plots = plots
        #: The view's own controls by the names under which they are remembered.
        self.options: dict[str, QWidget] = {}
        #: Those that are not remembered.
        self.tools: list[QWidget] = []
        self.scene = Scene()
        self.legend = QLabel()
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self.legend.setFont(theme.font(11))
        yielding(self.legend)
        self.cursor_text = label()
        self.cursor_text.setFont(theme.figures(11))
        #: Stands in the middle of the view while it has nothing to draw.
        self.hint = label(wrap=True)
        self.hint.setParent(plots[0].widget)
        self.hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.hint.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hint.setStyleSheet(f"color: {theme.MUTED}; font-size: 13px; background: transparent")
        self.hint.hide()
        strip = row(self.legend, self.cursor_text, grows=self.legend)
        strip.setContentsMargins(10, 5, 14, 0)
        self.body = column(strip, spacing=0)
        self.setLayout(self.body)
        #: Follows the pointer while there is more than one curve to read.
        self.table = CursorTable(self)
        self._drawn: Hashable = None
        self._pointer: tuple[Plot, float, float] | None = None
        for plot in plots:
            self.body.addWidget(plot.widget, 1)
            plot.moved.connect(partial(self._moved, plot))
            plot.pointed.connect(partial(self._pointed, plot))

    @property
    def needs(self) -> Needs:
        return Needs()

    def suits(self, scene: Scene) -> bool:
        """Whether its tab is offered."""
        return True

    def offers(self, control: QWidget, scene: Scene) -> bool:
        """Whether one of its options and tools is of use."""
        return True

    def depends_on(self, scene: Scene) -> Hashable:
        """A value that changes whenever the picture would."""
        return scene.analysed

    def draw(self, scene: Scene) -> Legend:
        raise NotImplementedError

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        """The data's values under the cursor."""
        raise NotImplementedError

    def readings(self, x: float) -> Iterable[Reading]:
        """Those of every curve."""
        return ()

    def table_bottom(self) -> int:
        """The cursor's table stands low in the first plot, where curves seldom are."""
        return int(self.plots[0].widget.y() + self.plots[0].box.geometry().bottom())

    def caveat(self, scene: Scene) -> str:
        return scene.caveat

    def show_scene(self, scene: Scene) -> None:
        key = scene.idle, self.caveat(scene), self.depends_on(scene)
        self.scene = scene
        if key == self._drawn:
            return
        self._drawn = key
        for plot in self.plots:
            plot.begin()
        self.hint.clear()
        legend = self.draw(scene)
        for plot in self.plots:
            plot.end()
        others = {trace.name for trace in scene.traces if trace.role == "other"}
        if len(others) > MAX_OTHERS_NAMED:
            legend = [entry for entry in legend if entry[0] not in others]
        keys = [_key(*entry) for entry in legend]
        if caveat := self.caveat(scene):
            keys.insert(0, _coloured(caveat, theme.WARNING))
        self.legend.setText("&nbsp;&nbsp;&nbsp;".join(keys))
        self.hint.setGeometry(self.plots[0].widget.rect().adjusted(100, 0, -60, 0))
        self.hint.setVisible(bool(self.hint.text()))
        self._read_out()

    def say(self, hint: str) -> None:
        """Explain, from `draw`, why the plot is empty."""
        self.hint.setText(self.scene.idle or in_window_terms(hint))

    def invalidate(self) -> None:
        self._drawn = None

    def follow_x(self, span: Span) -> None:
        for plot in self.plots:
            plot.follow(x=span)

    def _moved(self, moved: Plot) -> None:
        for plot in self.plots:
            if plot is not moved:
                plot.match(moved)
        self.invalidate()

    def _pointed(self, plot: Plot, point: tuple[float, float] | None) -> None:
        self._pointer = (plot, *point) if point else None
        self._read_out()

    def _read_out(self) -> None:
        self.cursor_text.setText(self.read_out(*self._pointer) if self._pointer else "")
        readings = [*self.readings(self._pointer[1])] if self._pointer else []
        if self._pointer and len(readings) > 1:
            plot, x, _ = self._pointer
            self.table.show_beside(readings, plot.place_in(self, x), self.table_bottom())
        else:
            self.table.hide()


def _key(name: str, colour: str) -> str:
    return f"{_coloured('■', colour)}&nbsp;{_coloured(name, theme.MUTED)}"


def _coloured(text: str, colour: str) -> str:
    return f'<font color="{colour}">{html.escape(text).replace(" ", "&nbsp;")}</font>'


def columns(plot: Plot, width: float) -> int:
    """How many of the screen's pixels a stretch of x covers."""
    left, right = plot.x_span
    return math.ceil(plot.pixels * width / (right - left))


def reduced(
    plot: Plot, first: float, step: float, values: Floats, pixels: float = 1
) -> tuple[Floats, Floats, Floats]:
    """The visible part of evenly spaced values: x, the least and the greatest at each pixel."""
    left, right = ((edge - first) / step for edge in plot.x_span)
    # One more point on each side takes the line to the plot's edges.
    start, stop = max(math.floor(left), 0), min(math.ceil(right) + 1, len(values))
    if start >= stop:
        return np.empty(0), np.empty(0), np.empty(0)
    _, low, high = envelope(values[start:stop], columns(plot, (stop - start) * step / pixels))
    # Evenly spaced, since the runs' own centres would leave some pixels blank.
    index = start - 0.5 + (np.arange(len(low)) + 0.5) * (stop - start) / len(low)
    return first + index * step, low, high


def zigzag(x: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """One line through each pixel's extremes, which looks like the line through every value."""
    y = np.column_stack([low, high])
    y[1::2] = y[1::2, ::-1]
    return np.repeat(x, 2), y.ravel()


def extent(arrays: Iterable[Floats]) -> Span | None:
    """The least and the greatest finite value, if there is one."""
    values = np.concatenate([np.empty(0), *arrays])
    values = values[np.isfinite(values)]
    return (float(values.min()), float(values.max())) if len(values) else None


def nearest(x: Floats, to: float) -> int:
    return int(np.abs(x - to).argmin())
