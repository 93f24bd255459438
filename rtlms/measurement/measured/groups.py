"""The group penalty: a variance for each few milliseconds and band of the path.

The variances are those that make the data most likely, as in sparse Bayesian learning (Tipping,
2001), by Fisher scoring. One coefficient says little of its own variance, so neighbours pool.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats

BAND_RATIO = 2 ** (1 / 3)
#: The variances are refined three times, each over so many groups and bands either way: the decay
#: of the octave, the reflections that all bands share, and each band's own modes. A refinement
#: counts for half when it rests on the last number of known coefficients.
POOLS = ((10, 2, 2.0), (0, 30, 16.0), (12, 0, 6.0))
#: One refinement lowers a variance to no less than this share.
FALL = 0.2
#: Nor does it fall below this share of its noise, from where it could not rise again.
LEAST_KNOWN = 0.02


@cache
def _band_starts(frequencies: int) -> NDArray[np.intp]:
    """Thirds of an octave, or single frequencies where those are wider."""
    return np.unique((frequencies / BAND_RATIO ** np.arange(1, 40)).astype(np.intp))


def _pooled(values: Floats, groups: int, bands: int) -> Floats:
    """Sums of (references, groups, bands) under a triangle."""
    places = np.arange(values.shape[2])
    across = values @ np.maximum(1 - np.abs(places - places[:, None]) / (bands + 1), 0)
    total: Floats = across.copy()
    for by in range(1, groups + 1):
        share = 1 - by / (groups + 1)
        total[:, by:] += share * across[:, :-by]
        total[:, :-by] += share * across[:, by:]
    return total


def reweighted(variance: Floats, cells: Floats, precisions: Floats) -> Floats:
    """New variances v from the MDCT c of the path that the old ones gave.

    With n the noise of a coefficient, `precisions` has q = 1 / (v + n) for each level of the
    spectrum's fine structure. An unbiased estimate of a group's variance is

        v + Σ (c² / v² - q) / Σ q²
    """
    starts = _band_starts(variance.shape[2])
    widths, old = np.diff(starts, append=variance.shape[2]), variance[..., starts]
    terms = (cells / variance) ** 2 - precisions.mean(axis=0), (precisions**2).mean(axis=0)
    excess, weight = (np.add.reduceat(each, starts, axis=2) for each in terms)
    noise = np.maximum(np.sqrt(widths / weight) - old, 0)
    # Where the noise would hide even the best known band, all that shows has leaked in from others.
    best = (old * (old / (old + noise)) ** 4).max(axis=(1, 2), keepdims=True)
    estimate = np.where(noise > best, old, old + excess / weight)
    widest = POOLS[0][:2]
    new = np.exp(_pooled(np.log(old), *widest) / _pooled(np.ones_like(old), *widest))
    for groups, bands, half in POOLS:
        known = widths * (new / (new + noise)) ** 2
        change = _pooled(known * (estimate / new - 1), groups, bands)
        new *= np.maximum(1 + change / (_pooled(known, groups, bands) + half), FALL)
    new = np.maximum(new, np.minimum(LEAST_KNOWN * noise, old))
    new = np.where(noise > best, np.minimum(new, np.maximum(best, old)), new)
    return np.repeat(new, widths, axis=2)
