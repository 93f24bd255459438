"""Block by block: how wrong a set of weights is at each frequency.

The residual's power should be MISMATCH x EXCITATION + NOISE. MISMATCH falls by what each block
teaches, and is drawn towards what the residual shows unless that looks like a talker.
"""

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.filters.jit import kernel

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
    PLAYED,  # EXCITATION summed over this epoch
) = range(9)

STEADY_NOW = 0.7
AUDIBLE, POWER = 0.2, 4
EVEN = 0.02
REG = 2e-3
TINY = 1e-35
#: No frequency counts as further than this below the mean.
FLOOR = 1e-7
#: How fast ERROR_NOW follows a rise and a fall, and ERROR_SLOW both.
ATTACK, RELEASE, SLOW = 0.7, 0.5, 0.15
#: The noise floor may rise by this factor in a block. A minimum lies below the mean by the bias.
NOISE_RISE, NOISE_BIAS = 1.01, 1.5
#: For this many blocks all of the residual counts as noise.
YOUNG_BLOCKS = 16
#: A bin surprises when it stands this far above its model. Many do when someone talks.
SURPRISING, SURPRISE_FADE, CALM = 3.0, 0.9, 0.07
#: How fast MISMATCH follows a residual that is above or below its model, and the most that counts.
RISE, FALL, MAX_RISE = 0.3, 0.15, 5.0
MAX_OVERSTEP = 3.0
STEADY_FALL = 0.85


@kernel(reorder=True, allocates=False)
def excite(history: Floats, newest: int, shares: Floats, out: Floats) -> None:
    """Sum the reference's spectra, each by the share of the taps that lie over its block."""
    for k in range(len(out)):
        out[k] = 0
    for ref in range(len(history)):
        at = newest
        for age in range(history.shape[1]):
            share = shares[ref, age]
            for k in range(len(out)):
                out[k] += share * history[ref, at, k]
            at = at - 1 if at else history.shape[1] - 1


@kernel(reorder=True, allocates=False)
def observe(
    error: NDArray[np.complex64],
    band: Floats,
    s: Floats,
    age: int,
    prior: float,
    surprise: float,
    steady: float,
    audible: float,
) -> tuple[float, float]:
    """Update the spectra `s` from the residual's and the reference's.

    Return the share of bins that have lately surprised, and the residual's power over its model's.
    That is zero if nothing played.
    """
    bins, played = len(band), 0.0
    for k in range(bins):
        s[WANTED, k] = error[k].real ** 2 + error[k].imag ** 2
        played += band[k]
    for k in range(bins - 2):
        s[ERROR, k + 1] = (s[WANTED, k] + s[WANTED, k + 1] + s[WANTED, k + 2]) / 3
    s[ERROR, 0], s[ERROR, bins - 1] = s[ERROR, 1], s[ERROR, bins - 2]
    rate = max(SLOW, 1 / age)
    for k in range(bins):
        power, now = s[ERROR, k], s[ERROR_NOW, k]
        s[ERROR_NOW, k] = now + (ATTACK if power > now else RELEASE) * (1 - STEADY_NOW * steady) * (
            power - now
        )
        s[ERROR_SLOW, k] = slow = s[ERROR_SLOW, k] + rate * (power - s[ERROR_SLOW, k]) + TINY
        s[NOISE, k] = slow if age <= YOUNG_BLOCKS else min(s[NOISE, k] * NOISE_RISE, slow)
    if played < TINY:
        return surprise, 0.0

    surprising = telling = heard = expected = 0.0
    for k in range(bins):
        s[EXCITATION, k] = band[k] + FLOOR * played / bins
        s[MISMATCH, k] = s[MISMATCH, k] if s[MISMATCH, k] > 0 else prior
        model = s[MISMATCH, k] * s[EXCITATION, k] + NOISE_BIAS * s[NOISE, k]
        weight = s[MISMATCH, k] * s[EXCITATION, k] / model + EVEN
        surprising += weight * max(1 - SURPRISING * model / (s[ERROR, k] + TINY), 0.0)
        telling += weight
        heard, expected = heard + s[ERROR, k], expected + model
    surprise = max(min(audible / AUDIBLE, 1.0) * surprising / telling, SURPRISE_FADE * surprise)
    rise, fall = RISE / (1 + (surprise / CALM) ** POWER), FALL * (1 - STEADY_FALL * steady)
    for k in range(bins):
        mismatch = s[MISMATCH, k]
        excess = mismatch * s[EXCITATION, k]
        inverse = 1 / (excess + NOISE_BIAS * s[NOISE, k])
        above = min(s[ERROR, k] * inverse - 1, MAX_RISE)
        mismatch *= 1 + (rise if above > 0 else fall) * above * excess * inverse
        s[MISMATCH, k] = mismatch
        s[WANTED, k] = (
            max(s[ERROR_NOW, k], mismatch * s[EXCITATION, k] + (1 - steady) * s[NOISE, k])
            / mismatch
            + REG * played / bins
        )
    return surprise, heard / expected + TINY


@kernel(reorder=True, allocates=False)
def whitened_powers(
    s: Floats, response: Floats, likeness: Floats, told: Floats
) -> tuple[float, float, float]:
    """The whitened residual's expected power in units of MISMATCH, all of it and the echo's.

    Also how steady the reference is where it teaches. `told` is set to each bin's part in that.
    """
    whole = echo = steady = useful = 0.0
    for k in range(len(response)):
        whole += response[k] * s[WANTED, k]
        echo += response[k] * s[EXCITATION, k]
        step = s[EXCITATION, k] / s[WANTED, k]
        useful, steady = useful + step, steady + step * likeness[k]
    for k in range(len(response)):
        told[k] = response[k] * s[EXCITATION, k] / (s[WANTED, k] * useful)
    return whole / len(response), echo / len(response), steady / useful


@kernel(reorder=True, allocates=False)
def account(s: Floats, band: Floats, response: Floats, gain: float, efficiency: float) -> None:
    """Lower MISMATCH by what a block taught. `gain` is the sum of its samples' gains."""
    for k in range(len(band)):
        share = band[k] * response[k] * gain
        # The whitener is only a fit: a step of more than twice the best one adds to the mismatch.
        overstep = min(response[k] * s[WANTED, k] * gain / (len(band) - 1), MAX_OVERSTEP)
        s[MISMATCH, k] *= 1 - efficiency * share / (1 + share) * (2 - overstep)
        s[LEARNED, k] += share
        s[PLAYED, k] += s[EXCITATION, k]


@kernel(reorder=True, allocates=False)
def inform(history: Floats, newest: int, told: Floats, gain: float, information: Floats) -> None:
    """Add what a block told the taps over each earlier block, for each unit of their variance."""
    for ref in range(len(history)):
        at = newest
        for age in range(history.shape[1]):
            total = np.float32(0)
            for k in range(len(told)):
                total += told[k] * history[ref, at, k]
            information[ref, age] += total * gain
            at = at - 1 if at else history.shape[1] - 1
