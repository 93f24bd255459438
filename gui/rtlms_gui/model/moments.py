"""A run's state at past times: kept in memory, or stored in its folder."""

import bisect
from dataclasses import dataclass, replace
from functools import lru_cache

from rtlms.analysis.truth import TruePath
from rtlms.runs import Run
from rtlms.settings import INTERVAL_S
from rtlms.snapshot import Snapshot
from rtlms_gui.model.stores import Thinned

#: A state this near to a time is that time's. The identifier holds back a little, so it is more
#: than half an interval.
SAME_TIME_S = 0.75 * INTERVAL_S
#: A stream fills its share within a minute, and a recording's has an end.
STREAM_BYTES, RECORDING_BYTES = 8 << 20, 128 << 20


@dataclass(frozen=True, eq=False)
class Moment:
    snapshot: Snapshot
    truth: TruePath | None = None
    compared: Snapshot | None = None
    #: True for the last state of a run that has ended.
    final: bool = False
    #: The time of the path, if that of this moment's is not known.
    path_s: float | None = None

    @property
    def time_s(self) -> float:
        return self.snapshot.frames / self.snapshot.samplerate


class Moments:
    """One thread adds, in order of time, while another reads."""

    def __init__(self, finite: bool, run: Run | None = None) -> None:
        self._budget = RECORDING_BYTES if finite else STREAM_BYTES
        self.kept: Thinned[Moment] = Thinned(self._budget)
        self._former: Thinned[Moment] = Thinned(0)
        self._run = run
        frames = sorted({*run.path_frames(), run.snapshot.frames}) if run else []
        self._stored_s = [each / run.samplerate for each in frames] if run else []
        self._stored = lru_cache(8)(self._read)

    def add(self, moment: Moment) -> None:
        self.kept.add(moment.time_s, moment, _size(moment.snapshot) + _size(moment.compared))

    def add_compared(self, compared: Snapshot) -> None:
        """The second filter's state belongs to the moment that was added last."""
        moment = self.kept.entries[-1][1]
        self.kept.amend(replace(moment, compared=compared), _size(compared))

    def begin_again(self) -> None:
        """Take moments from the start again. The pass that got furthest is kept beside them."""
        passes = (each for each in (self.kept, self._former) if each.entries)
        self._former = max(passes, key=lambda each: each.entries[-1][0], default=self._former)
        self.kept = Thinned(self._budget)

    def holds(self, time_s: float) -> bool:
        """Whether the state of this very time is in memory."""
        kept = self._in_memory(time_s)
        return kept is not None and abs(kept.time_s - time_s) <= SAME_TIME_S

    def nearest(self, time_s: float) -> Moment | None:
        kept = self._in_memory(time_s)
        if not self._stored_s or self.holds(time_s):
            return kept
        after = bisect.bisect(self._stored_s, time_s)
        around = self._stored_s[max(after - 1, 0) : after + 1]
        stored_s = min(around, key=lambda each: abs(each - time_s))
        if kept and abs(kept.time_s - time_s) <= abs(stored_s - time_s):
            return kept
        return self._stored(stored_s)

    def _in_memory(self, time_s: float) -> Moment | None:
        found = filter(None, (each.nearest(time_s) for each in (self.kept, self._former)))
        return min(found, key=lambda each: abs(each.time_s - time_s), default=None)

    def _read(self, time_s: float) -> Moment:
        assert self._run
        return Moment(self._run.snapshot_at(time_s))


def _size(snapshot: Snapshot | None) -> int:
    if snapshot is None:
        return 0
    present = snapshot.coefficients.path.nbytes if snapshot.coefficients else 0
    return snapshot.path.nbytes + snapshot.response_error.nbytes + present
