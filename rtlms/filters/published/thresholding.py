"""Filters that add up their gradients in `Z += delta u eᵀ` and shrink `Z` into the weights.

Assigning weights sets the smallest `Z` that gives them.
"""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from rtlms.arrays import Floats
from rtlms.dsp.simd import LANES, aligned_zeros
from rtlms.filters.published import recursion
from rtlms.filters.published.lanes import LaneFilter, Parameter


class _Thresholding(LaneFilter):
    _sweep, _rule = recursion.THRESHOLD, recursion.DELTA
    delta, lam = Parameter(), Parameter()

    def get_path(self) -> Floats:
        z, lam = super().get_path(), self._lam()
        return z - np.minimum(np.maximum(z, -lam), lam)

    def set_path(self, path: Floats) -> None:
        super().set_path(path + np.sign(path) * self._lam())

    def step_and_attraction(self) -> tuple[Floats, Floats]:
        return self.states["delta"].copy(), self.states["lam"].copy()

    def _lam(self) -> Floats:
        return self.states["lam"].astype(self.dtype)[:, None, None]


class OLBI(_Thresholding):
    """Online linearised Bregman iteration: `W = soft(Z, lam)`."""

    def __init__(
        self,
        taps: int,
        delta: float,
        lam: float,
        *,
        weights: ArrayLike | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        super().__init__(taps, 1, weights, dtype, delta=delta, lam=lam)


class GSLMS(_Thresholding):
    """Group sparse LMS (Yu, Wei and Zheng, 2015), for microphones that share their active taps.

    With `S = soft(Z, lam)`, tap `i` of all microphones is `S_i max(1 - mu / ‖S_i‖, 0)`. So `mu` is
    a threshold here, one for all microphones, and the step size is `delta`.
    """

    mu = Parameter()

    def __init__(
        self,
        taps: int,
        delta: float,
        lam: float,
        mu: float,
        *,
        weights: ArrayLike | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        super().__init__(taps, 1, weights, dtype, delta=delta, lam=lam, mu=mu)

    def start(self) -> None:
        super().start()
        self._lines = self._layout.delay_lines(1, self.references, self.dtype)
        self._scratch = aligned_zeros((self.mics, 2, LANES), self.dtype)
        self._kept = aligned_zeros(max(256, 2048 // self.mics // LANES * LANES), self.dtype)

    def _run(self, reference: Floats, mic: Floats, sweep: int, rule: int) -> Floats:
        self._head = recursion.run_jointly(
            reference,
            mic,
            self._lanes,
            self._lines,
            self._head,
            self.states,
            rule == recursion.FROZEN,
            self.taps,
            self._scratch,
            self._kept,
        )
        return mic

    def get_path(self) -> Floats:
        return self._grown(super().get_path(), -1)

    def set_path(self, path: Floats) -> None:
        super().set_path(self._grown(path, 1))

    def _grown(self, path: Floats, sign: int) -> Floats:
        """Change each tap's norm across the microphones by `mu`, though not past zero."""
        norms = np.sqrt(np.einsum("mrt,mrt->rt", path, path))
        wanted = np.maximum(norms + sign * float(self.states["mu"][0]), 0)
        grown: Floats = path * np.divide(wanted, norms, out=norms, where=norms > 0)
        return grown
