"""Uniformly partitioned overlap-save convolution (Stockham, 1966; Gardner, 1995).

    y = IFFT(Σ_p X(p blocks ago) W_p*)

X is the spectrum of two blocks of the signal, and W_p that of the p-th block of taps, reversed.
"""

from numpy.typing import DTypeLike

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.fft import TOGETHER, add_correlation, forward, inverse, room_for
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import clear, copy


@compiled
class PartitionedPath(Compiled):
    """The paths from some references to one microphone, each cut into `count` blocks of taps."""

    #: From its second sample on, the block that `convolve` made last.
    _echo: Floats
    _sum: Spectrum
    _parts: Floats
    _spectra: Spectrum
    _count: int

    def __init__(self, references: int, count: int, block: int, dtype: DTypeLike) -> None:
        self._count, rows = count, references * count
        self._parts, self._spectra = room_for(rows + -rows % TOGETHER, 2 * block, dtype)
        self._echo, self._sum = room_for(1, 2 * block, dtype)

    @kernel
    def set_weights(self, weights: Floats, skipped: int) -> None:
        """(references, taps) from the oldest lag on, of which so many at the end are left out."""
        block, count = self._echo.shape[1] // 2, self._count
        for row in range(len(weights) * count):
            stop = weights.shape[1] - skipped - row % count * block
            lacking = max(block - stop, 0)
            copy(weights[row // count, stop - block + lacking : stop], self._parts[row, lacking:])
        forward(self._parts, self._spectra)

    @kernel
    def convolve(self, ring: Spectrum, newest: int) -> None:
        """Make the block that ends as X does at this place in (references, blocks, bins)."""
        clear(self._sum)
        for row in range(len(ring) * self._count):
            played = ring[row // self._count, (newest - row % self._count) % ring.shape[1]]
            add_correlation(played, self._spectra[row], self._sum[0])
        inverse(self._sum, self._echo)

    @kernel
    def read(self, start: int, out: Floats) -> None:
        """That block, from this sample on."""
        copy(self._echo[0, 1 + start : 1 + self._echo.shape[1] // 2], out)
