"""One set of weights for one microphone, with the model of how wrong they are."""

from typing import NamedTuple

import numpy as np
from scipy.fft import rfft

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fir import CHUNK, correlate
from rtlms.dsp.jit import kernel
from rtlms.dsp.simd import LANES, aligned_zeros
from rtlms.filters.room import mismatch as mm
from rtlms.filters.room.groups import MOVE_FLOOR, Groups
from rtlms.filters.room.played import Played
from rtlms.filters.room.recursion import BATCH, from_lanes, recurse, regressor_products, to_lanes
from rtlms.filters.room.sizes import EPOCH_BLOCKS, Sizes
from rtlms.filters.room.whitener import Whitener

#: The least share of the whitened residual that counts as noise, which bounds the step.
MIN_NOISE_SHARE = 0.05
#: A long filter learns less often, in proportion, from blocks whose step is below the recent ones'
#: or below that of a settled filter: with speech, and with steady noise.
SETTLED_STEP, STEP_FADE = (0.13, 0.06), 0.03
#: However settled, this share of the blocks is learned from.
MIN_DUTY = 0.2
#: A filter is long from this many taps on.
LONG_TAPS = 1024
#: The share of its ideal lesson that a block teaches: of speech, and of steady noise. They are told
#: apart by how like its mean the reference's spectrum is.
EFFICIENCY, LIKENESS, LIKENESS_RATE = (0.3, 0.95), (0.6, 0.74), 0.1
#: A residual below this share of the echo surprises that much less: a talker so faint does no harm.
AUDIBLE = 0.2
#: A pause is below this share of the recent excitation.
PAUSE_SHARE = 0.02
#: A moved path is taken to be wrong by this multiple of what the residual shows, up to this
#: multiple of its own power. Both are smoothed over so many bins.
BOLDNESS, MAX_CHANGE, SMOOTH_BINS = 3.5, 2.0, 9


class Certainty(NamedTuple):
    """How sure a learner is of its weights, over frequency and over the groups."""

    mismatch: Floats
    noise: Floats
    variance: Floats


@kernel(reorder=True, allocates=False)
def _frame(
    mic: Floats, echo: Floats, window: Floats, frames: Floats, row: int
) -> tuple[float, ...]:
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


