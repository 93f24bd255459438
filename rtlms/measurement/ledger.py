"""A run's sums in flat memory: ERLE, its worst second, convergence, and what the residual holds."""

from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import copy
from rtlms.settings import INTERVAL_S
from rtlms.snapshot import Stretch
from rtlms.tracking.interval import INTERVAL

#: The filter has converged once a second's ERLE is within this of what later seconds usually have.
#: That is settled after so much echo, and needs at least so much.
CONVERGED_DB, SETTLED, LEAST = 5.0, INTERVAL.count(30), INTERVAL.count(0.3)
SECOND = INTERVAL.count(1)
#: Rounding alone leaves this share.
LEAST_RESIDUAL = 1e-14


class Entry(NamedTuple):
    """Powers over an interval in which the echo sounded. A sum of entries is an entry."""

    time_s: float = 0.0  # of its end
    alone: float = 0.0  # 1 if the echo sounded alone, and the next six are then set
    mic: float = 0.0
    residual: float = 0.0
    noise: float = 0.0
    steady: float = 0.0  # the noise, where a steady reference makes all that is left look like it
    clipping: float = 0.0
    upheaval: float = 0.0  # what a jump or a move left
    #: Otherwise: the microphone's power, and the residual's as the talker's and the noise's.
    talk_mic: float = 0.0
    talker: float = 0.0
    talk_noise: float = 0.0
    #: Only where causes were looked for. These are of the residual by older weights.
    examined: float = 0.0
    examined_mic: float = 0.0
    excess: float = 0.0  # over the noise, where that is known
    gain: float = 0.0
    distortion: float = 0.0
    outdated: float = 0.0
    #: 1 where the gain, or the change of path, was a good part of the residual.
    gain_votes: float = 0.0
    outdated_votes: float = 0.0
    bent: float = 0.0  # as in `Causes`


@dataclass(frozen=True)
class Totals:
    """From convergence on."""

    sums: Entry
    worst: Stretch | None = None
    converged_s: float | None = None  # on the run's clock


def erle_db(mic: float, residual: float) -> float | None:
    """A silent microphone has none."""
    return decibels(mic / max(residual, LEAST_RESIDUAL * mic)) if mic > 0 else None


_TIME, _ALONE, _MIC, _RESIDUAL = range(4)


@kernel
def _seconds(entries: Floats, size: int, alone: Floats, out: Floats) -> None:
    """The start, the end and the ERLE as a ratio, of each run of `size` echo-alone entries."""
    count = 0
    for row in range(len(entries)):
        if entries[row, _ALONE]:
            copy(entries[row], alone[count])
            count += 1
    for first in range(out.shape[1]):
        heard = left = 0.0
        for row in range(first, first + size):
            heard, left = heard + alone[row, _MIC], left + alone[row, _RESIDUAL]
        out[0, first] = alone[first, _TIME] - INTERVAL_S
        out[1, first] = alone[first + size - 1, _TIME]
        out[2, first] = heard / max(left, LEAST_RESIDUAL * heard)


class Ledger:
    def __init__(self) -> None:
        self._closed = Totals(Entry())
        self._open = np.zeros((SETTLED, len(Entry._fields)))  # it may have rows to spare
        self._rows = 0
        self._alone = self._counted = 0  # of the open entries; the latter are in `_closed` too
        self._totals: Totals | None = None

    def add(self, entry: Entry) -> None:
        if self._rows == len(self._open):
            self._open = np.pad(self._open, ((0, SETTLED), (0, 0)))
        self._open[self._rows] = entry
        self._rows += 1
        self._alone += bool(entry.alone)
        self._totals = None
        if self._alone >= SETTLED or self._rows >= 10 * SETTLED:
            self._closed, entries = self.totals, self._open[: self._rows]
            self._open = entries[entries[:, _ALONE] > 0][1 - SECOND :].copy()
            self._rows = self._alone = len(self._open)
            self._counted = 0 if self._closed.converged_s is None else self._alone

    @property
    def totals(self) -> Totals:
        self._totals = self._totals or self._add_up()
        return self._totals

    def _add_up(self) -> Totals:
        closed, entries = self._closed, self._open[: self._rows]
        worst, converged_s = closed.worst, closed.converged_s
        if self._alone >= (LEAST if converged_s is None else 2 * SECOND):
            size = min(SECOND, -(-self._alone // 2))
            starts, ends, ratios = seconds = np.empty((3, self._alone + 1 - size))
            _seconds(entries, size, np.empty((self._alone, 4)), seconds)
            first = 0
            if converged_s is None:
                levels = decibels(ratios)
                usual_db = median(levels[len(levels) // 2 :].tolist())
                first = int((levels >= usual_db - CONVERGED_DB).argmax())
                converged_s = float(starts[first])
            at = first + int(ratios[first:].argmin())
            least_db = decibels(float(ratios[at]))
            if worst is None or least_db < worst.erle_db:
                worst = Stretch(round(float(starts[at]), 3), float(ends[at]), least_db)
        if converged_s is None:
            return closed
        fresh = entries[self._counted :]
        sums = (fresh[:, _TIME] > converged_s) @ fresh + closed.sums
        return Totals(Entry(*sums.tolist()), worst, converged_s)
