"""Schroeder's decay curve of one band of a path, and the figures of ISO 3382-1 from it.

The curve is integrated back from where the path meets its error or its last tap. What the room
still holds there is estimated from the late slope, as Lundeby et al. (1995) do. That estimate and
the path itself are uncertain, so each figure is also worked out from a low and a high curve, and
withheld if they disagree.
"""

from typing import Literal, NamedTuple

import numpy as np

from rtlms.analysis.figure import TAIL_TOO_SHORT, TOO_DRY, TOO_NOISY, Figure, withheld
from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels

#: How far a figure may move between its low and high estimates: under what a listener can notice.
MAX_TIME_SPREAD, MAX_LEVEL_SPREAD_DB = 0.04, 0.45

#: Taps count while their energy is this many times their error, over windows of at least so long
#: that hold so many independent values.
_MIN_SNR, _WINDOW_S, _WINDOW_VALUES = 3.0, 0.005, 4
#: The late slope is fitted to this many windows, over the second half of the usable decay.
_LATE_WINDOWS = 12
#: The energy beyond the last usable tap lies between these multiples of its estimate. The high one
#: is further out because decays slow down: the treble goes first.
_REST = np.array([1.0, 0.6, 2.5])
#: Or it has slowed down already, as a weakly damped mode makes it. That shows in the last two of so
#: many parts of the tail, if only roughly, so what it promises counts that many times over.
#: It lasts for the last number of tails at the most.
_ENDS, _CAUTION, _LEVELLING = 6, 8.0, 2.0
#: The energy before it is off by up to so many standard errors, and that share of the error's own.
_SIGMAS, _BIAS = 2.5, 0.25
#: An adaptive filter's taps fall short of the true ones. The best, the low and the high estimate
#: take these shares of their error for such a shortfall, and the rest for noise.
_SHORTFALL = np.array([0.5, 0.0, 1.0])
#: A late slope that is flatter than this, in nepers of energy a second, is a T60 of 10 s.
_MIN_SLOPE = 1.38
#: A room's low modes beat so slowly that a tail shorter than this says nothing of what follows it.
_MIN_TAIL_S = 0.1
#: The curve is shown as far as its high and low estimates agree to this.
_MAX_CURVE_SPREAD_DB = 2.0
_MAX_POINTS = 600


class Band(NamedTuple):
    """The energy of a band of a path in each cell of time, and the expected energy of its error."""

    energy: Floats
    error: Floats
    cell_s: float
    width_hz: float  # over which the error is spread
    #: A `measured` path lacks its error's energy, a deconvolution has it `added`, and the weights
    #: of a `filter` lie in between.
    kind: Literal["measured", "added", "filter"]


