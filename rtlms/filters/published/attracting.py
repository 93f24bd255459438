"""LMS and its zero-attracting kin: `w += mu e u - rho a`, with `a` from before the update.

Groups are runs of `group_size` taps from lag 0 within each path, and the last may be short.
Every filter also takes initial `weights` and a `dtype`. Each microphone adapts by itself.
"""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from rtlms.filters.published import recursion
from rtlms.filters.published.lanes import LaneFilter, Parameter

DEFAULT_EPS = 0.1


class LMS(LaneFilter):
    """Least mean squares: `w += mu e u`."""

    mu = Parameter()

    def __init__(
        self,
        taps: int,
        mu: float,
        *,
        weights: ArrayLike | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        super().__init__(taps, 1, weights, dtype, mu=mu)


class NLMS(LaneFilter):
    """Normalised LMS: `w += mu e u / (u·u + delta)`. It converges for `mu` below 2."""

    _rule = recursion.NORMALISED
    mu, delta = Parameter(), Parameter(may_be_zero=False)

    def __init__(
        self,
        taps: int,
        mu: float,
        delta: float = 1e-6,
        *,
        weights: ArrayLike | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        super().__init__(taps, 1, weights, dtype, mu=mu, delta=delta)


class ZA(LaneFilter):
    """Zero-attracting LMS: `a = sign(w)`."""

    _sweep = recursion.TAPS
    mu, rho = Parameter(), Parameter()

    def __init__(
        self,
        taps: int,
        mu: float,
        rho: float,
        *,
        weights: ArrayLike | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        super().__init__(taps, 1, weights, dtype, mu=mu, rho=rho)


class RZA(LaneFilter):
    """Reweighted zero-attracting LMS: `a = sign(w) / (|w| + eps)`."""

    _sweep = recursion.TAPS
    mu, rho, eps = Parameter(), Parameter(), Parameter(may_be_zero=False)

    def __init__(
        self,
        taps: int,
        mu: float,
        rho: float,
        eps: float = DEFAULT_EPS,
        *,
        weights: ArrayLike | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        super().__init__(taps, 1, weights, dtype, mu=mu, rho=rho, eps=eps)


class GZA(LaneFilter):
    """Group zero-attracting LMS: `a_j = w_j / ‖w_j‖`."""

    _sweep = recursion.GROUPS
    mu, rho = Parameter(), Parameter()

    def __init__(
        self,
        taps: int,
        group_size: int,
        mu: float,
        rho: float,
        *,
        weights: ArrayLike | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        super().__init__(taps, group_size, weights, dtype, mu=mu, rho=rho)


class GRZA(LaneFilter):
    """Group reweighted zero-attracting LMS: `a_j = w_j / (‖w_j‖ (‖w_j‖ + eps))`."""

    _sweep = recursion.GROUPS
    mu, rho, eps = Parameter(), Parameter(), Parameter(may_be_zero=False)

    def __init__(
        self,
        taps: int,
        group_size: int,
        mu: float,
        rho: float,
        eps: float = DEFAULT_EPS,
        *,
        weights: ArrayLike | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        super().__init__(taps, group_size, weights, dtype, mu=mu, rho=rho, eps=eps)


class _Variable(LaneFilter):
    """Chooses `mu` and `rho` each sample. A variance that is None is estimated."""

    _sweep, _rule = recursion.GROUPS, recursion.VARIABLE
    mu, rho, mu_max = Parameter(), Parameter(), Parameter()
    noise_var = Parameter(may_be_none=True)
    input_var = Parameter(may_be_zero=False, may_be_none=True)

    def start(self) -> None:
        super().start()
        self.mu, self.states["msd"] = self.mu_max, 1.0


class VPGZA(_Variable):
    """GZA with variable parameters (Jin, Chen, Richard and Chen, 2018)."""

    def __init__(
        self,
        taps: int,
        group_size: int,
        mu_max: float,
        noise_var: float | None = None,
        input_var: float | None = None,
        *,
        weights: ArrayLike | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        variances = {"noise_var": noise_var, "input_var": input_var}
        super().__init__(taps, group_size, weights, dtype, mu_max=mu_max, **variances)
        self.mu = mu_max


class VPGRZA(_Variable):
    """GRZA with variable parameters (Jin, Chen, Richard and Chen, 2018)."""

    eps = Parameter(may_be_zero=False)

    def __init__(
        self,
        taps: int,
        group_size: int,
        mu_max: float,
        noise_var: float | None = None,
        input_var: float | None = None,
        eps: float = DEFAULT_EPS,
        *,
        weights: ArrayLike | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        variances = {"noise_var": noise_var, "input_var": input_var}
        super().__init__(taps, group_size, weights, dtype, mu_max=mu_max, eps=eps, **variances)
        self.mu = mu_max
