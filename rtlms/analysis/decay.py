"""Schroeder's decay curve, and EDT, T20, C50 and the direct-to-reverberant ratio from it.

The curve is integrated back from where the path meets its noise or its last tap. What the room
still holds there is estimated from the late slope. That estimate is uncertain, so each figure is
also worked out with a low and a high one, and withheld if the two differ noticeably.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rtlms.analysis.band import KnownPath
from rtlms.analysis.figure import TAIL_TOO_SHORT, TOO_DRY, TOO_NOISY, Figure, withheld
from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels

#: How far a figure may move between its low and high estimates: about what a listener can notice.
MAX_TIME_SPREAD, MAX_LEVEL_SPREAD_DB = 0.05, 1.0
#: The direct sound is what lies within this time of its peak.
DIRECT_S = 0.0025
CLARITY_S = 0.05

#: The curve has a point for each cell. Longer cells would blur the direct sound into the EDT.
_CELL_S = 1 / 16000
#: Taps count while their power is this many times their noise.
_MIN_SNR = 4.0
#: The late slope is fitted to this many windows, over the second half of the usable decay.
_LATE_WINDOWS = 12
#: The energy beyond the last usable tap lies between these multiples of its estimate. The high one
#: is further out because decays slow down: the treble goes first.
_REST_LOW, _REST_HIGH = 0.6, 2.5
#: An adaptive filter's taps fall short of the true ones. The best, the low and the high estimate
#: take these shares of their error for such a shortfall, and the rest for noise.
_SHRINKAGE = (0.5, 0.0, 1.0)
#: A late slope that is flatter than this, in nepers of energy a second, is a T60 of 10 s.
_MIN_SLOPE = 1.38
#: A room's low modes beat so slowly that a tail shorter than this says nothing of what follows it.
_MIN_TAIL_S = 0.1
#: A fall that is over within this time is a pulse's edge or a loudspeaker's ringing, not a room.
_MIN_FIT_S = 0.008
#: The curve is shown as far as its high and low estimates agree to this.
_MAX_CURVE_SPREAD_DB = 2.0
_MAX_POINTS = 600


@dataclass(frozen=True)
class Decay:
    time_ms: Floats  # after the direct sound
    level_db: Floats
    edt_s: Figure
    t20_s: Figure
    c50_db: Figure
    drr_db: Figure
    #: The share of the path's energy that is in its taps, at the least.
    share_held: float
    #: What ends the curve, the tail or the noise, as a reason for withholding a figure.
    limit: str


def decay(path: KnownPath, direct_tap: float, tail_too_short: bool = False) -> Decay:
    """`tail_too_short` says that the noise is really the sound that comes after the last tap."""
    cell = max(round(_CELL_S * path.samplerate), 1)
    cell_s = cell / path.samplerate
    lead = min(round(DIRECT_S / cell_s), round(direct_tap) // cell)
    power = path.taps[round(direct_tap) - lead * cell :] ** 2
    energy = np.add.reduceat(np.append(power, 0), np.arange(0, len(power) + 1, cell))
    noise = path.noise * cell

    usable = _usable_cells(energy, noise, lead, cell_s)
    reaches_end = usable > 0.9 * len(energy)
    reason = TAIL_TOO_SHORT if reaches_end or tail_too_short else TOO_NOISY
    rests = _rest(energy, usable, noise, reaches_end, cell_s)
    held = np.append(np.cumsum(energy[:usable][::-1])[::-1], 0)
    lost = np.outer(_SHRINKAGE, np.sqrt(noise * np.arange(usable, -1, -1)))
    left = (np.sqrt(held) + lost) ** 2 + rests[:, None]
    curves = decibels(left / left[:, :1])

    def judged(measure: Callable[[Floats], float], allowed: float, relative: bool) -> Figure:
        value, *others = (measure(curve) for curve in curves)
        spread = np.max(np.abs(np.array(others) - value))
        agreed = spread <= allowed * (value if relative else 1)  # NaN where a curve falls short
        if not agreed or (reaches_end and usable * cell_s < _MIN_TAIL_S):
            return withheld(reason)
        return Figure(value)

    def time(top_db: float, bottom_db: float) -> Figure:
        worst = curves[-1]
        cells = np.count_nonzero((worst <= top_db) & (worst >= bottom_db))
        if worst[-1] < bottom_db and cells * cell_s < _MIN_FIT_S:
            return withheld(TOO_DRY)
        return judged(lambda c: _fit_s(c, top_db, bottom_db, cell_s), MAX_TIME_SPREAD, True)

    def ratio(split_s: float) -> Figure:
        split = lead + round(split_s / cell_s)
        return judged(lambda c: _early_to_late_db(c, split), MAX_LEVEL_SPREAD_DB, False)

    certain = np.maximum.accumulate(curves[2] - curves[1]) < _MAX_CURVE_SPREAD_DB
    shown = min(int(certain.sum()), usable)
    points = np.linspace(0, shown - 1, min(shown, _MAX_POINTS)).round().astype(int)
    return Decay(
        time_ms=1000 * cell_s * (points - lead),
        level_db=curves[0, points],
        edt_s=time(-0.1, -10.1),
        t20_s=time(-5, -25),
        c50_db=ratio(CLARITY_S),
        drr_db=ratio(DIRECT_S),
        share_held=float(held[0] / (held[0] + rests[2])),
        limit=reason,
    )


def _usable_cells(energy: Floats, noise: float, lead: int, cell_s: float) -> int:
    """The split that best parts the cells above the noise from those in it.

    No window counts for more than twice the threshold, so one stray peak does not move the split.
    """
    window = round(0.005 / cell_s)
    sums = np.add.reduceat(energy, np.arange(0, len(energy), window))
    threshold = _MIN_SNR * noise * window
    margin = (
        np.cumsum(np.minimum(sums, 2 * threshold) - threshold) if noise else np.cumsum(sums > 0)
    )
    return min(max(window * (int(np.argmax(margin)) + 1), 2 * lead + 1), len(energy))


def _rest(energy: Floats, usable: int, noise: float, reaches_end: bool, cell_s: float) -> Floats:
    """The energy after the usable cells: the best, a low and a high estimate."""
    width = max(usable // (2 * _LATE_WINDOWS), 1)
    count = min(_LATE_WINDOWS, usable // width)
    late = energy[usable - count * width : usable].reshape(count, width).mean(axis=1)
    slope, level = 0.0, late[-1]
    if count > 2 and late.all():
        slope, log_level = np.polyfit((np.arange(count) - count + 0.5) * width, np.log(late), 1)
        level = np.exp(log_level)
    rest = level / max(-slope, _MIN_SLOPE * cell_s)
    if reaches_end:
        return np.array([rest, rest * _REST_LOW, rest * _REST_HIGH])
    # The taps beyond show what there is, give or take what their noise can hide.
    seen, hidden = energy[usable:].sum(), noise * (len(energy) - usable)
    rest = min(rest, seen + hidden)
    high = max(rest * _REST_HIGH, seen - hidden) + min(hidden, noise * usable)
    return np.array([rest, rest * _REST_LOW, high])


def _fit_s(curve: Floats, top_db: float, bottom_db: float, cell_s: float) -> float:
    """The time to fall 60 dB, by a straight line through the curve between two levels."""
    cells = np.flatnonzero((curve <= top_db) & (curve >= bottom_db))
    if curve[-1] >= bottom_db or len(cells) < 2:
        return np.nan
    time_s = (cells - cells.mean()) * cell_s
    slope = np.sum(time_s * curve[cells]) / np.sum(time_s**2)
    return float(-60 / slope) if slope < 0 else np.nan


def _early_to_late_db(curve: Floats, split: int) -> float:
    if split >= len(curve):
        return np.nan
    return float(decibels(10 ** (-curve[split] / 10) - 1))
