"""Process noise, estimated from the correlation between successive updates.

A Kalman filter whose model is right makes updates that are unrelated to those before them (Mehra,
1970). Where they keep one direction, the weights are more wrong than the covariance says:

    covariance *= 1 + GAIN (Δw·trend - SIGMAS standard errors) / (the product that it would explain)

That is done for each band and for each group. The trend is a fading sum of earlier updates. It
leaves out the last epoch's, as a talker's voice stays alike for that long.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.fft import rfft

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.jit import kernel
from rtlms.filters.room.misalignment import MISALIGNMENT, REDUCTION
from rtlms.filters.room.sizes import EPOCH, Sizes

#: The rows of the array of means over each group's taps.
(
    LEVEL,  # w squared
    ALONG,  # the epoch's change times w before it
    CORRELATION,  # the change times the trend
    CHANCE,  # the variance of that, for unrelated taps
) = range(4)
#: The first axis of what is remembered: the last epoch's, and a fading sum of those before it.
_LAST, _TREND = range(2)

TINY = 1e-60
TREND_FADE = EPOCH.fade(0.32)
BANDS = 12
SIGMAS, BAND_GAIN, GROUP_GAIN = 3.0, 0.3, 0.3
#: The most that one epoch adds.
MAX_GROWTH = 3.0


@kernel(reorder=True, allocates=False)
def _group_means(w: Floats, before: Floats, changes: Floats, means: Floats) -> None:
    size, zero = w.shape[1], w[0, 0] - w[0, 0]
    for j in range(len(w)):
        level = along = correlation = moved = trended = zero
        for k in range(size):
            change, trend = w[j, k] - before[j, k], changes[_TREND, j, k]
            level, along = level + w[j, k] * w[j, k], along + change * before[j, k]
            correlation, moved = correlation + change * trend, moved + change * change
            trended += trend * trend
            changes[_TREND, j, k] = np.float32(TREND_FADE) * trend + changes[_LAST, j, k]
            changes[_LAST, j, k] = change
        means[LEVEL, j], means[ALONG, j] = level / size, along / size
        means[CORRELATION, j], means[CHANCE, j] = (
            correlation / size,
            moved / size * (trended / size**2),
        )


@kernel(reorder=True, allocates=False)
def _raise_bands(
    change: Spectrum,
    older: Floats,
    edges: NDArray[np.intp],
    s: Floats,
    reductions: Floats,
) -> float:
    """`edges` of bands are in bins of `change` and of `s`. Return the correlation's variance."""
    variance = 0.0
    for band in range(edges.shape[1] - 1):
        correlation = spread = expected = 0.0
        for ref in range(len(change)):
            for k in range(np.uint64(edges[0, band]), np.uint64(edges[0, band + 1])):
                real, imag = older[_TREND, 0, ref, k], older[_TREND, 1, ref, k]
                product = float(change[ref, k].real) * real + float(change[ref, k].imag) * imag
                correlation, spread = correlation + product, spread + product * product
                older[_TREND, 0, ref, k] = TREND_FADE * real + older[_LAST, 0, ref, k]
                older[_TREND, 1, ref, k] = TREND_FADE * imag + older[_LAST, 1, ref, k]
                older[_LAST, 0, ref, k], older[_LAST, 1, ref, k] = (
                    change[ref, k].real,
                    change[ref, k].imag,
                )
        first, last = np.uint64(edges[1, band]), np.uint64(edges[1, band + 1])
        for k in range(first, last):
            expected += s[REDUCTION, k] * reductions[_TREND, k] * s[MISALIGNMENT, k]
        expected *= (edges[0, band + 1] - edges[0, band]) / (last - first + TINY)
        sure = correlation - SIGMAS * math.sqrt(spread)
        growth = 1 + min(max(BAND_GAIN * sure / (expected + TINY), 0.0), MAX_GROWTH)
        for k in range(first, last):
            s[MISALIGNMENT, k] *= growth
            reductions[_TREND, k] = TREND_FADE * reductions[_TREND, k] + reductions[_LAST, k]
            reductions[_LAST, k] = s[REDUCTION, k]
        variance += spread
    return variance


@kernel(reorder=True, allocates=False)
def _raise_groups(
    means: Floats, spread: float, rate: Floats, rates: Floats, typical: float, variance: Floats
) -> None:
    chance = TINY
    for j in range(len(rate)):
        chance += means[CHANCE, j]
    # Coloured input moves a group's taps together; the spectrum shows by how much.
    colour = max(spread / chance, 1.0)
    for j in range(len(rate)):
        sure = means[CORRELATION, j] - SIGMAS * math.sqrt(colour * means[CHANCE, j])
        expected = rate[j] * rates[_TREND, j] * variance[j] * typical
        variance[j] *= 1 + min(max(GROUP_GAIN * sure / (expected + TINY), 0.0), MAX_GROWTH)
        rates[_TREND, j] = TREND_FADE * rates[_TREND, j] + rates[_LAST, j]
        rates[_LAST, j] = rate[j]


class UpdateCorrelation:
    """One filter's recent updates, by tap and by frequency."""

    def __init__(self, sizes: Sizes) -> None:
        self._sizes, half = sizes, sizes.padded // 2
        shares = np.linspace(0, 1, min(BANDS, sizes.taps // 32) + 2) ** 1.7
        self._edges = np.outer((half + 1, sizes.bins), shares).round().astype(np.intp)
        #: For the epoch that was closed last.
        self.means = np.zeros((CHANCE + 1, sizes.groups))
        self._changes = np.zeros((2, sizes.groups, sizes.group), sizes.dtype)
        self._spectra = np.zeros((2, 2, sizes.references, half + 1))
        self._reductions, self._rates = np.zeros((2, sizes.bins)), np.zeros((2, sizes.groups))

    def forget(self) -> None:
        for each in self._changes, self._spectra, self._reductions, self._rates:
            each.fill(0)

    def add_process_noise(
        self, w: Floats, before: Floats, rate: Floats, typical: float, s: Floats, variance: Floats
    ) -> None:
        """Close an epoch, and raise the misalignment in `s` and the groups' `variance`.

        Weights are (groups, taps). `rate` is the share of each group's error that the epoch should
        have removed, and `typical` the misalignment at the frequencies that it taught.
        """
        sizes = self._sizes
        _group_means(w, before, self._changes, self.means)
        change = rfft(self._changes[_LAST].reshape(sizes.references, -1))
        spread = _raise_bands(change, self._spectra, self._edges, s, self._reductions)
        spread *= 4 / (sizes.padded * sizes.group) ** 2
        _raise_groups(self.means, spread, rate, self._rates, typical, variance)
