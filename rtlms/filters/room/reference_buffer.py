"""The references' recent past: as samples, and as a spectrum and a power spectrum of each block."""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.fir import CHUNK
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import clear, copy
from rtlms.filters.room.sizes import BLOCK, Sizes

MEAN_RATE = BLOCK.rate(0.32)


@compiled
class ReferenceBuffer(Compiled):
    """Each block: `take` its samples, have its `frames` transformed, `add` those, `next_block`."""

    signal: Floats
    #: Where in `signal` the present block starts, and that block's number.
    start: int
    blocks: int
    #: Rings of (references, blocks, bins), whose latest is at `blocks`. Each is over two blocks:
    #: the power behind a window, and the plain spectrum.
    psds: Floats
    spectra: Spectrum
    #: Of the last block: the power over all bins, and how like its mean each bin was.
    power: float
    stationarity: Floats
    _mean: Floats
    #: Whether all that lies under the taps is zero: so far, and as the block began.
    silent: bool
    began_silent: bool
    _zeros: int  # in a row, at the end

    def __init__(self, sizes: Sizes) -> None:
        self.start, self.blocks = sizes.padded + 2 * sizes.block, 1
        length, far = self.start + sizes.block + 2 * CHUNK, (sizes.taps - 1) // sizes.block
        self.signal = np.zeros((sizes.references, length), sizes.dtype)
        self.psds = np.zeros((sizes.references, sizes.partitions, sizes.bins), np.float32)
        self.spectra = np.zeros(
            (sizes.references, far, sizes.bins), np.result_type(sizes.dtype, 1j)
        )
        self.stationarity, self._mean = np.zeros(sizes.bins), np.zeros(sizes.bins)
        self.silent, self.began_silent, self._zeros = True, True, self.start

    @kernel
    def take(self, start: int, reference: Floats) -> None:
        """Put (frames, references) into the present block."""
        zeros = self._zeros + len(reference)
        for ref in range(len(self.signal)):
            samples = self.signal[ref, self.start + start :]
            for n in range(len(reference)):
                samples[n] = reference[n, ref]
            for n in range(min(len(reference), zeros)):
                if samples[len(reference) - 1 - n]:
                    zeros, self.silent = n, False
                    break
        self._zeros = zeros

    @kernel
    def frames(self, window: Floats, out: Floats) -> None:
        """Each reference's last two blocks into two rows: behind the window, and plain."""
        for ref in range(len(self.signal)):
            samples = self.signal[ref, self.start - len(window) // 2 :]
            for n in range(len(window)):
                out[2 * ref, n] = samples[n] * window[n]
            copy(samples, out[2 * ref + 1])

    @kernel(reorder=True)
    def add(self, spectra: Spectrum) -> None:
        """Take the spectra of `frames`, whose power is X.

        stationarity = 4 X mean / (X + mean)²        1 where a bin equals its mean
        """
        self.blocks += 1
        stationarity, mean, total = self.stationarity, self._mean, 0.0
        clear(stationarity)
        for ref in range(len(self.psds)):
            psd = self.psds[ref, self.blocks % self.psds.shape[1]]
            for k in range(len(mean)):
                psd[k] = spectra[2 * ref, k].real ** 2 + spectra[2 * ref, k].imag ** 2
                stationarity[k] += psd[k]
            if self.spectra.size:
                copy(spectra[2 * ref + 1], self.spectra[ref, self.blocks % self.spectra.shape[1]])
        for k in range(len(mean)):
            power = stationarity[k]
            stationarity[k] = 4 * power * mean[k] / ((power + mean[k]) ** 2 + 1e-80)
            mean[k] += MEAN_RATE * (power - mean[k]) + 1e-60
            total += power
        self.power = total

    @kernel
    def next_block(self) -> None:
        for ref in range(len(self.signal)):
            copy(self.signal[ref, len(self._mean) - 1 :], self.signal[ref, : self.start])
        self.silent = self.began_silent = self._zeros >= self.start
