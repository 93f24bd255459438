"""The window's side of the worker: it starts and ends runs, and tells of them in signals."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from weakref import WeakSet

import numpy as np
from PyQt5.QtCore import QObject, pyqtSignal

from rtlms.arrays import Floats
from rtlms.errors import RtlmsError
from rtlms.findings.codes import URGENT
from rtlms.identifier import warm_up
from rtlms.runs import Run, load_run
from rtlms.settings import INTERVAL_S, Settings
from rtlms.snapshot import Event, Metrics, Snapshot
from rtlms.sources.source import Source
from rtlms.worker import Listener, Worker
from rtlms_gui.model.archive import Archive
from rtlms_gui.model.background import Background
from rtlms_gui.model.history import History
from rtlms_gui.model.moments import Moment
from rtlms_gui.model.monitor import Monitor

#: The path is kept this often for the timeline: in a stream, and at most in a file or the demo.
STREAM_INTERVAL_S, FILE_INTERVAL_S, FILE_MOMENTS = 2 * INTERVAL_S, INTERVAL_S, 600
#: How long a worker gets to end: with a recording to finish, and without.
RECORDING_PATIENCE_S, PATIENCE_S = 20.0, 3.0


class Feed(Listener):
    """Takes a run's output on the worker's thread."""

    def __init__(self, source: Source, engine: "Engine") -> None:
        self._source, self._engine = source, engine
        self.history = self._new_history(source.frames)
        self.is_compiling = False

    def _new_history(self, frames: int | None) -> History:
        samplerate = self._source.samplerate
        return History(samplerate, self._source.mics, frames and frames / samplerate)

    def compiling(self) -> None:
        self.is_compiling = True

    def item(self, item: Metrics | Event) -> None:
        self.is_compiling = False
        if isinstance(item, Metrics):
            self.history.add_metrics(item)
        else:
            self.history.add_event(item)
            if item.kind == "settings":
                self._engine.reconfigured.emit()

    def compared_item(self, item: Metrics | Event) -> None:
        if isinstance(item, Metrics):
            self.history.add_metrics(item, compared=True)

    def audio(self, mic: Floats, residual: Floats) -> None:
        self._hear("mic", mic)
        self._hear("residual", residual)

    def processed_audio(self, processed: Floats) -> None:
        self._hear("processed", np.nan_to_num(processed))

    def clean_audio(self, clean: Floats) -> None:
        self._engine.monitor.play("clean", clean)

    def _hear(self, kind: str, block: Floats) -> None:
        self.history.add_audio(kind, block)
        self._engine.monitor.play(kind, block)

    def snapshot(self, snapshot: Snapshot) -> None:
        self.history.add_moment(Moment(snapshot, self._source.true_path))

    def compared_snapshot(self, snapshot: Snapshot) -> None:
        self.history.add_compared(snapshot)

    def restarted(self) -> None:
        self.history = self._new_history(None)

    def refused(self, error: RtlmsError) -> None:
        self._engine.failed.emit(str(error))
        self._engine.reconfigured.emit()


class Engine(QObject):
    """Holds one run at a time. No call waits, except `shut_down`."""

    failed = pyqtSignal(str)
    #: A worker exists and is about to start.
    opened = pyqtSignal()
    #: `running` or `opening` may have changed.
    state_changed = pyqtSignal()
    #: The worker's settings may not be those asked for: it refused them, or a run changed them.
    reconfigured = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        #: The latest one, also once it has finished.
        self.worker: Worker | None = None
        self.monitor = Monitor()
        #: Of the stored run that is shown, if one is.
        self.archive: Archive | None = None
        self._archives: list[Archive] = []
        self._feed: Feed | None = None
        self._stored: tuple[History, Moment] | None = None
        self._opener, self._warming = Background(), Background()
        self._stopping = False
        self._unfinished: list[Worker] = []
        self._reported: WeakSet[RtlmsError] = WeakSet()
        for part in (self.monitor, self._opener, self._warming):
            part.failed.connect(self.failed)
        self._opener.failed.connect(self.state_changed)

    @property
    def running(self) -> Worker | None:
        """The worker, for as long as it can be steered."""
        return None if self._stopping or not self.worker or self.worker.finished else self.worker

    @property
    def opening(self) -> bool:
        return self._opener.pending is not None

    @property
    def busy(self) -> bool:
        return self.opening or self.running is not None

    @property
    def compiling(self) -> bool:
        return bool(self.running and self._feed and self._feed.is_compiling)

    @property
    def history(self) -> History | None:
        return self._feed.history if self._feed else self._stored[0] if self._stored else None

    @property
    def moment(self) -> Moment | None:
        """The present state, or the last one of a run that has ended."""
        if self.worker is None:
            return self._stored[1] if self._stored else None
        final = self.worker.finished  # first, so that the snapshot is then the last one
        if (snapshot := self.worker.snapshot) is None:
            return None
        return Moment(snapshot, self.worker.source.true_path, self.worker.compared_snapshot, final)

    @property
    def urgent(self) -> str | None:
        """Why audio is being lost, or is about to be."""
        if not (worker := self.running) or not worker.source.live:
            return None
        findings = snapshot.findings if (snapshot := worker.snapshot) else ()
        told = (each.message for each in findings if each.active and each.code in URGENT)
        return next(told, worker.status.warning)

    def warm_up(self, settings: Settings) -> None:
        """Compile or load the filter while the user is still choosing a source."""
        self._warming.run(lambda: warm_up(settings))

    def start(self, open_source: Callable[[], Source], settings: Settings) -> None:
        """End the present run and begin another. If that fails, the old result stays on view."""
        earlier = self.worker

        def job() -> Source:
            if earlier:
                earlier.wait(PATIENCE_S)  # it may hold the very device that is wanted
            return open_source()

        self.stop()
        self._opener.run(job, partial(self._run, settings), lambda source: source.close())
        self.state_changed.emit()

    def show_stored(self, folder: Path, then: Callable[[Run], object]) -> None:
        """End the present run and show a stored one."""

        def job() -> tuple[Run, History]:
            run = load_run(folder)
            return run, History.of_run(run)

        def done(loaded: tuple[Run, History]) -> None:
            run, history = loaded
            self.worker, self._feed = None, None
            self._stored = history, Moment(run.snapshot, final=True)
            self._turn_to(Archive(run, history))
            self.state_changed.emit()
            then(run)

        self.stop()
        self._opener.run(job, done)
        self.state_changed.emit()

    def stop(self) -> None:
        self._stopping = True
        self._opener.cancel()
        self.monitor.stop()
        if self.worker:
            self.worker.ask_to_stop()
        self.state_changed.emit()

    def poll(self) -> None:
        """Signal the workers' errors, and their ends."""
        for worker in self._unfinished.copy():
            finished = worker.finished  # first, so that its last error is not missed
            for error in (worker.error, worker.recording_error):
                if error and error not in self._reported:
                    self._reported.add(error)
                    self.failed.emit(str(error))
            if finished:
                self._unfinished.remove(worker)
                if worker is self.worker:
                    self.monitor.stop()
                    self.state_changed.emit()

    def shut_down(self) -> bool:
        """End everything, and wait for recordings to be whole. False if a thread is still busy."""
        patience_s = 0 if self.compiling else PATIENCE_S
        self.stop()
        ended = [
            worker.wait(RECORDING_PATIENCE_S if worker.status.recording else patience_s)
            for worker in self._unfinished
        ]
        self.poll()
        self._turn_to(None)
        ended += (archive.wait(PATIENCE_S) for archive in self._archives)
        ended += self._opener.wait(PATIENCE_S), self.monitor.wait(PATIENCE_S), self._warming.wait(0)
        return all(ended)

    def _turn_to(self, archive: Archive | None) -> None:
        if self.archive:
            self.archive.close()
            self._archives = [each for each in (*self._archives, self.archive) if not each.wait(0)]
        self.archive = archive

    def _run(self, settings: Settings, source: Source) -> None:
        feed, every_s = Feed(source, self), STREAM_INTERVAL_S
        if feed.history.duration_s or source.true_path:
            every_s = max(FILE_INTERVAL_S, (feed.history.duration_s or 0) / FILE_MOMENTS)
        try:
            worker = Worker(source, settings, feed, realtime=True, snapshot_every_s=every_s)
        except RtlmsError as error:
            source.close()
            self.failed.emit(str(error))
        else:
            self.worker, self._feed, self._stored, self._stopping = worker, feed, None, False
            self._turn_to(None)
            self._unfinished.append(worker)
            self.opened.emit()
            worker.start()
        self.state_changed.emit()
