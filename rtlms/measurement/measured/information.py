"""What some audio says about a path, in a form that adds up and does not grow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fft import TOGETHER, add_correlation, forward, irfft, rfft
from rtlms.dsp.fft_sizes import fast_size
from rtlms.dsp.jit import kernel
from rtlms.dsp.mdct import imdct, mdct
from rtlms.dsp.rows import clear, copy
from rtlms.measurement.measured.grid import GROUPS_A_HOP, Grid

#: The fine structure of the spectrum within one frequency of the path is kept as so many levels.
LEVELS = 4
#: Identical references would otherwise have no inverse.
LOADING = 1e-6
TINY = 1e-30


@kernel
def _correlate_blocks(
    signals: Floats, blocks: Floats, spectra: Spectrum, before: Spectrum, out: Spectrum
) -> None:
    """Each block, and as many zeros, correlates with itself and the next, into two sums."""
    half, count = blocks.shape[2] // 2, blocks.shape[1]
    for first in range(0, signals.shape[1], count * half):
        for a in range(len(signals)):
            for j in range(count):
                samples, block = signals[a, first + j * half :], blocks[a, j, :half]
                clear(block[len(samples) :])
                for n in range(min(half, len(samples))):
                    block[n] = samples[n]
            forward(blocks[a], spectra[a])
        for j in range(count):
            for a in range(len(signals)):
                for b in range(len(signals)):
                    add_correlation(spectra[b, j], spectra[a, j], out[0, a, b])
                    add_correlation(spectra[b, j], before[a], out[1, a, b])
                copy(spectra[a, j], before[a])


def autocorrelation(signals: Floats, lags: int) -> Floats:
    """r[a, b, k] = Σ signals[a, n] signals[b, n + k], for k below `lags`, in double precision."""
    half, count = fast_size(lags), len(signals)
    blocks = np.zeros((count, TOGETHER, 2 * half))
    spectra = np.empty((count, TOGETHER, half + 1), complex)
    own, across = sums = np.zeros((2, count, count, half + 1), complex)
    _correlate_blocks(signals, blocks, spectra, np.zeros((count, half + 1), complex), sums)
    across[..., 1::2] *= -1  # a delay of half the transform
    return irfft(own + across)[..., :lags]


def mixed(matrices: Spectrum, spectra: Spectrum) -> Spectrum:
    """(references, references, bins) times (references, bins), in each bin."""
    products = matrices * spectra
    return products[0] if len(spectra) == 1 else np.asarray(products.sum(axis=1))


@dataclass(frozen=True)
class Information:
    """The Fisher information X' N⁻¹ X, as the block Toeplitz matrix T that is nearest to it.

    A talker or the end of a recording hides some lags more than others, which no Toeplitz matrix
    shows. So the diagonal is kept too, for the variances and the error.
    """

    grid: Grid
    correlation: Floats  # of the weighted references: (references, references, taps)
    diagonal: Floats  # (references, hops, the path's frequencies)

    def __add__(self, other: "Information") -> "Information":
        correlation = self.correlation + other.correlation
        return Information(self.grid, correlation, self.diagonal + other.diagonal)

    def times(self, cells: Floats) -> Floats:
        """T w, both as the MDCT."""
        size = 2 * (self._circulant.shape[2] - 1)
        product = irfft(mixed(self._circulant, rfft(imdct(cells), size)))
        return mdct(product[:, : self.grid.taps], self.grid.group)

    @cached_property
    def spectrum(self) -> Spectrum:
        """(taps / 2 + 1, references, references): as fine as a path can tell frequencies apart.

        Bohman's lag window keeps it positive, and leaks little into a band that was not played.
        """
        taps = self.grid.taps
        lag = np.arange(taps) / taps
        bohman = (1 - lag) * np.cos(np.pi * lag) + np.sin(np.pi * lag) / np.pi
        return np.moveaxis(self._transform(bohman, 2 * taps)[..., ::2], 2, 0)

    @cached_property
    def own(self) -> Floats:
        """(references, taps / 2 + 1): the spectrum's diagonal."""
        own = np.maximum(np.einsum("faa->af", self.spectrum).real, 0)
        floored: Floats = own + 1e-13 * own.max() + TINY
        return floored

    @cached_property
    def alone(self) -> Floats:
        """The same while the other references' paths are unknown: less, if they play alike."""
        own = self.own
        if len(own) == 1:
            return own
        alone = 1 / np.einsum("aaf->af", self.inverse(LOADING * own)).real
        return np.asarray(np.clip(alone, LOADING * own, own))

    def inverse(self, ridge: Floats) -> Spectrum:
        """(references, references, taps / 2 + 1): that of the spectrum with a ridge added."""
        if len(ridge) == 1:
            return np.asarray(1 / (self.own + ridge)[None])
        loaded, diagonal = self.spectrum.copy(), np.arange(len(ridge))
        loaded[:, diagonal, diagonal] = (self.own + ridge).T
        return np.moveaxis(np.linalg.inv(loaded), 0, 2)

    @cached_property
    def by_lag(self) -> Floats:
        """(references, groups, frequencies): each group's information over the mean of all."""
        shape = (self.diagonal + TINY) / (self.diagonal.mean(axis=1, keepdims=True) + TINY)
        return np.repeat(np.maximum(shape, 1e-6), GROUPS_A_HOP, axis=1)

    @cached_property
    def levels(self) -> Floats:
        """(LEVELS, references, 1, frequencies): equal shares of each frequency, weakest first."""
        return self.levels_in(self.grid.group)[:, :, None]

    def levels_in(self, bands: int) -> Floats:
        """(LEVELS, references, bands) for so many equal bands."""
        fine = LEVELS * -(-self.grid.taps // (LEVELS * bands))
        nearest = np.round((np.arange(bands * fine) + 0.5) * self.grid.taps / (2 * bands * fine))
        ranked = np.sort(self.alone[:, nearest.astype(int)].reshape(-1, bands, fine))
        means: Floats = ranked.reshape(-1, bands, LEVELS, fine // LEVELS).mean(axis=3)
        return np.moveaxis(means, 2, 0)

    @cached_property
    def _circulant(self) -> Spectrum:
        return self._transform(1.0, 2 * fast_size(self.grid.taps))

    def _transform(self, lag_window: Floats | float, size: int) -> Spectrum:
        sided = rfft(self.correlation * lag_window, size)
        both: Spectrum = sided + sided.swapaxes(0, 1).conj() - self.correlation[..., :1]
        return both
