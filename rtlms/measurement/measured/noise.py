"""The noise at each moment and frequency: a steady floor, and whatever stands out of it."""

import numpy as np

from rtlms.arrays import Floats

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


def around(values: Floats, axis: int, reach: int) -> Floats:
    """The mean over `reach` cells either way."""
    rows = np.moveaxis(values, axis, 0)
    total = rows.copy()
    for by in range(1, reach + 1):
        total[by:] += rows[:-by]
        total[:by] += rows[:by]
        total[:-by] += rows[by:]
        total[-by:] += rows[-by:]
    total *= 1 / (2 * reach + 1)
    return np.moveaxis(total, 0, axis)


def nearby(power: Floats) -> Floats:
    """The mean over each cell's neighbourhood: 50 ms and 150 Hz."""
    return around(around(power, 0, 1), 1, 2)


def noise_floor(
    residual: Floats, usable: Floats, excess: Floats, leverage: Floats
) -> tuple[Floats, Floats]:
    """The residual's mean power over the cells whose `excess` is not above that, and over all.

    Only the `usable` frames count. `leverage` is the share of a cell's noise that the fit has
    absorbed.
    """
    kept = 1 - leverage

    def mean(counted: Floats) -> Floats:
        total, count = (np.einsum("tf,tf->f", counted, each) for each in (residual, kept))
        return around(total / (count + 1e-3), 0, 1)

    floor = overall = mean(np.broadcast_to(usable, residual.shape))
    for _ in range(FLOOR_ROUNDS):
        floor = mean((excess <= floor) * usable)
    return floor, overall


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
    level = talking * excess.sum(axis=1) / ((1 - leverage[:, voice]) @ shape[voice] + 1e-9)
    most = PEAKINESS * around(level, 0, SYLLABLE)[:, None] * shape
    return np.asarray(np.minimum(most, CREST * heard))
