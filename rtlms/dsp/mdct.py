"""The modified discrete cosine transform (Princen and Bradley, 1986), with the window of Vorbis.

It is orthonormal: the first and the last frame have a straight outer edge.
"""

from functools import cache

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.fft import dct4
from rtlms.dsp.jit import kernel


@cache
def _window(hop: int) -> tuple[Floats, Floats]:
    angles = np.pi / 2 * np.sin(np.pi / 4 * (1 + (2 * np.arange(hop // 2) + 1) / hop)) ** 2
    return np.sin(angles), np.cos(angles)


@kernel
def _fold(frames: Floats, sin: Floats, cos: Floats, sign: int) -> None:
    """Rotate each pair of samples that mirror each other in an edge between two frames."""
    for channel in range(len(frames)):
        for j in range(1, frames.shape[1]):
            later, earlier = frames[channel, j], frames[channel, j - 1]
            for n in range(len(sin)):
                mirrored = np.uint64(len(earlier) - 1 - n)
                after, before = later[n], earlier[mirrored]
                later[n] = sin[n] * after + sign * cos[n] * before
                earlier[mirrored] = sin[n] * before - sign * cos[n] * after


def mdct(signal: Floats, hop: int) -> Floats:
    """(..., a multiple of the even `hop`) as (..., frames, frequencies), in double precision."""
    frames = np.array(signal, float, order="C").reshape(-1, signal.shape[-1] // hop, hop)
    _fold(frames, *_window(hop), 1)
    return dct4(frames).reshape(*signal.shape[:-1], -1, hop)


def imdct(cells: Floats) -> Floats:
    frames = dct4(cells).reshape(-1, *cells.shape[-2:])
    _fold(frames, *_window(cells.shape[-1]), -1)
    return frames.reshape(*cells.shape[:-2], -1)
