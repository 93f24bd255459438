"""The diagonal of the state covariance: how the misalignment is shared among the groups of taps.

Once an epoch, for each group j with the Fisher information I_j that the updates gave it:

    p_j = p_j / (1 + efficiency p_j I_j) + process noise

The variances are then scaled to sum to 1, and the misalignment spectrum takes up the factor.
"""

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import clear, copy, dot, smooth, total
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
_NEIGHBOURS = np.array([1, 2, 3, 2, 1]) / 9


@compiled
class GroupCovariance(Compiled):
    """Groups run through the references, each from its oldest lag on."""

    #: Each tap's share of the misalignment: for each group, and laid out for the recursion.
    variance: Floats
    lanes: Floats
    #: Those shares and their squares, summed over each partition.
    shares: Floats
    #: Each partition's Fisher information over this epoch.
    information: Floats
    #: The largest share that a group was shrunk by, for each sample of the last epoch.
    attraction: float
    _sizes: Sizes
    _weights: Floats
    _before: Floats  # as the epoch began
    #: The partition, over all references, that each group lies in; -1 if it is only padding.
    _partition: NDArray[np.intp]
    _updates: UpdateCorrelation
    _attractor: Attractor
    # Scratch.
    _change: Floats
    _level: Floats
    _along: Floats
    _rate: Floats

    def __init__(self, sizes: Sizes, weights: Floats) -> None:
        self._sizes, self._weights = sizes, weights
        self._before, self._change = weights.copy(), weights.copy()
        self._level, self._along, self._rate = np.zeros((3, sizes.groups))
        self._updates, self._attractor = UpdateCorrelation(sizes), Attractor(sizes)
        starts = np.arange(sizes.padded - sizes.group, -1, -sizes.group)
        b = np.minimum(np.round((starts + sizes.group / 2) / sizes.block), sizes.partitions - 1)
        b = b + sizes.partitions * np.arange(sizes.references)[:, None]
        self._partition = np.where(starts < sizes.taps, b, -1).astype(np.intp).ravel()
        self.variance = np.tile(np.exp(-PRIOR_DECAY * starts / sizes.taps), sizes.references)
        self.lanes = aligned_zeros((sizes.references, len(starts) // LANES, LANES), sizes.dtype)
        self.shares = np.zeros((2, sizes.references * sizes.partitions), np.float32)
        self.information = np.zeros(sizes.references * sizes.partitions)
        self.normalise()
        self.spread_like_weights()  # they are zero: this only loads it, before a move needs it

    @kernel(reorder=True)
    def normalise(self) -> float:
        """Scale the variances to sum to 1 over all taps, and lay them out. Return their old sum."""
        variance, partition, size = self.variance, self._partition, self._sizes.group
        whole, used = 0.0, 0
        for j in range(len(variance)):
            whole, used = whole + variance[j] * (partition[j] >= 0), used + (partition[j] >= 0)
        clear(self.shares)
        j, scale = 0, 1 / (whole * (1 + MIN_VARIANCE) * size)
        for ref in range(len(self.lanes)):
            for lane in range(LANES):
                for row in range(self.lanes.shape[1]):
                    b = partition[j]
                    each = (variance[j] + MIN_VARIANCE * whole / used) * scale if b >= 0 else 0.0
                    variance[j] = self.lanes[ref, row, lane] = each
                    self.shares[0, b] += each * size
                    self.shares[1, b] += each * each * size
                    j += 1
        return whole * size

    @kernel
    def spread_like_weights(self) -> None:
        """Expect a path that has moved to be wrong about where its energy lies."""
        mean = self._measure_levels() / len(self._level)
        if mean > 0:
            smooth(self._level, _NEIGHBOURS, self.variance)
            for j in range(len(self.variance)):
                self.variance[j] += MOVE_FLOOR * mean
            self.normalise()

    @kernel
    def forget_updates(self) -> None:
        """Start the evidence afresh, as the weights were changed from outside."""
        self._updates.forget()
        self._attractor.forget()
        self._start_epoch()

    @kernel
    def close_epoch(self, s: Floats, efficiency: float, stationary: bool, ceiling: float) -> None:
        """Renew the variances, attract, and pass what they gain in all on to the spectra `s`."""
        sizes, variance, level, rate = self._sizes, self.variance, self._level, self._rate
        shape, typical = (sizes.groups, sizes.group), misalignment.typical(s)
        w, before = self._weights.reshape(shape), self._before.reshape(shape)
        change = self._change.reshape(shape)
        for j in range(sizes.groups):
            for k in range(w.shape[1]):
                change[j, k] = w[j, k] - before[j, k]
            self._along[j] = dot(change[j], before[j])
            rate[j] = variance[j] * self.information[self._partition[j]]
            variance[j] /= 1 + efficiency * rate[j]
        self._updates.add_process_noise(self._change, s)
        self.normalise()
        energy = self._measure_levels()
        self._attractor.reweight(w, level, s[misalignment.MISALIGNMENT], stationary, variance)
        shrink = self._attractor.attract(w, level, self._along, rate, efficiency, variance)
        self.attraction = shrink / (EPOCH_BLOCKS * sizes.block)
        walk = RANDOM_WALK * EPOCH_BLOCKS * sizes.block_s / sizes.group / (energy + 1e-60)
        for j in range(sizes.groups):
            variance[j] += walk * level[j]
        misalignment.close_epoch(s, self.normalise(), typical, ceiling)
        self._start_epoch()

    @kernel
    def _measure_levels(self) -> float:
        """Set each group's w·w, and return their sum."""
        w = self._weights.reshape(self._sizes.groups, self._sizes.group)
        for j in range(len(w)):
            self._level[j] = dot(w[j], w[j])
        return total(self._level)

    @kernel
    def _start_epoch(self) -> None:
        copy(self._weights, self._before)
        clear(self.information)
