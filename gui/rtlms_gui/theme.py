"""Colours and fonts."""

from PyQt5.QtGui import QColor, QFont, QFontDatabase, QGuiApplication

PLOT = "#0d1014"
WINDOW = "#161a20"
CARD = "#1e232b"
CONTROL = "#282e38"
LINE = "#333b47"
FAINT = "#5d6775"
MUTED = "#97a1af"
TEXT = "#e3e8ef"
ACCENT = "#56b4e9"
GOOD = "#2fbf91"
WARNING = "#e6b13c"
ALARM = "#f2643d"

#: Okabe and Ito's colours, then Paul Tol's; both sets are made for colour-blind readers.
MICS = (
    *("#56b4e9", "#e69f00", "#00b887", "#cc79a7", "#e8681a", "#3a86d4", "#bbcc33", "#ffaabb"),
    *("#99ddff", "#ee8866", "#44bb99", "#aa4499", "#ddcc77", "#77aadd", "#999933", "#cc6677"),
)
#: No microphone has any of these.
REFERENCE = "#8b95a3"
TRUTH = "#ffffff"
RESULT = "#ff7ad9"
SHADE = "#5f7896"
COMPARED = "#f0e442"
COMBINED = "#ff6fcf"
PROCESSED = "#c792ff"
STORED = ("#b7a6f2", "#ffb27a", "#7fe0b0", "#e6dc9a", "#7ad7e6", "#f2a0a8", "#a8c96b", "#a0a8b8")


def mic_colour(mic: int) -> str:
    """The colour of a microphone, counted from 1."""
    return MICS[mic - 1]


def faded(colour: str, opacity: float) -> QColor:
    result = QColor(colour)
    result.setAlphaF(opacity)
    return result


def dimmed(colour: str, opacity: float) -> QColor:
    """What `faded` looks like on a plot's background, but opaque."""
    over, under = QColor(colour).getRgbF(), QColor(PLOT).getRgbF()
    return QColor.fromRgbF(*(b + opacity * (a - b) for a, b in zip(over, under, strict=True)))


def font(pixels: int, *, bold: bool = False) -> QFont:
    result = QGuiApplication.font()
    result.setPixelSize(pixels)
    result.setBold(bold)
    return result


def figures(pixels: int) -> QFont:
    """A font whose digits keep their places as a value changes."""
    result = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    result.setPixelSize(pixels)
    return result
