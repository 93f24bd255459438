"""Convolution and correlation with one long reference, whose blocks are transformed once."""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fft import TOGETHER, add_correlation, forward, inverse, irfft, rfft, room_for
from rtlms.dsp.fft_sizes import even_size
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import clear, copy

#: Blocks are so many times the path.
BLOCK_FACTOR = 3


@kernel
def _transform(signal: Floats, step: int, lead: int, frames: Floats, out: Spectrum) -> None:
    """Blocks that begin each `step`, behind `lead` zeros."""
    for first in range(0, len(out), len(frames)):
        count = min(len(frames), len(out) - first)
        clear(frames)
        for j in range(count):
            copy(signal[(first + j) * step :], frames[j, lead:])
        forward(frames[:count], out[first : first + count])


@kernel
def _convolve(
    blocks: Spectrum, response: Spectrum, step: int, frames: Floats, spectra: Spectrum, out: Floats
) -> None:
    """`response` is the conjugate of the path's spectrum."""
    for first in range(0, blocks.shape[1], len(frames)):
        count = min(len(frames), blocks.shape[1] - first)
        clear(spectra)
        for ref in range(len(blocks)):
            for j in range(count):
                add_correlation(blocks[ref, first + j], response[ref], spectra[j])
        inverse(spectra[:count], frames[:count])
        for j in range(count):
            copy(frames[j, -step:], out[(first + j) * step :])


@kernel
def _correlate(
    blocks: Spectrum, signal: Floats, step: int, frames: Floats, spectra: Spectrum, out: Spectrum
) -> None:
    for first in range(0, blocks.shape[1], len(frames)):
        count = min(len(frames), blocks.shape[1] - first)
        _transform(signal[first * step :], step, frames.shape[1] - step, frames, spectra[:count])
        for ref in range(len(blocks)):
            for j in range(count):
                add_correlation(spectra[j], blocks[ref, first + j], out[ref])


class OverlapSave:
    """`reference` is (references, taps + frames), and starts `taps` before the microphone."""

    def __init__(self, reference: Floats, taps: int) -> None:
        self._taps, self._frames = taps, reference.shape[1] - taps
        self._size = even_size(BLOCK_FACTOR * taps)
        self._step = self._size - taps
        count = -(-self._frames // self._step)
        self._room = room_for(min(count, TOGETHER), self._size)
        self._blocks = np.empty((len(reference), count, self._size // 2 + 1), np.complex64)
        for signal, blocks in zip(reference, self._blocks, strict=True):
            _transform(signal, self._step, 0, self._room[0], blocks)

    def convolve(self, path: Floats) -> Floats:
        """X w, for (references, taps)."""
        response = rfft(path.astype(np.float32), self._size).conj()
        echo = np.empty(self._frames, np.float32)
        _convolve(self._blocks, response, self._step, *self._room, echo)
        return echo

    def correlate(self, signal: Floats) -> Floats:
        """X' e, as (references, taps)."""
        products = np.zeros_like(self._blocks[:, 0])
        _correlate(self._blocks, signal, self._step, *self._room, products)
        return irfft(products)[:, : self._taps]
