"""Epoch by epoch: how a learner's mismatch is shared among its groups of taps."""

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
from rtlms.dsp.simd import LANES, aligned_zeros
from rtlms.filters.room import mismatch
from rtlms.filters.room.attraction import Attractor
from rtlms.filters.room.sizes import EPOCH_BLOCKS, Sizes
from rtlms.filters.room.trend import LEVEL, TINY, Trend

#: The first variances fall by this many nepers along the tail.
PRIOR_DECAY = 5.0
#: No variance is less than this share of the mean.
MIN_VARIANCE = 1e-4
#: The share by which the mismatch grows in a second, mostly where the path is loud: no room is ever
#: quite still. Changes that are faster show in the trend.
WANDER = 0.02
#: This share of a wander, and of a move, may fall on any group, however quiet it has been.
WANDER_FLOOR, MOVE_FLOOR = 0.01, 0.1


@kernel(reorder=True, allocates=False)
def _publish(
    variance: Floats, ages: NDArray[np.intp], size: int, lanes: Floats, shares: Floats
) -> float:
    """Scale the variances to sum to 1 over all taps, and lay them out. Return their former sum."""
    total, used = 0.0, 0
    for j in range(len(variance)):
        total, used = total + variance[j] * (ages[j] >= 0), used + (ages[j] >= 0)
    for age in range(shares.shape[1]):
        shares[0, age] = shares[1, age] = 0
    j, scale = 0, 1 / (total * (1 + MIN_VARIANCE) * size)
    for ref in range(len(lanes)):
        for lane in range(LANES):
            for row in range(lanes.shape[1]):
                each = (variance[j] + MIN_VARIANCE * total / used) * scale if ages[j] >= 0 else 0.0
                variance[j] = lanes[ref, row, lane] = each
                shares[0, ages[j]] += each * size
                shares[1, ages[j]] += each * each * size
                j += 1
    return total * size


class Groups:
    """Groups run through the references, each from its oldest lag on."""

    def __init__(self, sizes: Sizes, weights: Floats, attracts: bool) -> None:
        self._sizes, self._attracts = sizes, attracts
        self._w = weights.reshape(sizes.groups, sizes.group)
        self._before = self._w.copy()
        self._trend, self._attractor = Trend(sizes), Attractor(sizes)
        starts = np.arange(sizes.padded - sizes.group, -1, -sizes.group)
        ages = np.minimum(np.round((starts + sizes.group / 2) / sizes.block), sizes.ages - 1)
        ages = ages + sizes.ages * np.arange(sizes.references)[:, None]
        # The reference and the past block that each group lies over; -1 if it is only padding.
        self._ages = np.where(starts < sizes.taps, ages, -1).astype(np.intp).ravel()
        #: Each tap's share of the mismatch: for each group, and laid out for the recursion.
        self.variance = np.tile(np.exp(-PRIOR_DECAY * starts / sizes.taps), sizes.references)
        self.lanes = aligned_zeros((sizes.references, len(starts) // LANES, LANES), sizes.dtype)
        #: Those shares and their squares, summed over each past block of each reference.
        self.shares = np.zeros((2, sizes.references * sizes.ages), np.float32)
        #: Over this epoch: what the taps over each block were told, for each unit of variance.
        self.information = np.zeros(sizes.references * sizes.ages)
        #: The largest share that a group was shrunk by, for each sample of the last epoch.
        self.attraction = 0.0
        self._publish()

    def set_variance(self, variance: Floats) -> None:
        self.variance[:] = variance
        self._publish()

    def spread_like_weights(self) -> None:
        """Expect a path that has moved to be wrong about where its energy lies."""
        level = np.square(self._w, dtype=float).mean(axis=1)
        if level.any():
            near = np.convolve(level, (1, 2, 3, 2, 1), "same") / 9
            self.set_variance(near + MOVE_FLOOR * level.mean())

    def forget_updates(self) -> None:
        """Start the evidence afresh, as the weights were changed from outside."""
        self._before[:] = self._w
        self._trend.forget()
        self._attractor.forget()
        self.information.fill(0)

    def update(self, spectra: Floats, efficiency: float, steady: bool, ceiling: float) -> None:
        """Close an epoch. What the variances gain in all is passed on to MISMATCH in `spectra`."""
        sizes, variance, means = self._sizes, self.variance, self._trend.means
        typical = mismatch.typical(spectra)
        rate = variance * self.information[self._ages]
        self._trend.follow(self._w, self._before, rate, typical, spectra, variance)
        variance /= 1 + efficiency * rate
        self._publish()
        if self._attracts:
            spectrum = None if steady else spectra[mismatch.MISMATCH]
            self._attractor.weigh(self._w, means, spectrum, variance)
            shrink = self._attractor.attract(self._w, means, rate, efficiency, variance)
            self.attraction = shrink / (EPOCH_BLOCKS * sizes.block)
        level = means[LEVEL] / (means[LEVEL].sum() + TINY) + WANDER_FLOOR / sizes.groups
        variance += WANDER * EPOCH_BLOCKS * sizes.block_s / sizes.group * level
        mismatch.settle(spectra, self._publish(), typical, ceiling)
        self._before[:] = self._w
        self.information.fill(0)

    def _publish(self) -> float:
        return _publish(self.variance, self._ages, self._sizes.group, self.lanes, self.shares)
