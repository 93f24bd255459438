"""The two time-frequency grids: one over the path, and a coarser one over the signals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fft_sizes import fast_size
from rtlms.dsp.jit import kernel
from rtlms.dsp.stft import overlap_add, stft

#: A group of the path lasts about as long as a reflection, and the noise holds for a few groups.
GROUP_S, GROUPS_A_HOP = 0.004, 4


@kernel
def _power(cells: Spectrum, scale: float, out: Floats) -> None:
    for n in range(len(out)):
        out[n] = (cells[n].real * cells[n].real + cells[n].imag * cells[n].imag) * np.float32(scale)


@kernel
def _coarse(values: Floats, out: Floats) -> None:
    for t in range(len(out)):
        for f in range(out.shape[1]):
            total = 0.0
            for k in range(GROUPS_A_HOP):
                total += values[t, np.uint64(GROUPS_A_HOP * f + k)]
            out[t, f] = total / GROUPS_A_HOP


@dataclass(frozen=True)
class Grid:
    """For a path of at least `least_taps`."""

    samplerate: int
    least_taps: int

    @cached_property
    def group(self) -> int:
        """Taps in a group, and frequencies in each group of the path's MDCT."""
        return 2 * fast_size(max(round(GROUP_S * self.samplerate / 2), 2))

    @property
    def hop(self) -> int:
        return GROUPS_A_HOP * self.group

    @property
    def lags(self) -> int:
        """The path's length in hops."""
        return -(-self.least_taps // self.hop)

    @property
    def taps(self) -> int:
        return self.lags * self.hop

    @cached_property
    def window(self) -> Floats:
        return np.sin(np.pi * (np.arange(2 * self.hop, dtype=np.float32) + 0.5) / (2 * self.hop))

    def cells(self, signal: Floats) -> Spectrum:
        """(..., whole hops) as (..., hops + 1, hop + 1). Frame j is centred on sample j x hop."""
        return stft(signal, self.window, self.hop)

    def signal(self, cells: Spectrum, gains: Floats | None = None) -> Floats:
        """The inverse of `cells`, for (channels, frames, bins), after any gains on the cells."""
        return overlap_add(cells, self.window, (cells.shape[1] - 1) * self.hop, self.hop, gains)

    def power(self, cells: Spectrum, out: Floats | None = None) -> Floats:
        """Scaled so that white noise has its variance in every cell."""
        out = np.empty(cells.shape, np.float32) if out is None else out
        _power(cells.ravel(), 1 / self.hop, out.ravel())
        return out

    def coarse(self, values: Floats) -> Floats:
        """Means of (..., hop + 1 bins) over each of the path's frequencies."""
        means = np.empty((*values.shape[:-1], self.group))
        _coarse(values.reshape(-1, self.hop + 1), means.reshape(-1, self.group))
        return means
