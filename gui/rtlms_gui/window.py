"""The main window: its layout, its frame clock, and the wiring between its parts."""

import time
from functools import partial
from pathlib import Path

from PyQt5.QtCore import Qt, QTimer
from PyQt5.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PyQt5.QtWidgets import QMainWindow, QScrollArea, QSplitter, QStackedWidget

from rtlms.batch.pairs import reference_first
from rtlms.cli.shell import say
from rtlms_gui import dialogs, theme
from rtlms_gui.commands import Commands
from rtlms_gui.control import Control
from rtlms_gui.display import Display
from rtlms_gui.exports import Exports
from rtlms_gui.icons import icon
from rtlms_gui.memory import Memory
from rtlms_gui.panels.messages import Banner, Welcome
from rtlms_gui.panels.status import StatusBar
from rtlms_gui.widgets import column, holder, row

FRAME_MS = 30
#: The share of a core that drawing may take: at real time, and while it holds up a recording.
MAX_LOAD, FULL_SPEED_LOAD = 0.5, 0.12
MAX_FRAME_MS = 128
COMPILING = "The filter is being compiled for this machine. That takes some seconds, once."
#: A smaller screen cuts it down.
DEFAULT_SIZE = (1280, 720)


class Window(QMainWindow):
    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self.setWindowTitle("rtlms")
        self.setWindowIcon(icon("logo", theme.ACCENT))
        self.setAcceptDrops(True)
        self._memory = memory
        self.display = Display(memory)
        panes = self.display.upper, self.display.lower
        self.commands = Commands(self, [view.title for pane in panes for view in pane.views])
        self.control = Control(self.commands, memory)
        self.engine = self.control.engine
        self.exports = Exports(self.display)
        self.banner, self.welcome, self.status = Banner(), Welcome(), StatusBar()
        #: False if a thread was still at work when the window closed.
        self.ended_cleanly = True
        self._lay_out()
        self._connect()
        memory.keep("layout/panels", self.commands.panels)
        self.commands.welcome.setChecked(not memory.get("introduced", False))
        self._busy_s, self._frame_s = time.thread_time(), 0.0
        self._clock = QTimer(self)
        self._clock.setTimerType(Qt.TimerType.PreciseTimer)
        self._clock.timeout.connect(self.refresh)
        self._clock.start(FRAME_MS)

    def refresh(self) -> None:
        """Draw one frame."""
        self._pace()
        self.control.poll()
        moment = self.engine.moment
        idle = "Choose a source and press Start."
        if self.engine.running or self.engine.opening:
            idle = COMPILING if self.engine.compiling else "Starting…"
        self.display.show_moment(self.engine.history, moment, idle)
        self.status.show_engine(self.engine, moment)
        self.banner.watch(self.engine.urgent)
        self.engine.heard_mic = self.display.path[0]
        chosen, commands = self.display.scene.chosen, self.commands
        found = chosen is not None and bool(chosen.taps.any())
        for action in (commands.store, commands.export_path, commands.export_response):
            action.setEnabled(found)
        commands.export_picture.setEnabled(self.display.plots.isVisible())
        commands.clear.setEnabled(bool(self.display.stored))

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event and _dropped_paths(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent | None) -> None:
        if event and (paths := _dropped_paths(event)):
            # Accepted as a move, the files would be deleted by the program they came from.
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()
            self._open(paths)

    def closeEvent(self, event: QCloseEvent | None) -> None:
        if self._clock.isActive():
            self._clock.stop()
            self.control.remember()
            self._memory.save()
            self.hide()
            self.control.failed.connect(say)  # the banner is gone
            self.ended_cleanly = self.engine.shut_down()

    def _pace(self) -> None:
        """Slow the frames down when they get costly: the worker must not lose audio to them."""
        before_s, self._busy_s = self._busy_s, time.thread_time()
        self._frame_s += 0.1 * (min(self._busy_s - before_s, 0.05) - self._frame_s)
        worker = self.engine.worker
        share = (
            FULL_SPEED_LOAD if worker and not worker.realtime and self.engine.running else MAX_LOAD
        )
        interval_ms = min(max(FRAME_MS, 8 * round(1000 * self._frame_s / share / 8)), MAX_FRAME_MS)
        if interval_ms != self._clock.interval():
            self._clock.setInterval(interval_ms)

    def _lay_out(self) -> None:
        self._left = QScrollArea()
        self._left.setWidgetResizable(True)
        self._left.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._left.setWidget(holder(column(self.control.sources, self.control.filter, None)))
        self._left.setMinimumWidth(232)
        self.display.side.setMinimumWidth(220)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.display.plots)
        self._pages.addWidget(self.welcome)
        middle = column(self.banner, self._pages)
        middle.setStretch(1, 1)
        splitter = QSplitter()
        splitter.setHandleWidth(6)
        splitter.setChildrenCollapsible(False)
        for part in (self._left, holder(middle), self.display.side):
            splitter.addWidget(part)
        splitter.setStretchFactor(1, 1)
        splitter.setSizes([240, 780, 236])
        self._memory.keep("layout/columns", splitter)
        margins = row(splitter)
        margins.setContentsMargins(6, 6, 6, 6)
        self.setCentralWidget(holder(margins))
        self.setStatusBar(self.status)
        self.setFocus()
        self.resize(*DEFAULT_SIZE)
        if screen := self.screen():
            self.resize(self.size().boundedTo(screen.availableSize()))
        self._memory.keep("layout/window", self)

    def _connect(self) -> None:
        commands, control, display = self.commands, self.control, self.display
        for part in (control, display, self.exports):
            part.failed.connect(self.banner.say)
        for told in (control.told, self.exports.saved):
            told.connect(self.status.note.setText)
        control.began.connect(self._begin)
        control.sources.device.searching.connect(self.banner.hide)
        control.renamed.connect(self.status.source.setText)
        control.renamed.connect(lambda name: self.setWindowTitle(f"{name} \N{EN DASH} rtlms"))
        files = control.sources.files
        answers = [
            (commands.open.triggered, self._ask_files),
            (files.open.clicked, self._ask_files),
            (self.welcome.files.clicked, self._ask_files),
            (commands.open_run.triggered, self._ask_run),
            (files.open_run.clicked, self._ask_run),
            (self.welcome.demo.clicked, control.start_demo),
            (self.welcome.device.clicked, self._use_device),
            (commands.runs_folder.triggered, self._ask_runs_folder),
            (commands.export_path.triggered, self.exports.impulse_response),
            (commands.export_response.triggered, self.exports.frequency_response),
            (commands.export_picture.triggered, self.exports.picture),
            (commands.quit.triggered, self.close),
            (commands.store.triggered, display.store),
            (commands.clear.triggered, display.clear_stored),
            (commands.decibels.triggered, display.impulse.switch_scale),
            (commands.next_path.triggered, display.next_path),
            (commands.fit.triggered, display.fit),
            (commands.latest.triggered, display.back.click),
        ]
        views = [(pane, view) for pane in (display.upper, display.lower) for view in pane.views]
        for action, (pane, view) in zip(commands.views, views, strict=True):
            answers.append((action.triggered, partial(pane.turn_to, view)))
        for signal, answer in answers:
            signal.connect(lambda _checked, answer=answer: answer())
        commands.welcome.toggled.connect(self._pages.setCurrentIndex)
        for side in (self._left, display.side):
            commands.panels.toggled.connect(side.setVisible)

    def _begin(self) -> None:
        self.banner.hide()
        self.status.note.clear()
        self.commands.welcome.setChecked(False)
        self._memory.put("introduced", True)

    def _use_device(self) -> None:
        self._begin()
        self.commands.panels.setChecked(True)
        self.control.use_device()

    def _open(self, paths: list[Path]) -> None:
        self.control.open(reference_first(paths))

    def _ask_files(self) -> None:
        dialogs.ask_files(self, "Open one recording, or a reference and a microphone", self._open)

    def _ask_run(self) -> None:
        dialogs.ask_folder(self, "Open a run folder", lambda folder: self._open([folder]))

    def _ask_runs_folder(self) -> None:
        choose = partial(setattr, self.control, "runs_folder")
        dialogs.ask_folder(self, "Choose where runs are recorded", choose)


def _dropped_paths(event: QDropEvent) -> list[Path]:
    data = event.mimeData()
    return [Path(url.toLocalFile()) for url in (data.urls() if data else []) if url.isLocalFile()]
