"""Reopening the bands and the groups whose updates keep one direction.

Updates that follow a right model are unrelated to those before them. Where they agree, the weights
are more wrong than the model says. One epoch is left out between those compared, as a talker's
voice stays alike for that long.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.fft import rfft

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.jit import kernel
from rtlms.filters.room.mismatch import LEARNED, MISMATCH
from rtlms.filters.room.sizes import Sizes

#: The rows of the array of means over each group's taps.
(
    LEVEL,  # w squared
    ALONG,  # the epoch's change times w before it
    AGREEMENT,  # the change times the trend
    CHANCE,  # the variance of that, for unrelated taps
) = range(4)
#: The first axis of what is remembered: the last epoch's, and a fading sum of those before it.
_LAST, _TREND = range(2)

TINY = 1e-60
MEMORY = 0.7
BANDS = 12
#: Standard deviations by which updates must agree, the share of the indicated mismatch that is then
#: added, and the most that one epoch adds.
SIGMAS, TRUST, MAX_GROWTH = 3.0, 0.3, 3.0


@kernel(reorder=True, allocates=False)
def _group_means(w: Floats, before: Floats, changes: Floats, means: Floats) -> None:
    size, zero = w.shape[1], w[0, 0] - w[0, 0]
    for j in range(len(w)):
        level = along = agreement = moved = trended = zero
        for k in range(size):
            change, trend = w[j, k] - before[j, k], changes[_TREND, j, k]
            level, along = level + w[j, k] * w[j, k], along + change * before[j, k]
            agreement, moved = agreement + change * trend, moved + change * change
            trended += trend * trend
            changes[_TREND, j, k] = np.float32(MEMORY) * trend + changes[_LAST, j, k]
            changes[_LAST, j, k] = change
        means[LEVEL, j], means[ALONG, j] = level / size, along / size
        means[AGREEMENT, j], means[CHANCE, j] = agreement / size, moved / size * (trended / size**2)


@kernel(reorder=True, allocates=False)
def _reopen_bands(
    change: Spectrum,
    older: Floats,
    edges: NDArray[np.intp],
    s: Floats,
    lessons: Floats,
) -> float:
    """`edges` of bands are in bins of `change` and of `s`. Return the agreement's variance."""
    variance = 0.0
    for band in range(edges.shape[1] - 1):
        agreement = spread = expected = 0.0
        for ref in range(len(change)):
            for k in range(np.uint64(edges[0, band]), np.uint64(edges[0, band + 1])):
                real, imag = older[_TREND, 0, ref, k], older[_TREND, 1, ref, k]
                product = float(change[ref, k].real) * real + float(change[ref, k].imag) * imag
                agreement, spread = agreement + product, spread + product * product
                older[_TREND, 0, ref, k] = MEMORY * real + older[_LAST, 0, ref, k]
                older[_TREND, 1, ref, k] = MEMORY * imag + older[_LAST, 1, ref, k]
                older[_LAST, 0, ref, k], older[_LAST, 1, ref, k] = (
                    change[ref, k].real,
                    change[ref, k].imag,
                )
        first, last = np.uint64(edges[1, band]), np.uint64(edges[1, band + 1])
        for k in range(first, last):
            expected += s[LEARNED, k] * lessons[_TREND, k] * s[MISMATCH, k]
        expected *= (edges[0, band + 1] - edges[0, band]) / (last - first + TINY)
        sure = agreement - SIGMAS * math.sqrt(spread)
        growth = 1 + min(max(TRUST * sure / (expected + TINY), 0.0), MAX_GROWTH)
        for k in range(first, last):
            s[MISMATCH, k] *= growth
            lessons[_TREND, k] = MEMORY * lessons[_TREND, k] + lessons[_LAST, k]
            lessons[_LAST, k] = s[LEARNED, k]
        variance += spread
    return variance


@kernel(reorder=True, allocates=False)
def _reopen_groups(
    means: Floats, spread: float, rate: Floats, rates: Floats, typical: float, variance: Floats
) -> None:
    chance = TINY
    for j in range(len(rate)):
        chance += means[CHANCE, j]
    # Coloured input moves a group's taps together; the spectrum shows by how much.
    colour = max(spread / chance, 1.0)
    for j in range(len(rate)):
        sure = means[AGREEMENT, j] - SIGMAS * math.sqrt(colour * means[CHANCE, j])
        expected = rate[j] * rates[_TREND, j] * variance[j] * typical
        variance[j] *= 1 + min(max(TRUST * sure / (expected + TINY), 0.0), MAX_GROWTH)
        rates[_TREND, j] = MEMORY * rates[_TREND, j] + rates[_LAST, j]
        rates[_LAST, j] = rate[j]


class Trend:
    """One learner's recent updates, by tap and by frequency."""

    def __init__(self, sizes: Sizes) -> None:
        self._sizes, half = sizes, sizes.padded // 2
        shares = np.linspace(0, 1, min(BANDS, sizes.taps // 32) + 2) ** 1.7
        self._edges = np.outer((half + 1, sizes.bins), shares).round().astype(np.intp)
        #: For the epoch that was closed last.
        self.means = np.zeros((CHANCE + 1, sizes.groups))
        self._changes = np.zeros((2, sizes.groups, sizes.group), sizes.dtype)
        self._spectra = np.zeros((2, 2, sizes.references, half + 1))
        self._lessons, self._rates = np.zeros((2, sizes.bins)), np.zeros((2, sizes.groups))

    def forget(self) -> None:
        for each in self._changes, self._spectra, self._lessons, self._rates:
            each.fill(0)

    def follow(
        self, w: Floats, before: Floats, rate: Floats, typical: float, s: Floats, variance: Floats
    ) -> None:
        """Close an epoch, and raise MISMATCH in `s` and the groups' `variance` where it is due.

        Weights are (groups, taps). `rate` is the share of each group's error that the epoch should
        have removed, and `typical` the mismatch at the frequencies that it taught.
        """
        sizes = self._sizes
        _group_means(w, before, self._changes, self.means)
        change = rfft(self._changes[_LAST].reshape(sizes.references, -1))
        spread = _reopen_bands(change, self._spectra, self._edges, s, self._lessons)
        spread *= 4 / (sizes.padded * sizes.group) ** 2
        _reopen_groups(self.means, spread, rate, self._rates, typical, variance)
