"""One set of axes with its curves."""

import math
from typing import Any

import pyqtgraph as pg
from PyQt5.QtCore import QEvent, QObject, QPointF, Qt, pyqtSignal
from PyQt5.QtWidgets import QWidget

from rtlms.arrays import Floats
from rtlms_gui import theme
from rtlms_gui.views.annotations import Bands, Marks
from rtlms_gui.views.axes import Axis
from rtlms_gui.views.curves import Curve, Curves

AXIS_WIDTH = 56
#: Left, top, right and bottom.
MARGINS = (4, 4, 14, 3)
Span = tuple[float, float]


class Box(pg.ViewBox):  # type: ignore[misc]
    """Where it scrubs, a plain drag tells its x, and one with Shift or the middle button pans."""

    scrubbed = pyqtSignal(float)
    scrubs = False

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        if self.scrubs and event.button() == Qt.MouseButton.LeftButton and not event.modifiers():
            event.accept()
            self.scrubbed.emit(self.mapSceneToView(event.scenePos()).x())
        else:
            super().mouseDragEvent(event, axis)


class Plot(QObject):
    """Axes that follow the data until the user zooms, and again after a double click.

    A view draws by calling `curve` between `begin` and `end`, or by adding to `drawn`.
    """

    #: The visible range or the size changed, so the curves need reducing again.
    moved = pyqtSignal()
    #: The x of a click, or of each step of a drag that scrubs.
    clicked = pyqtSignal(float)
    #: x and y under the pointer, or None when it leaves.
    pointed = pyqtSignal(object)

    def __init__(self, y_title: str, bottom: Axis | None = None, left: Axis | None = None) -> None:
        super().__init__()
        axes = {"bottom": bottom or Axis(None), "left": left or Axis("", "left")}
        self.box = Box(enableMenu=False)
        self.widget = pg.PlotWidget(
            background=theme.PLOT, enableMenu=False, axisItems=axes, viewBox=self.box
        )
        self.widget.setAcceptDrops(False)
        self.widget.setMinimumHeight(50)
        self.item = self.widget.getPlotItem()
        self.item.hideButtons()
        self.item.layout.setContentsMargins(*MARGINS)
        self.box.disableAutoRange()
        self.box.setMouseEnabled(x=True, y=False)
        self.item.getAxis("left").setWidth(AXIS_WIDTH)
        self.set_y_title(y_title)
        self.bands = Bands(self.box)
        self.marks = Marks(self.box)
        self.zoomed = False
        self._curves = Curves(self.box)
        self.drawn: list[Curve] = []
        self._hairline = self.add(pg.InfiniteLine(pen=pg.mkPen(theme.FAINT)), z=50)
        self._hairline.hide()
        self.box.sigRangeChangedManually.connect(self._zoom)
        self.box.scrubbed.connect(self.clicked)
        self.box.sigResized.connect(self.moved)
        self.widget.scene().sigMouseMoved.connect(self._point)
        self.widget.scene().sigMouseClicked.connect(self._click)
        self.widget.installEventFilter(self)

    def set_y_title(self, title: str) -> None:
        if title != (axis := self.item.getAxis("left")).labelText:
            axis.setLabel(title, color=theme.MUTED, **{"font-size": "11px"})

    def add(self, item: Any, z: float = 0) -> Any:
        item.setZValue(z)
        self.box.addItem(item, ignoreBounds=True)
        return item

    @property
    def pixels(self) -> int:
        """The width in the screen's own pixels."""
        return max(round(float(self.box.width() * self.widget.devicePixelRatioF())), 16)

    @property
    def x_span(self) -> Span:
        left, right = self.box.viewRange()[0]
        return left, right

    @property
    def y_span(self) -> Span:
        low, high = self.box.viewRange()[1]
        return low, high

    def place_in(self, ancestor: QWidget, x: float) -> int:
        """The pixel of `x` in a widget that holds this plot."""
        point = self.widget.mapFromScene(self.box.mapViewToScene(QPointF(x, 0)))
        return int(self.widget.mapTo(ancestor, point).x())

    def follow(self, x: Span | None = None, y: Span | None = None) -> None:
        """Show these ranges, but leave x as the user has zoomed it."""
        if x and not self.zoomed and x != self.x_span:
            self.box.setXRange(*x, padding=0)
        if y and y != self.y_span:
            self.box.setYRange(*y, padding=0)

    def hold(self, span: Span | None, least: float = 0.0) -> None:
        """Keep these values in view. The range moves only once it is outgrown or far too wide."""
        if span is None:
            return
        (low, high), (bottom, top) = span, self.y_span
        height = max(high - low, least) or 1.0
        room = 0.04 * height
        if low - room < bottom or high + room > top or top - bottom > 1.9 * height:
            middle = (low + high) / 2
            self.follow(y=(middle - 0.66 * height, middle + 0.66 * height))

    def hang(self, peak_db: float, depth_db: float) -> None:
        """Show `depth_db` below a round top, which moves only once it no longer suits the peak."""
        top = self.y_span[1]
        if not 3 <= top - peak_db <= 20:
            top = 10 * math.ceil((peak_db + 6) / 10)
        self.follow(y=(top - depth_db, top))

    def fit(self) -> None:
        self.zoomed = False
        self.moved.emit()

    def match(self, other: "Plot") -> None:
        self.zoomed = other.zoomed
        self.box.setXRange(*other.x_span, padding=0)

    def begin(self) -> None:
        self.drawn = []

    def end(self) -> None:
        self._curves.set(self.drawn)

    def curve(self, x: Floats, y: Floats, colour: str, opacity: float = 1.0, **look: Any) -> None:
        """Draw a `Curve` over those before it."""
        self.drawn.append(Curve(x, y, colour, opacity, **look))

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event is not None and event.type() == QEvent.Type.Leave:
            self._hairline.hide()
            self.pointed.emit(None)
        return False

    def _zoom(self) -> None:
        self.zoomed = True
        self.moved.emit()

    def _point(self, position: QPointF) -> None:
        inside = self.box.sceneBoundingRect().contains(position)
        point = self.box.mapSceneToView(position)
        self._hairline.setVisible(inside)
        self._hairline.setPos(point.x())
        self.pointed.emit((point.x(), point.y()) if inside else None)

    def _click(self, event: Any) -> None:
        if event.double():
            self.fit()
        elif event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(self.box.mapSceneToView(event.scenePos()).x())
