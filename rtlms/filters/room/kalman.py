"""One set of weights for one microphone, with its state covariance: a diagonal Kalman filter.

The covariance is the product of two parts: the misalignment spectrum says how wrong the weights
are at each frequency, and the groups' variances say where along the tail.
"""

from typing import NamedTuple

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fir import CHUNK, correlate
from rtlms.dsp.jit import kernel
from rtlms.dsp.simd import LANES, aligned_zeros
from rtlms.filters.room import misalignment as ms
from rtlms.filters.room.covariance import GroupCovariance
from rtlms.filters.room.prewhitening import Whitener
from rtlms.filters.room.recursion import BATCH, from_lanes, recurse, regressor_products, to_lanes
from rtlms.filters.room.reference_buffer import ReferenceBuffer
from rtlms.filters.room.sizes import BLOCK, EPOCH_BLOCKS, Sizes

#: Pairs hold one value for speech and one for stationary noise. The reference counts as the one or
#: the other at these mean stationarities, and as a mixture between them.
STATIONARITY, STATIONARITY_RATE = (0.6, 0.74), BLOCK.rate(0.32)
#: A diagonal covariance learns only this share of what a full one would.
EFFICIENCY = 0.3, 0.95
#: The least share of the whitened error that counts as noise, which bounds the step.
MIN_NOISE_SHARE = 0.05
#: Partial update: to save time, a filter of this many taps skips blocks in proportion as their step
#: is below the recent ones' or a settled filter's. It learns from at least this share.
PARTIAL_TAPS, SETTLED_STEP, STEP_RATE, MIN_DUTY = 1024, (0.13, 0.06), BLOCK.rate(1), 0.2
#: Outliers count in proportion while the error is below this share of the echo: a talker so faint
#: does no harm. Their share is held, as a talker goes on.
AUDIBLE, OUTLIER_FADE = 0.2, BLOCK.fade(0.32)
#: A moved path is taken to be wrong by this multiple of what the error shows over so many bins.
MOVE_EXCESS, SMOOTH_BINS = 3.5, 9


class Covariance(NamedTuple):
    """How sure a filter is of its weights, over frequency and over the groups."""

    misalignment: Floats
    noise: Floats
    variance: Floats


class Energies(NamedTuple):
    """Over one block."""

    mic: float = 0.0
    echo: float = 0.0  # of the estimate
    error: float = 0.0


@kernel(reorder=True, allocates=False)
def _window_error(
    mic: Floats, echo: Floats, window: Floats, frames: Floats, row: int
) -> tuple[float, float, float]:
    block = len(window) // 2
    for n in range(len(window)):
        frames[row, n] = (mic[n] - echo[n]) * window[n]
    dd = yy = ee = 0.0
    for n in range(block):
        d, y = float(mic[np.uint64(block + n)]), float(echo[np.uint64(block + n)])
        dd, yy, ee = dd + d * d, yy + y * y, ee + (d - y) ** 2
    return dd, yy, ee


def _smooth(spectrum: Floats) -> Floats:
    return np.convolve(spectrum, np.full(SMOOTH_BINS, 1 / SMOOTH_BINS), "same")


