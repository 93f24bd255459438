"""The two time-frequency grids: one over the path, and a coarser one over the signals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.fft import next_fast_len

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.stft import overlap_add, stft

#: A group of the path lasts about as long as a reflection, and the noise holds for a few groups.
GROUP_S, GROUPS_A_HOP = 0.004, 4


@dataclass(frozen=True)
class Grid:
    """For a path of at least `least_taps`."""

    samplerate: int
    least_taps: int

    @cached_property
    def group(self) -> int:
        """Taps in a group, and frequencies in each group of the path's MDCT."""
        return 2 * int(next_fast_len(max(round(GROUP_S * self.samplerate / 2), 2), real=True))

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
        margins = [(0, 0)] * (signal.ndim - 1) + [(self.hop, self.hop)]
        return stft(np.pad(signal, margins), self.window)

    def signal(self, cells: Spectrum) -> Floats:
        """The inverse of `cells`, for (channels, frames, bins)."""
        hop = self.hop
        return overlap_add(cells, self.window, (cells.shape[1] + 1) * hop)[:, hop:-hop]

    def power(self, cells: Spectrum) -> Floats:
        """Scaled so that white noise has its variance in every cell."""
        power: Floats = np.square(np.abs(cells)) * np.float32(1 / self.hop)
        return power

    def coarse(self, values: Floats) -> Floats:
        """Means of (..., hop + 1 bins) over each of the path's frequencies."""
        means: Floats = values[..., :-1].reshape(*values.shape[:-1], -1, GROUPS_A_HOP) @ np.full(
            GROUPS_A_HOP, 1 / GROUPS_A_HOP, values.dtype
        )
        return means

    def fine(self, values: Floats) -> Floats:
        """The other way: each value holds over its bins."""
        return values[..., np.minimum(np.arange(self.hop + 1) // GROUPS_A_HOP, self.group - 1)]
