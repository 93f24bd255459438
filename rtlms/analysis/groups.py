"""Which groups of a path's taps can be told from zero."""

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats


def active_groups(path: Floats, response_error: Floats, size: int) -> NDArray[np.bool_]:
    """Those of (mics, references, taps) that stand clear of its error, or near the loudest."""
    noise = np.median(response_error, axis=1)[:, None, None] / path.shape[2]
    starts = np.arange(0, path.shape[2], size)
    levels = np.add.reduceat(np.square(path, dtype=float), starts, axis=2) / size
    active: NDArray[np.bool_] = levels > np.minimum(
        2 * noise, 0.01 * levels.max(axis=(1, 2), keepdims=True)
    )
    return active
