"""One set of weights for one microphone, with its state covariance: a diagonal Kalman filter.

The covariance is the product of two parts: the misalignment spectrum says how wrong the weights
are at each frequency, and the groups' variances say where along the tail.
"""

from typing import NamedTuple

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import clear, copy, smooth
from rtlms.dsp.simd import LANES, aligned_zeros
from rtlms.filters.room import misalignment as ms
from rtlms.filters.room.convolution import Convolution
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
_NEIGHBOURS = np.ones(SMOOTH_BINS)


class Covariance(NamedTuple):
    """How sure a filter is of its weights, over frequency and over the groups."""

    misalignment: Floats
    noise: Floats
    variance: Floats


@compiled
class KalmanFilter(Compiled):
    """Each block: `estimate`, `window_error`, `observe`, `choose_step`, and then `update`."""

    #: (references, taps), from the oldest lag on.
    weights: Floats
    #: The estimated echo over the last block and the present one, as the microphone is.
    echo: Floats
    spectra: Floats
    groups: GroupCovariance
    #: Over the last block.
    mic_energy: float
    echo_energy: float
    error_energy: float
    #: The share of frequencies at which the error has lately been far above its model, and its
    #: whole power over the model's in the last block.
    outliers: float
    excess: float
    #: The mean step of the last update, as NLMS would state it.
    step: float
    _sizes: Sizes
    _reference: ReferenceBuffer
    _mic: Floats
    _convolution: Convolution
    _stationarity: float
    _stationary: float  # 0 to 1
    _mean_reference: float
    _best_step: float
    _usual_step: float
    _credit: float
    _age: int
    _updates: int  # in this epoch
    _lanes: Floats
    # Scratch.
    _products: Floats
    _band: Floats
    _smoothed: Floats

    def __init__(self, sizes: Sizes, reference: ReferenceBuffer, mic: Floats) -> None:
        self._sizes, self._reference, self._mic = sizes, reference, mic
        self.weights = aligned_zeros((sizes.references, sizes.padded), sizes.dtype)
        self.echo, self.spectra = np.zeros_like(mic), np.zeros((ms.ROWS, sizes.bins))
        self.groups = GroupCovariance(sizes, self.weights)
        self._convolution = Convolution(sizes, reference, self.weights)
        self._stationarity = STATIONARITY[0]
        self._lanes = aligned_zeros((sizes.references, sizes.padded // LANES, LANES), sizes.dtype)
        self._products = np.zeros((BATCH, sizes.block + 1), sizes.dtype)
        self._band, self._smoothed = np.zeros(sizes.bins, np.float32), np.zeros((2, sizes.bins))

    @property
    def covariance(self) -> Covariance:
        s, variance = self.spectra, self.groups.variance
        return Covariance(s[ms.MISALIGNMENT].copy(), s[ms.NOISE].copy(), variance.copy())

    def set_covariance(self, covariance: Covariance) -> None:
        self.spectra[ms.MISALIGNMENT], self.spectra[ms.NOISE], self.groups.variance[:] = covariance
        self.groups.normalise()

    def assume_wrong(self, share: float) -> None:
        """Take `share` of the path's energy to be wrong."""
        least = share * float(np.square(self.weights, dtype=float).sum())
        np.maximum(self.spectra[ms.MISALIGNMENT], least, out=self.spectra[ms.MISALIGNMENT])
        self.groups.spread_like_weights()

    @kernel
    def assume_moved(self) -> None:
        """Put all of the last error down to a moved path: M = E / X, and some more."""
        s, error, reference = self.spectra, self._smoothed[0], self._smoothed[1]
        smooth(s[ms.ERROR], _NEIGHBOURS, error)
        smooth(s[ms.REFERENCE], _NEIGHBOURS, reference)
        for k in range(len(error)):
            s[ms.MISALIGNMENT, k] = max(
                s[ms.MISALIGNMENT, k], MOVE_EXCESS * error[k] / reference[k]
            )
        self.groups.spread_like_weights()

    @kernel
    def take_new_weights(self) -> None:
        """Call it when `weights` were changed from outside."""
        self.groups.forget_updates()
        clear(self.spectra[ms.REDUCTION])
        self._convolution.weights_changed()
        self._start_epoch()

    @kernel
    def copy_from(self, other: "KalmanFilter") -> None:
        copy(other.echo, self.echo)
        copy(other.spectra, self.spectra)
        copy(other.groups.variance, self.groups.variance)
        copy(other.weights, self.weights)
        self._stationarity, self._stationary = other._stationarity, other._stationary
        self._mean_reference, self._age = other._mean_reference, other._age
        self.outliers = self._usual_step = 0.0
        self.groups.normalise()
        self.take_new_weights()

    @kernel
    def estimate(self, start: int, stop: int) -> None:
        """y = w·u over these samples of the present block, by the weights from before it."""
        block = self._sizes.block
        self._convolution.estimate(start, self.echo[block + start : block + stop])

    @kernel(reorder=True)
    def window_error(self, window: Floats, out: Floats) -> None:
        """Window the error of the last two blocks, and measure the later one."""
        for n in range(len(window)):
            out[n] = (self._mic[n] - self.echo[n]) * window[n]
        block, dd, yy, ee = len(window) // 2, 0.0, 0.0, 0.0
        mic, echo = self._mic[block:], self.echo[block:]
        for n in range(block):
            d, y = np.float64(mic[n]), np.float64(echo[n])
            dd, yy, ee = dd + d * d, yy + y * y, ee + (d - y) ** 2
        self.mic_energy, self.echo_energy, self.error_energy = dd, yy, ee

    @kernel
    def observe(self, error: Spectrum, prior: float) -> bool:
        """Take the spectrum of that. False if nothing played, and nothing can be learned."""
        s, reference = self.spectra, self._reference
        self._age += 1
        ms.track_error(error, s, self._age)
        ms.weigh_reference(reference.psds, reference.blocks, self.groups.shares, 1, self._band)
        self._mean_reference, outliers, self.excess = ms.compare_with_model(self._band, s, prior)
        if self._mean_reference:
            audible = min(self.error_energy / (AUDIBLE * self.echo_energy + 1e-60), 1.0)
            self.outliers = max(audible * outliers, OUTLIER_FADE * self.outliers)
            ms.follow_error(s, self.outliers)
        return self._mean_reference > 0

    @kernel
    def choose_step(self) -> bool:
        """Choose the step at each frequency. True if an update is worth its time."""
        self._best_step, stationarity = ms.optimal_step(
            self.spectra, self._mean_reference, self._stationary, self._reference.stationarity
        )
        rate, (speech, noise) = max(STATIONARITY_RATE, 3 / (self._age + 6)), STATIONARITY
        self._stationarity += rate * (stationarity - self._stationarity)
        self._stationary = min(max((self._stationarity - speech) / (noise - speech), 0.0), 1.0)
        return self._sizes.taps < PARTIAL_TAPS or self._is_due(self._best_step)

    @kernel
    def update(self, whitener: Whitener, ceiling: float) -> None:
        """Run the recursion over the block that is just complete, and lower the covariance."""
        s, reference, groups = self.spectra, self._reference, self.groups
        whitener.fit(s[ms.TARGET], self._mic)
        whole, echo = ms.whitened_powers(s, whitener.response)
        noise = max(whole - echo, MIN_NOISE_SHARE * whole)
        regressor_products(whitener.white, whitener.lanes, groups.lanes, self._products)
        gain, self.step = recurse(
            whitener.lanes, whitener.mic, self._lanes, groups.lanes, noise, self._products
        )
        from_lanes(self._lanes, self._sizes.padded - self._sizes.taps, self.weights)

        efficiency, scale = self._mix(EFFICIENCY), gain / (self._best_step * self._sizes.bins)
        ms.weigh_reference(reference.psds, reference.blocks, groups.shares, 2, self._band)
        ms.reduce(s, self._band, whitener.response, gain, efficiency)
        ms.add_information(reference.psds, reference.blocks, self._band, scale, groups.information)
        self._updates += 1
        if self._updates == EPOCH_BLOCKS:
            groups.close_epoch(s, efficiency, self._stationary > 0.5, ceiling)
            self._start_epoch()
        self._convolution.weights_changed()

    @kernel
    def _mix(self, pair: tuple[float, float]) -> float:
        return pair[0] + self._stationary * (pair[1] - pair[0])

    @kernel
    def _is_due(self, step: float) -> bool:
        self._usual_step += STEP_RATE * (step - self._usual_step)
        settled = min(self._mix(SETTLED_STEP), self._usual_step / MIN_DUTY)
        self._credit += min(step / max((1 - self._stationary) * self._usual_step, settled), 1.0)
        due = self._credit >= 1
        self._credit -= due
        return due

    @kernel
    def _start_epoch(self) -> None:
        self._updates = 0
        for ref in range(len(self.weights)):
            to_lanes(self.weights[ref], self._lanes.shape[1], self._lanes[ref])
