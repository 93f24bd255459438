"""Epoch by epoch: how uncertain each group is, which are attracted to zero, and how hard.

Updates that follow a right model are unrelated to those before them and to the weights. Where they
are related, the data is correcting the model, and each rule here reads one such correction.
"""

import numpy as np
from scipy.fft import rfft

from rtlms.arrays import Floats
from rtlms.filters.room import state as st
from rtlms.filters.room.recursion import ERROR, ESTIMATE, OVERLAP, OVERLAP_VARIANCE, STEP
from rtlms.filters.simd import LANES

TINY = 1e-60
#: The first variances fall by this many nepers along the tail.
PRIOR_DECAY = 3.0
EFFICIENCY = 0.3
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
MOTION = 0.0
#: The mismatch that an epoch adds, relative to the path's energy: no room is ever quite still.
WANDER = 1e-7
#: Neighbouring bins share their mismatch, and it spans only so much around its mean.
BLEND = 0.15
MIN_MISMATCH = 1e-3
MAX_MISMATCH = 100.0
#: No mismatch exceeds this multiple of the microphone's power over the reference's.
CEILING = 20.0
#: The path has moved when the residual follows the estimate this surely and this closely.
MOVE_SIGMAS = 6.0
MOVE_CORRELATION = 0.3
MOVE_SURPRISE = 0.3
MOVE_FLOOR = 0.1
#: Weights that make the residual this much stronger than the microphone are scaled back.
HARMFUL = 1.5
#: Groups within this factor of the quietest ones may be zero.
GATE = 3.0
ATTRACTION = 1.0
PULL_SIGMAS = 1.0
PULL_MEMORY = 0.7
PULL_VARIANCE = 1.0
SHAPE = 0.0
SHAPE_GATE = 1.0
QUIET_QUANTILE = 0.1


def _smooth(values: Floats, passes: int = 1) -> Floats:
    """Average each value with its neighbours on the last axis."""
    for _ in range(passes):
        padded = np.concatenate((values[..., :1], values, values[..., -1:]), axis=-1)
        values = (padded[..., :-2] + values + padded[..., 2:]) / 3
    return values


