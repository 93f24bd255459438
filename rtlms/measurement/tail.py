"""How much of the residual is echo that outlasts the taps."""

import math
from typing import NamedTuple

import numpy as np

from rtlms.alignment.shares import shares_by_lag
from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.dsp.fir import convolve
from rtlms.settings import MAX_TAIL_MS
from rtlms.tracking.interval import Interval

#: How far past the taps to look, and in what pieces.
BEYOND_S, PIECE_S = 1.0, 0.016
#: The tail counts when its first quarter explains this share of the residual and is that part of
#: the whole, which must be so many standard errors.
QUARTERS, LEAST_SHARE, FIRST_PART, SIGMAS = 4, 0.05, 0.45, 4.0
#: On top of so many times what as many lags before the taps explain.
ABOVE_ANYWHERE = 4.0
#: A longer tail is advised to take the ERLE this far, if noise allows.
GOAL_DB = 40.0


class Tail(NamedTuple):
    share: float = 0.0  # of the microphone's power
    needed_ms: float = 0.0


def measure_tail(now: Interval, m: int, alone: Floats, noise: float) -> Tail:
    """`alone` is 1 for each of the last frames in which microphone `m` had the echo alone."""
    timebase, weights, rate = now.estimate.timebase, now.estimate.weights[m : m + 1], now.samplerate
    assert timebase is not None
    start, taps, beyond = now.stop - len(alone), weights.shape[2], round(BEYOND_S * rate)
    echo = convolve(timebase.read(now.reference.read, start - taps + 1, now.stop), weights)[0]
    mic = now.mic.read(start, now.stop)[m] * alone * (now.mic.raw(start, now.stop)[m] != 0)
    residual = mic - echo * (mic != 0)
    if not (left := float(residual @ residual)):
        return Tail()
    windows = np.array(timebase.windows) - min(timebase.windows)
    earliest = timebase._replace(windows=(min(timebase.windows),))
    played = earliest.read(now.reference.read, start - windows.max() - taps - beyond, now.stop)
    shares = shares_by_lag(played, residual, rate)
    for window in windows:
        shares[window : window + taps] = 0
    late, pieces = np.zeros(beyond), np.arange(0, beyond, round(PIECE_S * rate))
    for window in sorted(windows, reverse=True):
        late += (part := shares[window + taps :][:beyond])
        part[:] = 0
    late = np.add.reduceat(late, pieces)
    # Music repeats itself, and then seems to explain the residual at any lag, even before it plays.
    # A tail decays, so much of it lies just past the taps.
    anywhere = abs(float(shares[-beyond : -rate // 50].sum())) / QUARTERS
    share, chance = float(late.sum()), math.sqrt(2) * float(np.linalg.norm(late[late < 0]))
    first = float(late[: len(late) // QUARTERS].sum())
    if (
        first < max(LEAST_SHARE + ABOVE_ANYWHERE * anywhere, FIRST_PART * share)
        or share < SIGMAS * chance
    ):
        return Tail()
    heard = float(mic @ mic)
    room_db = decibels(max(left / (noise * alone.sum() or left), 1 / max(1 - share, 0.01))) + 6
    more_s = _needed_s(late, min(GOAL_DB - decibels(heard / left), room_db))
    needed_ms = 50 * math.ceil((now.estimate.settings.tail_ms + 1000 * more_s) / 50)
    return Tail(min(share, 1.0) * left / heard, min(needed_ms, MAX_TAIL_MS))


def _needed_s(shares: Floats, goal_db: float) -> float:
    """How much longer the tail must be for what lies past it to fall by `goal_db`.

    From 30% to 80% of it, it falls by 5.4 dB, and by 7 dB in all. It is taken to go on so.
    """
    reached = np.maximum.accumulate(np.cumsum(shares)) / shares.sum()
    some, most = (PIECE_S * (np.searchsorted(reached, each) + 1) for each in (0.3, 0.8))
    return float(most + (most - some) / 5.4 * max(goal_db - 7, 0))
