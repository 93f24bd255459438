"""The main window: it lays out the panels and the views, and hands each scene round."""

import time
from functools import partial
from pathlib import Path

from PyQt5.QtCore import Qt, pyqtSignal
from PyQt5.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PyQt5.QtWidgets import QMainWindow, QSplitter, QStackedWidget

from rtlms_gui import dialogs, theme
from rtlms_gui.icons import icon
from rtlms_gui.model.analyst import Needs
from rtlms_gui.model.history import History
from rtlms_gui.model.memory import Memory
from rtlms_gui.model.scene import Scene
from rtlms_gui.model.shelf import Shelf
from rtlms_gui.model.stage import Choices
from rtlms_gui.model.tuning import Tuning
from rtlms_gui.panels.commands import Commands
from rtlms_gui.panels.exports import Exports
from rtlms_gui.panels.filter import FilterPanel
from rtlms_gui.panels.messages import Banner, Welcome
from rtlms_gui.panels.readouts import Readouts
from rtlms_gui.panels.side import SidePanel
from rtlms_gui.panels.source import SourcePanel
from rtlms_gui.panels.status import StatusBar
from rtlms_gui.views.area import ViewArea
from rtlms_gui.widgets import column, holder, remember, row, scrolled

#: A smaller screen cuts it down.
DEFAULT_SIZE = (1280, 720)
#: Numbers that change faster than this cannot be read.
NUMBERS_INTERVAL_S = 0.2


