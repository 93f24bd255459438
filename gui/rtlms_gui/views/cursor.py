"""A small table beside the pointer, with every curve's values."""

from collections.abc import Sequence
from typing import NamedTuple

from PyQt5.QtCore import QRect, Qt
from PyQt5.QtGui import QColor, QFontMetrics, QPainter, QPaintEvent
from PyQt5.QtWidgets import QWidget

from rtlms_gui import theme

ROW, MARGIN, GAP, SWATCH, MAX_NAME = 15, 6, 10, 7, 150
#: Columns this wide seldom change their width as the pointer moves.
MIN_LETTERS = 8


class Reading(NamedTuple):
    """One curve's values under the cursor."""

    name: str
    colour: str
    values: Sequence[str]
    trusted: bool = True


class CursorTable(QWidget):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.readings: Sequence[Reading] = ()
        self._fonts = theme.font(11), theme.figures(11)
        self._name_width = self._value_width = 0
        self.hide()

    def show_beside(self, readings: Sequence[Reading], x: int, bottom: int) -> None:
        """Show them right of the pointer or, where there is no room, left of it."""
        self.readings = readings
        names, figures = map(QFontMetrics, self._fonts)
        self._name_width = min(
            max(names.horizontalAdvance(each.name) for each in readings), MAX_NAME
        )
        letters = max(MIN_LETTERS, *(len(value) for each in readings for value in each.values))
        self._value_width = GAP + figures.horizontalAdvance("0" * letters)
        count = max(len(each.values) for each in readings)
        width = 3 * MARGIN + SWATCH + self._name_width + count * self._value_width
        room = parent.width() if (parent := self.parentWidget()) else 0
        left = x + 2 * GAP if x + 3 * GAP + width < room else x - 2 * GAP - width
        height = ROW * len(readings) + MARGIN
        self.setGeometry(left, max(bottom - MARGIN - height, 0), width, height)
        self.show()
        self.raise_()
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        middle, right = Qt.AlignmentFlag.AlignVCenter, Qt.AlignmentFlag.AlignRight
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.CARD))
            for index, reading in enumerate(self.readings):
                top, left = MARGIN // 2 + index * ROW, 2 * MARGIN + SWATCH
                swatch = QRect(MARGIN, top + (ROW - SWATCH) // 2, SWATCH, SWATCH)
                painter.fillRect(swatch, QColor(reading.colour))
                painter.setFont(self._fonts[0])
                painter.setPen(QColor(theme.MUTED))
                name = painter.fontMetrics().elidedText(
                    reading.name, Qt.TextElideMode.ElideMiddle, self._name_width + 2
                )
                painter.drawText(QRect(left, top, self._name_width + 2, ROW), middle, name)
                painter.setFont(self._fonts[1])
                painter.setPen(QColor(theme.TEXT if reading.trusted else theme.FAINT))
                for column, value in enumerate(reading.values):
                    at = left + self._name_width + column * self._value_width
                    painter.drawText(QRect(at, top, self._value_width, ROW), middle | right, value)
