"""The diagonal of the state covariance: how the misalignment is shared among the groups of taps.

Once an epoch, for each group j with the Fisher information I_j that the updates gave it:

    p_j = p_j / (1 + efficiency p_j I_j) + process noise

The variances are then scaled to sum to 1, and the misalignment spectrum takes up the factor.
"""

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
from rtlms.dsp.simd import LANES, aligned_zeros
from rtlms.filters.room import misalignment
from rtlms.filters.room.attractor import Attractor
from rtlms.filters.room.process_noise import UpdateCorrelation
from rtlms.filters.room.sizes import EPOCH_BLOCKS, Sizes

#: The first variances fall by this many nepers along the tail, as a room's echo does.
PRIOR_DECAY = 5.0
#: No variance is less than this share of the mean.
MIN_VARIANCE = 1e-4
#: The share by which the misalignment grows in a second, where the path is loud: no room is
#: ever quite still. Faster changes show in the updates' correlation.
RANDOM_WALK = 0.02
#: This share of a move may fall on any group, however quiet it has been.
MOVE_FLOOR = 0.1


@kernel(reorder=True, allocates=False)
def _normalise(
    variance: Floats, partition: NDArray[np.intp], size: int, lanes: Floats, shares: Floats
) -> float:
    """Scale the variances to sum to 1 over all taps, and lay them out. Return their former sum."""
    total, used = 0.0, 0
    for j in range(len(variance)):
        total, used = total + variance[j] * (partition[j] >= 0), used + (partition[j] >= 0)
    for b in range(shares.shape[1]):
        shares[0, b] = shares[1, b] = 0
    j, scale = 0, 1 / (total * (1 + MIN_VARIANCE) * size)
    for ref in range(len(lanes)):
        for lane in range(LANES):
            for row in range(lanes.shape[1]):
                b = partition[j]
                each = (variance[j] + MIN_VARIANCE * total / used) * scale if b >= 0 else 0.0
                variance[j] = lanes[ref, row, lane] = each
                shares[0, b] += each * size
                shares[1, b] += each * each * size
                j += 1
    return total * size


class GroupCovariance:
    """Groups run through the references, each from its oldest lag on."""

    def __init__(self, sizes: Sizes, weights: Floats) -> None:
        self._sizes = sizes
        self._w = weights.reshape(sizes.groups, sizes.group)
        self._before = self._w.copy()
        self._updates, self._attractor = UpdateCorrelation(sizes), Attractor(sizes)
        starts = np.arange(sizes.padded - sizes.group, -1, -sizes.group)
        b = np.minimum(np.round((starts + sizes.group / 2) / sizes.block), sizes.partitions - 1)
        b = b + sizes.partitions * np.arange(sizes.references)[:, None]
        # The partition, over all references, that each group lies in; -1 if it is only padding.
        self._partition = np.where(starts < sizes.taps, b, -1).astype(np.intp).ravel()
        #: Each tap's share of the misalignment: for each group, and laid out for the recursion.
        self.variance = np.tile(np.exp(-PRIOR_DECAY * starts / sizes.taps), sizes.references)
        self.lanes = aligned_zeros((sizes.references, len(starts) // LANES, LANES), sizes.dtype)
        #: Those shares and their squares, summed over each partition.
        self.shares = np.zeros((2, sizes.references * sizes.partitions), np.float32)
        #: Each partition's Fisher information over this epoch.
        self.information = np.zeros(sizes.references * sizes.partitions)
        #: The largest share that a group was shrunk by, for each sample of the last epoch.
        self.attraction = 0.0
        self._normalise()

    def set_variance(self, variance: Floats) -> None:
        self.variance[:] = variance
        self._normalise()

    def spread_like_weights(self) -> None:
        """Expect a path that has moved to be wrong about where its energy lies."""
        level = np.square(self._w, dtype=float).mean(axis=1)
        if level.any():
            near = np.convolve(level, (1, 2, 3, 2, 1), "same") / 9
            self.set_variance(near + MOVE_FLOOR * level.mean())

    def forget_updates(self) -> None:
        """Start the evidence afresh, as the weights were changed from outside."""
        self._before[:] = self._w
        self._updates.forget()
        self._attractor.forget()
        self.information.fill(0)

    def close_epoch(self, s: Floats, efficiency: float, stationary: bool, ceiling: float) -> None:
        """Renew the variances, attract, and pass what they gain in all on to the spectra `s`."""
        sizes, variance, change = self._sizes, self.variance, self._w - self._before
        typical = misalignment.typical(s)
        self._updates.add_process_noise(change.reshape(sizes.references, -1), s)
        rate = variance * self.information[self._partition]
        variance /= 1 + efficiency * rate
        self._normalise()
        level = np.vecdot(self._w, self._w).astype(float)
        spectrum = None if stationary else s[misalignment.MISALIGNMENT]
        self._attractor.reweight(self._w, level, spectrum, variance)
        along = np.vecdot(change, self._before)
        shrink = self._attractor.attract(self._w, level, along, rate, efficiency, variance)
        self.attraction = shrink / (EPOCH_BLOCKS * sizes.block)
        walk = RANDOM_WALK * EPOCH_BLOCKS * sizes.block_s / sizes.group
        variance += walk / (level.sum() + 1e-60) * level
        misalignment.close_epoch(s, self._normalise(), typical, ceiling)
        self._before[:] = self._w
        self.information.fill(0)

    def _normalise(self) -> float:
        size = self._sizes.group
        return _normalise(self.variance, self._partition, size, self.lanes, self.shares)
