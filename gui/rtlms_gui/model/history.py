"""What the window remembers of a run. The worker's thread writes it, and the window's reads it."""

import math
from collections import Counter, deque
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from rtlms.analysis.curves import envelope_db
from rtlms.analysis.learning import earlier_misalignment_db
from rtlms.analysis.truth import TruePath
from rtlms.arrays import Floats
from rtlms.reports.history import read_history
from rtlms.runs import Run
from rtlms.settings import INTERVAL_S, INTERVALS_A_SECOND
from rtlms.snapshot import Event, Finding, Metrics, MicState, Snapshot, Sounding
from rtlms_gui.model.moments import SAME_TIME_S, Moment, Moments
from rtlms_gui.model.sound import Sound
from rtlms_gui.model.stores import Rolling, Thinned

#: The rows of a microphone's table.
FIELDS = (
    *("time_s", "reference_db", "mic_db", "residual_db", "processed_db", "erle_db"),
    *("delay_ms", "drift_ppm", "mu", "rho", "sounding"),
)
#: The table holds a place in this: 1 for the echo plus 2 for the near end.
SOUNDINGS: tuple[Sounding, ...] = get_args(Sounding)
#: Rows of all microphones together: two days of one, or three hours of sixteen.
METRICS_KEPT = 48 * 3600 * INTERVALS_A_SECOND
EVENTS_KEPT = 2000
WATERFALL_BYTES, WATERFALL_BINS = 8 << 20, 1024
#: Of a stored run's paths, the waterfall reads this many.
STORED_PATHS_READ = 300


@dataclass(frozen=True, eq=False)
class Profile:
    """One row of the waterfall: each path's peak in dB over even steps of lag."""

    peaks_db: NDArray[np.float16]  # (mics, references, bins)
    first_ms: float
    last_ms: float

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Profile":
        """Of the filter's coefficients, or else of the result: with a sweep, or if stored."""
        if not any(mic.measured and mic.measured.swept for mic in snapshot.mics):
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
    message: str | None = None  # a finding's


