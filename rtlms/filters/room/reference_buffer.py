"""The references' recent past, as samples and as one power spectrum for each block."""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fir import CHUNK
from rtlms.dsp.jit import kernel
from rtlms.filters.room.sizes import BLOCK, Sizes

MEAN_RATE = BLOCK.rate(0.32)


@kernel(reorder=True, allocates=False)
def _add(spectra: Spectrum, psds: Floats, newest: int, mean: Floats, stationarity: Floats) -> float:
    """Store a block's power X, and return its sum.

    stationarity = 4 X mean / (X + mean)²        1 where a bin equals its mean
    """
    for k in range(len(mean)):
        stationarity[k] = 0
    for ref in range(len(psds)):
        for k in range(len(mean)):
            power = spectra[ref, k].real ** 2 + spectra[ref, k].imag ** 2
            psds[ref, newest, k] = power
            stationarity[k] += power
    total = 0.0
    for k in range(len(mean)):
        power = stationarity[k]
        stationarity[k] = 4 * power * mean[k] / ((power + mean[k]) ** 2 + 1e-80)
        mean[k] += MEAN_RATE * (power - mean[k]) + 1e-60
        total += power
    return total


class ReferenceBuffer:
    """Shared by all microphones."""

    def __init__(self, sizes: Sizes) -> None:
        self._block = sizes.block
        #: Where in `signal` the present block starts.
        self.start = sizes.padded + 2 * sizes.block
        self.signal = np.zeros(
            (sizes.references, self.start + sizes.block + 2 * CHUNK), sizes.dtype
        )
        #: Power spectra, (references, partitions, bins): a ring whose latest is at `newest`.
        self.psds = np.zeros((sizes.references, sizes.partitions, sizes.bins), np.float32)
        self.newest = 0
        #: Of the last block: the power over all bins, and how like its mean each bin was.
        self.power = 0.0
        self.stationarity = np.zeros(sizes.bins)
        self._mean = np.zeros(sizes.bins)
        #: Whether all that lies under the taps is zero: so far, and as the block began.
        self.silent = self.began_silent = True
        #: The last two blocks.
        self.frames = self.signal[:, self.start - sizes.block : self.start + sizes.block]

    def take(self, start: int, reference: Floats) -> None:
        """Put (frames, references) into the present block."""
        self.signal[:, self.start + start : self.start + start + len(reference)] = reference.T
        self.silent = self.silent and not reference.any()

    def add(self, spectra: Spectrum) -> None:
        """Take the spectra of `frames`."""
        self.newest = (self.newest + 1) % self.psds.shape[1]
        self.power = _add(spectra, self.psds, self.newest, self._mean, self.stationarity)

    def next_block(self) -> None:
        self.signal[:, : self.start] = self.signal[:, self._block : self._block + self.start]
        self.silent = not self.power and not self.signal[:, : self.start].any()
        self.began_silent = self.silent
