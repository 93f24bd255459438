"""Stable settings for each published filter, and signals to run them on."""

import numpy as np

from rtlms import filters
from tests.filters import plain

NAMES = ["LMS", "NLMS", "ZA", "RZA", "GZA", "GRZA", "VPGZA", "VPGRZA", "OLBI", "GSLMS"]


def case(name, taps, group_size=5, references=1):
    """The plain loop and the keywords, for an input of unit variance."""
    mu = 0.3 / (taps * references + 4)
    attraction = {"mu": mu, "rho": mu * 1e-3}
    variable = {"group_size": group_size, "mu_max": mu, "noise_var": 1e-4, "input_var": 1.0}
    loop, keywords = {
        "LMS": (plain.fixed, {"mu": mu}),
        "NLMS": (plain.fixed, {"mu": 0.4, "delta": 0.5}),
        "ZA": (plain.fixed, attraction),
        "RZA": (plain.fixed, attraction | {"eps": 0.2}),
        "GZA": (plain.fixed, attraction | {"group_size": group_size}),
        "GRZA": (plain.fixed, attraction | {"group_size": group_size, "eps": 0.2}),
        "VPGZA": (plain.variable, variable),
        "VPGRZA": (plain.variable, variable | {"eps": 0.2}),
        "OLBI": (plain.thresholded, {"delta": mu, "lam": 5 * mu}),
        "GSLMS": (plain.thresholded, {"delta": mu, "lam": 2 * mu, "mu": 3 * mu}),
    }[name]
    return loop, {"taps": taps, **keywords}


def make(name, taps, group_size=5, references=1, **more):
    return getattr(filters, name)(**case(name, taps, group_size, references)[1] | more)


def signals(frames, taps, references=1, mics=1, seed=0):
    """A white reference, its echo with noise 0.01 strong, and the path, half of which is zero."""
    rng = np.random.default_rng(seed)
    path = rng.normal(size=(mics, references, taps)) / np.sqrt(taps)
    path[..., taps // 4 + 1 : 3 * taps // 4] = 0
    reference = rng.normal(size=(frames, references))
    mic = 0.01 * rng.normal(size=(frames, mics))
    for m, r in np.ndindex(mics, references):
        mic[:, m] += np.convolve(reference[:, r], path[m, r])[:frames]
    return reference, mic, path
