"""The misalignment spectrum: how wrong a set of weights is at each frequency, block by block.

    E ≈ M X + N

E is the error's power, M the misalignment, X the reference's power and N the noise's. M falls by
what each update teaches, and is drawn towards what E shows unless that looks like a talker. It is
the state error covariance of Enzner and Vary (2006), but one spectrum for the whole path.
"""

import math

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import dot, total
from rtlms.dsp.smoothing import track_floor
from rtlms.filters.room.sizes import BLOCK

#: The rows of the array `s`, each a power at every frequency.
(
    MISALIGNMENT,  # M
    REFERENCE,  # X, weighted along the tail as the groups' variances are
    REFERENCE_SLOW,
    ERROR,  # E, over the last two blocks
    ERROR_FAST,
    ERROR_SLOW,
    NOISE,  # the least that ERROR_SLOW has lately been
    TARGET,  # E / M, which pre-whitening flattens
    REDUCTION,  # over this epoch: the share of M that the data could remove
    ROWS,
) = range(10)

TINY = 1e-35
#: No frequency counts as further than this below the reference's mean.
FLOOR = 1e-7
#: Those further below it than this are learned slowly. The filter's finite length leaks each update
#: into all other frequencies, so that a faint treble would cost a strong bass more than it gains.
REGULARISATION = 2e-3
FAST_RATE, SLOW_RATE, REFERENCE_RATE = BLOCK.rate(0.064), BLOCK.rate(0.21), BLOCK.rate(1.3)
#: A minimum lies below the mean by the bias.
NOISE_RISE, NOISE_BIAS = BLOCK.slew(db_per_s=1.35), 1.5
#: A bin is an outlier this far above its model.
OUTLIER = 3.0
#: How fast M follows an error that is above or below its model, and the most excess that counts.
RISE, FALL, MAX_EXCESS = BLOCK.rate(0.145), BLOCK.rate(0.21), 5.0
#: The share of outliers that looks like a talker: M then rises half as fast.
TALKER_OUTLIERS = 0.07
MAX_OVERSTEP = 3.0
#: M spans only so much around its mean.
MIN_MISALIGNMENT, MAX_MISALIGNMENT = 3e-4, 3e3


@kernel(reorder=True)
def weigh_reference(psds: Floats, newest: int, shares: Floats, power: int, out: Floats) -> None:
    """Sum the reference's spectra over the partitions b, by their taps' variances p.

    out = Σ_b (Σ p^power over b's taps) X_b
    """
    partitions = psds.shape[1]
    for k in range(len(out)):
        out[k] = 0
    for ref in range(len(psds)):
        for b in range(partitions):
            share = shares[power - 1, ref * partitions + b]
            at = (newest + partitions - b) % partitions
            for k in range(len(out)):
                out[k] += share * psds[ref, at, k]


@kernel(reorder=True)
def track_error(error: Spectrum, s: Floats, age: int) -> None:
    """Take the error's `age`-th spectrum into E, its two averages and N."""
    bins, rate = s.shape[1], max(SLOW_RATE, 1 / age)
    for k in range(bins):
        s[TARGET, k] = float(error[k].real) ** 2 + float(error[k].imag) ** 2
    for k in range(bins - 2):
        s[ERROR, k + 1] = (s[TARGET, k] + s[TARGET, k + 1] + s[TARGET, k + 2]) / 3
    s[ERROR, 0], s[ERROR, bins - 1] = s[ERROR, 1], s[ERROR, bins - 2]
    for k in range(bins):
        s[ERROR_FAST, k] += FAST_RATE * (s[ERROR, k] - s[ERROR_FAST, k]) + TINY
        s[ERROR_SLOW, k] = slow = (1 - rate) * s[ERROR_SLOW, k] + rate * s[ERROR, k] + TINY
        s[NOISE, k] = track_floor(s[NOISE, k] or slow, slow, NOISE_RISE, 0)


@kernel(reorder=True)
def compare_with_model(reference: Floats, s: Floats, prior: float) -> tuple[float, float, float]:
    """Take X. Return its mean and the two figures below, or zeros if nothing played.

    outliers = the mean of max(1 - OUTLIER (M X + N) / E, 0), weighted by M X / (M X + N)
    excess   = Σ E / Σ (M X + N)
    """
    mean = outliers = weights = error = modelled = 0.0
    for k in range(len(reference)):
        mean += reference[k]
    if mean < TINY:
        return 0.0, 0.0, 0.0
    mean /= len(reference)
    for k in range(len(reference)):
        s[REFERENCE, k] = x = reference[k] + FLOOR * mean
        s[MISALIGNMENT, k] = m = s[MISALIGNMENT, k] if s[MISALIGNMENT, k] > 0 else prior
        model = m * x + NOISE_BIAS * s[NOISE, k]
        weight = m * x / model
        outliers += weight * max(1 - OUTLIER * model / (s[ERROR, k] + TINY), 0.0)
        weights, error, modelled = weights + weight, error + s[ERROR, k], modelled + model
    return mean, outliers / weights, error / modelled


