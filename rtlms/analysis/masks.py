"""Stretches of true frames."""

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


def runs(mask: Mask) -> list[tuple[int, int]]:
    """The start and the stop of each run of true frames."""
    framed = np.zeros(len(mask) + 2, bool)
    framed[1:-1] = mask
    edges = (framed[1:] != framed[:-1]).nonzero()[0].tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def widened(mask: Mask, before: int, after: int) -> Mask:
    """True from so many frames before each true one to so many after it."""
    wider = np.zeros(len(mask), bool)
    for start, stop in runs(mask):
        wider[max(start - before, 0) : stop + after] = True
    return wider


def bridged(mask: Mask, longest: int, barred: Mask | None = None) -> Mask:
    """With the gaps filled that are no longer than this and hold no `barred` frame."""
    filled = mask.copy()
    for start, stop in runs(~mask):
        if start > 0 and stop < len(mask) and stop - start <= longest:
            filled[start:stop] = barred is None or not barred[start:stop].any()
    return filled
