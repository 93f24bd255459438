"""Epoch by epoch: how uncertain each group is, which are attracted to zero, and how hard.

Updates that follow a right model are unrelated to those before them and to the weights. Where they
are related, the data is correcting the model, and each rule here reads one such correction.
"""

import numpy as np
from scipy.fft import rfft

from rtlms.arrays import Floats
from rtlms.filters.room import mismatch as mm
from rtlms.filters.room.sizes import EPOCH_BLOCKS, Sizes
from rtlms.filters.simd import REGISTER_LANES as LANES
from rtlms.filters.simd import aligned_zeros

TINY = 1e-60
#: The first variances fall by this many nepers along the tail.
PRIOR_DECAY = 5.0
#: How much of the earlier updates is remembered from one epoch to the next.
MEMORY = 0.7
BANDS = 12
#: Standard deviations by which a band's or a group's updates must agree before it is reopened,
#: the share of the indicated mismatch that is then added, and the most that one epoch adds.
BAND_SIGMAS = 3.0
BAND_TRUST = 0.3
GROUP_SIGMAS = 3.0
GROUP_TRUST = 0.3
MAX_GROWTH = 3.0
#: The mismatch that a second adds, relative to the path's energy: no room is ever quite still.
WANDER = 1e-6
#: Neighbouring bins share their mismatch, and it spans only so much around its mean.
BLEND = 0.15
MIN_MISMATCH = 3e-4
MAX_MISMATCH = 3e3
MOVE_FLOOR = 0.1
MOVE_SMOOTH = 2
#: Groups within this factor of the quietest ones may be zero.
GATE = 3.0
ATTRACTION = 1.0
PULL_SIGMAS = 1.0
PULL_MEMORY = 0.7
PULL_VARIANCE = 1.0
QUIET_QUANTILE = 0.1
MIN_VARIANCE = 1e-4


def _smooth(values: Floats, passes: int = 1) -> Floats:
    """Average each value with its neighbours on the last axis."""
    for _ in range(passes):
        padded = np.concatenate((values[..., :1], values, values[..., -1:]), axis=-1)
        values = (padded[..., :-2] + values + padded[..., 2:]) / 3
    return values


