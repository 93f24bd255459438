"""Whether someone is talking at the near end.

A talker lifts the error far above noise and echo wherever the echo happens to be weak. The share of
such outliers among the bins makes two figures. `talk`, from 0 to 1, rises at once and lets sound
through. `active` is for an agent to act on, so it waits until the outliers have lasted, by a
cumulative sum. There they count for more if they are harmonics, and for little while they die away
as a knock does. Harmonics of the far voice's own pitch are its distortion, and count for neither.
"""

import math

import numpy as np

from rtlms.arrays import Floats
from rtlms.canceller.sizes import HOP
from rtlms.canceller.state import (
    ENVELOPE,
    ERROR,
    FLOOR,
    RESIDUAL,
    SCRATCH,
    TINY,
    VOICE,
    VOICE_HZ,
    Record,
)
from rtlms.dsp.jit import kernel

#: For each figure, a bin is half an outlier at the sum of so many times the noise, the residual
#: echo and the leak, and of that share of the estimate's mean, which distortion spreads.
TALK_MARGINS, ACTIVE_MARGINS = (12.0, 50.0, 50.0, 0.1), (33.0, 16.0, 850.0, 0.002)
#: For `talk` the sum is so many times as high once someone talks.
TALK_MARGIN = 4.0
#: Bins count for half at the first frequency, and up to the second.
TALK_HZ, ACTIVE_HZ = (50.0, 4000.0), (80.0, 8000.0)
#: `talk` is a half at this share of outliers, rises by that power of it, and is held for so long.
TALK_SHARE, TALK_POWER, TALK_FADE = 0.006, 2.5, HOP.fade(0.45)
#: This share is whole evidence. Less than that much of it is not searched for a pitch.
ACTIVE_SHARE, LEAST_EVIDENCE = 0.035, 0.2
#: A hop adds so much as any sound and up to that much more as harmonics, less 1 and at most 1.
UNVOICED, VOICED = 2.4, 0.7
#: Harmonics count for half at this autocorrelation, and the estimate has them too at that one.
HARMONIC, ECHO_HARMONIC, PERIODS_S = 0.3, 0.11, (0.003, 0.01375, 0.000094)
#: The spectrum's outline is its mean over so many bins on either side.
OUTLINE = 4
#: A sound counts by its share of its peak over so long. Harmonics count wholly down to that share.
PEAK_FADE, VOICED_SHARE = HOP.fade(0.2), 0.22
#: The sum at which it becomes active, and its most, which holds it through a pause.
ONSET, HANGOVER = 3.8, HOP.count(0.3)
#: A device that leaves much echo leaves bursts of it too. The sum must be higher by so much for the
#: share of the microphone's amplitude that the filter usually leaves.
UNSTEADY_ONSET = 12.0


def combs(bins: int, bin_hz: float) -> Floats:
    """For each period, the cosine over the voice's bins that gives the autocorrelation there."""
    hz = bin_hz * np.arange(min(round(VOICE_HZ[1] / bin_hz), bins))
    return np.cos(2 * np.pi * np.outer(np.arange(*PERIODS_S), hz)).astype(np.float32)


@kernel(inline=True)
def _half_at(value: float, half: float) -> float:
    """A soft step from 0 to 1."""
    square = (value / half) ** 2
    return square / (1 + square)


@kernel(inline=True, reorder=True)
def _fine_structure(s: Floats, bins: int) -> None:
    """Set SCRATCH to VOICE less its outline, over VOICE's sum."""
    total = TINY
    for k in range(bins):
        total += s[VOICE, k]
    for k in range(bins):
        outline = 0.0
        for near in range(max(k - OUTLINE, 0), min(k + OUTLINE + 1, s.shape[1])):
            outline += s[VOICE, near]
        s[SCRATCH, k] = (s[VOICE, k] - outline / (2 * OUTLINE + 1)) / total


@kernel(inline=True, reorder=True)
def _autocorrelation(cosines: Floats, period: int, s: Floats) -> float:
    product = 0.0
    for k in range(cosines.shape[1]):
        product += cosines[period, k] * s[SCRATCH, k]
    return max(product, 0.0)


@kernel(inline=True)
def _harmonics(cosines: Floats, s: Floats) -> tuple[float, float]:
    """How far VOICE has a pitch, and how far the estimate has the same one, from 0 to 1."""
    _fine_structure(s, cosines.shape[1])
    highest, pitch = 0.0, 0
    for period in range(len(cosines)):
        height = _autocorrelation(cosines, period, s)
        if height > highest:
            highest, pitch = height, period
    for k in range(s.shape[1]):
        s[VOICE, k] = math.sqrt(math.sqrt(s[ENVELOPE, k]))
    _fine_structure(s, cosines.shape[1])
    shared = _autocorrelation(cosines, pitch, s)
    return _half_at(highest**2, HARMONIC**2), _half_at(shared**2, ECHO_HARMONIC**2)


@kernel(inline=True)
def _margin(margins: tuple[float, ...], k: int, s: Floats, now: Record) -> float:
    echo = margins[1] * now.gust * s[RESIDUAL, k] + margins[2] * now.leak * s[ENVELOPE, k]
    return float(margins[0] * s[FLOOR, k] + echo + margins[3] * now.estimate + TINY)


@kernel(inline=True, reorder=True)
def detect_talker(cosines: Floats, deaf: bool, s: Floats, now: Record) -> None:
    """While it is `deaf`, nothing is an outlier."""
    talk = talk_bins = share = bins = power = 0.0
    caution = TALK_MARGIN**now.talk
    first, last = round(VOICE_HZ[0] / now.bin_hz), min(int(ACTIVE_HZ[1] / now.bin_hz), s.shape[1])
    for k in range(first):
        s[VOICE, k] = 0
    for k in range(np.uint64(first), np.uint64(0 if deaf else last)):
        error, hz = s[ERROR, k], k * now.bin_hz
        outlier = _half_at(error, caution * _margin(TALK_MARGINS, k, s, now))
        weight = (hz < TALK_HZ[1]) / (TALK_HZ[0] + hz)
        talk, talk_bins = talk + weight * outlier, talk_bins + weight
        outlier = _half_at(error, _margin(ACTIVE_MARGINS, k, s, now))
        weight = 1 / (ACTIVE_HZ[0] + hz)
        share, bins, power = share + weight * outlier, bins + weight, power + outlier * error
        s[VOICE, k] = outlier * math.sqrt(math.sqrt(error))
    evidence = min(share / (bins + TINY) / ACTIVE_SHARE, 1.0)
    voiced, shared = _harmonics(cosines, s) if evidence > LEAST_EVIDENCE else (0.0, 0.0)
    own = 1 - voiced * shared
    odds = (own * talk / (talk_bins + TINY) / TALK_SHARE) ** TALK_POWER
    now.talk = max(odds / (1 + odds), TALK_FADE * now.talk)

    now.near_peak = max(power, PEAK_FADE * now.near_peak)
    holds = 1.0 if now.active else power / (now.near_peak + TINY)
    worth = UNVOICED * holds + VOICED * voiced * min(holds / VOICED_SHARE, 1.0)
    step = min(own * evidence * worth - 1, 1.0)
    now.evidence = min(max(now.evidence + step, 0.0), HANGOVER)
    unsteady = math.sqrt(now.left_share) if now.estimate else 0.0
    onset = ONSET + UNSTEADY_ONSET * unsteady
    now.active = now.evidence > (0 if now.active else onset)
