"""The widgets' style sheet and palette."""

from pathlib import Path

from PyQt5.QtGui import QColor, QPalette
from PyQt5.QtWidgets import QApplication

from rtlms_gui import theme
from rtlms_gui.theme import ACCENT, ALARM, CARD, CONTROL, FAINT, LINE, MUTED, PLOT, TEXT, WINDOW

IMAGES = (Path(__file__).parent / "images").as_posix()
STYLE_SHEET = f"""
QToolTip {{ background: {CONTROL}; color: {TEXT}; border: 1px solid {FAINT}; padding: 4px; }}
QMenuBar, QToolBar, QStatusBar {{ background: {CARD}; border: none; }}
QMenuBar::item:selected, QMenu::item:selected {{ background: {LINE}; }}
QMenu {{ background: {CARD}; border: 1px solid {LINE}; }}
QMenu::item:disabled {{ color: {FAINT}; }}
QToolBar {{ border-bottom: 1px solid {LINE}; padding: 0 6px 2px 6px; spacing: 2px; }}
QToolBar::separator {{ background: {LINE}; width: 1px; margin: 5px 6px; }}
QStatusBar {{ border-top: 1px solid {LINE}; }}
QStatusBar::item {{ border: none; }}
QStatusBar QLabel {{ color: {MUTED}; padding: 0 8px; }}
QToolButton {{ border: 1px solid transparent; border-radius: 4px; padding: 4px 6px; }}
QToolButton:hover {{ background: {CONTROL}; }}
QToolButton::menu-indicator {{ image: none; }}
QToolButton#start {{ background: {CONTROL}; border-color: {FAINT}; font-weight: bold; }}
QToolButton#start:hover {{ border-color: {ACCENT}; }}
QToolButton:checked {{ background: #24465c; border-color: {ACCENT}; }}
QPushButton {{
    background: {CONTROL}; border: 1px solid {LINE}; border-radius: 4px; padding: 4px 10px;
}}
QPushButton:hover, QPushButton:focus {{ border-color: {MUTED}; }}
QPushButton:checked {{ background: #24465c; border-color: {ACCENT}; }}
QPushButton:disabled {{ background: {WINDOW}; color: {FAINT}; }}
QPushButton#primary {{ background: {ACCENT}; border-color: {ACCENT}; color: {PLOT}; }}
QToolButton#small {{ padding: 0; color: {MUTED}; }}
QToolButton#small:checked {{ color: {TEXT}; }}
QComboBox, QLineEdit, QDoubleSpinBox {{
    border: 1px solid {LINE}; border-radius: 4px; min-height: 20px;
}}
QComboBox {{ background: {CONTROL}; padding: 0 0 0 6px; combobox-popup: 0; }}
QLineEdit, QDoubleSpinBox {{ background: {PLOT}; padding: 0 3px; }}
QDoubleSpinBox {{ font-size: 11px; padding: 0; }}
QLineEdit#name:!focus:!hover {{ background: {CARD}; border-color: {CARD}; }}
QComboBox:hover, QComboBox:focus, QLineEdit:focus, QDoubleSpinBox:focus {{ border-color: {MUTED}; }}
QComboBox:disabled, QLineEdit:disabled {{ background: {CARD}; color: {FAINT}; }}
QComboBox::drop-down {{ border: none; width: 18px; }}
QComboBox::down-arrow {{ image: url("{IMAGES}/down.svg"); width: 10px; height: 10px; }}
QComboBox QAbstractItemView {{ background: {CONTROL}; border: 1px solid {FAINT}; outline: none; }}
QComboBox QAbstractItemView::item {{ padding: 3px; }}
QComboBox QAbstractItemView::item:selected {{ background: {FAINT}; }}
QTabBar::tab {{ color: {MUTED}; padding: 5px 6px; border-bottom: 2px solid transparent; }}
QTabBar::tab:hover {{ color: {TEXT}; }}
QTabBar::tab:selected {{ color: {TEXT}; border-bottom-color: {ACCENT}; }}
QTabBar::tab:disabled {{ color: {FAINT}; }}
QCheckBox::indicator {{
    width: 11px; height: 11px; border: 1px solid {FAINT}; border-radius: 3px; background: {PLOT};
}}
QCheckBox::indicator:checked {{
    background: {ACCENT}; border-color: {ACCENT}; image: url("{IMAGES}/tick.svg");
}}
QCheckBox::indicator:checked:disabled {{ background: {FAINT}; border-color: {FAINT}; }}
QSplitter::handle {{ background: {WINDOW}; }}
QSplitter::handle:hover {{ background: {LINE}; }}
QScrollArea {{ border: none; }}
QScrollBar:vertical {{ background: {WINDOW}; width: 8px; }}
QScrollBar::handle:vertical {{ background: {LINE}; border-radius: 4px; min-height: 24px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QFrame#card {{ background: {CARD}; border-radius: 5px; }}
QFrame#rule {{ background: {FAINT}; min-height: 1px; max-height: 1px; }}
QFrame#plots {{ background: {PLOT}; }}
QFrame#banner {{ background: #3d241d; border: 1px solid {ALARM}; border-radius: 5px; }}
QLabel#heading {{ color: {MUTED}; font-size: 11px; font-weight: bold; }}
QLabel#stripe {{ background: {WINDOW}; }}
QLabel#warning {{ color: {theme.WARNING}; font-size: 11px; }}
QTabBar#heading::tab {{
    font-size: 11px; font-weight: bold; padding: 0 0 3px 0; margin-right: 16px;
}}
#card QScrollArea, #card QScrollArea > QWidget > QWidget {{ background: {CARD}; }}
QLabel#note {{ color: {MUTED}; font-size: 11px; }}
"""


def apply(application: QApplication) -> None:
    """Give the whole application the same dark look on every platform."""
    role = QPalette.ColorRole
    palette = QPalette(QColor(CARD), QColor(WINDOW))
    colours = {
        role.Base: PLOT,
        role.AlternateBase: CARD,
        role.Highlight: "#2f7fb0",
        role.HighlightedText: TEXT,
        role.PlaceholderText: FAINT,
        role.Link: ACCENT,
    }
    for part, colour in colours.items():
        palette.setColor(part, QColor(colour))
    for part in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(part, QColor(TEXT))
        palette.setColor(QPalette.ColorGroup.Disabled, part, QColor(FAINT))
    application.setStyle("Fusion")
    application.setPalette(palette)
    application.setFont(theme.font(12))
    application.setStyleSheet(STYLE_SHEET)
