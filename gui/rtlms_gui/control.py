"""What the commands and the left panels do to the run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PyQt5.QtCore import QObject, QStandardPaths, pyqtSignal

from rtlms.errors import RtlmsError
from rtlms.filters.catalogue import BUILT_IN
from rtlms.runs import load_run
from rtlms.runs.storage import Storage, new_folder_name
from rtlms.settings import Settings
from rtlms.sources.device.source import DeviceSource
from rtlms.sources.files.selection import Selection
from rtlms.sources.source import Source
from rtlms_gui.commands import Commands
from rtlms_gui.engine import Engine
from rtlms_gui.history import History
from rtlms_gui.memory import Memory
from rtlms_gui.panels.filter import FilterPanel
from rtlms_gui.panels.source import SourcePanel
from rtlms_gui.widgets import select

#: A stated delay belongs to one stream, and a frozen filter would never start to learn.
REMEMBERED_SETTINGS = ("algorithm", "tail_ms", "group_size", "parameters")


class Control(QObject):
    failed = pyqtSignal(str)
    told = pyqtSignal(str)
    #: The user asked for a run, so the messages about the last one are out of date.
    began = pyqtSignal()
    #: What to call the source that is about to be shown.
    renamed = pyqtSignal(str)

    def __init__(self, commands: Commands, memory: Memory) -> None:
        super().__init__()
        self._commands, self._memory = commands, memory
        self.engine = Engine()
        self.sources, self.filter = SourcePanel(memory), FilterPanel()
        self.filter.show_settings(_remembered_settings(memory))
        documents = QStandardPaths.writableLocation(
            QStandardPaths.StandardLocation.DocumentsLocation
        )
        self.runs_folder = Path(memory.get("runs_folder", str(Path(documents) / "rtlms")))
        #: What recordings keep, and the folder that the command line gave for the first.
        self.storage = Storage()
        self.next_folder: Path | None = None
        #: An open run folder's first settings, and those that the user has put in their place.
        self._run_settings = self._wanted = self.filter.settings
        self._recording: Path | None = None

        for signal in (self.engine.failed, self.filter.refused, self.sources.device.failed):
            signal.connect(self.failed)
        self.engine.opened.connect(self._prepare)
        self.filter.edited.connect(self._edit)
        self.sources.tabs.currentChanged.connect(self._turn)
        self.sources.listen.currentIndexChanged.connect(self._listen)
        self.sources.files.swap.clicked.connect(self._swap)
        self.filter.rival.currentIndexChanged.connect(self._compare)
        for changed in (
            self.sources.files.speed.currentIndexChanged,
            self.sources.device.level.valueChanged,
            commands.pause.toggled,
            commands.mute.toggled,
        ):
            changed.connect(self._steer)
        commands.start.triggered.connect(self._start_or_stop)
        commands.record.triggered.connect(self._record)
        commands.reset.triggered.connect(self._reset)
        commands.freeze.triggered.connect(
            lambda frozen: self.configure(replace(self.filter.settings, frozen=frozen))
        )

    def start(self) -> None:
        self.began.emit()
        self.filter.commit()
        self.told.emit("")
        self._commands.pause.setChecked(False)
        settings = replace(self._wanted, frozen=False)
        self.filter.show_settings(settings)
        try:
            self.engine.start(self._opener(settings), settings)
        except RtlmsError as error:
            self.failed.emit(str(error))

    def start_demo(self) -> None:
        if self._may_leave():
            self.sources.turn_to(self.sources.demo)
            self.start()

    def use_device(self) -> None:
        if self._may_leave():
            self.sources.turn_to(self.sources.device)
            self.sources.device.enter()

    def open(
        self,
        paths: Sequence[Path],
        selection: Selection | None = None,
        adjust: Callable[[Settings], Settings] = lambda settings: settings,
    ) -> None:
        """Analyse recordings, which makes no sound, or show what a run folder holds."""
        if not self._may_leave():
            return
        files = self.sources.files
        self.sources.turn_to(files)
        select(self.sources.listen, None)
        files.choose(paths, selection or Selection())
        if not files.is_run:
            self.start()
            return

        def load() -> History:
            run = load_run(paths[0])
            self._run_settings = run.settings
            return History.of_run(run)

        def loaded() -> None:
            self._rename()
            self.configure(adjust(self._run_settings))
            self.told.emit(f"Showing what {paths[0].name} has stored. Start replays its audio.")

        self.began.emit()
        self.engine.show_stored(load, loaded)

    def configure(self, settings: Settings) -> None:
        if self.engine.running and self.engine.worker:
            try:
                self.engine.worker.configure(settings)
            except RtlmsError as error:
                self.failed.emit(str(error))
                return
        self._wanted = settings
        self.filter.show_settings(settings)
        self._compare()

    def poll(self) -> None:
        """Bring the controls into line with the worker."""
        engine, commands, worker = self.engine, self._commands, self.engine.worker
        engine.poll()
        running = engine.running
        if running and worker and worker.settings != self.filter.settings:
            # The worker refused a change, or a stored run made one.
            self.filter.show_settings(worker.settings)
            if not self._replaying:
                self._wanted = worker.settings
        elif not running and not engine.opening and self.filter.settings != self._wanted:
            self.filter.show_settings(self._wanted)
        if self._recording and (worker is None or worker.status.recording != self._recording):
            if worker is None or worker.recording_error is None:
                self.told.emit(f"Saved the run in {self._recording}")
            self._recording = None
            commands.record.setChecked(False)
        if running and engine.heard is None:
            select(self.sources.listen, None)
        commands.set_running(running or engine.opening)
        commands.pause.setEnabled(running and self.sources.page is not self.sources.device)
        commands.freeze.setChecked(running and self.filter.settings.frozen)
        commands.freeze.setEnabled(running)
        commands.reset.setEnabled(running)
        self.sources.page.set_running(running or engine.opening)
        self.sources.tabs.setEnabled(self._recording is None)

    def remember(self) -> None:
        self._memory.put("runs_folder", str(self.runs_folder))
        self.sources.device.remember()

    @property
    def _replaying(self) -> bool:
        return self.sources.page is self.sources.files and self.sources.files.is_run

    def _opener(self, settings: Settings) -> Callable[[], Source]:
        sources = self.sources
        if sources.page is not sources.files:
            return (sources.device if sources.page is sources.device else sources.demo).opener()
        # What the user changed holds through a stored run's own changes too.
        stored, wanted = vars(self._run_settings), vars(settings)
        names = {name for name in wanted if wanted[name] != stored[name]}
        if names & {"algorithm", "parameters", "group_size"}:
            names |= {"algorithm", "parameters", "group_size"}
        return sources.files.opener(lambda each: replace(each, **{n: wanted[n] for n in names}))

    def _may_leave(self) -> bool:
        if self._recording:
            self.failed.emit("A run is being recorded.\nStop it before you change the source.")
        return self._recording is None

    def _edit(self, settings: Settings) -> None:
        if self.engine.moment and not self.engine.running:
            self.told.emit("Press Start to run with the new settings.")
        self.configure(settings)
        # Only what is chosen here is remembered. Options and run folders hold for one launch.
        self._memory.put("filter", {name: vars(self._wanted)[name] for name in REMEMBERED_SETTINGS})

    def _start_or_stop(self) -> None:
        if self.engine.running or self.engine.opening:
            self.engine.stop()
            self._commands.record.setChecked(False)
        else:
            self.start()

    def _turn(self) -> None:
        self.engine.stop()
        self.began.emit()
        select(self.sources.listen, None)
        if self.sources.page is self.sources.device:
            self.sources.device.enter()

    def _swap(self) -> None:
        files = self.sources.files
        self.open(
            files.paths[::-1], replace(files.given, reference_channels=None, mic_channels=None)
        )

    def _prepare(self) -> None:
        """Set up a new worker before its first sample."""
        self._rename()
        self._steer()
        self._listen()
        self._compare()
        if self._commands.record.isChecked():
            self._record(True)

    def _rename(self) -> None:
        sources, source = self.sources, self.engine.worker and self.engine.worker.source
        if isinstance(source, DeviceSource):
            self.renamed.emit(source.plan.input.name)
        else:
            self.renamed.emit(
                "Demo" if sources.page is sources.demo else sources.files.paths[-1].name
            )

    def _steer(self) -> None:
        muted = self.engine.muted = self._commands.mute.isChecked()
        if not self.engine.running or (worker := self.engine.worker) is None:
            return
        files = self.sources.files
        worker.paused = self._commands.pause.isChecked()
        worker.realtime = self.sources.page is not files or files.speed.currentData()
        if not worker.realtime:
            select(self.sources.listen, None)
        if isinstance(worker.source, DeviceSource):
            worker.source.set_muted(muted)
            worker.source.set_level(self.sources.device.level.value())

    def _listen(self) -> None:
        heard = self.sources.listen.currentData()
        if heard and self.sources.page is self.sources.files:
            select(self.sources.files.speed, True)
        if self.engine.running:
            self.engine.listen(heard)

    def _compare(self) -> None:
        if self.engine.running and self.engine.worker:
            self.engine.worker.compare(self.filter.rival_settings)

    def _reset(self) -> None:
        if self.engine.worker:
            self.engine.worker.reset()

    def _record(self, wanted: bool) -> None:
        worker = self.engine.worker
        what = "the run and its audio" if self.storage.audio else "the run, without audio,"
        if not self.engine.running or worker is None:
            self.told.emit(f"Start will store {what} in a new folder." if wanted else "")
        elif not wanted:
            worker.stop_recording()
        else:
            folder, self.next_folder = self.next_folder or new_folder_name(self.runs_folder), None
            try:
                self._recording = worker.record(folder, self.storage).folder
            except RtlmsError as error:
                self._commands.record.setChecked(False)
                self.failed.emit(str(error))
            else:
                self.told.emit(f"Storing {what} in {self._recording}")


def _remembered_settings(memory: Memory) -> Settings:
    """The last launch's settings, if they still make sense."""
    fields: dict[str, Any] = memory.get("filter", {})
    try:
        settings = Settings(**{name: fields[name] for name in REMEMBERED_SETTINGS})
        if {*settings.parameters} <= {*BUILT_IN[settings.algorithm].parameters}:
            return settings
    except (RtlmsError, KeyError, TypeError, AttributeError):
        pass
    return Settings()
