"""The modified discrete cosine transform (Princen and Bradley, 1986), with the window of Vorbis.

It is orthonormal: the first and the last frame have a straight outer edge.
"""

from functools import cache

import numpy as np
from scipy.fft import dct

from rtlms.arrays import Floats


@cache
def _window(hop: int) -> tuple[Floats, Floats]:
    angles = np.pi / 2 * np.sin(np.pi / 4 * (1 + (2 * np.arange(hop // 2) + 1) / hop)) ** 2
    return np.sin(angles), np.cos(angles)


def _fold(frames: Floats, sign: int) -> Floats:
    """Rotate each pair of samples that mirror each other in an edge between two frames."""
    half = frames.shape[-1] // 2
    (sin, cos), folded = _window(2 * half), frames.copy()
    after, before = frames[..., 1:, :half], frames[..., :-1, : half - 1 : -1]
    folded[..., 1:, :half] = sin * after + sign * cos * before
    folded[..., :-1, : half - 1 : -1] = sin * before - sign * cos * after
    return folded


def mdct(signal: Floats, hop: int) -> Floats:
    """(..., a multiple of the even `hop`) as (..., frames, hop frequencies)."""
    cells: Floats = dct(_fold(signal.reshape(*signal.shape[:-1], -1, hop), 1), 4, norm="ortho")
    return cells


def imdct(cells: Floats) -> Floats:
    return _fold(dct(cells, 4, norm="ortho"), -1).reshape(*cells.shape[:-2], -1)
