"""The aligned reference over a take, as the matrix X of the least-squares problem."""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.jit import kernel
from rtlms.dsp.mdct import imdct, mdct
from rtlms.dsp.rows import clear
from rtlms.measurement.measured.grid import GROUPS_A_HOP, Grid
from rtlms.measurement.measured.information import Information, autocorrelation
from rtlms.measurement.measured.overlap_save import OverlapSave


@kernel(reorder=True)
def _spread(played: Floats, by_hop: Floats, row: Floats, out: Floats) -> None:
    """out(t) = Σ_lag by_hop(lag) played(t - lag), and each frequency holds over its bins."""
    lags = by_hop.shape[1]
    for t in range(len(out)):
        clear(row)
        for ref in range(len(played)):
            for lag in range(lags):
                gains, powers = by_hop[ref, lag], played[ref, t + lags - lag]
                for f in range(len(row)):
                    row[f] += gains[f] * powers[f]
        for f in range(len(row)):
            for k in range(GROUPS_A_HOP):
                out[t, np.uint64(GROUPS_A_HOP * f + k)] = row[f]
        out[t, -1] = row[-1]


@kernel(reorder=True)
def _gather(played: Floats, weights: Floats, out: Floats) -> None:
    """out(lag) = Σ_t weights(t) played(t - lag)"""
    lags = out.shape[1]
    for ref in range(len(played)):
        for t in range(len(weights)):
            for lag in range(lags):
                sums, powers, row = out[ref, lag], played[ref, t + lags - lag], weights[t]
                for f in range(len(row)):
                    sums[f] += row[f] * powers[f]


@kernel
def _mean_gains(weights: Floats, beyond: Floats, sums: Floats, out: Floats) -> None:
    """For each frame of the reference, the root of the mean weight of the frames that hear it."""
    lags = len(out) - len(weights)
    for t in range(len(out) - 1):
        newest, gains = weights[t] if t < len(weights) else beyond, out[t]
        oldest, leaves = weights[max(t - lags - 1, 0)], t > lags
        for k in range(len(sums)):
            sums[k] += np.float64(newest[k]) - np.float64(oldest[k]) * leaves
            gains[k] = np.sqrt(np.float32(max(sums[k], 0.0) * (1 / (lags + 1))))
    clear(out[-1])  # a hard end would spread over all frequencies


class Regressors:
    """`reference` is (references, taps + frames), and starts `taps` before the microphone."""

    def __init__(self, grid: Grid, reference: Floats) -> None:
        self.grid, self.reference = grid, reference
        self._blocks = OverlapSave(reference, grid.taps)
        self._cells = grid.cells(reference)
        self._played = grid.coarse(power := grid.power(self._cells))
        self._gains = power[0]  # only its memory is wanted

    @property
    def power(self) -> Floats:
        """Of all references in each cell, from `grid.lags` frames before the microphone's."""
        return np.asarray(self.grid.power(self._cells).sum(axis=0))

    def echo(self, path: Floats) -> Spectrum:
        """The cells of X w, from the MDCT of w."""
        return self.grid.cells(self._blocks.convolve(imdct(path)))

    def correlate(self, cells: Spectrum, weights: Floats | None = None) -> Floats:
        """The MDCT of X' e, from the cells of e and any weights on them."""
        signal = self.grid.signal(cells[None], weights)[0]
        return mdct(self._blocks.correlate(signal), self.grid.group)

    def echo_power(self, variance: Floats, out: Floats | None = None) -> Floats:
        """The expected power in each cell of the echo of a path whose MDCT has this variance."""
        grid, frames = self.grid, self._cells.shape[1] - self.grid.lags
        by_hop = variance.reshape(len(variance), grid.lags, GROUPS_A_HOP, -1).sum(axis=2)
        out = np.empty((frames, grid.hop + 1), np.float32) if out is None else out
        _spread(self._played, by_hop * grid.group, np.empty(grid.group), out)
        return out

    def information(self, weights: Floats, cautious: bool = False) -> Information:
        """X' N⁻¹ X for these weights, 1 / N.

        Each moment of the reference gets the mean weight of the moments at which it is heard.
        That is little for the last ones, though their first lags are fully heard, and a Newton
        step would overshoot there. A `cautious` one takes the weights as going on past the end.
        """
        grid, diagonal = self.grid, np.zeros_like(self._played[:, : self.grid.lags])
        _mean_gains(
            weights, weights[-4:].max(axis=0) * cautious, np.zeros(grid.hop + 1), self._gains
        )
        _gather(self._played, grid.coarse(weights), diagonal)
        correlation = autocorrelation(grid.signal(self._cells, self._gains), grid.taps)
        return Information(grid, correlation, diagonal)
