"""Whether someone is talking at the near end.

A talker lifts the error far above noise and echo wherever the echo happens to be weak. The share of
such outliers among the bins makes two figures. `talk`, from 0 to 1, rises at once and lets sound
through. `active` is for an agent to act on, so it waits until the outliers have lasted, by a
cumulative sum (Page, 1954). They count for more if they are harmonics, and for nothing while they
die away as a knock does.
"""

import math

import numpy as np

from rtlms.arrays import Floats
from rtlms.canceller.sizes import HOP
from rtlms.canceller.state import (
    ENVELOPE,
    ERROR,
    LOUDEST,
    NOISE,
    RESIDUAL,
    SCRATCH,
    TINY,
    VOICE,
    VOICE_HZ,
    Record,
)
from rtlms.dsp.jit import kernel

#: A bin is half an outlier at so many times the echo, and noise counts for this share. So does that
#: share of the loudest echo lately: nothing so faint is a talker.
OUTLIER, NOISE_SHARE, FAINT = 60.0, 0.45, 3e-4
#: For `talk`: a bin counts for half at this frequency. It is a half at this share of outliers,
#: rises by that power of it, and is held for so long. Meanwhile an outlier must be so much higher.
TALK_CORNER_HZ, TALK_SHARE, TALK_POWER, TALK_FADE, TALK_OUTLIER = (
    50.0,
    0.006,
    2.3,
    HOP.fade(0.4),
    2.0,
)
#: For `active`: its own outlier, corner and top, and the share that is whole evidence.
ACTIVE_OUTLIER, ACTIVE_CORNER_HZ, TOP_HZ, ACTIVE_SHARE = 60.0, 125.0, 8000.0, 0.02
#: A hop adds so much without harmonics, and up to that much more with them, less 1 and at most 1.
UNVOICED, VOICED = 1.4, 1.0
#: Harmonics count for half at this autocorrelation, at any of these periods.
HARMONIC, PERIODS_S = 0.3, (0.003, 0.01375, 0.000094)
#: The spectrum's outline is its mean over so many bins on either side.
OUTLINE = 4
#: A sound dies away once it is below this share of its peak over so long.
DYING, PEAK_FADE = 0.2, HOP.fade(0.2)
#: The sum at which it becomes active, and its most, which holds it through a pause.
ONSET, HANGOVER = 6.5, HOP.count(0.3)


def combs(bins: int, bin_hz: float) -> Floats:
    """For each period, the cosine over the voice's bins that gives the autocorrelation there."""
    hz = bin_hz * np.arange(min(round(VOICE_HZ[1] / bin_hz), bins))
    return np.cos(2 * np.pi * np.outer(np.arange(*PERIODS_S), hz)).astype(np.float32)


@kernel(inner=True, allocates=False)
def _half_at(value: float, half: float) -> float:
    """A soft step from 0 to 1."""
    square = (value / half) ** 2
    return square / (1 + square)


@kernel(inner=True, reorder=True, allocates=False)
def _periodicity(cosines: Floats, s: Floats) -> float:
    """The highest autocorrelation of VOICE, less its outline."""
    bins, total, highest = cosines.shape[1], TINY, 0.0
    for k in range(bins):
        outline = 0.0
        for near in range(max(k - OUTLINE, 0), min(k + OUTLINE + 1, s.shape[1])):
            outline += s[VOICE, near]
        s[SCRATCH, k], total = s[VOICE, k] - outline / (2 * OUTLINE + 1), total + s[VOICE, k]
    for period in range(len(cosines)):
        product = 0.0
        for k in range(bins):
            product += cosines[period, k] * s[SCRATCH, k]
        highest = max(highest, product)
    return highest / total


@kernel(inner=True, reorder=True, allocates=False)
def detect_talker(cosines: Floats, deaf: bool, s: Floats, now: Record) -> None:
    """While it is `deaf`, nothing is an outlier."""
    talk = talk_bins = share = bins = power = 0.0
    outlier = OUTLIER * TALK_OUTLIER**now.talk
    first, last = VOICE_HZ[0] / now.bin_hz, min(TOP_HZ / now.bin_hz, s.shape[1])
    for k in range(np.uint64(first), np.uint64(0 if deaf else last)):
        echo = now.gust * s[RESIDUAL, k] + now.leak * s[ENVELOPE, k] + FAINT * s[LOUDEST, k]
        ratio, hz = s[ERROR, k] / (echo + NOISE_SHARE * s[NOISE, k] + TINY), k * now.bin_hz
        weight = (hz < VOICE_HZ[1]) / (TALK_CORNER_HZ + hz)
        talk, talk_bins = talk + weight * _half_at(ratio, outlier), talk_bins + weight
        weight, stands_out = 1 / (ACTIVE_CORNER_HZ + hz), _half_at(ratio, ACTIVE_OUTLIER)
        share, bins = share + weight * stands_out, bins + weight
        power += stands_out * s[ERROR, k]
        s[VOICE, k] = stands_out * math.sqrt(math.sqrt(s[ERROR, k]))
    odds = (talk / (talk_bins + TINY) / TALK_SHARE) ** TALK_POWER
    now.talk = max(odds / (1 + odds), TALK_FADE * now.talk)

    now.near_peak = max(power, PEAK_FADE * now.near_peak)
    evidence = min(share / (bins + TINY) / ACTIVE_SHARE, 1.0)
    if not now.active:
        evidence *= min(power / (DYING * now.near_peak + TINY), 1.0)
    voiced = _half_at(_periodicity(cosines, s) ** 2, HARMONIC**2) if evidence > 0.2 else 0.0
    step = min(evidence * (UNVOICED + VOICED * voiced) - 1, 1.0)
    now.evidence = min(max(now.evidence + step, 0.0), HANGOVER)
    now.active = now.evidence > (0 if now.active else ONSET)
