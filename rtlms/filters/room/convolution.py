"""The estimate y = w·u, sample by sample, by weights that stay as they are for a block.

The newest block of taps is convolved directly. All later taps see only earlier blocks, so their
part of a block is known as it begins, and is made through spectra.
"""

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.fir import CHUNK, correlate
from rtlms.dsp.jit import kernel
from rtlms.dsp.partitioned import PartitionedPath
from rtlms.dsp.rows import clear
from rtlms.filters.room.reference_buffer import ReferenceBuffer
from rtlms.filters.room.sizes import Sizes


@compiled
class Convolution(Compiled):
    """Of the references with one filter's weights."""

    _reference: ReferenceBuffer
    _weights: Floats
    _block: int
    _near: Floats
    _far: PartitionedPath
    _far_block: int  # the number of the block that it has made, or 0 if the weights are newer

    def __init__(self, sizes: Sizes, reference: ReferenceBuffer, weights: Floats) -> None:
        self._reference, self._weights, self._block = reference, weights, sizes.block
        self._near = np.zeros(sizes.block + CHUNK, sizes.dtype)
        count = reference.spectra.shape[1]
        self._far = PartitionedPath(sizes.references, count, sizes.block, sizes.dtype)

    @kernel
    def weights_changed(self) -> None:
        self._far_block = 0

    @kernel
    def estimate(self, start: int, out: Floats) -> None:
        """Fill `out` from this sample of the present block on."""
        reference, near = self._reference, self._near
        if reference.silent:
            clear(out)
            return
        if reference.spectra.size and self._far_block != reference.blocks:
            if not self._far_block:
                self._far.set_weights(self._weights, self._block)
            self._far.convolve(reference.spectra, reference.blocks)
            self._far_block = reference.blocks
        self._far.read(start, out)
        for ref in range(len(self._weights)):
            newest = self._weights[ref, -self._block :]
            first = reference.start + start + 1 - len(newest)
            correlate(reference.signal[ref], first, newest, near, len(out))
            for n in range(len(out)):
                out[n] += near[n]
