"""What the window remembers of a run. The worker's thread writes it, and the window's reads it."""

from collections import Counter, deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rtlms.analysis.curves import envelope, envelope_db
from rtlms.analysis.truth import TruePath
from rtlms.arrays import Floats
from rtlms.reports.history import read_history
from rtlms.runs import Run
from rtlms.settings import INTERVALS_A_SECOND
from rtlms.snapshot import Event, Metrics, Snapshot
from rtlms_gui.model.stores import Rolling, Thinned

#: The rows of a microphone's table.
FIELDS = ("time_s", "mic_db", "residual_db", "erle_db", "mu", "rho")
#: Rows of all microphones together: two days of one, or three hours of sixteen.
METRICS_KEPT = 48 * 3600 * INTERVALS_A_SECOND
#: The waveform is kept sample by sample for some seconds, and as an outline for an hour.
#: A longer recording gets a coarser outline of all of it.
SAMPLES_KEPT_S, OUTLINE_KEPT_S, OUTLINE_STEP_S = 4, 3600, 0.025
EVENTS_KEPT = 2000
#: For past paths. A stream fills its share within a minute, and a recording's has an end.
STREAM_BYTES, RECORDING_BYTES, WATERFALL_BYTES = 8 << 20, 128 << 20, 8 << 20
WATERFALL_BINS = 1024
#: Of a stored run's paths, the waterfall reads this many.
STORED_PATHS_READ = 300


@dataclass(frozen=True, eq=False)
class Moment:
    snapshot: Snapshot
    truth: TruePath | None = None
    compared: Snapshot | None = None
    #: True for the last state of a run that has ended.
    final: bool = False

    @property
    def time_s(self) -> float:
        return self.snapshot.frames / self.snapshot.samplerate


@dataclass(frozen=True, eq=False)
class Profile:
    """One row of the waterfall: each path's peak in dB over even steps of lag."""

    peaks_db: NDArray[np.float16]  # (mics, references, bins)
    first_ms: float
    last_ms: float

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Profile":
        """Of the filter's coefficients, or of the result where only that was stored."""
        snapshot = snapshot.momentary()
        path, offset = snapshot.path, snapshot.ir_offset_samples
        peaks_db = envelope_db(path, WATERFALL_BINS)[1].astype(np.float16)
        edges = (1000 * (offset + tap - 0.5) / snapshot.samplerate for tap in (0, path.shape[-1]))
        return cls(peaks_db, *edges)


@dataclass
class Episode:
    """An event, or the time for which a finding held. `end_s` is None while it does."""

    code: str
    mic: int | None
    start_s: float
    end_s: float | None


class History:
    def __init__(self, samplerate: int, mics: int, duration_s: float | None = None) -> None:
        self.samplerate = samplerate
        #: The length of the whole run, where it is known beforehand.
        self.duration_s = duration_s
        self.tables, self.compared_tables = (
            [Rolling(len(FIELDS), METRICS_KEPT // mics, np.float64) for _ in range(mics)]
            for _ in range(2)
        )
        #: In both, the microphones' rows come first and the residuals' follow.
        self.samples = Rolling(2 * mics, SAMPLES_KEPT_S * samplerate)
        step_s = min(OUTLINE_STEP_S * max((duration_s or 0) / OUTLINE_KEPT_S, 1), 1)
        self.outline_step = round(step_s * samplerate)
        #: The least and the greatest sample of each step, in turn.
        self.outline = Rolling(2 * mics, 2 * round(OUTLINE_KEPT_S / OUTLINE_STEP_S))
        self._outlined = 0
        self.episodes: deque[Episode] = deque(maxlen=EVENTS_KEPT)
        self._open: dict[tuple[str, int | None], Episode] = {}
        #: How often each microphone has begun to clip.
        self.clips: Counter[int | None] = Counter()
        self.profiles: Thinned[Profile] = Thinned(WATERFALL_BYTES)
        self._moments: Thinned[Moment] = Thinned(RECORDING_BYTES if duration_s else STREAM_BYTES)
        self._run: Run | None = None
        self.end_s = 0.0

    @property
    def has_whole_run_figures(self) -> bool:
        return self._run is None or self._run.has_whole_run_figures

    @classmethod
    def of_run(cls, run: Run) -> "History":
        """What a run folder has stored, without replaying it."""
        last = Moment(run.snapshot)
        history = cls(run.samplerate, run.mics, last.time_s)
        history._run, history.end_s = run, last.time_s
        if metrics := read_history(run.metric_blocks(), FIELDS[1:], run.mics, last.time_s):
            for mic, table in enumerate(history.tables):
                table.append([metrics[name][mic] for name in FIELDS])
        for event in run.events():
            history.add_event(event)
        stored = [frames for frames in run.path_frames() if frames < run.snapshot.frames]
        for frames in [*stored[:: len(stored) // STORED_PATHS_READ + 1], run.snapshot.frames]:
            history._add_profile(Moment(run.snapshot_at(frames / run.samplerate)))
        return history

    def add_metrics(self, row: Metrics, *, compared: bool = False) -> None:
        table = (self.compared_tables if compared else self.tables)[row.mic - 1]
        table.append(np.array([[getattr(row, name)] for name in FIELDS], float))
        self.end_s = max(self.end_s, row.time_s)

    def add_event(self, event: Event) -> None:
        time_s = event.sample / self.samplerate
        if event.kind != "finding":
            length_s = event.data.get("frames", 0) / self.samplerate
            self.episodes.append(Episode(event.kind, None, time_s, time_s + length_s))
            return
        key = event.data["code"], event.data.get("mic")
        if not event.data.get("active", True):
            if key in self._open:
                self._open.pop(key).end_s = time_s
        elif key not in self._open:
            self._open[key] = Episode(*key, time_s, None)
            self.episodes.append(self._open[key])
            self.clips[key[1]] += key[0] == "mic_clipping"

    def add_audio(self, mic: Floats, residual: Floats) -> None:
        self.samples.append(np.concatenate([mic.T, residual.T]))
        dropped, samples = self.samples.state
        waiting = samples[:, self._outlined - dropped :]
        if steps := waiting.shape[1] // self.outline_step:
            _, low, high = envelope(waiting[:, : steps * self.outline_step], steps)
            self.outline.append(np.stack([low, high], axis=-1).reshape(len(low), -1))
            self._outlined += steps * self.outline_step

    def add_moment(self, moment: Moment) -> None:
        snapshot = moment.snapshot
        size = snapshot.path.nbytes + snapshot.response_error.nbytes
        size += snapshot.coefficients.path.nbytes if snapshot.coefficients else 0
        self._moments.add(moment.time_s, moment, size)
        self._add_profile(moment)

    def moment_at(self, time_s: float) -> Moment | None:
        """The kept state that is nearest to this time."""
        if self._run:
            return Moment(self._run.snapshot_at(time_s))
        return self._moments.nearest(time_s)

    def _add_profile(self, moment: Moment) -> None:
        profile = Profile.of(moment.snapshot)
        self.profiles.add(moment.time_s, profile, profile.peaks_db.nbytes)
