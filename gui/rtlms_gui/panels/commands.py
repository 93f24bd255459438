"""Every command with its key, and their places in the menus and the toolbar."""

from collections.abc import Iterable

from PyQt5.QtCore import QSize, Qt
from PyQt5.QtGui import QKeySequence
from PyQt5.QtWidgets import QAction, QMainWindow, QMenu, QMenuBar, QToolBar, QToolButton

from rtlms_gui import theme
from rtlms_gui.icons import icon


class Commands:
    def __init__(self, window: QMainWindow, views: Iterable[tuple[str, str]]) -> None:
        def action(
            text: str, key: str, tip: str = "", picture: str = "", *, toggle: bool = False
        ) -> QAction:
            result = QAction(text, window)
            result.setShortcut(QKeySequence(key))
            result.setAutoRepeat(False)
            result.setCheckable(toggle)
            keys = result.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
            result.setToolTip(f"{tip or text} ({keys})" if key else tip)
            if picture:
                result.setIcon(icon(picture, theme.ALARM if picture == "record" else theme.TEXT))
                result.setIconVisibleInMenu(False)
            return result

        self.open = action("Open recordings…", "Ctrl+O", "Open one file or a pair", "open")
        self.open.setIconText("Open")
        self.open_run = action("Open a run folder…", "Ctrl+Shift+O")
        self.open_responses = action("Open impulse responses as traces…", "Ctrl+I")
        self.calibrate = action("Open a microphone's calibration…", "Ctrl+K")
        self.uncalibrate = action("Use no calibration", "Ctrl+Shift+K")
        self.runs_folder = action("Choose where to record…", "")
        self.export_path = action("Export the impulse response…", "Ctrl+E")
        self.export_response = action("Export the frequency response…", "Ctrl+Shift+E")
        self.export_picture = action("Export a picture of the view…", "Ctrl+P")
        self.report_run = action("Write a report of this run…", "Ctrl+Shift+R")
        self.report_room = action("Write a room report of the traces on view…", "Ctrl+Shift+T")
        self.quit = action("Quit", "Ctrl+Q")

        self.start = action("Start", "Space", "Start or stop the source", "start")
        self.pause = action("Pause", "P", "Hold a recording or the demo", "pause", toggle=True)
        self.mute = action("Mute", "M", "Silence everything that rtlms plays", "mute", toggle=True)
        # The second key also works while a field takes the letters.
        self.mute.setShortcuts([QKeySequence("M"), QKeySequence("Ctrl+M")])
        self.record = action(
            "Record",
            "Ctrl+R",
            "Store the run and its audio in a new folder, from now or from Start.\n"
            "Learning begins afresh, so that the folder replays exactly",
            "record",
            toggle=True,
        )
        self.freeze = action(
            "Freeze",
            "F",
            "Keep cancelling with this path, but learn nothing",
            "freeze",
            toggle=True,
        )
        self.reset = action("Reset", "R", "Forget the path and learn it again", "reset")

        self.store = action("Store trace", "S", "Keep this path, to compare or combine", "store")
        self.clear = action("Clear traces", "Shift+S", "Remove the stored traces", "clear")
        self.undo = action("Bring back removed traces", "Ctrl+Z")
        self.views = [action(title, key) for title, key in views]
        self.decibels = action("Switch between linear and dB", "D")
        self.next_path = action("Next microphone", "N")
        self.fit = action("Fit the plots", "Z")
        self.latest = action("Back to the latest path", "Esc")
        self.earlier = action("Earlier by 100 ms", ",")
        self.later = action("Later by 100 ms", ".")
        for step in (self.earlier, self.later):
            step.setAutoRepeat(True)
        self.fill = action(
            "Fill the window",
            "X",
            "Give the whole window to one view: the one under the pointer, or else the upper",
            "fill",
            toggle=True,
        )
        self.fill.setIconText("Fill")
        self.panels = action("Side panels", "F9", toggle=True)
        self.panels.setChecked(True)
        self.welcome = action("Introduction", "F1", toggle=True)

        self.exports = [self.export_path, self.export_response, self.export_picture]
        self.reports = [self.report_run, self.report_room]
        self._menus(window)
        self._toolbar(window)

    def set_running(self, running: bool) -> None:
        self.start.setText("Stop" if running else "Start")
        self.start.setIcon(icon("stop" if running else "start"))

    def _menus(self, window: QMainWindow) -> None:
        menus = {
            "&File": [
                [self.open, self.open_run, self.open_responses],
                [self.calibrate, self.uncalibrate],
                [self.runs_folder],
                self.exports,
                self.reports,
                [self.quit],
            ],
            "&Run": [[self.start, self.pause, self.mute, self.record], [self.freeze, self.reset]],
            "&View": [
                self.views,
                [self.decibels, self.next_path, self.fit],
                [self.earlier, self.later, self.latest],
                [self.store, self.clear, self.undo],
                [self.fill, self.panels],
            ],
            "&Help": [[self.welcome]],
        }
        bar = QMenuBar(window)
        for title, groups in menus.items():
            menu = QMenu(title, bar)
            for group in groups:
                menu.addSeparator()
                menu.addActions(group)
            bar.addMenu(menu)
        window.setMenuBar(bar)

    def _toolbar(self, window: QMainWindow) -> None:
        bar = QToolBar(window)
        bar.setMovable(False)
        bar.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        bar.setIconSize(QSize(20, 16))
        bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        for group in (
            [self.start, self.pause, self.mute, self.record],
            [self.freeze, self.reset],
            [self.store, self.clear],
        ):
            bar.addActions(group)
            bar.addSeparator()
        bar.addAction(self.open)
        export = QToolButton()
        export.setText("Export")
        export.setIcon(icon("export"))
        export.setToolTip(
            "Save the impulse response, the frequency response, a picture or a report"
        )
        export.setToolButtonStyle(bar.toolButtonStyle())
        export.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        export.addActions(self.exports + self.reports)
        bar.addWidget(export)
        bar.addSeparator()
        bar.addAction(self.fill)
        if start := bar.widgetForAction(self.start):
            start.setObjectName("start")
            start.setFixedWidth(80)
        window.addToolBar(bar)
