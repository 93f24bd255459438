"""The toolbar's icons, as line drawings that stay sharp at any scale."""

from PyQt5.QtCore import QByteArray, Qt
from PyQt5.QtGui import QColor, QIcon, QPainter, QPixmap
from PyQt5.QtSvg import QSvgRenderer

from rtlms_gui import theme

#: SVG paths on a 16 by 16 grid.
OUTLINES = {
    "pause": "M5.5 3v10M10.5 3v10",
    "mute": "M2 6v4h2.5L8 13V3L4.5 6zM11 6l4 4M15 6l-4 4",
    "freeze": "M8 1.5v13M2.4 4.75l11.2 6.5M2.4 11.25l11.2-6.5M6 2.5l2 2 2-2M6 13.5l2-2 2 2",
    "reset": "M3.2 5.5A5.5 5.5 0 1 1 2.7 9.5M2.5 2v4h4",
    "store": "M4 2h8v12l-4-3-4 3z",
    "clear": "M4 4l8 8M12 4l-8 8",
    "open": "M1.5 3.5h5l1.5 2h6.5v7.5h-13z",
    "export": "M8 10V2M5 5l3-3 3 3M2.5 9.5v4h11v-4",
    "fill": "M2 6V2.5h4M14 6V2.5h-4M2 10v3.5h4M14 10v3.5h-4",
    "logo": "M1 10h2.5l1.5-8 2 12 1.5-7 1.5 4.5 1-2.5 1 1h3",
}
SOLIDS = {
    "start": "M4.5 3v10l8.5-5z",
    "stop": "M4 4h8v8H4z",
    "record": "M8 4a4 4 0 1 0 0 8a4 4 0 1 0 0-8z",
}
PIXELS = 64


def icon(name: str, colour: str = theme.TEXT) -> QIcon:
    result = QIcon(_drawing(name, colour))
    result.addPixmap(_drawing(name, theme.FAINT), QIcon.Mode.Disabled)
    return result


def swatch(colour: str) -> QIcon:
    pixmap = QPixmap(PIXELS, PIXELS)
    pixmap.fill(QColor(colour))
    return QIcon(pixmap)


def _drawing(name: str, colour: str) -> QPixmap:
    """The drawing, with a margin at each side that keeps it clear of a button's text."""
    svg = (
        f'<svg viewBox="-2 0 20 16"><path d="{(OUTLINES | SOLIDS)[name]}" stroke="{colour}" '
        f'fill="{colour if name in SOLIDS else "none"}" stroke-width="1.5" '
        'stroke-linecap="round" stroke-linejoin="round"/></svg>'
    )
    pixmap = QPixmap(PIXELS * 20 // 16, PIXELS)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        QSvgRenderer(QByteArray(svg.encode())).render(painter)
    return pixmap
