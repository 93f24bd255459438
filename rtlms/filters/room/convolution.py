"""The estimate y = w·u, sample by sample, by weights that stay as they are for a block.

The newest block of taps is convolved directly. All later taps see only earlier blocks, so their
part of a block is known as it begins, by partitioned overlap-save convolution (Gardner, 1995):

    far = IFFT(Σ_p X(p blocks ago) W_p*)        W_p: the spectrum of the weights' p-th block
"""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.fft import TOGETHER, add_correlation, forward, inverse
from rtlms.dsp.fir import CHUNK, correlate
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import clear, copy
from rtlms.filters.room.reference_buffer import ReferenceBuffer
from rtlms.filters.room.sizes import Sizes


@compiled
class Convolution(Compiled):
    """Of the references with one filter's weights."""

    _reference: ReferenceBuffer
    _weights: Floats
    _parts: Floats
    _spectra: Spectrum
    _far: Floats
    _sum: Spectrum
    _near: Floats
    #: Whether the spectra are those of the weights, and the block that `_far` is of, or 0.
    _transformed: bool
    _far_block: int

    def __init__(self, sizes: Sizes, reference: ReferenceBuffer, weights: Floats) -> None:
        self._reference, self._weights = reference, weights
        rows = sizes.references * reference.spectra.shape[1]
        self._parts, self._spectra = sizes.frames(rows + -rows % TOGETHER, 2 * sizes.block)
        self._far, self._sum = sizes.frames(1, 2 * sizes.block)
        self._near = np.zeros(sizes.block + CHUNK, sizes.dtype)

    @kernel
    def weights_changed(self) -> None:
        self._transformed, self._far_block = False, 0

    @kernel
    def estimate(self, start: int, out: Floats) -> None:
        """Fill `out` from this sample of the present block on."""
        reference, near = self._reference, self._near
        if reference.silent:
            clear(out)
            return
        if len(self._spectra) and self._far_block != reference.blocks:
            self._convolve_far()
        copy(self._far[0, 1 + start :], out)
        for ref in range(len(self._weights)):
            newest = self._weights[ref, -(self._far.shape[1] // 2) :]
            first = reference.start + start + 1 - len(newest)
            correlate(reference.signal[ref], first, newest, near, len(out))
            for n in range(len(out)):
                out[n] += near[n]

    @kernel
    def _convolve_far(self) -> None:
        reference, block = self._reference, self._far.shape[1] // 2
        references, count = reference.spectra.shape[:2]
        if not self._transformed:
            for row in range(references * count):
                stop = self._weights.shape[1] - (1 + row % count) * block
                lacking = max(block - stop, 0)
                part = self._weights[row // count, stop - block + lacking : stop]
                copy(part, self._parts[row, lacking:])
            forward(self._parts, self._spectra)
        clear(self._sum)
        for row in range(references * count):
            played = reference.spectra[row // count, (reference.blocks - row % count) % count]
            add_correlation(played, self._spectra[row], self._sum[0])
        inverse(self._sum, self._far)
        self._transformed, self._far_block = True, reference.blocks