class Decay:
    """`tail_too_short` says that the error is really the sound that comes after the last tap."""

    def __init__(self, band: Band, tail_too_short: bool = False) -> None:
        self._band = band
        sign = {"measured": 1, "added": -1, "filter": 0}[band.kind]
        self._energy = band.energy + sign * band.error
        self._usable = usable = self._usable_cells()
        reaches_end = usable > 0.9 * len(band.energy)
        #: What ends the curve, the tail or the noise, as a reason for withholding a figure.
        self.limit = TAIL_TOO_SHORT if reaches_end or tail_too_short else TOO_NOISY
        self._too_brief = reaches_end and usable * band.cell_s < _MIN_TAIL_S
        self._rests = self._rest(reaches_end)
        #: The best, the low and the high estimate of the energy from each cell on.
        self._left = self._sums(slice(usable))[:, ::-1] + self._rests[:, None] + 1e-200
        self._levels_db = 10 * np.log10(self._left / self._left[:, :1])

    @property
    def share_held(self) -> float:
        """The share of the band's energy that is in its taps, at the least."""
        return float(1 - self._rests[2] / self._left[2, 0])

    def curve(self) -> tuple[Floats, Floats]:
        """Seconds from the first cell, and decibels, for as far as those are certain."""
        best, low, high = self._levels_db
        shown = int(np.sum(np.maximum.accumulate(high - low) < _MAX_CURVE_SPREAD_DB))
        points = np.linspace(0, shown - 1, min(shown, _MAX_POINTS)).round().astype(int)
        return points * self._band.cell_s, best[points]

    def time_s(self, top_db: float, bottom_db: float, least_s: float) -> Figure:
        """The time to fall 60 dB. Anything under `least_s` is the band's own ringing."""
        best, *others = (self._fit_s(each, top_db, bottom_db) for each in self._levels_db)
        if others[1] < least_s:
            return withheld(TOO_DRY)
        figure = self._judged(best, np.array(others) - best, MAX_TIME_SPREAD * best)
        return withheld(TOO_DRY) if figure.value and best < least_s else figure

    def ratio_db(self, split: int, energies: tuple[float, float] | None = None) -> Figure:
        """The energy before this cell over the rest.

        `energies` are the two in the taps themselves, if they were parted before the filtering.
        """
        if split >= self._usable:
            return withheld(self.limit)
        early, late = self._sums(slice(split))[:, -1], self._left[:, split]
        if energies:
            early = early + energies[0] - self._band.energy[:split].sum()
            late = late + energies[1] - self._band.energy[split:].sum()
        if min(early.min(), late.min()) <= 0:
            return withheld(self.limit)
        early_db, late_db = decibels(early), decibels(late)
        spread = np.hypot(early_db[1:] - early_db[0], late_db[:0:-1] - late_db[0])
        return self._judged(float(early_db[0] - late_db[0]), spread, MAX_LEVEL_SPREAD_DB)

    def _judged(self, value: float, deviations: Floats, allowed: float) -> Figure:
        agreed = np.abs(deviations).max() <= allowed  # NaN where a curve falls short
        return Figure(value) if agreed and not self._too_brief else withheld(self.limit)

    def _sums(self, cells: slice) -> Floats:
        """The best, low and high energy of the last 0, 1, 2 and so on of these cells.

        Over n values with the energy S and the error P, its variance is (4 S P + 2 P²) / n.
        """
        band, energy, error = self._band, self._energy[cells], self._band.error[cells]
        variance = error * (2 * energy + error) / (band.width_hz * band.cell_s)
        held, doubt, variance = (
            np.maximum(np.cumsum(np.append(0, each[::-1])), 0) for each in (energy, error, variance)
        )
        if band.kind == "filter":
            held = (np.sqrt(held) + _SHORTFALL[:, None] * np.sqrt(doubt)) ** 2
        margin = _SIGMAS * np.sqrt(variance) + _BIAS * doubt
        return np.asarray(np.maximum(held + np.outer((0, -1, 1), margin), 0))

    def _usable_cells(self) -> int:
        """The split that best parts the cells above their error from those in it.

        No window counts for more than twice the threshold, so one stray peak does not move it.
        """
        band = self._band
        window = round(max(_WINDOW_S, _WINDOW_VALUES / (2 * band.width_hz)) / band.cell_s) or 1
        starts = np.arange(0, len(band.energy), window)
        energy, error = (np.add.reduceat(each, starts) for each in (self._energy, band.error))
        margins = np.clip(energy / (_MIN_SNR * error + 1e-200), 0, 2) - 1
        first = int(energy.argmax())
        return min(
            window * (first + int(np.cumsum(margins[first:]).argmax()) + 1), len(band.energy)
        )

    def _rest(self, reaches_end: bool) -> Floats:
        """The energy after the usable cells: the best, a low and a high estimate."""
        band, usable = self._band, self._usable
        width = max(usable // (2 * _LATE_WINDOWS), 1)
        count = min(_LATE_WINDOWS, usable // width)
        late = self._energy[usable - count * width : usable].reshape(count, width).mean(axis=1)
        late = np.maximum(late, band.error[usable - 1])
        slope, level = 0.0, late[-1]
        if count > 2 and late.all():
            slope, log_level = np.polyfit((np.arange(count) - count + 0.5) * width, np.log(late), 1)
            level = np.exp(log_level)
        rest = level / max(-slope, _MIN_SLOPE * band.cell_s)
        seen, hidden = band.energy[usable:].sum(), band.error[usable:].sum()
        rests = (rest if reaches_end else min(rest, seen + hidden)) * _REST
        if band.kind == "measured":
            beyond = self._energy[usable:].sum()
        else:
            shrunk = 1 if band.kind == "filter" else _BIAS
            beyond = max(seen - hidden, 0) + shrunk * min(hidden, band.error[:usable].sum())
        rests[2] = max(rests[2], beyond + self._levelled_off())
        return np.asarray(rests)

    def _levelled_off(self) -> float:
        """The most energy past the last tap, if the decay goes on as slowly as it ends."""
        band, span = self._band, max(len(self._energy) // _ENDS, 1)
        energy = band.energy - (band.kind != "measured") * (1 + _BIAS) * band.error
        before, last = (
            max(float(each.sum()), 0) for each in (energy[-2 * span : -span], energy[-span:])
        )
        spans = _CAUTION * last / (before - last) if before > last else np.inf
        return float(last * min(spans, _LEVELLING * _ENDS))

    def _fit_s(self, levels_db: Floats, top_db: float, bottom_db: float) -> float:
        """By a straight line through the curve between two levels. NaN if it ends above them."""
        cells = np.flatnonzero((levels_db <= top_db) & (levels_db >= bottom_db))
        if levels_db[-1] >= bottom_db:
            return np.nan
        time_s = (cells - cells.mean()) * self._band.cell_s if len(cells) > 1 else cells
        fall = -float(time_s @ levels_db[cells])
        return 60 * float(time_s @ time_s) / fall if len(cells) > 1 and fall > 0 else 0.0
