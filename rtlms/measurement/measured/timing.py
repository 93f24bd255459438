"""How late the echo comes against a path's estimate Y, as a line τ(t) over a take.

For a small τ the residual is E ≈ -τ jω Y, which is a weighted least-squares problem.
"""

from typing import NamedTuple

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.measurement.measured.grid import Grid
from rtlms.measurement.measured.information import TINY


class Lateness(NamedTuple):
    frame: int  # of the take, where the two figures are independent
    samples: float
    slope: float
    chi2: float  # what correcting it takes off the weighted error


def lateness(grid: Grid, echo: Spectrum, residual: Spectrum, weights: Floats) -> Lateness:
    turn = np.linspace(0, np.pi, grid.hop + 1, dtype=np.float32)
    late = ((echo * residual.conj()).imag * weights) @ turn / grid.hop
    precision = (grid.power(echo) * weights) @ turn**2
    times = grid.hop * np.arange(len(late), dtype=float)
    middle = round(times @ precision / (precision.sum(dtype=float) + TINY))
    basis = np.stack((np.ones_like(times), times - middle))
    pull = basis @ late
    line = pull / (basis**2 @ precision + TINY)
    return Lateness(middle, float(line[0]), float(line[1]), float(line @ pull))
