"""The phase transform, applied to each moment and frequency of a signal:

    X / sqrt(|X|² + floors)

Correlating two such signals is GCC-PHAT (Knapp and Carter, 1976), with the difference that theirs
divides one long spectrum, so that loud moments still count for more than faint ones.
"""

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.fft_sizes import fast_size
from rtlms.dsp.stft import overlap_add, stft
from rtlms.dsp.work import Work, pieces

FRAME_S = 0.032
#: What is this far below its frequency's mean, or below the mean of all, is not lifted.
PAUSE_FLOOR = 0.03
BAND_FLOOR = 1e-5


def phase_transform(signal: Floats, samplerate: int) -> Work[Floats]:
    """Give each moment and frequency of (channels, frames) about the same power, keeping phases.

    A loud talker or a strong harmonic then counts for no more than the faint echo beside it.
    Both ends fade, so that they make no correlation peak of their own.
    """
    hop = fast_size(round(FRAME_S * samplerate / 2))
    if signal.shape[1] < 2 * hop:
        return np.zeros_like(signal)
    window = np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop)) ** 2
    yield signal.size / 8
    scale = np.maximum(signal.max(axis=1), -signal.min(axis=1))[:, None] + np.float32(1e-30)
    count, parts = signal.shape[1] // hop - 1, []
    mean = np.zeros((len(signal), 1, hop + 1), signal.dtype)
    for part in pieces(count, hop * len(signal)):
        span = slice(part.start * hop, (part.stop + 1) * hop)
        yield 2 * signal[:, span].size
        cells = stft(signal[:, span] / scale, window)
        parts.append((span, cells, power := cells.real**2 + cells.imag**2))
        mean += power.sum(axis=1, keepdims=True) / count
    floors = PAUSE_FLOOR * mean + BAND_FLOOR * mean.mean(axis=2, keepdims=True) + 1e-30
    even = np.zeros(signal.shape, signal.dtype)
    while parts:
        span, cells, power = parts.pop()
        yield 2 * even[:, span].size
        cells *= (power + floors) ** -0.5
        even[:, span] += overlap_add(cells, np.sqrt(window), span.stop - span.start)
    return even