class Window(QMainWindow):
    """It answers the commands that only change the view. The controller answers the rest."""

    #: The user has picked or dropped these paths.
    chosen = pyqtSignal(list)
    closed = pyqtSignal()

    def __init__(self, memory: Memory, tuning: Tuning, shelf: Shelf) -> None:
        super().__init__()
        self.setWindowTitle("rtlms")
        self.setWindowIcon(icon("logo", theme.ACCENT))
        self.setAcceptDrops(True)
        self._memory, self._tuning = memory, tuning
        self.scene = Scene()
        self._numbers_due = 0.0
        self.sources, self.filter = SourcePanel(memory), FilterPanel(tuning)
        self.readouts, self.views = Readouts(), ViewArea(memory)
        self.side = SidePanel(memory, shelf)
        self.banner, self.welcome, self.status = Banner(), Welcome(), StatusBar()
        self._views = [view for pane in self.views.panes for view in pane.views]
        self.commands = Commands(self, [(view.title, view.key) for view in self._views])
        self._had_panels = True
        self._lay_out()
        self.exports = Exports(self.plots)
        self._connect()
        remember(memory, "layout/panels", self.commands.panels)
        self.commands.welcome.setChecked(not memory.get("introduced", False))

    @property
    def choices(self) -> Choices:
        side, views = self.side, self.views
        shown = side.overlay.isChecked(), side.traces.run_shown.isChecked()
        needs = views.top.view.needs if views.top.isVisible() else Needs()
        return Choices(
            *side.path, *shown, views.span.currentData(), needs, self._tuning.settings.calibration
        )

    def turn_to_work(self) -> None:
        """The user asked for a run, so the greeting and the last run's messages make way."""
        self.banner.hide()
        self.status.note.clear()
        self.commands.welcome.setChecked(False)
        self._memory.put("introduced", True)

    def name_source(self, name: str) -> None:
        self.status.source.setText(name)
        self.setWindowTitle(f"{name} \N{EN DASH} rtlms")

    def begin(self, history: History | None) -> None:
        """The next scenes are of another run."""
        self.side.meters.clear()
        self.side.traces.run_shown.setChecked(True)
        self.views.begin(finite=bool(history and history.duration_s))
        self._numbers_due = 0.0

    def show_scene(self, scene: Scene) -> None:
        self.scene, chosen, commands = scene, scene.chosen, self.commands
        self.views.show_scene(scene)
        if chosen and scene.history:
            self.side.meters.show_levels(chosen.snapshot, scene.history.clips)
        if time.monotonic() >= self._numbers_due:
            self._numbers_due = time.monotonic() + NUMBERS_INTERVAL_S
            self.readouts.show_scene(scene)
            self.side.show_scene(scene)
        found = chosen is not None and bool(chosen.taps.any())
        for action in (commands.store, commands.export_path, commands.export_response):
            action.setEnabled(found)
        commands.report_room.setEnabled(any(each.taps.any() for each in scene.overlaid))
        commands.uncalibrate.setEnabled(self._tuning.settings.calibration is not None)
        commands.export_picture.setEnabled(self.plots.isVisible())

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event and _dropped_paths(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent | None) -> None:
        if event and (paths := _dropped_paths(event)):
            # Accepted as a move, the files would be deleted by the program they came from.
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()
            self.chosen.emit(paths)

    def closeEvent(self, event: QCloseEvent | None) -> None:
        self.commands.fill.setChecked(False)  # so that the usual layout is remembered
        self.closed.emit()

    def _lay_out(self) -> None:
        self._left = scrolled(holder(column(self.sources, self.filter, None)))
        self._left.setMinimumWidth(232)
        self.plots = holder(column(self.readouts, self.views, spacing=2, grows=self.views))
        self._pages = QStackedWidget()
        self._pages.addWidget(self.plots)
        self._pages.addWidget(self.welcome)
        middle = column(self.banner, self._pages, grows=self._pages)
        splitter = QSplitter()
        splitter.setHandleWidth(6)
        splitter.setChildrenCollapsible(False)
        for part in (self._left, holder(middle), self.side):
            splitter.addWidget(part)
        splitter.setStretchFactor(1, 1)
        splitter.setSizes([240, 780, 236])
        remember(self._memory, "layout/columns", splitter)
        margins = row(splitter)
        margins.setContentsMargins(6, 6, 6, 6)
        self.setCentralWidget(holder(margins))
        self.setStatusBar(self.status)
        self.setFocus()
        self.resize(*DEFAULT_SIZE)
        if screen := self.screen():
            self.resize(self.size().boundedTo(screen.availableSize()))
        remember(self._memory, "layout/window", self)

    def _connect(self) -> None:
        commands, views, exports = self.commands, self.views, self.exports
        files, smoothing = self.sources.files, views.frequency.smoothing
        for signal in (commands.open.triggered, files.open.clicked, self.welcome.files.clicked):
            signal.connect(self._ask_files)
        for signal in (commands.open_run.triggered, files.open_run.clicked):
            signal.connect(self._ask_run)
        commands.export_path.triggered.connect(lambda: exports.impulse_response(self.scene.chosen))
        commands.export_response.triggered.connect(
            lambda: exports.frequency_response(
                self.scene.chosen, smoothing.currentData(), views.gate.value
            )
        )
        commands.export_picture.triggered.connect(exports.picture)
        exports.saved.connect(self.status.note.setText)
        self.sources.device.searching.connect(self.banner.hide)
        commands.quit.triggered.connect(self.close)
        commands.decibels.triggered.connect(views.impulse.switch_scale)
        commands.next_path.triggered.connect(self.side.next_path)
        commands.fit.triggered.connect(views.fit)
        commands.latest.triggered.connect(self._go_back)
        commands.fill.toggled.connect(self._fill)
        for action, view in zip(commands.views, self._views, strict=True):
            action.triggered.connect(partial(views.turn_to, view))
        commands.welcome.toggled.connect(self._pages.setCurrentIndex)
        for side in (self._left, self.side):
            commands.panels.toggled.connect(side.setVisible)

    def _fill(self, wanted: bool) -> None:
        panels = self.commands.panels
        self.views.fill(wanted)
        self.readouts.setVisible(not wanted)
        if wanted:
            self._had_panels = panels.isChecked()
        panels.setChecked(self._had_panels and not wanted)

    def _go_back(self) -> None:
        """Leave the clicked moment or, if none is shown, the filled window."""
        if self.scene.inspected_s is None:
            self.commands.fill.setChecked(False)
        self.views.inspected.emit(None)

    def _ask_files(self) -> None:
        title = "Open one recording, or a reference, a microphone and perhaps a processed file"
        dialogs.ask_files(self, title, self.chosen.emit)

    def _ask_run(self) -> None:
        dialogs.ask_folder(self, "Open a run folder", lambda folder: self.chosen.emit([folder]))


def _dropped_paths(event: QDropEvent) -> list[Path]:
    data = event.mimeData()
    return [Path(url.toLocalFile()) for url in (data.urls() if data else []) if url.isLocalFile()]