class Groups:
    """One microphone's groups. Arrays are (references, groups), from the oldest lag on."""

    def __init__(self, s: st.State, mic: int, group: int) -> None:
        self._mic, self._size = mic, group
        references, padded = s.weights.shape[1:]
        lags = padded - group * (np.arange(padded // group) + 0.5)
        self._used = lags - group / 2 < s.taps
        block = np.minimum(np.round(lags / s.block), s.shares.shape[2] - 1).astype(int)
        self._block = block + s.shares.shape[2] * np.arange(references)[:, None]
        edges = np.linspace(0, 1, min(BANDS, padded // 32) + 2) ** 1.7
        self._bands = np.unique((edges[:-1] * padded / 2).astype(int))
        self._bin_band = (
            np.searchsorted(self._bands, np.linspace(0, padded / 2, s.block + 1), "right") - 1
        )
        self._widths = np.diff(self._bands, append=padded // 2 + 1)
        self._played = np.zeros(s.block + 1)
        #: Each tap's share of the microphone's mismatch.
        self.variance = np.tile(np.exp(-PRIOR_DECAY * lags / s.taps), (references, 1))
        #: How near to zero each group is, from 0 to 1.
        self.doubt = np.zeros_like(self.variance)
        self.step = self.attraction = 0.0
        self.moves = 0
        self.forget_updates(s)
        self.publish(s)

    def forget_updates(self, s: st.State) -> None:
        """Start the evidence afresh, as the weights were changed from outside."""
        self._before = s.weights[self._mic].copy()
        self._last: tuple[Floats, Floats, Floats, Floats] | None = None
        self._older: list[Floats] | None = None
        self._pull = np.zeros(3)

    def reopen(self, s: st.State, share: float) -> None:
        """Take `share` of the path's energy to be wrong, spread much as that energy is."""
        w, mismatch = s.weights[self._mic], s.spectra[st.MISMATCH, self._mic]
        level = self._mean(w, w)
        if not level.any():
            return
        power = np.square(np.abs(rfft(w)), dtype=float).sum(axis=0)
        bands = _smooth((np.add.reduceat(power, self._bands) / self._widths)[self._bin_band], 4)
        np.maximum(mismatch, share * (bands + MOVE_FLOOR * power.mean()), out=mismatch)
        self.variance = _smooth(level, 2) + MOVE_FLOOR * level.mean()
        self.forget_updates(s)
        self.publish(s)

    def update(self, s: st.State) -> None:
        """Close an epoch."""
        numbers, w = s.numbers[self._mic], s.weights[self._mic]
        blocks = numbers[st.BLOCKS]
        self.step = numbers[STEP] / (blocks * s.block) if blocks else 0.0
        self.attraction = 0.0
        if not blocks:
            return
        dd, yy, dy = numbers[st.MIC_ENERGY : st.CROSS_ENERGY + 1]
        if dd - 2 * dy + yy > HARMFUL * dd:
            w *= max(dy / yy, 0.1)
            self.forget_updates(s)
        overlap = numbers[OVERLAP]
        if (
            numbers[st.SURPRISE] > MOVE_SURPRISE
            and overlap**2 > MOVE_SIGMAS**2 * numbers[OVERLAP_VARIANCE]
            and overlap**2 > MOVE_CORRELATION**2 * numbers[ERROR] * numbers[ESTIMATE]
        ):
            self.moves += 1
            self.reopen(s, min(2 * abs(overlap) / numbers[ESTIMATE], 1.0))
            return

        mismatch, learned = s.spectra[st.MISMATCH, self._mic], s.spectra[st.LEARNED, self._mic]
        typical = mismatch @ learned / (learned.sum() + TINY) + TINY
        rate = self.variance * s.information[self._mic].ravel()[self._block]
        change = w - self._before
        self._follow_trend(change, rate, learned, mismatch, typical)
        level = self._mean(w, w)
        self.variance /= 1 + EFFICIENCY * rate
        self.variance /= self.variance.sum() * self._size
        self._attract(w, change, level, rate)
        self.attraction /= blocks * s.block
        if SHAPE:
            target = np.minimum(
                1, SHAPE_GATE * _smooth(level) / (self.variance * typical + TINY) + 1e-3
            )
            self.variance *= target ** (SHAPE * np.minimum(rate, 1))
        if MOTION:
            self.variance += MOTION * self._mean(change, change) / typical
        self.variance += WANDER * (level + 0.01 * level.mean()) / typical
        self._before = w.copy()

        mismatch *= self.variance.sum() * self._size
        logs = np.log(mismatch)
        mismatch *= np.exp(BLEND * (_smooth(logs, 3) - logs))
        self._played += 0.07 * (s.spectra[st.PLAYED, self._mic] - self._played)
        highest = MAX_MISMATCH * (mismatch @ self._played) / self._played.sum()
        ceiling = CEILING * numbers[st.MIC_TOTAL] / (numbers[st.REFERENCE_TOTAL] + TINY)
        np.clip(mismatch, MIN_MISMATCH * typical, min(highest, ceiling) + 1e-35, out=mismatch)
        self.publish(s)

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

    def publish(self, s: st.State) -> None:
        """Hand the variances to the kernels."""
        variance = (self.variance + 1e-9 * self.variance.max()) * self._used
        self.variance = variance = variance / (variance.sum() * self._size)
        s.lane_variances[self._mic] = variance.reshape(len(variance), LANES, -1).swapaxes(1, 2)
        for out, values in (s.shares, variance), (s.rates, variance**2):
            sums = np.bincount(self._block.ravel(), values.ravel(), out[0].size)
            out[self._mic] = sums.reshape(out.shape[1:]) * self._size