class KalmanFilter:
    """Each block: `estimate`, `window_error`, `observe`, `choose_step`, and then `update`.

    Weights are (references, taps), from the oldest lag on.
    """

    def __init__(self, sizes: Sizes, reference: ReferenceBuffer, mic: Floats) -> None:
        self._sizes, self._reference, self._mic = sizes, reference, mic
        self.weights = aligned_zeros((sizes.references, sizes.padded), sizes.dtype)
        #: The estimated echo over the last block and the present one, as `mic` is.
        self.echo = np.zeros_like(mic)
        self.spectra = np.zeros((ms.ROWS, sizes.bins))
        self.groups = GroupCovariance(sizes, self.weights)
        self.energies = Energies()
        #: The share of frequencies at which the error has lately been far above its model, and its
        #: whole power over the model's in the last block.
        self.outliers = self.excess = 0.0
        #: The mean step of the last update, as NLMS would state it.
        self.step = 0.0
        self._stationarity, self._stationary = STATIONARITY[0], 0.0  # the latter is 0 to 1
        self._mean_reference = self._best_step = self._usual_step = self._credit = 0.0
        self._age = self._updates = 0
        self._lanes = aligned_zeros((sizes.references, sizes.padded // LANES, LANES), sizes.dtype)
        self._line = np.zeros(sizes.block + CHUNK, sizes.dtype)
        self._products = np.zeros((BATCH, sizes.block + 1), sizes.dtype)
        self._band = np.zeros(sizes.bins, np.float32)

    @property
    def covariance(self) -> Covariance:
        s, variance = self.spectra, self.groups.variance
        return Covariance(s[ms.MISALIGNMENT].copy(), s[ms.NOISE].copy(), variance.copy())

    @covariance.setter
    def covariance(self, covariance: Covariance) -> None:
        self.spectra[ms.MISALIGNMENT], self.spectra[ms.NOISE], variance = covariance
        self.groups.set_variance(variance)

    def set_weights(self, weights: Floats) -> None:
        self.weights[:, -weights.shape[1] :] = weights
        self.groups.forget_updates()
        self.spectra[ms.REDUCTION] = 0
        self._start_epoch()

    def copy_from(self, other: "KalmanFilter") -> None:
        self.echo[:], self.spectra[:], self._age = other.echo, other.spectra, other._age
        self._stationarity, self._stationary = other._stationarity, other._stationary
        self._mean_reference, self.outliers, self._usual_step = other._mean_reference, 0.0, 0.0
        self.groups.set_variance(other.groups.variance)
        self.set_weights(other.weights)

    def assume_wrong(self, share: float) -> None:
        """Take `share` of the path's energy to be wrong."""
        self._raise_misalignment(share * float(np.square(self.weights, dtype=float).sum()))

    def assume_moved(self) -> None:
        """Put all of the last error down to a moved path: M = E / X, and some more."""
        error, reference = self.spectra[ms.ERROR], self.spectra[ms.REFERENCE]
        self._raise_misalignment(MOVE_EXCESS * _smooth(error) / _smooth(reference))

    def estimate(self, start: int, stop: int) -> None:
        """y = w·u over these samples of the present block, by the weights from before it."""
        sizes, reference, count = self._sizes, self._reference, stop - start
        first, echo = reference.start + start + 1 - sizes.padded, self.echo[sizes.block + start :]
        if reference.silent:
            echo[:count] = 0
            return
        correlate(reference.signal[0], first, self.weights[0], echo, count)
        for ref in range(1, sizes.references):
            correlate(reference.signal[ref], first, self.weights[ref], self._line, count)
            echo[:count] += self._line[:count]

    def window_error(self, window: Floats, frames: Floats, row: int) -> None:
        """Window the error of the last two blocks into a row of `frames`."""
        self.energies = Energies(*_window_error(self._mic, self.echo, window, frames, row))

    def observe(self, errors: Spectrum, row: int, prior: float) -> bool:
        """Take the spectrum of that row. False if nothing played, and nothing can be learned."""
        s, reference = self.spectra, self._reference
        self._age += 1
        ms.track_error(errors, row, s, self._age)
        ms.weigh_reference(reference.psds, reference.newest, self.groups.shares, 1, self._band)
        self._mean_reference, outliers, self.excess = ms.compare_with_model(self._band, s, prior)
        if self._mean_reference:
            audible = min(self.energies.error / (AUDIBLE * self.energies.echo + 1e-60), 1.0)
            self.outliers = max(audible * outliers, OUTLIER_FADE * self.outliers)
            ms.follow_error(s, self.outliers)
        return self._mean_reference > 0

    def choose_step(self) -> bool:
        """Choose the step at each frequency. True if an update is worth its time."""
        self._best_step, stationarity = ms.optimal_step(
            self.spectra, self._mean_reference, self._stationary, self._reference.stationarity
        )
        rate, (speech, noise) = max(STATIONARITY_RATE, 3 / (self._age + 6)), STATIONARITY
        self._stationarity += rate * (stationarity - self._stationarity)
        self._stationary = min(max((self._stationarity - speech) / (noise - speech), 0.0), 1.0)
        return self._sizes.taps < PARTIAL_TAPS or self._is_due(self._best_step)

    def update(self, whitener: Whitener, ceiling: float) -> None:
        """Run the recursion over the block that is just complete, and lower the covariance."""
        s, reference, groups = self.spectra, self._reference, self.groups
        whole, echo = ms.whitened_powers(s, whitener.response)
        noise = max(whole - echo, MIN_NOISE_SHARE * whole)
        whitener.filter_mic(self._mic, self._line)
        regressor_products(whitener.white, whitener.lanes, groups.lanes, self._products)
        gain, self.step = recurse(
            whitener.lanes, self._line, self._lanes, groups.lanes, noise, self._products
        )
        from_lanes(self._lanes, self._sizes.padded - self._sizes.taps, self.weights)

        efficiency, scale = self._mix(EFFICIENCY), gain / (self._best_step * self._sizes.bins)
        ms.weigh_reference(reference.psds, reference.newest, groups.shares, 2, self._band)
        ms.reduce(s, self._band, whitener.response, gain, efficiency)
        ms.add_information(reference.psds, reference.newest, self._band, scale, groups.information)
        self._updates += 1
        if self._updates == EPOCH_BLOCKS:
            groups.close_epoch(s, efficiency, self._stationary > 0.5, ceiling)
            self._start_epoch()

    def _mix(self, pair: tuple[float, float]) -> float:
        return pair[0] + self._stationary * (pair[1] - pair[0])

    def _is_due(self, step: float) -> bool:
        self._usual_step += STEP_RATE * (step - self._usual_step)
        settled = min(self._mix(SETTLED_STEP), self._usual_step / MIN_DUTY)
        self._credit += min(step / max((1 - self._stationary) * self._usual_step, settled), 1.0)
        due = self._credit >= 1
        self._credit -= due
        return due

    def _start_epoch(self) -> None:
        self._updates = 0
        for ref in range(self._sizes.references):
            to_lanes(self.weights[ref], self._lanes.shape[1], self._lanes[ref])

    def _raise_misalignment(self, least: Floats | float) -> None:
        np.maximum(self.spectra[ms.MISALIGNMENT], least, out=self.spectra[ms.MISALIGNMENT])
        self.groups.spread_like_weights()