@kernel(reorder=True)
def follow_error(s: Floats, outliers: float) -> None:
    """Draw M towards what the error shows, by a gradient step on the error's log-likelihood.

    M *= 1 + rate (E / (M X + N) - 1) M X / (M X + N)
    """
    rise = RISE / (1 + (outliers / TALKER_OUTLIERS) ** 4)
    for k in range(s.shape[1]):
        echo = s[MISALIGNMENT, k] * s[REFERENCE, k]
        inverse = 1 / (echo + NOISE_BIAS * s[NOISE, k])
        above = min(s[ERROR, k] * inverse - 1, MAX_EXCESS)
        s[MISALIGNMENT, k] *= 1 + (rise if above > 0 else FALL) * above * echo * inverse


@kernel(reorder=True)
def optimal_step(
    s: Floats, mean_reference: float, stationary: float, stationarity: Floats
) -> tuple[float, float]:
    """Set TARGET. Return the mean step, and the mean of `stationarity` weighted by the step.

    step = M X / E = X / TARGET        the share of the error that is echo
    """
    steps = weighted = 0.0
    for k in range(s.shape[1]):
        model = s[MISALIGNMENT, k] * s[REFERENCE, k] + (1 - stationary) * s[NOISE, k]
        error = max(s[ERROR_FAST, k], model)
        s[TARGET, k] = target = error / s[MISALIGNMENT, k] + REGULARISATION * mean_reference
        step = s[REFERENCE, k] / target
        steps, weighted = steps + step, weighted + step * stationarity[k]
    return steps / s.shape[1], weighted / steps


@kernel(reorder=True)
def whitened_powers(s: Floats, response: Floats) -> tuple[float, float]:
    """The error's expected power behind the filter A, in units of M: all of it, and the echo's.

    whole = mean(|A|² E / M)        echo = mean(|A|² X)
    """
    whole = echo = 0.0
    for k in range(len(response)):
        whole, echo = whole + response[k] * s[TARGET, k], echo + response[k] * s[REFERENCE, k]
    return whole / len(response), echo / len(response)


@kernel(reorder=True)
def reduce(s: Floats, band: Floats, response: Floats, gain: float, efficiency: float) -> None:
    """Lower M by what an update taught. `gain` is the sum of its samples' Kalman gains g.

    r = X₂ |A|² Σg        M *= 1 - efficiency r / (1 + r) (2 - step taken / best step)

    `band` comes as X₂, the reference weighted by squared variances, and is left as |A|² step.
    """
    for k in range(len(band)):
        r = band[k] * response[k] * gain
        overstep = min(response[k] * s[TARGET, k] * gain / (len(band) - 1), MAX_OVERSTEP)
        s[MISALIGNMENT, k] *= max(1 - efficiency * r / (1 + r) * (2 - overstep), 0.1)
        s[REDUCTION, k] += r
    for k in range(len(band)):
        s[REFERENCE_SLOW, k] += REFERENCE_RATE * (s[REFERENCE, k] - s[REFERENCE_SLOW, k])
        band[k] = response[k] * s[REFERENCE, k] / s[TARGET, k]


@kernel(reorder=True)
def add_information(psds: Floats, newest: int, band: Floats, gain: float, out: Floats) -> None:
    """Add the Fisher information that an update gave each partition b.

    out_b += gain Σ_k |A|² step X_b
    """
    partitions = psds.shape[1]
    for ref in range(len(psds)):
        for b in range(partitions):
            taught, at = np.float32(0), (newest + partitions - b) % partitions
            for k in range(len(band)):
                taught += band[k] * psds[ref, at, k]
            out[ref * partitions + b] += taught * gain


@kernel
def typical(s: Floats) -> float:
    """M at the frequencies that this epoch taught."""
    return dot(s[MISALIGNMENT], s[REDUCTION]) / (total(s[REDUCTION]) + 1e-60)


@kernel(reorder=True)
def close_epoch(s: Floats, growth: float, usual: float, ceiling: float) -> None:
    """Scale M, smooth its logarithm over frequency, and bound it. REDUCTION serves as scratch.

    M_k = growth M_k (M_k-1 M_k+1 / M_k²)^(1/8)
    """
    bins, weighted, played = s.shape[1], 0.0, 0.0
    for k in range(1, bins - 1):
        m = s[MISALIGNMENT, k]
        ratio = s[MISALIGNMENT, k - 1] / m * (s[MISALIGNMENT, k + 1] / m)
        s[REDUCTION, k] = growth * m * math.sqrt(math.sqrt(math.sqrt(ratio)))
    s[REDUCTION, 0], s[REDUCTION, bins - 1] = s[REDUCTION, 1], s[REDUCTION, bins - 2]
    for k in range(bins):
        weighted += s[REDUCTION, k] * s[REFERENCE_SLOW, k]
        played += s[REFERENCE_SLOW, k]
    lowest, highest = MIN_MISALIGNMENT * usual, min(MAX_MISALIGNMENT * weighted / played, ceiling)
    for k in range(bins):
        s[MISALIGNMENT, k], s[REDUCTION, k] = min(max(s[REDUCTION, k], lowest), highest) + TINY, 0
