"""The aligned reference over a take, as the matrix X of the least-squares problem."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import irfft, next_fast_len, rfft

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.mdct import imdct, mdct
from rtlms.measurement.measured.grid import GROUPS_A_HOP, Grid
from rtlms.measurement.measured.information import Information, autocorrelation

#: Overlap-save blocks are so many times the path.
BLOCK_FACTOR = 3


class Regressors:
    """`reference` is (references, taps + frames), and starts `taps` before the microphone."""

    def __init__(self, grid: Grid, reference: Floats) -> None:
        self.grid, self.reference, taps = grid, reference, grid.taps
        self._frames = reference.shape[1] - taps
        self._size = 2 * int(next_fast_len(BLOCK_FACTOR * taps // 2, real=True))
        self._step = self._size - taps
        padded = np.pad(reference, ((0, 0), (0, -self._frames % self._step)))
        self._blocks = rfft(sliding_window_view(padded, self._size, axis=1)[:, :: self._step])
        self._cells = grid.cells(reference)
        played = grid.coarse(grid.power(self._cells))
        self._span = int(next_fast_len(played.shape[1] + 1, real=True))
        self._played = rfft(played.astype(float), self._span, axis=1)

    @property
    def power(self) -> Floats:
        """Of all references in each cell, from `grid.lags` frames before the microphone's."""
        return np.asarray(self.grid.power(self._cells).sum(axis=0))

    def echo(self, path: Floats) -> Spectrum:
        """The cells of X w, from the MDCT of w."""
        response = rfft(imdct(path).astype(np.float32), self._size)[:, None]
        blocks = irfft((self._blocks * response).sum(axis=0))[:, self.grid.taps :]
        return self.grid.cells(blocks.ravel()[: self._frames])

    def correlate(self, cells: Spectrum) -> Floats:
        """The MDCT of X' e, from the cells of e."""
        signal, taps = self.grid.signal(cells[None])[0], self.grid.taps
        blocks = np.zeros((self._blocks.shape[1], self._size), np.float32)
        blocks[:, taps:] = np.pad(signal, (0, -self._frames % self._step)).reshape(len(blocks), -1)
        products = (self._blocks * rfft(blocks).conj()).sum(axis=1).conj()
        return mdct(irfft(products)[:, :taps].astype(float), self.grid.group)

    def echo_power(self, variance: Floats) -> Floats:
        """The expected power in each cell of the echo of a path whose MDCT has this variance."""
        grid = self.grid
        by_hop = variance.reshape(len(variance), grid.lags, GROUPS_A_HOP, -1).sum(axis=2)
        spread = (self._played * rfft(by_hop * grid.group, self._span, axis=1)).sum(axis=0)
        power = irfft(spread, self._span, axis=0)[grid.lags : self._cells.shape[1]]
        return grid.fine(np.maximum(power, 0).astype(np.float32))

    def information(self, weights: Floats, cautious: bool = False) -> Information:
        """X' N⁻¹ X for these weights, 1 / N.

        Each moment of the reference gets the mean weight of the moments at which it is heard.
        That is little for the last ones, though their first lags are fully heard, and a Newton
        step would overshoot there. A `cautious` one takes the weights as going on past the end.
        """
        grid, lags = self.grid, self.grid.lags
        padded = np.pad(weights, ((lags + 1, lags), (0, 0)))
        if cautious:
            padded[-lags:] = weights[-4:].max(axis=0)
        sums = np.cumsum(padded, axis=0, dtype=float)
        mean = np.maximum(sums[lags + 1 :] - sums[: -lags - 1], 0) / (lags + 1)
        mean[-1] = 0  # a hard end would spread over all frequencies
        weighted = grid.signal(self._cells * np.sqrt(mean, dtype=np.float32))
        late = rfft(
            np.pad(grid.coarse(weights).astype(float), ((lags, 0), (0, 0))), self._span, axis=0
        )
        diagonal = irfft(self._played.conj() * late, self._span, axis=1)[:, :lags]
        return Information(grid, autocorrelation(weighted, grid.taps), np.maximum(diagonal, 0))