class Groups:
    """One learner's groups. Arrays are (references, groups), from the oldest lag on."""

    def __init__(self, sizes: Sizes, attract: bool) -> None:
        self._sizes, self._size, self._attracts = sizes, sizes.group, attract
        references, padded, group = sizes.references, sizes.padded, sizes.group
        lags = padded - group * (np.arange(padded // group) + 0.5)
        self._used = lags - group / 2 < sizes.taps
        block = np.minimum(np.round(lags / sizes.block), sizes.ages - 1).astype(int)
        self._block = block + sizes.ages * np.arange(references)[:, None]
        edges = np.linspace(0, 1, min(BANDS, sizes.taps // 32) + 2) ** 1.7
        self._bands = np.unique((edges[:-1] * padded / 2).astype(int))
        self._bin_band = (
            np.searchsorted(self._bands, np.linspace(0, padded / 2, sizes.bins), "right") - 1
        )
        self._widths = np.diff(self._bands, append=padded // 2 + 1)
        self._played = np.zeros(sizes.bins)
        self.lanes = aligned_zeros((references, padded // group // LANES, LANES), sizes.dtype)
        self.shares, self.squares = np.zeros((2, references, sizes.ages), np.float32)
        self.information = np.zeros((references, sizes.ages))
        self.attraction = 0.0
        self.forget_updates(np.zeros((references, padded), sizes.dtype))
        self.set_variance(np.tile(np.exp(-PRIOR_DECAY * lags / sizes.taps), (references, 1)))

    def forget_updates(self, w: Floats) -> None:
        """Start the evidence afresh, as the weights were changed from outside."""
        self._before = w.copy()
        self._last: tuple[Floats, Floats, Floats, Floats] | None = None
        self._older: list[Floats] | None = None
        self._pull = np.zeros(3)
        self.information[:] = 0

    def path_power(self, w: Floats) -> Floats:
        power = np.square(np.abs(rfft(w)), dtype=float).sum(axis=0)
        bands = _smooth((np.add.reduceat(power, self._bands) / self._widths)[self._bin_band], 4)
        return bands + MOVE_FLOOR * power.mean()

    def spread_like(self, w: Floats) -> None:
        level = self._mean(w, w)
        if level.any():
            self.set_variance(_smooth(level, MOVE_SMOOTH) + MOVE_FLOOR * level.mean())

    def update(self, w: Floats, spectra: Floats, efficiency: float, ceiling: float) -> None:
        """Close an epoch."""
        self.attraction = 0.0
        mismatch, learned = spectra[mm.MISMATCH], spectra[mm.LEARNED]
        typical = mismatch @ learned / (learned.sum() + TINY) + TINY
        rate = self.variance * self.information.ravel()[self._block]
        self.information[:] = 0
        change = w - self._before
        self._follow_trend(change, rate, learned, mismatch, typical)
        level = self._mean(w, w)
        self.variance /= 1 + efficiency * rate
        self.variance /= self.variance.sum() * self._size
        if self._attracts:
            self._attract(w, change, level, rate)
        self.attraction /= EPOCH_BLOCKS * self._sizes.block
        wander = WANDER * EPOCH_BLOCKS * self._sizes.block_s
        self.variance += wander * (level + 0.01 * level.mean()) / typical
        self._before = w.copy()

        mismatch *= self.variance.sum() * self._size
        logs = np.log(mismatch)
        mismatch *= np.exp(BLEND * (_smooth(logs, 3) - logs))
        self._played += 0.07 * (spectra[mm.PLAYED] - self._played)
        highest = MAX_MISMATCH * (mismatch @ self._played) / self._played.sum()
        np.clip(mismatch, MIN_MISMATCH * typical, min(highest, ceiling) + 1e-35, out=mismatch)
        self.set_variance(self.variance)

    def _follow_trend(
        self, change: Floats, rate: Floats, learned: Floats, mismatch: Floats, typical: float
    ) -> None:
        """Raise the mismatch of each band and group whose updates keep one direction.

        One epoch is left out between those compared: a talker's voice stays alike for that long.
        """
        spectrum = rfft(change)
        last, self._last = self._last, (change, spectrum, rate, learned.copy())
        older = self._older
        if older is not None:
            trend, trend_spectrum, trend_rate, trend_learned = older
            agreement = (spectrum * trend_spectrum.conj()).real.sum(axis=0, dtype=float)
            spread = np.add.reduceat(agreement**2, self._bands)
            sure = np.add.reduceat(agreement, self._bands) - BAND_SIGMAS * np.sqrt(spread)
            if sure.max() > 0:
                expected = np.bincount(
                    self._bin_band, learned * trend_learned * mismatch, len(sure)
                )
                expected *= self._widths / np.bincount(self._bin_band, None, len(sure)).clip(1)
                growth = np.clip(BAND_TRUST * sure / (expected + TINY), 0, MAX_GROWTH)
                mismatch *= 1 + _smooth(growth[self._bin_band], 2)

            chance = self._mean(change, change) * self._mean(trend, trend) / self._size
            # Coloured input moves a group's taps together; the spectrum shows by how much.
            colour = 4 * spread.sum() / (change.shape[1] * self._size) ** 2 / (chance.sum() + TINY)
            sure = self._mean(change, trend) - GROUP_SIGMAS * np.sqrt(max(colour, 1) * chance)
            expected = rate * trend_rate * self.variance * typical
            self.variance *= 1 + np.clip(GROUP_TRUST * sure / (expected + TINY), 0, MAX_GROWTH)
        if last is not None:
            self._older = (
                [*last]
                if older is None
                else [MEMORY * old + new for old, new in zip(older, last, strict=True)]
            )

    def _attract(self, w: Floats, change: Floats, level: Floats, rate: Floats) -> None:
        """Shrink the groups that are no louder than noise, as hard as their updates ask for it."""
        contrast = level / (self.variance + TINY)
        used = contrast[:, self._used].ravel()
        rank = int(QUIET_QUANTILE * used.size)
        quiet = np.partition(used, rank)[rank]
        self.doubt = 1 / (1 + (contrast / (GATE * quiet + TINY)) ** 2)
        weight = self.doubt / (self.variance + TINY)
        along = weight * self._mean(change, self._before)
        evidence = along.sum(), (weight * self.doubt * rate * level).sum(), np.square(along).sum()
        self._pull = self._pull * (PULL_MEMORY, PULL_MEMORY, PULL_MEMORY**2) + evidence
        pull, expected, chance = self._pull
        strength = min((-pull - PULL_SIGMAS * np.sqrt(chance)) / (expected + TINY), 1)
        if strength > 0:
            shrink = np.minimum(ATTRACTION * strength * self.doubt * rate, 0.5)
            w *= np.repeat((1 - shrink).astype(w.dtype), self._size, axis=1)
            self.variance *= 1 - PULL_VARIANCE * shrink
            self.attraction = float(shrink.max())

    def _mean(self, first: Floats, second: Floats) -> Floats:
        """The mean product of two sets of taps in each group."""
        shape = len(first), -1, self._size
        return (
            np.einsum("rgt,rgt->rg", first.reshape(shape), second.reshape(shape)).astype(float)
            / self._size
        )

    def set_variance(self, variance: Floats) -> None:
        """Hand the variances to the kernels."""
        variance = (variance + MIN_VARIANCE * variance.mean()) * self._used
        self.variance = variance = variance / (variance.sum() * self._size)
        self.lanes[:] = variance.reshape(len(variance), LANES, -1).swapaxes(1, 2)
        for out, values in (self.shares, variance), (self.squares, variance**2):
            sums = np.bincount(self._block.ravel(), values.ravel(), out.size)
            out[:] = sums.reshape(out.shape) * self._size
