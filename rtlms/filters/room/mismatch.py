"""Block by block: how wrong a set of weights is at each frequency.

The residual's power should be MISMATCH x EXCITATION + NOISE. MISMATCH falls by what each block
teaches, and is drawn towards what the residual shows unless that looks like a talker.
"""

import math

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.jit import kernel

#: The rows of a learner's `spectra`, each a power at every frequency.
(
    MISMATCH,  # the expected squared error of the frequency response
    EXCITATION,  # the reference, weighted along the tail as the groups' variances are
    ERROR,  # the residual over the last two blocks
    ERROR_NOW,  # the same, smoothed
    ERROR_SLOW,
    NOISE,  # the least that ERROR_SLOW has lately been
    WANTED,  # what the whitener should flatten
    LEARNED,  # over this epoch: the share of MISMATCH that the data could remove
    PLAYED,  # EXCITATION over the last second or so
    ROWS,
) = range(10)

TINY = 1e-35
#: No frequency counts as further than this below the reference's mean.
FLOOR = 1e-7
#: Those further below it than this are learned slowly. The filter's finite length leaks each update
#: into all other frequencies, so that a faint treble would cost a strong bass more than it gains.
FAINT = 2e-3
#: How fast ERROR_NOW follows a rise and a fall, and ERROR_SLOW both.
ATTACK, RELEASE, SLOW = 0.7, 0.5, 0.15
#: The noise floor may rise by this factor in a block. A minimum lies below the mean by the bias.
NOISE_RISE, NOISE_BIAS = 1.01, 1.5
#: For this many blocks all of the residual counts as noise.
YOUNG_BLOCKS = 16
#: A bin surprises when it stands this far above its model. Many do when someone talks. Bins count
#: by how much they can teach, plus the even share.
SURPRISING, SURPRISE_FADE, EVEN = 3.0, 0.9, 0.02
#: How fast MISMATCH follows a residual that is above or below its model, and the most that counts.
RISE, FALL, MAX_RISE = 0.22, 0.15, 5.0
#: The surprise at which it rises half as fast.
CALM = 0.07
#: A steady reference leaves echo and noise alike in level, so the residual then counts this much
#: less, and is smoothed this much more.
STEADY_TRUST, STEADY_NOW = 0.88, 0.7
MAX_OVERSTEP = 3.0
#: MISMATCH spans only so much around its mean.
MIN_MISMATCH, MAX_MISMATCH = 3e-4, 3e3
PLAYED_RATE = 0.025


@kernel(reorder=True, allocates=False)
def excite(history: Floats, newest: int, shares: Floats, power: int, out: Floats) -> None:
    """Sum the reference's past spectra, each by `shares[power - 1]` of the taps over it."""
    ages = history.shape[1]
    for k in range(len(out)):
        out[k] = 0
    for ref in range(len(history)):
        for age in range(ages):
            share, at = shares[power - 1, ref * ages + age], (newest + ages - age) % ages
            for k in range(len(out)):
                out[k] += share * history[ref, at, k]


@kernel(reorder=True, allocates=False)
def follow_error(errors: Spectrum, row: int, s: Floats, age: int, steady: float) -> None:
    """Take the residual's spectrum, the learner's `age`-th."""
    bins, rate = s.shape[1], max(SLOW, 1 / age)
    for k in range(bins):
        s[WANTED, k] = float(errors[row, k].real) ** 2 + float(errors[row, k].imag) ** 2
    for k in range(bins - 2):
        s[ERROR, k + 1] = (s[WANTED, k] + s[WANTED, k + 1] + s[WANTED, k + 2]) / 3
    s[ERROR, 0], s[ERROR, bins - 1] = s[ERROR, 1], s[ERROR, bins - 2]
    attack, release = ATTACK * (1 - STEADY_NOW * steady), RELEASE * (1 - STEADY_NOW * steady)
    for k in range(bins):
        power, now = s[ERROR, k], s[ERROR_NOW, k]
        s[ERROR_NOW, k] = now + (attack if power > now else release) * (power - now) + TINY
    for k in range(bins):
        s[ERROR_SLOW, k] = slow = (1 - rate) * s[ERROR_SLOW, k] + rate * s[ERROR, k] + TINY
        s[NOISE, k] = slow if age <= YOUNG_BLOCKS else min(s[NOISE, k] * NOISE_RISE, slow)


@kernel(reorder=True, allocates=False)
def surprise_of(band: Floats, s: Floats, prior: float) -> tuple[float, float, float]:
    """Take the excitation. Return its mean, the share of bins that surprise, and by how much.

    The last is the residual's whole power over its model's. All are zero if nothing played.
    """
    played = surprising = telling = heard = expected = 0.0
    for k in range(len(band)):
        played += band[k]
    if played < TINY:
        return 0.0, 0.0, 0.0
    played /= len(band)
    for k in range(len(band)):
        s[EXCITATION, k] = excitation = band[k] + FLOOR * played
        s[MISMATCH, k] = mismatch = s[MISMATCH, k] if s[MISMATCH, k] > 0 else prior
        model = mismatch * excitation + NOISE_BIAS * s[NOISE, k]
        weight = mismatch * excitation / model + EVEN
        surprising += weight * max(1 - SURPRISING * model / (s[ERROR, k] + TINY), 0.0)
        telling, heard, expected = telling + weight, heard + s[ERROR, k], expected + model
    return played, surprising / telling, heard / expected


