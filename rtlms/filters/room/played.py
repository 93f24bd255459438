"""The references' recent past, as samples and as one spectrum for each block."""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fir import CHUNK
from rtlms.dsp.jit import kernel
from rtlms.filters.room.sizes import Sizes

#: How fast the mean spectrum follows.
MEAN_RATE = 0.1


@kernel(reorder=True, allocates=False)
def _add(spectra: Spectrum, history: Floats, newest: int, mean: Floats, likeness: Floats) -> float:
    for k in range(len(mean)):
        likeness[k] = 0
    for ref in range(len(history)):
        for k in range(len(mean)):
            power = spectra[ref, k].real ** 2 + spectra[ref, k].imag ** 2
            history[ref, newest, k] = power
            likeness[k] += power
    total = 0.0
    for k in range(len(mean)):
        power = likeness[k]
        likeness[k] = 4 * power * mean[k] / ((power + mean[k]) ** 2 + 1e-80)
        mean[k] += MEAN_RATE * (power - mean[k]) + 1e-60
        total += power
    return total


class Played:
    """Shared by all microphones."""

    def __init__(self, sizes: Sizes) -> None:
        self._block = sizes.block
        #: Where in `signal` the present block starts.
        self.start = sizes.padded + 2 * sizes.block
        self.signal = np.zeros(
            (sizes.references, self.start + sizes.block + 2 * CHUNK), sizes.dtype
        )
        #: Power spectra, (references, blocks, bins): a ring whose latest is at `newest`.
        self.history = np.zeros((sizes.references, sizes.ages, sizes.bins), np.float32)
        self.newest = 0
        #: Of the last block: the power over all bins, and how like its mean each bin was, up to 1.
        self.power = 0.0
        self.likeness = np.zeros(sizes.bins)
        self._mean = np.zeros(sizes.bins)
        #: Whether all that lies under the taps is zero.
        self.silent = True
        #: The last two blocks.
        self.frames = self.signal[:, self.start - sizes.block : self.start + sizes.block]

    def take(self, start: int, reference: Floats) -> None:
        """Put (frames, references) into the present block."""
        self.signal[:, self.start + start : self.start + start + len(reference)] = reference.T
        self.silent = self.silent and not reference.any()

    def add(self, spectra: Spectrum) -> None:
        """Take the spectra of `frames`."""
        self.newest = (self.newest + 1) % self.history.shape[1]
        self.power = _add(spectra, self.history, self.newest, self._mean, self.likeness)

    def next_block(self) -> None:
        self.signal[:, : self.start] = self.signal[:, self._block : self._block + self.start]
        self.silent = not self.power and not self.signal[:, : self.start].any()
