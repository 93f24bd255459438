"""Small builders for the widgets that every panel uses."""

import html
from collections.abc import Callable, Iterable
from functools import partial

from PyQt5.QtCore import QByteArray, QObject, Qt
from PyQt5.QtGui import QPainter, QPaintEvent
from PyQt5.QtWidgets import (
    QAction,
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QFormLayout,
    QFrame,
    QLabel,
    QLayout,
    QLineEdit,
    QMainWindow,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSplitter,
    QStyledItemDelegate,
    QTabBar,
    QWidget,
)

from rtlms.sources.channels import parse_channels
from rtlms_gui.model.memory import Memory

#: Stands for a figure that is not known.
UNKNOWN = "\N{EM DASH}"
#: In a row or a column, None is a gap that takes the spare room.
Part = QWidget | QLayout | None


def label(text: str = "", style: str = "", *, wrap: bool = False) -> QLabel:
    """A label that never reads its text as HTML, since file and device names end up in it."""
    result = QLabel(text)
    result.setTextFormat(Qt.TextFormat.PlainText)
    result.setObjectName(style)
    result.setWordWrap(wrap)
    return result


def plain_tip(text: str) -> str:
    """A tooltip that wraps, and shows a file's or a device's name as it is."""
    return f"<p>{html.escape(text)}</p>"


def yielding(widget: QWidget) -> None:
    """Let a widget be cut short, so that a long text never widens the window."""
    policy = widget.sizePolicy()
    policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
    widget.setSizePolicy(policy)


def choice(tip: str, items: Iterable[tuple[str, object]] = (), default: object = None) -> QComboBox:
    box = QComboBox()
    box.setToolTip(tip)
    box.setMaxVisibleItems(20)
    box.setItemDelegate(QStyledItemDelegate(box))  # the default ignores the style sheet
    # A focused box would take the single-key shortcuts for a search.
    box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    for text, value in items:
        box.addItem(text, value)
    select(box, default)
    return box


def entry(tip: str, placeholder: str) -> QLineEdit:
    field = QLineEdit()
    field.setToolTip(tip)
    field.setPlaceholderText(placeholder)
    field.setAcceptDrops(False)
    # Return hands the keyboard back to the shortcuts.
    field.returnPressed.connect(field.clearFocus)
    return field


def typed_channels(field: QLineEdit) -> tuple[int, ...] | None:
    """None if the field is empty, or `UsageError` if it holds no list of channels."""
    return parse_channels(field.text().strip() or None)


def button(text: str, tip: str) -> QPushButton:
    result = QPushButton(text)
    result.setToolTip(tip)
    return result


def tabs(*titles_and_tips: tuple[str, str]) -> QTabBar:
    bar = QTabBar()
    bar.setDrawBase(False)
    bar.setExpanding(False)
    for title, tip in titles_and_tips:
        bar.setTabToolTip(bar.addTab(title), tip)
    return bar


def select(box: QComboBox, value: object) -> bool:
    """Choose the item that holds `value`. False if there is none."""
    for index in range(box.count()):
        if box.itemData(index) == value:
            box.setCurrentIndex(index)
            return True
    return False


def select_or_add(box: QComboBox, text: str, value: object) -> None:
    if not select(box, value):
        box.addItem(text, value)
        select(box, value)


def remember(memory: Memory, name: str, control: QObject) -> None:
    """Restore a control's state now, and store it when the window closes."""

    def layout(save: Callable[[], QByteArray], restore: Callable[[bytes], object]) -> None:
        memory.keep(name, lambda: save().data().hex(), lambda text: restore(bytes.fromhex(text)))

    match control:
        case QComboBox():
            memory.keep(name, control.currentData, partial(select, control))
        case QTabBar():
            memory.keep(name, control.currentIndex, control.setCurrentIndex)
        case QCheckBox() | QAction():
            memory.keep(name, control.isChecked, control.setChecked)
        case QLineEdit():
            memory.keep(name, control.text, control.setText)
        case QSplitter():
            layout(control.saveState, control.restoreState)
        case QMainWindow():
            layout(control.saveGeometry, control.restoreGeometry)
        case _:
            raise NotImplementedError(type(control))


def row(*parts: Part, spacing: int = 6, grows: QWidget | None = None) -> QBoxLayout:
    """Parts side by side, of which `grows` takes the spare room."""
    return _fill(QBoxLayout(QBoxLayout.Direction.LeftToRight), parts, spacing, grows)


def column(*parts: Part, spacing: int = 6, grows: QWidget | None = None) -> QBoxLayout:
    """Parts one above another, of which `grows` takes the spare room."""
    return _fill(QBoxLayout(QBoxLayout.Direction.TopToBottom), parts, spacing, grows)


def form(*rows: tuple[str, QWidget]) -> QFormLayout:
    layout = QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(5)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for name, field in rows:
        add_field(layout, name, field)
    return layout


def add_field(layout: QFormLayout, name: str, field: QWidget) -> None:
    caption = label(name)
    caption.setFixedWidth(82)
    caption.setToolTip(field.toolTip())
    field.setAccessibleName(name)
    yielding(field)
    layout.addRow(caption, field)


def holder(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def scrolled(content: QWidget) -> QScrollArea:
    """Content that keeps the area's width, and scrolls where it is too tall."""
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(content)
    return area


class ShortLabel(QLabel):
    """Plain text that ends in an ellipsis where it does not fit, and never widens the window."""

    def __init__(self, style: str = "", cut: Qt.TextElideMode = Qt.TextElideMode.ElideMiddle):
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setObjectName(style)
        self._cut = cut
        yielding(self)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), self._cut, area.width())
        with QPainter(self) as painter:
            painter.drawText(area, int(self.alignment()), text)


class Card(QFrame):
    """A raised box with a heading above its parts."""

    def __init__(self, heading: str, *parts: Part, spacing: int = 6) -> None:
        super().__init__()
        self.setObjectName("card")
        self.heading = label(heading.upper(), "heading")
        self.body = column(self.heading, *parts, spacing=spacing)
        self.body.setContentsMargins(10, 8, 10, 8)
        self.setLayout(self.body)


class TabbedCard(Card):
    """A card with a second page, whose tab appears only while that has something to show."""

    def __init__(self, *pages: tuple[str, str, QWidget]) -> None:
        """Each page has a title, a tooltip and its content."""
        self.tabs = tabs(*((title.upper(), tip) for title, tip, _ in pages))
        self.tabs.setObjectName("heading")
        self.tabs.setUsesScrollButtons(False)
        self._pages = [page for _, _, page in pages]
        super().__init__(pages[0][0], self.tabs, *self._pages, spacing=4)
        self.tabs.currentChanged.connect(self._turn)
        self.tabs.hide()
        self._turn(0)

    def offer_second(self, offered: bool) -> None:
        """It comes forward as it appears."""
        if offered == self.tabs.isHidden():
            self.tabs.setVisible(offered)
            self.heading.setVisible(not offered)
            self.tabs.setCurrentIndex(int(offered))

    def _turn(self, shown: int) -> None:
        for index, page in enumerate(self._pages):
            page.setVisible(index == shown)


def _fill(layout: QBoxLayout, parts: Iterable[Part], spacing: int, grows: Part) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part, int(part is grows))
    return layout
