"""The window's side of the worker: starting and ending runs, recording and listening."""

from collections.abc import Callable
from typing import Literal

from PyQt5.QtCore import QObject, pyqtSignal

from rtlms.arrays import Floats
from rtlms.errors import RtlmsError
from rtlms.findings.codes import URGENT
from rtlms.identifier import warm_up
from rtlms.settings import Settings
from rtlms.snapshot import Event, Metrics, Snapshot
from rtlms.sources.device.player import Player
from rtlms.sources.source import Source
from rtlms.worker import Listener, Worker
from rtlms_gui.background import Background
from rtlms_gui.history import History, Moment

#: The path is kept this often for the timeline: in a stream, and at most in a file.
STREAM_INTERVAL_S, FILE_INTERVAL_S, FILE_MOMENTS = 0.2, 0.1, 600
#: How long a worker gets to end: with a recording to finish, and without.
RECORDING_PATIENCE_S, PATIENCE_S = 20.0, 3.0

Heard = Literal["mic", "residual"]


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

    def compared_item(self, item: Metrics | Event) -> None:
        if isinstance(item, Metrics):
            self.history.add_metrics(item, rival=True)

    def audio(self, mic: Floats, residual: Floats) -> None:
        self.history.add_audio(mic, residual)
        self._engine.sound(mic, residual)

    def snapshot(self, snapshot: Snapshot) -> None:
        self.history.add_moment(Moment(snapshot, self._source.true_path))

    def restarted(self) -> None:
        self.history = self._new_history(None)

    def refused(self, error: RtlmsError) -> None:
        self._engine.failed.emit(str(error))