class Learner:
    """Weights are (references, taps), from the oldest lag on."""

    def __init__(self, sizes: Sizes, played: Played, mic: Floats, attracts: bool) -> None:
        self._sizes, self._played, self._mic = sizes, played, mic
        self.weights = aligned_zeros((sizes.references, sizes.padded), sizes.dtype)
        #: The estimated echo over the last block and the present one, as `mic` is.
        self.echo = np.zeros_like(mic)
        self.spectra = np.zeros((mm.ROWS, sizes.bins))
        self.groups = Groups(sizes, self.weights, attracts)
        #: Of the last block: the energies of the microphone, the estimate and the residual.
        self.heard = self.estimated = self.left = 0.0
        #: The share of frequencies at which the residual has lately been far above its model, and
        #: its whole power over the model's in the last block.
        self.surprise = self.excess = 0.0
        #: The mean step, as NLMS would state it: of the last block learned from.
        self.step = 0.0
        self._likeness, self._steady = LIKENESS[0], 0.0  # the latter is 1 for steady noise
        self._excitation = self._best_step = self._usual_step = self._credit = 0.0
        self._age = self._blocks = 0
        self._lanes = aligned_zeros((sizes.references, sizes.padded // LANES, LANES), sizes.dtype)
        self._line = np.zeros(sizes.block + CHUNK, sizes.dtype)
        self._products = np.zeros((BATCH, sizes.block + 1), sizes.dtype)
        self._band = np.zeros(sizes.bins, np.float32)

    @property
    def certainty(self) -> Certainty:
        s = self.spectra
        return Certainty(s[mm.MISMATCH].copy(), s[mm.NOISE].copy(), self.groups.variance.copy())

    @certainty.setter
    def certainty(self, certainty: Certainty) -> None:
        self.spectra[mm.MISMATCH], self.spectra[mm.NOISE] = certainty.mismatch, certainty.noise
        self.groups.set_variance(certainty.variance)

    def set_weights(self, weights: Floats) -> None:
        self.weights[:, -weights.shape[1] :] = weights
        self.groups.forget_updates()
        self.spectra[mm.LEARNED] = 0
        self._start_epoch()

    def reopen(self, share: float) -> None:
        """Take `share` of the path's energy to be wrong."""
        self._raise_mismatch(share * self._path_power())

    def challenge(self, other: "Learner") -> None:
        """Become a bold copy of another learner."""
        self.echo[:], self.spectra[:] = other.echo, other.spectra
        self._age, self._likeness, self._steady = other._age, other._likeness, other._steady
        self._excitation, self.surprise, self._usual_step = other._excitation, 0.0, 0.0
        self.groups.set_variance(other.groups.variance)
        self.set_weights(other.weights)
        self.embolden()

    def embolden(self) -> None:
        """Put all of the last residual down to a moved path."""
        error, excitation = self.spectra[mm.ERROR], self.spectra[mm.EXCITATION]
        possible = MAX_CHANGE * np.maximum(
            self._path_power(), error.sum() / (excitation + self.spectra[mm.PLAYED]).sum()
        )
        self._raise_mismatch(np.minimum(BOLDNESS * _smooth(error) / _smooth(excitation), possible))

    def estimate(self, start: int, stop: int) -> None:
        """Estimate these samples of the present block with the weights that the last one left."""
        sizes, played, count = self._sizes, self._played, stop - start
        first, echo = played.start + start + 1 - sizes.padded, self.echo[sizes.block + start :]
        if played.silent:
            echo[:count] = 0
            return
        correlate(played.signal[0], first, self.weights[0], echo, count)
        for ref in range(1, sizes.references):
            correlate(played.signal[ref], first, self.weights[ref], self._line, count)
            echo[:count] += self._line[:count]

    def frame(self, window: Floats, frames: Floats, row: int) -> None:
        """Window the residual of the last two blocks into a row of `frames`."""
        self.heard, self.estimated, self.left = _frame(self._mic, self.echo, window, frames, row)

    def observe(self, errors: Spectrum, row: int, prior: float) -> bool:
        """Take the spectrum of that row. False if nothing played, so that there is no lesson."""
        s, played = self.spectra, self._played
        self._age += 1
        mm.follow_error(errors, row, s, self._age, self._steady)
        mm.excite(played.history, played.newest, self.groups.shares, 1, self._band)
        self._excitation, surprise, self.excess = mm.surprise_of(self._band, s, prior)
        if self._excitation:
            audible = min(self.left / (AUDIBLE * self.estimated + 1e-60), 1.0)
            self.surprise = max(audible * surprise, mm.SURPRISE_FADE * self.surprise)
            mm.adjust(s, self.surprise, self._steady)
        return self._excitation > 0

    @property
    def paused(self) -> bool:
        """Whether the reference is too faint just now for the residual to be its echo."""
        return bool(
            self._excitation * self._sizes.bins < PAUSE_SHARE * self.spectra[mm.PLAYED].sum()
        )

    def wants_lesson(self) -> bool:
        """Choose the step at each frequency. True if the block is worth its time."""
        step, likeness = mm.want(
            self.spectra, self._excitation, self._steady, self._played.likeness
        )
        self._likeness += max(LIKENESS_RATE, 3 / (self._age + 6)) * (likeness - self._likeness)
        self._steady = min(
            max((self._likeness - LIKENESS[0]) / (LIKENESS[1] - LIKENESS[0]), 0.0), 1.0
        )
        self._best_step = step
        self._usual_step += STEP_FADE * (step - self._usual_step)
        settled = SETTLED_STEP[0] + self._steady * (SETTLED_STEP[1] - SETTLED_STEP[0])
        worthy = max(
            (1 - self._steady) * self._usual_step, min(settled, self._usual_step / MIN_DUTY)
        )
        self._credit += min(step / worthy, 1.0) if self._sizes.taps >= LONG_TAPS else 1.0
        wanted = self._credit >= 1
        self._credit -= wanted
        return wanted

    def learn(self, whitener: Whitener, ceiling: float) -> None:
        """Run the recursion over the block that is just complete."""
        s, played, groups, response = self.spectra, self._played, self.groups, whitener.response
        whole, echo = mm.whitened_powers(s, response)
        noise = max(whole - echo, MIN_NOISE_SHARE * whole)
        whitener.filter_mic(self._mic, self._line)
        regressor_products(whitener.white, whitener.lanes, groups.lanes, self._products)
        gain, self.step = recurse(
            whitener.lanes, self._line, self._lanes, groups.lanes, noise, self._products
        )
        from_lanes(self._lanes, self._sizes.padded - self._sizes.taps, self.weights)

        efficiency = EFFICIENCY[0] + self._steady * (EFFICIENCY[1] - EFFICIENCY[0])
        mm.excite(played.history, played.newest, groups.shares, 2, self._band)
        mm.account(s, self._band, response, gain, efficiency)
        scale = gain / (self._best_step * self._sizes.bins)
        mm.inform(played.history, played.newest, self._band, scale, groups.information)
        self._blocks += 1
        if self._blocks == EPOCH_BLOCKS:
            groups.update(s, efficiency, self._steady > 0.5, ceiling)
            self._start_epoch()

    def _start_epoch(self) -> None:
        self._blocks = 0
        for ref in range(self._sizes.references):
            to_lanes(self.weights[ref], self._lanes.shape[1], self._lanes[ref])

    def _path_power(self) -> Floats:
        """The path's power at each frequency, roughly."""
        power = np.square(np.abs(rfft(self.weights)), dtype=float).sum(axis=0)
        sums = np.interp(
            np.linspace(0, len(power), self._sizes.bins + 1),
            np.arange(len(power) + 1),
            np.append(0, power.cumsum()),
        )
        bands: Floats = (
            _smooth(np.diff(sums)) * self._sizes.bins / len(power) + MOVE_FLOOR * power.mean()
        )
        return bands

    def _raise_mismatch(self, least: Floats) -> None:
        np.maximum(self.spectra[mm.MISMATCH], least, out=self.spectra[mm.MISMATCH])
        self.groups.spread_like_weights()
