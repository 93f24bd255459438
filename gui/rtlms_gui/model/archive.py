"""What a reopened run does not hold ready: its audio, and the state between its stored paths."""

import threading
from contextlib import closing

import numpy as np

from rtlms.errors import RtlmsError
from rtlms.runs import Run
from rtlms.runs.source import RunSource, open_samples
from rtlms.settings import INTERVAL_S
from rtlms.snapshot import Snapshot
from rtlms.sources.source import Block
from rtlms.worker import Listener, Worker
from rtlms_gui.model.background import Background
from rtlms_gui.model.history import History
from rtlms_gui.model.moments import Moment, Moments
from rtlms_gui.model.sound import Sound

#: The replay runs this far past the wanted time, so that dragging on finds its moments ready.
AHEAD_S = 3.0
BLOCK = 65536


class Replay(Listener):
    """One pass through a run from its start, which waits whenever it is far enough."""

    def __init__(self, run: Run, moments: Moments) -> None:
        self._run, self._moments = run, moments
        self._worker: Worker | None = None
        self._adding = threading.Lock()
        self._ended = False
        self.until_s = self.time_s = 0.0

    def go(self) -> None:
        """Takes as long as the replay lasts."""
        if self._run.info["capture"] and self._run.audio_span("capture").start:
            raise RtlmsError("The start of the run's audio was pruned.")
        source = RunSource(self._run, lambda settings: settings)
        with closing(source):
            self._worker = Worker(source, source.settings, self, snapshot_every_s=INTERVAL_S)
            if not self._ended:
                self._worker.run()

    def reach(self, time_s: float) -> None:
        with self._adding:
            self.until_s = time_s + AHEAD_S
            self._pace()

    def end(self) -> None:
        with self._adding:
            self._ended = True
        if self._worker:
            self._worker.ask_to_stop()

    def snapshot(self, snapshot: Snapshot) -> None:
        with self._adding:
            if not self._ended:
                self._moments.add(moment := Moment(snapshot))
                self.time_s = moment.time_s
                self._pace()

    def _pace(self) -> None:
        if self._worker:
            self._worker.paused = self.time_s >= self.until_s


class Archive:
    """Fills in a stored run's history in the background, when the user asks for more."""

    def __init__(self, run: Run, history: History) -> None:
        self.run, self._history = run, history
        self._replay: Replay | None = None
        self._replaying, self._reading = Background(), Background()
        self._replaying.failed.connect(self._cannot_replay)
        self._hindrance = ""
        self._audio_asked = self._closed = False

    @property
    def why_inexact(self) -> str:
        """The end of a sentence that says which path is shown in place of the wanted one."""
        if self._hindrance:
            return f". {self._hindrance}"
        if self._replay and self._replaying.pending:
            return f" until the replay gets here: {self._replay.time_s / self._replay.until_s:.0%}"
        return ""

    def seek(self, time_s: float) -> None:
        """Have the state at this time worked out. The way back leads through the run's start."""
        moments = self._history.moments
        if self._hindrance or self._closed:
            return
        if self._replay and self._replay.time_s > time_s and not moments.holds(time_s):
            self._replay.end()
            self._replay = None
            moments.begin_again()
        begun = self._replay is not None
        self._replay = self._replay or Replay(self.run, moments)
        self._replay.reach(time_s)
        if not begun:
            self._replaying.run(self._replay.go)

    def read_audio(self) -> None:
        if not self._audio_asked:
            self._audio_asked, self._history.no_sound = True, "Reading the audio…"
            self._reading.run(self._read_audio)

    def close(self) -> None:
        self._closed = True
        if self._replay:
            self._replay.end()

    def wait(self, timeout_s: float) -> bool:
        return self._replaying.wait(timeout_s) and self._reading.wait(timeout_s)

    def _cannot_replay(self, message: str) -> None:
        self._hindrance = message.partition("\n")[0]

    def _read_audio(self) -> None:
        """The residual first: it is there even if the recordings are gone."""
        run, history = self.run, self._history
        try:
            residual = self._new_sound("residual", run.audio_span("residual").start)
            for frames in run.audio("residual"):
                if self._closed:
                    return
                residual.add(frames)
            with closing(open_samples(run)) as source:
                mic = self._new_sound("mic", source.first_frame)
                count = run.processed
                processed = count and self._new_sound("processed", source.first_frame, count)
                while not self._closed and mic.end_s < history.end_s:
                    if not isinstance(block := source.read(BLOCK), Block):
                        break
                    mic.add(block.mic)
                    if processed and block.processed is not None:
                        processed.add(np.nan_to_num(block.processed))
        except RtlmsError as error:
            history.no_sound = str(error).partition("\n")[0]

    def _new_sound(self, kind: str, first_frame: int, channels: int = 0) -> Sound:
        run, history = self.run, self._history
        start_s = first_frame / run.samplerate
        sound = Sound(run.samplerate, channels or run.mics, history.duration_s, start_s)
        history.sounds = history.sounds | {kind: sound}
        return sound