@kernel(reorder=True, allocates=False)
def adjust(s: Floats, surprise: float, steady: float) -> None:
    """Draw MISMATCH towards what the residual shows."""
    trust = 1 - STEADY_TRUST * steady
    rise, fall = trust**2 * RISE / (1 + (surprise / CALM) ** 4), trust * FALL
    for k in range(s.shape[1]):
        excess = s[MISMATCH, k] * s[EXCITATION, k]
        inverse = 1 / (excess + NOISE_BIAS * s[NOISE, k])
        above = min(s[ERROR, k] * inverse - 1, MAX_RISE)
        s[MISMATCH, k] *= 1 + (rise if above > 0 else fall) * above * excess * inverse


@kernel(reorder=True, allocates=False)
def want(s: Floats, played: float, steady: float, likeness: Floats) -> tuple[float, float]:
    """Set WANTED, the residual over MISMATCH. Return the mean step and, by it, mean `likeness`."""
    steps = alike = 0.0
    for k in range(s.shape[1]):
        model = s[MISMATCH, k] * s[EXCITATION, k] + (1 - steady) * s[NOISE, k]
        s[WANTED, k] = wanted = max(s[ERROR_NOW, k], model) / s[MISMATCH, k] + FAINT * played
        step = s[EXCITATION, k] / wanted
        steps, alike = steps + step, alike + step * likeness[k]
    return steps / s.shape[1], alike / steps


@kernel(reorder=True, allocates=False)
def whitened_powers(s: Floats, response: Floats) -> tuple[float, float]:
    """The whitened residual's expected power in units of MISMATCH: all of it, and the echo's."""
    whole = echo = 0.0
    for k in range(len(response)):
        whole, echo = whole + response[k] * s[WANTED, k], echo + response[k] * s[EXCITATION, k]
    return whole / len(response), echo / len(response)


@kernel(reorder=True, allocates=False)
def account(s: Floats, band: Floats, response: Floats, gain: float, efficiency: float) -> None:
    """Lower MISMATCH by what a block taught. `gain` is the sum of its samples' gains.

    `band` comes as the excitation by squared shares, and is left as each bin's part in the lesson.
    """
    for k in range(len(band)):
        share = band[k] * response[k] * gain
        # The whitener is only a fit: a step of more than twice the best one adds to the mismatch.
        overstep = min(response[k] * s[WANTED, k] * gain / (len(band) - 1), MAX_OVERSTEP)
        s[MISMATCH, k] *= max(1 - efficiency * share / (1 + share) * (2 - overstep), 0.1)
        s[LEARNED, k] += share
    for k in range(len(band)):
        s[PLAYED, k] += PLAYED_RATE * (s[EXCITATION, k] - s[PLAYED, k])
        band[k] = response[k] * s[EXCITATION, k] / s[WANTED, k]


@kernel(reorder=True, allocates=False)
def inform(history: Floats, newest: int, told: Floats, gain: float, information: Floats) -> None:
    """Add what a block told the taps over each earlier block, for each unit of their variance."""
    ages = history.shape[1]
    for ref in range(len(history)):
        for age in range(ages):
            total, at = np.float32(0), (newest + ages - age) % ages
            for k in range(len(told)):
                total += told[k] * history[ref, at, k]
            information[ref * ages + age] += total * gain


def typical(s: Floats) -> float:
    """MISMATCH at the frequencies that this epoch taught."""
    return float(s[MISMATCH] @ s[LEARNED] / (s[LEARNED].sum() + 1e-60))


@kernel(reorder=True, allocates=False)
def settle(s: Floats, growth: float, usual: float, ceiling: float) -> None:
    """Close an epoch: scale MISMATCH, let neighbouring bins share it, and bound it."""
    bins, weighted, played = s.shape[1], 0.0, 0.0
    for k in range(bins - 2):
        ratio = s[MISMATCH, k] / s[MISMATCH, k + 1] * (s[MISMATCH, k + 2] / s[MISMATCH, k + 1])
        s[LEARNED, k + 1] = growth * s[MISMATCH, k + 1] * math.sqrt(math.sqrt(math.sqrt(ratio)))
    s[LEARNED, 0], s[LEARNED, bins - 1] = s[LEARNED, 1], s[LEARNED, bins - 2]
    for k in range(bins):
        weighted, played = weighted + s[LEARNED, k] * s[PLAYED, k], played + s[PLAYED, k]
    lowest, highest = MIN_MISMATCH * usual, min(MAX_MISMATCH * weighted / played, ceiling)
    for k in range(bins):
        s[MISMATCH, k], s[LEARNED, k] = min(max(s[LEARNED, k], lowest), highest) + TINY, 0
