"""Between the window and the model: what the user's actions do, and what each frame shows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from PyQt5.QtCore import QObject, pyqtSignal

from rtlms.batch.pairs import split_processed
from rtlms.errors import RtlmsError
from rtlms.runs import Run
from rtlms.settings import INTERVAL_S, Settings
from rtlms.sources.device.source import DeviceSource
from rtlms.sources.files.selection import Selection
from rtlms_gui import dialogs
from rtlms_gui.desk import Desk
from rtlms_gui.model.engine import PATIENCE_S, Engine
from rtlms_gui.model.frames import FrameClock
from rtlms_gui.model.memory import Memory
from rtlms_gui.model.recording import Recording
from rtlms_gui.model.shelf import Shelf
from rtlms_gui.model.stage import Stage
from rtlms_gui.model.tuning import Tuning
from rtlms_gui.views.timeline import SoundView
from rtlms_gui.widgets import select
from rtlms_gui.window import Window

COMPILING = "The filter is being compiled for this machine. That takes some seconds, once."


class Controller(QObject):
    failed = pyqtSignal(str)

    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self._memory = memory
        self.shelf = Shelf(memory.folder / "traces")
        self.engine, self.stage = Engine(), Stage(self.shelf)
        self.tuning, self.recording = Tuning(memory), Recording(memory)
        self.window = Window(memory, self.tuning, self.shelf)
        self.desk = Desk(self.window, self.shelf)
        self._sources, self._commands = self.window.sources, self.window.commands
        self._tell = self.window.status.note.setText
        #: False if a thread was still at work when the window closed.
        self.ended_cleanly = True
        self._clock = FrameClock()
        self._drawn: object = None
        self._connect_model()
        self._connect_window()
        self.shelf.load()
        self._show_state()

    def start(self) -> None:
        self.window.turn_to_work()
        self.window.filter.commit()
        self._tell("")
        self._commands.pause.setChecked(False)
        self.tuning.choose(settings := replace(self.tuning.chosen, frozen=False))
        with self._reporting():
            self._opener = self._sources.page.opener(settings)
            self.engine.start(self._opener, settings)

    def start_demo(self) -> None:
        if self._may_leave():
            self._sources.turn_to(self._sources.demo)
            self.start()

    def use_device(self) -> None:
        if self._may_leave():
            self._sources.turn_to(self._sources.device)
            self._sources.device.enter()

    def open(
        self,
        paths: Sequence[Path],
        selection: Selection | None = None,
        processed: Path | None = None,
        adjust: Callable[[Settings], Settings] = lambda settings: settings,
    ) -> None:
        """Analyse recordings, which makes no sound, or show what a run folder holds."""
        if not self._may_leave():
            return
        files = self._sources.files
        self._sources.turn_to(files)
        self._stop_listening()
        files.choose(paths, selection or Selection(), processed)

        def loaded(run: Run) -> None:
            files.run_settings, desk = run.settings, self.desk
            desk.run_name, desk.run_page = files.stem, desk.reporter.of_folder(run.folder)
            self.window.name_source(paths[0].name)
            calibration = run.snapshot.settings.calibration
            self.configure(adjust(replace(run.settings, calibration=calibration)))
            self._tell(f"Showing what {paths[0].name} has stored. Start replays its audio.")

        if files.is_run and not processed:  # with one, starting says why that cannot be
            self.window.turn_to_work()
            self.engine.show_stored(paths[0], loaded)
        else:
            self.start()

    def configure(self, settings: Settings) -> None:
        with self._reporting():
            if worker := self.engine.running:
                worker.configure(settings)
            self.tuning.choose(settings)
            self._compare()

    def refresh(self) -> None:
        """Draw one frame."""
        engine, stage, window = self.engine, self.stage, self.window
        engine.poll()
        self.recording.poll(engine.worker)
        latest = engine.moment
        if (history := engine.history) is not stage.history:
            stage.begin(history)
            window.begin(history)
        if latest:
            window.side.offer_paths(latest.snapshot)
        idle = "Choose a source and press Start."
        if engine.busy:
            idle = COMPILING if engine.compiling else "Starting…"
        archive, choices = engine.archive, window.choices
        if archive and isinstance(window.views.bottom.view, SoundView):
            archive.read_audio()
        try:
            scene = stage.scene(latest, choices, idle, archive.why_inexact if archive else "")
        except RtlmsError as error:
            stage.inspect(None)
            self.failed.emit(str(error))
        else:
            window.show_scene(scene)
        window.status.show_engine(engine, latest)
        window.banner.watch(engine.urgent)
        engine.monitor.mic = choices.mic
        self._pace(choices.needs.response)

    def _pace(self, analysed: bool) -> None:
        """A frame is starved if a stream runs, and what the upper view draws is the last one's."""
        scene, worker = self.window.scene, self.engine.running
        trace = scene.analysis.trace if analysed and scene.analysis else scene.chosen
        before, self._drawn = self._drawn, trace and trace.snapshot
        flowing = bool(worker and worker.realtime and not worker.paused and not scene.inspected_s)
        self._clock.pace(bool(worker and not worker.realtime), flowing and self._drawn is before)

    def _connect_model(self) -> None:
        engine, recording = self.engine, self.recording
        self.failed.connect(self.window.banner.say)
        for failed in (engine.failed, self.desk.failed):
            failed.connect(self.failed)
        engine.opened.connect(self._prepare)
        engine.reconfigured.connect(self._follow_worker)
        engine.monitor.failed.connect(self._stop_listening)
        for changed in (engine.state_changed, self.tuning.changed, recording.ended):
            changed.connect(self._show_state)
        recording.saved.connect(lambda folder: self._tell(f"Saved the run in {folder}"))
        recording.ended.connect(lambda: self._commands.record.setChecked(False))
        self._clock.timeout.connect(self.refresh)

    def _connect_window(self) -> None:
        window, sources, commands = self.window, self._sources, self._commands
        for signal in (
            window.filter.refused,
            window.views.refused,
            window.exports.failed,
            sources.device.failed,
        ):
            signal.connect(self.failed)
        window.chosen.connect(self._open_chosen)
        self.desk.calibration_chosen.connect(
            lambda chosen: self.configure(replace(self.tuning.settings, calibration=chosen))
        )
        window.closed.connect(self._shut_down)
        window.welcome.demo.clicked.connect(self.start_demo)
        window.welcome.device.clicked.connect(self._welcome_device)
        window.filter.edited.connect(self._edit)
        window.filter.compared_edited.connect(self._edit_compared)
        window.views.inspected.connect(self._inspect)
        sources.tabs.currentChanged.connect(self._turn)
        sources.demo.rebuilt.connect(self._rebuild_demo)
        sources.listen.currentIndexChanged.connect(self._listen)
        sources.files.swap.clicked.connect(lambda: self.open(*sources.files.swapped()))
        sources.files.processed_chosen.connect(self._start_again)
        sources.files.speed.currentIndexChanged.connect(self._steer)
        for changed in (
            sources.device.level.valueChanged,
            commands.pause.toggled,
            commands.mute.toggled,
        ):
            changed.connect(self._steer)
        commands.start.triggered.connect(self._start_or_stop)
        commands.record.triggered.connect(self._record)
        commands.runs_folder.triggered.connect(self._ask_runs_folder)
        commands.reset.triggered.connect(self._reset)
        commands.freeze.triggered.connect(self._freeze)
        commands.earlier.triggered.connect(lambda: self._step(-1))
        commands.later.triggered.connect(lambda: self._step(1))

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except RtlmsError as error:
            self.failed.emit(str(error))

    # The model's signals.

    def _prepare(self) -> None:
        """Set up a new worker before its first sample."""
        sources, source = self._sources, self.engine.worker and self.engine.worker.source
        if isinstance(source, DeviceSource):
            self.window.name_source(source.plan.input.name)
        else:
            demo = sources.page is sources.demo
            self.window.name_source("Demo" if demo else sources.files.paths[-1].name)
        sources.offer_processed(bool(source and source.processed))
        desk = self.desk
        desk.run_name, desk.run_page = "Trace", None
        if sources.page is sources.files:
            name = desk.run_name = sources.files.stem
            desk.run_page = desk.reporter.of_recording(name, self._opener, self.tuning.chosen)
        worker = self.engine.running
        if worker and not sources.replaying and worker.settings != self.tuning.chosen:
            self.configure(self.tuning.chosen)  # it was edited while the source opened
        self._follow_worker()
        self._steer()
        self._listen()
        self._compare()
        if self._commands.record.isChecked():
            self._record(True)

    def _follow_worker(self) -> None:
        if worker := self.engine.running:
            take = self.tuning.follow_replay if self._sources.replaying else self.tuning.choose
            take(worker.settings)

    def _show_state(self) -> None:
        commands, sources = self._commands, self._sources
        running, busy = self.engine.running is not None, self.engine.busy
        if not busy:
            self.tuning.follow_replay(None)
        commands.set_running(busy)
        commands.pause.setEnabled(running and sources.page is not sources.device)
        commands.freeze.setChecked(running and self.tuning.settings.frozen)
        commands.freeze.setEnabled(running)
        commands.reset.setEnabled(running)
        sources.page.set_running(busy)
        for source_choice in (sources.tabs, sources.demo.system):
            source_choice.setEnabled(self.recording.folder is None)

    # The user's actions.

    def _may_leave(self) -> bool:
        if self.recording.folder:
            self.failed.emit("A run is being recorded.\nStop it before you change the source.")
        return self.recording.folder is None

    def _start_again(self) -> None:
        if self._may_leave():
            self.start()

    def _open_chosen(self, paths: list[Path]) -> None:
        if all(map(self.desk.is_response, paths)):
            self.desk.open_responses(paths)
            return
        recordings, processed = split_processed(paths)
        self.open(recordings, processed=processed)

    def _welcome_device(self) -> None:
        self.window.turn_to_work()
        self._commands.panels.setChecked(True)
        self.use_device()

    def _turn(self) -> None:
        self.engine.stop()
        self.window.turn_to_work()
        self._stop_listening()
        sources = self._sources
        self.tuning.suit(sources.demo.suited if sources.page is sources.demo else {})
        if sources.page is sources.device:
            sources.device.enter()

    def _rebuild_demo(self) -> None:
        was_busy = self.engine.busy
        self._turn()
        if was_busy:
            self.start()

    def _start_or_stop(self) -> None:
        if self.engine.busy:
            self.engine.stop()
            self._commands.record.setChecked(False)
        else:
            self.start()

    def _edit(self, settings: Settings) -> None:
        if self.engine.moment and not self.engine.running:
            self._tell("Press Start to run with the new settings.")
        self.configure(settings)
        # Only what is chosen here is remembered. Options and run folders hold for one launch.
        self.tuning.remember()

    def _freeze(self, frozen: bool) -> None:
        self.configure(replace(self.tuning.settings, frozen=frozen))

    def _reset(self) -> None:
        if worker := self.engine.running:
            worker.reset()

    def _edit_compared(self, settings: Settings | None) -> None:
        if self.engine.moment and not self.engine.running:
            self._tell("Press Start to run with the new settings.")
        with self._reporting():
            self.tuning.compare(settings)
            self._compare()

    def _compare(self) -> None:
        if worker := self.engine.running:
            worker.compare(self.tuning.compared)

    def _inspect(self, time_s: float | None) -> None:
        self.stage.inspect(time_s)
        if self.engine.archive and self.stage.inspected_s is not None:
            self.engine.archive.seek(self.stage.inspected_s)

    def _step(self, intervals: int) -> None:
        if history := self.stage.history:
            self._inspect((self.stage.inspected_s or history.end_s) + intervals * INTERVAL_S)

    def _steer(self) -> None:
        sources = self._sources
        muted = self.engine.monitor.muted = self._commands.mute.isChecked()
        if (worker := self.engine.running) is None:
            return
        worker.paused = self._commands.pause.isChecked()
        realtime = sources.page is not sources.files or sources.files.speed.currentData()
        if not realtime:
            self._stop_listening()
        worker.realtime = realtime
        if isinstance(worker.source, DeviceSource):
            worker.source.set_muted(muted)
            worker.source.set_level(sources.device.level.value())

    def _listen(self) -> None:
        heard = self._sources.listen.currentData()
        if heard and self._sources.page is self._sources.files:
            select(self._sources.files.speed, True)
        if worker := self.engine.running:
            worker.suppress(heard == "clean")
        if heard and worker:
            self.engine.monitor.listen(heard, worker.source.samplerate)
        else:
            self.engine.monitor.stop()

    def _stop_listening(self) -> None:
        select(self._sources.listen, None)

    def _record(self, wanted: bool) -> None:
        recording = self.recording
        what = "the run and its audio" if recording.storage.audio else "the run, without audio,"
        if (worker := self.engine.running) is None:
            self._tell(f"Start will store {what} in a new folder." if wanted else "")
        elif not wanted:
            worker.stop_recording()
        else:
            try:
                folder = recording.start(worker)
            except RtlmsError as error:
                self._commands.record.setChecked(False)
                self.failed.emit(str(error))
            else:
                self._tell(f"Storing {what} in {folder}")
                self.desk.run_page = self.desk.reporter.of_folder(folder)
            self._follow_worker()  # a recording learns afresh, so it thaws the filter
            self._show_state()

    def _ask_runs_folder(self) -> None:
        choose = partial(setattr, self.recording, "runs_folder")
        dialogs.ask_folder(self.window, "Choose where runs are recorded", choose)

    def _shut_down(self) -> None:
        if self._clock.isActive():
            self._clock.stop()
            self._memory.save()
            self.window.hide()
            self.ended_cleanly = self.engine.shut_down() & self.desk.reporter.shut_down(PATIENCE_S)
