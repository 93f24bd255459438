"""One set of weights for one microphone, with the model of how wrong they are."""

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.filters.fir import CHUNK, correlate
from rtlms.filters.room import mismatch as mm
from rtlms.filters.room.groups import Groups
from rtlms.filters.room.played import Played
from rtlms.filters.room.recursion import BATCH, from_lanes, recurse, regressor_products, to_lanes
from rtlms.filters.room.sizes import EPOCH_BLOCKS, Sizes
from rtlms.filters.room.whitener import Whitener
from rtlms.filters.simd import REGISTER_LANES as LANES
from rtlms.filters.simd import aligned_zeros

#: The least share of the whitened residual that counts as noise, which bounds the step.
MIN_NOISE_SHARE = 0.05
#: A block whose expected step is smaller than this is not worth its time.
MIN_STEP = 1e-4
#: The share of its ideal lesson that a block teaches: of speech, and of steady noise. They are told
#: apart by how like its mean the reference's spectrum is.
EFFICIENCY = (0.3, 0.8)
LIKENESS = (0.6, 0.74)


class Learner:
    """Weights are (references, taps), from the oldest lag on."""

    def __init__(self, sizes: Sizes, played: Played, attract: bool) -> None:
        self._sizes, self._played = sizes, played
        self.weights = aligned_zeros((sizes.references, sizes.padded), sizes.dtype)
        #: The estimated echo over the last block and the present one.
        self.echo = np.zeros(2 * sizes.block + CHUNK, sizes.dtype)
        self.spectra = np.zeros((mm.PLAYED + 1, sizes.bins))
        self.groups = Groups(sizes, attract)
        #: The share of frequencies at which the residual has lately been far above its model, and
        #: its whole power over the model's in the last block.
        self.surprise = self.excess = 0.0
        #: The mean step of the last block, as NLMS would state it.
        self.step = 0.0
        self._age = self._blocks = 0
        self._likeness = LIKENESS[0]
        shape = sizes.references, sizes.padded // LANES, LANES
        self._lanes = aligned_zeros(shape, sizes.dtype)
        self._line = np.zeros(sizes.block + CHUNK, sizes.dtype)
        self._products = np.zeros((BATCH, sizes.block + 1), sizes.dtype)
        self._band, self._told = np.zeros((2, sizes.bins), np.float32)

    def copy_from(self, other: "Learner") -> None:
        self.echo[:], self.spectra[:] = other.echo, other.spectra
        self._age, self._likeness, self.surprise = other._age, other._likeness, 0.0
        self.groups.set_variance(other.groups.variance)
        self.set_weights(other.weights)

    def set_weights(self, weights: Floats) -> None:
        self.weights[:, -weights.shape[1] :] = weights
        self.groups.forget_updates(self.weights)
        self._next_epoch()

    def estimate(self, start: int, stop: int) -> None:
        """Estimate these samples of the present block with the weights that the last one left."""
        sizes, played = self._sizes, self._played
        first, echo = played.start + start + 1 - sizes.padded, self.echo[sizes.block + start :]
        correlate(played.signal[0], first, self.weights[0], echo, stop - start)
        for ref in range(1, sizes.references):
            correlate(played.signal[ref], first, self.weights[ref], self._line, stop - start)
            echo[: stop - start] += self._line[: stop - start]

    def observe(self, error: NDArray[np.complex64], prior: float) -> bool:
        """Take the residual's spectrum. False if nothing played, so that there is no lesson."""
        self._age += 1
        mm.excite(self._played.history, self._played.newest, self.groups.shares, self._band)
        self.surprise, self.excess = mm.observe(
            error,
            self._band,
            self.spectra,
            self._age,
            prior,
            self.surprise,
            self._steady,
            self.energy / (self.echo_energy + 1e-60),
        )
        return self.excess > 0

    def learn(self, whitener: Whitener, mic: Floats, ceiling: float) -> None:
        """Run the recursion over the later of the microphone's last two blocks."""
        played, groups, response = self._played, self.groups, whitener.response
        whole, echo, likeness = mm.whitened_powers(
            self.spectra, response, played.likeness, self._told
        )
        self._likeness += 0.1 * (likeness - self._likeness)
        if echo < MIN_STEP * whole:
            return
        white, lanes = whitener.reference()
        noise = max(whole - echo, MIN_NOISE_SHARE * whole)
        regressor_products(white, lanes, groups.lanes, self._products)
        gain, self.step = recurse(
            lanes, whitener.mic(mic), self._lanes, groups.lanes, noise, self._products
        )
        from_lanes(self._lanes, self._sizes.padded - self._sizes.taps, self.weights)

        efficiency = EFFICIENCY[0] + self._steady * (EFFICIENCY[1] - EFFICIENCY[0])
        mm.excite(played.history, played.newest, groups.squares, self._band)
        mm.account(self.spectra, self._band, response, gain, efficiency)
        mm.inform(played.history, played.newest, self._told, gain, groups.information)
        self._blocks += 1
        if self._blocks == EPOCH_BLOCKS:
            groups.update(self.weights, self.spectra, efficiency, ceiling)
            self._next_epoch()

    @property
    def _steady(self) -> float:
        """1 for steady noise, 0 for speech or music."""
        return min(max((self._likeness - LIKENESS[0]) / (LIKENESS[1] - LIKENESS[0]), 0.0), 1.0)

    def _next_epoch(self) -> None:
        self._blocks = 0
        self.spectra[mm.LEARNED :] = 0
        for weights, lanes in zip(self.weights, self._lanes, strict=True):
            to_lanes(weights, len(lanes), lanes)