class Engine(QObject):
    """Holds one run at a time. No call waits, except `shut_down`."""

    failed = pyqtSignal(str)
    #: A worker exists and is about to start.
    opened = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.worker: Worker | None = None
        self.opening = False
        #: Whose sound goes to the listener's loudspeaker, and whether it does.
        self.heard_mic = 1
        self.muted = False
        self._heard: Heard | None = None
        self._player: Player | None = None
        self._feed: Feed | None = None
        self._stored: tuple[History, Moment] | None = None
        self._background, self._warming = Background(), Background()
        self._request = self._listen_request = 0
        self._stopping = False
        self._ended: list[Worker] = []
        self._reported: list[RtlmsError] = []

    @property
    def running(self) -> bool:
        return self.worker is not None and not self.worker.finished and not self._stopping

    @property
    def compiling(self) -> bool:
        return self.running and self._feed is not None and self._feed.is_compiling

    @property
    def history(self) -> History | None:
        return self._feed.history if self._feed else self._stored[0] if self._stored else None

    @property
    def moment(self) -> Moment | None:
        """The present state, or the last one of a run that has ended."""
        if self.worker is None:
            return self._stored[1] if self._stored else None
        if (snapshot := self.worker.snapshot) is None:
            return None
        return Moment(snapshot, self.worker.source.true_path, self.worker.compared_snapshot)

    @property
    def urgent(self) -> str | None:
        """Why audio is being lost, or is about to be."""
        if not self.running or self.worker is None or not self.worker.source.live:
            return None
        findings = snapshot.findings if (snapshot := self.worker.snapshot) else ()
        told = (each.message for each in findings if each.active and each.code in URGENT)
        return next(told, self.worker.status.warning)

    def warm_up(self, settings: Settings) -> None:
        """Compile or load the filter while the user is still choosing a source."""
        self._warming.run(lambda: warm_up(settings), lambda _: None, self.failed.emit)

    def start(self, open_source: Callable[[], Source], settings: Settings) -> None:
        """End the present run and begin another. If that fails, the old result stays on view."""
        self.stop()
        self.opening, request, earlier = True, self._request, self.worker

        def job() -> Source:
            if earlier:
                earlier.wait(PATIENCE_S)  # it may hold the very device that is wanted
            source = open_source()
            if request != self._request:
                source.close()
            return source

        def done(source: Source) -> None:
            if request != self._request:
                source.close()
                return
            self.opening = False
            feed = Feed(source, self)
            every_s = STREAM_INTERVAL_S
            if feed.history.duration_s:
                every_s = max(FILE_INTERVAL_S, feed.history.duration_s / FILE_MOMENTS)
            try:
                worker = Worker(source, settings, feed, realtime=True, snapshot_every_s=every_s)
            except RtlmsError as error:
                source.close()
                self.failed.emit(str(error))
                return
            self._replace(worker, feed, None)
            self.opened.emit()
            worker.start()

        self._background.run(job, done, lambda message: self._not_opened(request, message))

    def show_stored(self, load: Callable[[], History], then: Callable[[], object]) -> None:
        """End the present run and show a stored one."""
        self.stop()
        self.opening, request = True, self._request

        def job() -> tuple[History, Moment]:
            history = load()
            moment = history.moment_at(history.end_s)
            assert moment is not None
            return history, moment

        def done(stored: tuple[History, Moment]) -> None:
            if request == self._request:
                self.opening = False
                self._replace(None, None, stored)
                then()

        self._background.run(job, done, lambda message: self._not_opened(request, message))

    def stop(self) -> None:
        self._request += 1
        self.opening, self._stopping = False, True
        self.listen(None)
        if self.worker:
            self.worker.stop(timeout=0)

    def listen(self, heard: Heard | None) -> None:
        """Play the chosen microphone, its residual, or nothing on the default output."""
        before, self._heard = self._heard, heard
        if (heard is None) == (before is None):
            return
        self._listen_request += 1
        request = self._listen_request
        if heard is None or self.worker is None:
            self._heard, player, self._player = None, self._player, None
            self._close(player)
            return

        def done(player: Player) -> None:
            if request == self._listen_request:
                self._player = player
            else:
                self._close(player)

        def failed(message: str) -> None:
            self.listen(None)
            self.failed.emit(message)

        samplerate = self.worker.source.samplerate
        self._background.run(lambda: Player(samplerate), done, failed)

    @property
    def heard(self) -> Heard | None:
        return self._heard

    def sound(self, mic: Floats, residual: Floats) -> None:
        """Called on the worker's thread."""
        player, worker = self._player, self.worker
        if player and worker and worker.realtime and not self.muted:
            block = mic if self._heard == "mic" else residual
            player.play(block[:, min(self.heard_mic, block.shape[1]) - 1])

    def poll(self) -> None:
        """Report what has gone wrong since the last call."""
        for worker in [*self._ended, *filter(None, [self.worker])]:
            finished = worker.finished
            for error in (worker.error, worker.recording_error):
                if error and error not in self._reported:
                    self._reported = [*self._reported[-3:], error]
                    self.failed.emit(str(error))
            if finished and worker in self._ended:
                self._ended.remove(worker)
        if self.worker and self.worker.finished:
            self.listen(None)

    def shut_down(self) -> bool:
        """End everything, and wait for recordings to be whole. False if a thread is still busy."""
        patience_s = 0 if self.compiling else PATIENCE_S
        self.stop()
        workers = [*self._ended, *filter(None, [self.worker])]
        waits = [
            worker.wait(RECORDING_PATIENCE_S if worker.status.recording else patience_s)
            for worker in workers
        ]
        self.poll()
        return self._background.wait(PATIENCE_S) and all(waits) and not self._warming.busy

    def _replace(
        self, worker: Worker | None, feed: Feed | None, stored: tuple[History, Moment] | None
    ) -> None:
        if self.worker:
            self._ended.append(self.worker)
        self.worker, self._feed, self._stored, self._stopping = worker, feed, stored, False

    def _not_opened(self, request: int, message: str) -> None:
        if request == self._request:
            self.opening = False
            self.failed.emit(message)

    def _close(self, player: Player | None) -> None:
        if player:
            self._background.run(player.close, lambda _: None, self.failed.emit)
