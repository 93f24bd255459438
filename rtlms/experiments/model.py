"""The transient model of Jin, Chen, Richard and Chen (2018): a learning curve with no simulation.

For a white Gaussian input that is independent of the weights, the paper gives

    msd += mu² g + rho² h + 2 mu rho l - 2 mu r1 - 2 rho r2

and leaves the expectations `h`, `l` and `r2` of the attractor open. Here the recursion runs for
each group, beside that of the mean weights, and a group's weights are taken to be Gaussian about
their mean, with one variance for all its taps. That leaves two variables to integrate over: the
weights' part along their mean, and the length of the rest.
"""

import math

import numpy as np
from numpy.polynomial import hermite_e, legendre
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaincinv, ndtr

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
from rtlms.errors import UsageError
from rtlms.filters.base import DivergenceError, check_count

_ALONG_NODES, _ACROSS_NODES = 24, 7
#: The integral along the mean covers this many standard deviations either way.
_REACH = 6.0


def predict_msd(
    paths: ArrayLike,
    frames: int,
    *,
    mu: float,
    noise_var: float,
    input_var: float = 1.0,
    rho: float = 0.0,
    group_size: int = 1,
    eps: float | None = None,
) -> Floats:
    """The MSD after each update, from weights of zero.

    `paths` is one path, or (systems, taps) for several that each last `frames`. The filter is LMS
    with `rho` 0, GZA with no `eps` and GRZA with one; groups of one tap make these ZA and RZA.
    """
    systems = np.array(paths, float, ndmin=2)
    numbers = np.array([mu, rho, 1.0 if eps is None else eps, input_var, noise_var], float)
    if systems.ndim > 2 or not systems.size or not np.isfinite(systems).all():
        raise UsageError(f"The paths are {systems.shape}, or not finite.\nGive (systems, taps).")
    if not (np.isfinite(numbers) & (numbers >= 0)).all() or eps == 0:
        raise UsageError(
            "A parameter is out of range.\nGive finite ones, none negative, eps above 0."
        )
    taps = systems.shape[1]
    if mu * input_var * (taps + 2) >= 2:
        raise DivergenceError(
            f"The model diverges with mu = {mu:g}.\n"
            f"Give less than {2 / (input_var * (taps + 2)):.3g}."
        )
    edges = np.r_[np.arange(0, taps, check_count("group_size", group_size)), taps]
    # The squared length across the mean is chi-squared; its nodes are Gauss-Hermite's quantiles.
    normal, across_weights = hermite_e.hermegauss(_ACROSS_NODES)
    freedom = np.diff(edges)[:, None] - 1
    across = np.where(freedom, 2 * gammaincinv(np.maximum(freedom, 1) / 2, ndtr(normal)), 0.0)
    msd = np.empty((len(systems), check_count("frames", frames)))
    mean, variances = np.zeros(taps), np.zeros(len(freedom))
    along, weights = (
        np.array(legendre.leggauss(_ALONG_NODES)),
        across_weights / across_weights.sum(),
    )
    settings = float(mu), float(rho), float(eps or 0), float(input_var), float(noise_var)
    for path, curve in zip(systems, msd, strict=True):
        _recur(path.copy(), edges, settings, along, across, weights, mean, variances, curve)
    return msd.ravel()


@kernel(inline=True, reorder=True)
def _expectations(
    length: float, variance: float, eps: float, along: Floats, across: Floats, weights: Floats
) -> tuple[float, float, float]:
    """E[a] along the mean, E[a·a] and E[a·(w - mean)], for a mean of the given length."""
    if variance <= 0:
        strength = 0.0 if length == 0 else 1 / (length + eps) if eps else 1.0
        return strength, strength * strength, 0.0
    spread = math.sqrt(variance)
    # The attractor jumps at zero, so the negative half is folded onto the positive one.
    low, high = max(length - _REACH * spread, 0.0), length + _REACH * spread
    mass = mean = square = moment = 0.0
    for node in range(along.shape[1]):
        x = low + (high - low) * (along[0, node] + 1) / 2
        ahead = along[1, node] * math.exp(-((x - length) ** 2) / (2 * variance))
        behind = along[1, node] * math.exp(-((x + length) ** 2) / (2 * variance))
        mass += ahead + behind
        for other in range(weights.size):
            norm = math.sqrt(x * x + variance * across[other])
            strength = 1 / (norm + eps) if eps else 1.0
            pull = weights[other] * (ahead - behind) * strength * x / norm
            mean += pull
            square += weights[other] * (ahead + behind) * strength * strength
            moment += weights[other] * (ahead + behind) * strength * norm - pull * length
    return mean / mass, square / mass, moment / mass


@kernel
def _recur(
    path: Floats,
    edges: NDArray[np.int64],
    settings: tuple[float, float, float, float, float],
    along: Floats,
    across: Floats,
    weights: Floats,
    mean: Floats,
    variances: Floats,
    curve: Floats,
) -> None:
    """Fill `curve`, and move the mean weights and each group's variance on."""
    mu, rho, eps, input_var, noise_var = settings
    msd = 0.0
    for group in range(variances.size):
        for tap in range(edges[group], edges[group + 1]):
            msd += (mean[tap] - path[tap]) ** 2 + variances[group]
    for frame in range(curve.size):
        following = 0.0
        for group in range(variances.size):
            taps, variance = range(edges[group], edges[group + 1]), variances[group]
            size = edges[group + 1] - edges[group]
            length = bias = overshoot = 0.0
            for tap in taps:
                length += mean[tap] ** 2
                bias += (mean[tap] - path[tap]) ** 2
                overshoot += mean[tap] * (mean[tap] - path[tap])
            length, own = math.sqrt(length), bias + size * variance
            pull = h = r2 = 0.0
            if rho:
                pull, h, r2 = _expectations(length, variance, eps, along, across[group], weights)
                pull = pull / length if length else 0.0  # E[a] is this times the mean
                r2 += pull * overshoot
            g = input_var * (size * noise_var + input_var * (2 * own + size * msd))
            r1, ell = input_var * own, input_var * r2
            own += mu * mu * g + rho * rho * h + 2 * (mu * rho * ell - mu * r1 - rho * r2)
            bias = 0.0
            for tap in taps:
                mean[tap] += mu * input_var * (path[tap] - mean[tap]) - rho * pull * mean[tap]
                bias += (mean[tap] - path[tap]) ** 2
            variances[group] = max(own - bias, 0.0) / size
            following += own
        msd = curve[frame] = following
