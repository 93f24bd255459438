"""The worker: its loop, and the calls by which other threads steer it."""

import dataclasses
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rtlms.dsp.jit import on_compile
from rtlms.errors import RtlmsError
from rtlms.identifier import warm_up
from rtlms.runs.storage import Storage
from rtlms.settings import Settings
from rtlms.snapshot import Snapshot
from rtlms.sources.source import Block, Gap, Reset, Source
from rtlms.worker.intake import Intake, LiveIntake
from rtlms.worker.listener import Listener
from rtlms.worker.pace import BEHIND_S, FALLING_BEHIND, Pace
from rtlms.worker.recorder import Recorder
from rtlms.worker.session import Session

#: A file at real time is read in blocks of this length.
PACED_BLOCK_S = 0.02
#: How often the stored result is renewed: a kill or a power cut must lose under 2 s.
CHECKPOINT_S = 1.0
#: On stopping, a device's backlog gets this long. What is left of it is left to a replay.
DRAIN_S = 2.0
#: A disk that takes nothing for this long at the end is given up.
DISK_PATIENCE_S = 10.0


@dataclass(frozen=True)
class Status:
    state: Literal["preparing", "running", "paused", "finished"]
    #: Frames since the identification started, and since the source did.
    frames: int
    source_frames: int
    #: Seconds of work for a second of audio. Above 1, a device pulls ahead.
    load: float
    backlog_s: float
    dropped_frames: int
    #: The run folder, until all of it is written.
    recording: Path | None

    @property
    def warning(self) -> str | None:
        """What to tell the user while the worker is too busy to make its `too_slow` finding."""
        return FALLING_BEHIND if self.backlog_s > BEHIND_S else None