class History:
    def __init__(
        self, samplerate: int, mics: int, duration_s: float | None = None, run: Run | None = None
    ) -> None:
        self.samplerate = samplerate
        #: The length of the whole run, where it is known beforehand.
        self.duration_s = duration_s
        self.has_whole_run_figures = run is None or run.has_whole_run_figures
        self.tables, self.compared_tables = (
            [Rolling(len(FIELDS), METRICS_KEPT // mics, np.float64) for _ in range(mics)]
            for _ in range(2)
        )
        #: Where the true path is known: the time, then each microphone's misalignment in dB.
        self.learning, self.compared_learning = (
            Rolling(1 + mics, METRICS_KEPT // mics, np.float64) for _ in range(2)
        )
        #: By the signal's name. It is replaced, never changed.
        self.sounds: dict[str, Sound] = {}
        #: Why a signal is missing from them.
        self.no_sound = ""
        self.episodes: deque[Episode] = deque(maxlen=EVENTS_KEPT)
        self._open: dict[tuple[str, int | None], Episode] = {}
        #: How often each microphone has begun to clip.
        self.clips: Counter[int | None] = Counter()
        self.profiles: Thinned[Profile] = Thinned(WATERFALL_BYTES)
        self.moments = Moments(bool(duration_s), run)
        self._made: tuple[tuple[float, Moment], Moment] | None = None
        self.end_s = 0.0

    @classmethod
    def of_run(cls, run: Run) -> "History":
        """What a run folder has stored, without replaying it."""
        last = Moment(run.snapshot)
        history = cls(run.samplerate, run.mics, last.time_s, run)
        history.end_s = last.time_s
        blocks = map(_as_numbers, run.metric_blocks())
        if metrics := read_history(blocks, FIELDS[1:], run.mics, last.time_s):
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
        values = vars(row) | {"sounding": SOUNDINGS.index(row.sounding)}
        table.append(np.array([[values[name]] for name in FIELDS], float))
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
                episode = self._open.pop(key)
                episode.end_s = self._true_end_s(episode, time_s)
        elif key not in self._open:
            self._open[key] = Episode(*key, time_s, None, event.data.get("message"))
            self.episodes.append(self._open[key])
            self.clips[key[1]] += key[0] == "mic_clipping"

    def add_audio(self, kind: str, block: Floats) -> None:
        if kind not in self.sounds:
            sound = Sound(self.samplerate, block.shape[1], self.duration_s)
            self.sounds = self.sounds | {kind: sound}
        self.sounds[kind].add(block)

    def add_moment(self, moment: Moment) -> None:
        self.moments.add(moment)
        self._add_profile(moment)
        self._score(self.learning, moment.time_s, moment.snapshot, moment.truth)

    def add_compared(self, snapshot: Snapshot) -> None:
        """The second filter's state at the moment that was added last."""
        time_s, moment, _ = self.moments.kept.entries[-1]
        self.moments.add_compared(snapshot)
        self._score(self.compared_learning, time_s, snapshot, moment.truth)

    def truth_ahead_s(self, time_s: float) -> float:
        """A recording's true path is that of its end, and a simulation's that of the moment."""
        return max((self.duration_s or 0) - time_s, 0)

    def row_at(self, time_s: float, mic: int) -> dict[str, float]:
        """A microphone's row that ends nearest to this time, without what is unknown."""
        rows = self.tables[mic - 1].values
        index = np.searchsorted(rows[0], time_s - INTERVAL_S / 2)
        if index == rows.shape[1] or rows[0, index] - time_s > INTERVAL_S:
            return {}
        row = zip(FIELDS, rows[:, index].tolist(), strict=True)
        return {name: value for name, value in row if not math.isnan(value)}

    def moment_at(self, time_s: float) -> Moment | None:
        """The state at this time. If it is not at hand: its figures around the nearest path."""
        nearest = self.moments.nearest(time_s)
        if nearest is None or abs(nearest.time_s - time_s) <= SAME_TIME_S:
            return nearest
        if self._made is None or self._made[0] != (time_s, nearest):
            snapshot = self._with_figures_of(time_s, nearest.snapshot)
            made = replace(nearest, snapshot=snapshot, path_s=nearest.time_s)
            self._made = (time_s, nearest), made
        return self._made[1]

    def _true_end_s(self, episode: Episode, told_s: float) -> float:
        """Double talk is told to be over only after a pause. The rows say when it was."""
        if episode.code != "double_talk" or episode.mic is None:
            return told_s
        rows = self.tables[episode.mic - 1].values
        rows = rows[:, slice(*np.searchsorted(rows[0], (episode.start_s, told_s)))]
        both_s = rows[0, rows[FIELDS.index("sounding")] == SOUNDINGS.index("both")]
        return float(both_s[-1]) if len(both_s) else told_s

    def _with_figures_of(self, time_s: float, snapshot: Snapshot) -> Snapshot:
        rows = [self.row_at(time_s, mic + 1) for mic in range(len(self.tables))]
        if not all(rows):
            return snapshot
        findings = {
            (each.code, each.mic): Finding(
                each.code, each.message, each.mic, each.end_s is None or each.end_s > time_s
            )
            for each in self.episodes.copy()
            if each.message and each.start_s <= time_s
        }
        levels = (rows[0]["reference_db"],) * len(snapshot.reference_db)
        return replace(
            snapshot,
            frames=round(time_s * self.samplerate),
            drift_ppm=rows[0].get("drift_ppm"),
            reference_db=levels,
            reference_peak_db=levels,
            mics=tuple(map(_state_of, rows)),
            findings=tuple(findings.values()),
        )

    def _add_profile(self, moment: Moment) -> None:
        profile = Profile.of(moment.snapshot)
        self.profiles.add(moment.time_s, profile, profile.peaks_db.nbytes)

    def _score(
        self, table: Rolling, time_s: float, snapshot: Snapshot, truth: TruePath | None
    ) -> None:
        if truth:
            ahead_s, present = self.truth_ahead_s(time_s), snapshot.momentary()
            mics = range(1, len(self.tables) + 1)
            levels = [earlier_misalignment_db(present, truth, mic, ahead_s) for mic in mics]
            table.append(np.array([time_s, *levels])[:, None])


def _as_numbers(block: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    kinds = [block["sounding"] == each for each in SOUNDINGS]
    unknown = {"processed_db": np.full(len(block["mic"]), np.nan)}
    return unknown | block | {"sounding": np.select(kinds, [*range(len(kinds))], np.nan)}


def _state_of(row: dict[str, float]) -> MicState:
    return MicState(
        delay_ms=row.get("delay_ms"),
        erle_db=None,
        level_db=row["mic_db"],
        residual_db=row["residual_db"],
        peak_db=row["mic_db"],
        clipping=False,
        recent_erle_db=row.get("erle_db"),
    )
