"""The noise at each moment and frequency: a steady floor, and whatever stands out of it."""

import math

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import copy

#: A cell holds a talker, a bang or distortion when its neighbourhood has this many times the floor.
#: Steady noise does that once in a thousand cells.
OUTLIER = 2.5
FLOOR_ROUNDS = 3
#: Speech lies in this band, and falls by 9 dB an octave above that corner. One of its harmonics may
#: have so many times the power that this leads one to expect, and comes and goes within those hops.
VOICE_HZ, SPEECH_CORNER_HZ, PEAKINESS, SYLLABLE = (100.0, 4000.0), 300.0, 15.0, 12
#: The microphone holds all of it, within this many times its neighbourhood's power.
CREST = 5.0
#: A talker lifts this share of that band above the noise, and above harmonics of up to that share.
TALKER_SHARE, DISTORTION = 0.1, 0.01
#: Nor is what rings on past the tail a talker: this share of the tone, dying away as in a big hall.
RINGING_SHARE, RINGING_DB_A_HOP = 0.03, 0.16


@kernel
def _around(values: Floats, stride: int, reach: int, out: Floats) -> None:
    """Neighbours lie `stride` apart in each row. Past its ends, a cell stands in for them."""
    for row in range(len(values)):
        own, total = values[row], out[row]
        copy(own, total)
        for by in range(1, reach + 1):
            shift = min(by * stride, len(own))
            rest = len(own) - shift
            earlier, later = (shift, 0, rest), (0, shift, rest)
            for to, source, count in earlier, (0, 0, shift), later, (rest, rest, shift):
                sums, neighbours = total[to:], own[source:]
                for n in range(count):
                    sums[n] += neighbours[n]
        share = values.dtype.type(1 / (2 * reach + 1))
        for n in range(len(own)):
            total[n] *= share


def around(values: Floats, axis: int, reach: int, out: Floats | None = None) -> Floats:
    """The mean over `reach` cells either way."""
    shape, values = (math.prod(values.shape[:axis]), -1), np.ascontiguousarray(values)
    out = np.empty_like(values) if out is None else out
    _around(values.reshape(shape), math.prod(values.shape[axis + 1 :]), reach, out.reshape(shape))
    return out


def nearby(power: Floats, out: Floats | None = None) -> Floats:
    """The mean over each cell's neighbourhood: 50 ms and 150 Hz."""
    return around(around(power, 0, 1), 1, 2, out)


@kernel
def _sum_below(
    residual: Floats, usable: Floats, excess: Floats, leverage: Floats, floor: Floats, out: Floats
) -> None:
    total, count = out[0], out[1]
    for t in range(len(residual)):
        for k in range(len(floor)):
            counts = usable[t] * np.float32(excess[t, k] <= floor[k])
            total[k] += counts * residual[t, k]
            count[k] += counts * (np.float32(1) - leverage[t, k])


def noise_floor(
    residual: Floats, usable: Floats, excess: Floats, leverage: Floats
) -> tuple[Floats, Floats]:
    """The residual's mean power over the cells whose `excess` is not above that, and over all.

    Only the `usable` frames count. `leverage` is the share of a cell's noise that the fit has
    absorbed.
    """
    floors: list[Floats] = [np.full(residual.shape[1], np.inf, np.float32)]
    for _ in range(1 + FLOOR_ROUNDS):
        total, count = sums = np.zeros((2, residual.shape[1]), np.float32)
        _sum_below(residual, usable, excess, leverage, floors[-1], sums)
        floors.append(around(total / (count + 1e-3), 0, 1))
    return floors[-1], floors[1]


def hidden_talker(
    residual: Floats, mic: Floats, usual: Floats, leverage: Floats, samplerate: int
) -> Floats:
    """The most power that a talker may have in the cells where the fit absorbs it.

    One sweep passes each frequency once, so a talker there becomes part of the path. But the same
    moment's other frequencies rise above their `usual` power.
    """
    hz = np.linspace(0, samplerate / 2, residual.shape[1], dtype=np.float32)
    shape, voice = 1 / (1 + (hz / SPEECH_CORNER_HZ) ** 3), slice(*np.searchsorted(hz, VOICE_HZ))
    heard, bins = nearby(mic), np.arange(len(hz))[voice]
    tone = np.maximum(heard - OUTLIER * nearby(residual), 0)
    harmonics = sum(tone[:, np.round(bins / order).astype(int)] for order in range(2, 6))
    fall = RINGING_DB_A_HOP / 10 * np.arange(len(tone))[:, None]
    ringing = 10 ** (np.maximum.accumulate(np.log10(tone[:, voice] + 1e-30) + fall) - fall)
    expected = usual[:, voice] + DISTORTION * harmonics + RINGING_SHARE * ringing
    excess = np.maximum(around(residual[:, voice], 1, 2) - OUTLIER * expected, 0)
    talking = np.mean(excess > 0, axis=1) > TALKER_SHARE
    level = talking * excess.sum(axis=1) / (np.vecdot(1 - leverage[:, voice], shape[voice]) + 1e-9)
    most = PEAKINESS * around(level, 0, SYLLABLE)[:, None] * shape
    return np.asarray(np.minimum(most, CREST * heard))