class Worker:
    """Runs a source to its end, and closes it.

    Any thread may call it. What changes the identification takes effect between two blocks.
    """

    def __init__(
        self,
        source: Source,
        settings: Settings,
        listener: Listener | None = None,
        *,
        realtime: bool = False,
        duration_s: float | None = None,
        snapshot_every_s: float | None = None,
    ) -> None:
        settings.check_stream(source.samplerate, source.references, source.mics)
        self.source = source
        #: The settings in force, or those that are about to be.
        self.settings = settings
        #: Both concern files and the simulated room only, and may be set at any time.
        self.realtime = realtime
        self.paused = False
        #: Why the worker ended early. A fault in rtlms itself is its `__cause__`.
        self.error: RtlmsError | None = None
        self._listener = listener or Listener()
        self._every_s = snapshot_every_s
        limit = None if duration_s is None else round(duration_s * source.samplerate)
        self._intake = (LiveIntake if source.live else Intake)(source, limit)
        self._position = 0
        self._pace = Pace(source.samplerate, source.mics)
        self._session: Session | None = None
        self._compared: Settings | None = None
        self._suppresses = False
        self._recorders: list[Recorder] = []
        self._recorders_lock = threading.Lock()
        self._commands: deque[Callable[[Session], None]] = deque()
        self._snapshots: tuple[Snapshot | None, Snapshot | None] = (None, None)
        self._snapshot_wanted = False
        self._snapshot_stale = True
        self._begun = self._ending = False
        self._due = self._checkpoint_time = 0.0
        self._finished = threading.Event()

    def start(self) -> None:
        """Run on a new thread. Whatever goes wrong there ends up in `error`."""
        self._begun = True
        threading.Thread(target=self._work, name="rtlms worker", daemon=True).start()

    def run(self) -> None:
        """Run on this thread, and raise what went wrong."""
        self._begun = True
        self._work()
        self.raise_error()

    def raise_error(self) -> None:
        """Raise what went wrong with the work or with its recording, if anything did."""
        if error := self.error or self.recording_error:
            raise error

    def stop(self, timeout: float = 5.0) -> bool:
        """End the run and finish its folder. False if that takes longer than `timeout`."""
        self.ask_to_stop()
        return self.wait(timeout)

    def ask_to_stop(self) -> None:
        """`stop` without the wait. It takes no lock, so a signal handler may call it."""
        self._intake.stopping = True

    def wait(self, timeout: float | None = None) -> bool:
        return self._finished.wait(timeout)

    @property
    def finished(self) -> bool:
        return self._finished.is_set()

    @property
    def recording_error(self) -> RtlmsError | None:
        """Why the latest recording ended early. The identification goes on without it."""
        return self._recorders[-1].error if self._recorders else None

    @property
    def snapshot(self) -> Snapshot | None:
        """The latest one. Asking has the next one made, so none is made that nobody reads."""
        self._snapshot_wanted = True
        return self._snapshots[0]

    @property
    def compared_snapshot(self) -> Snapshot | None:
        self._snapshot_wanted = True
        return self._snapshots[1]

    @property
    def status(self) -> Status:
        session = self._session
        state: Literal["preparing", "running", "paused", "finished"] = "finished"
        if not self.finished:
            state = "preparing" if session is None else "paused" if self._resting else "running"
        return Status(
            state,
            frames=session.frames if session else 0,
            source_frames=self._position,
            load=self._pace.load,
            backlog_s=self._intake.backlog / self.source.samplerate,
            dropped_frames=session.dropped_frames if session else 0,
            recording=next((each.folder for each in self._recorders[::-1] if not each.done), None),
        )

    def configure(self, settings: Settings) -> None:
        """Change the settings, `frozen` among them, and keep the learned path."""
        settings.check_stream(self.source.samplerate, self.source.references, self.source.mics)
        self.settings = settings
        self._commands.append(lambda session: self._configure(session, settings))

    def reset(self) -> None:
        """Forget the path, in both identifiers."""
        self._commands.append(self._reset)

    def compare(self, settings: Settings | None) -> None:
        """Run a second identifier on the same samples, change its settings, or end it."""

        def command(session: Session) -> None:
            if settings is not None:
                self._warm_up(settings)
            session.compare(settings)
            self._compared = settings

        self._commands.append(command)

    def suppress(self, heard: bool) -> None:
        """Start or stop running the canceller on the same samples, for `Listener.clean_audio`."""

        def command(session: Session) -> None:
            self._suppresses = heard
            with on_compile(self._listener.compiling):
                session.suppression.listen(heard, self.settings)

        self._commands.append(command)

    def record(self, folder: Path, storage: Storage | None = None) -> Recorder:
        """Store the run from now on. The folder is made at once, or `RtlmsError` says why not.

        In mid-stream the identification starts afresh, since a replay of the folder would too.
        """
        with self._recorders_lock:  # the worker must not end unseen while the folder is made
            if self._ending:
                raise RtlmsError("There is nothing left to record.\nStart the source again.")
            if self._begun:
                self.settings = dataclasses.replace(self.settings, frozen=False)
            settings, restart = self.settings, self._begun
            capture = self.source.needs_capture or restart
            recorder = Recorder(folder, self.source, settings, storage or Storage(), capture)
            self._recorders.append(recorder)

        def command(session: Session) -> None:
            if restart:
                self._end_session(session)
                session = self._session = self._new_session(settings)
                self._listener.restarted()
            with on_compile(self._listener.compiling):
                session.record(recorder)
            self._intake.record(recorder)
            self._checkpoint_time = time.monotonic()

        self._commands.append(command)
        return recorder

    def stop_recording(self) -> None:
        """Finish the run folder, and go on identifying."""
        self._commands.append(Session.stop_recording)

    # The rest runs on the worker's thread.

    @property
    def _resting(self) -> bool:
        return self.paused and not self.source.live

    def _work(self) -> None:
        try:
            self._identify()
        except RtlmsError as error:
            self.error = error
        except Exception as error:
            self.error = RtlmsError(f"rtlms failed, through no fault of yours: {error!r}")
            self.error.__cause__ = error
        finally:
            with self._recorders_lock:
                self._ending = True
            for recorder in self._recorders:
                recorder.close(None)  # does something only if no session got to it
                recorder.wait(DISK_PATIENCE_S)
            self._finished.set()

    def _identify(self) -> None:
        complete = False
        try:
            self._warm_up(self.settings)
            self._session = self._new_session(self.settings)
            self._obey()  # a recording is in place before the first frame
            if not self._intake.stopping:
                self._intake.start()
            while self._step():
                pass
            complete = True
        finally:
            self._intake.close()
            if self._session:
                self._end_session(self._session, complete)
                self._publish(self._session)

    def _warm_up(self, settings: Settings) -> None:
        with on_compile(self._listener.compiling):
            warm_up(settings)

    def _new_session(self, settings: Settings) -> Session:
        session = Session(self.source, settings, self._listener, self._every_s)
        session.compare(self._compared)
        session.suppression.listen(self._suppresses, settings)
        return session

    def _end_session(self, session: Session, complete: bool = True) -> None:
        session.note(self.source.findings)
        session.abandon()
        session.flush()
        session.close_recording(complete)

    def _step(self) -> bool:
        """Obey the commands, then take one item from the source. False at the end."""
        session = self._obey()
        now = time.monotonic()
        if self._intake.stopping:
            self._drain(session)
            return False
        if self._snapshot_wanted and self._snapshot_stale:
            self._publish(session)
        if self._resting:
            if session.recording_ends:
                session.close_recording()
            time.sleep(PACED_BLOCK_S)
            return True
        if session.recorder and session.recorder.error:
            session.close_recording()
        if session.recorder and now - self._checkpoint_time >= CHECKPOINT_S:
            self._checkpoint_time = now
            session.checkpoint()
        self._pace.spend(time.monotonic() - now)
        if not self.realtime or self.source.live:
            return self._take(session, self._pace.block)
        before = self._position
        time.sleep(max(self._due - now, 0))
        more = self._take(session, round(PACED_BLOCK_S * self.source.samplerate))
        # After a pause or a hold-up, catch up on a little only.
        self._due = max(self._due, now - 0.25) + (self._position - before) / self.source.samplerate
        return more

    def _obey(self) -> Session:
        assert self._session
        while self._commands:
            try:
                self._commands.popleft()(self._session)
            except RtlmsError as error:
                self.settings = self._session.snapshot().settings
                self._listener.refused(error)
            self._session.tell()
            self._snapshot_stale = True
        return self._session

    def _take(self, session: Session, frames: int) -> bool:
        item = self._intake.read(min(frames, session.frames_to_next_snapshot or frames))
        recorded = session.recorder.findings if session.recorder else ()
        session.note(self.source.findings + self._pace.findings + recorded)
        before = session.frames
        if isinstance(item, Block) and len(item.mic):
            started = time.perf_counter()
            session.process(item)
            self._pace.measure(len(item.mic), time.perf_counter() - started)
            self._pace.judge(self._intake.backlog, self.settings)
        elif isinstance(item, Gap):
            session.skip(item)
        elif isinstance(item, Settings):
            self.settings = item
            self._configure(session, item)
        elif isinstance(item, Reset):
            self._reset(session)
        session.tell()
        self._position += session.frames - before
        self._snapshot_stale = True
        return item is not None

    def _drain(self, session: Session) -> None:
        self._intake.close()
        deadline = time.monotonic() + DRAIN_S
        while time.monotonic() < deadline and self._take(session, self._pace.block):
            pass

    def _configure(self, session: Session, settings: Settings) -> None:
        self._warm_up(settings)
        session.identifier.configure(settings)

    def _reset(self, session: Session) -> None:
        session.identifier.reset()
        if session.compared:
            session.compared.reset()

    def _publish(self, session: Session) -> None:
        self._snapshot_wanted = self._snapshot_stale = False
        compared = session.compared.snapshot(preview=True) if session.compared else None
        self._snapshots = session.snapshot(preview=True), compared
