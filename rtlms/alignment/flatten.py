"""Evening out a signal over time and frequency, before it is correlated with another."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import irfft, next_fast_len, rfft

from rtlms.arrays import Floats

FRAME_S = 0.032
#: What is this far below its frequency's mean, or below the mean of all, is not lifted.
PAUSE_FLOOR = 0.03
BAND_FLOOR = 1e-5


def flatten(signal: Floats, samplerate: int) -> Floats:
    """Give each moment and frequency of (channels, frames) about the same power, keeping phases.

    A loud talker or a strong harmonic then counts for no more than the faint echo beside it.
    Both ends fade, so that they make no correlation peak of their own.
    """
    hop = next_fast_len(round(FRAME_S * samplerate / 2), real=True)
    channels, frames = signal.shape
    if frames < 2 * hop:
        return np.zeros_like(signal)
    window = np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop)) ** 2
    scaled = signal / (np.abs(signal).max(axis=1, keepdims=True) + np.float32(1e-30))
    cells = rfft(sliding_window_view(scaled, 2 * hop, axis=1)[:, ::hop] * window)
    power = cells.real**2 + cells.imag**2
    mean = power.mean(axis=1, keepdims=True)
    power += PAUSE_FLOOR * mean + BAND_FLOOR * mean.mean(axis=2, keepdims=True) + 1e-30
    cells *= power**-0.5
    pieces = irfft(cells) * np.sqrt(window)
    out, used = np.zeros_like(signal), pieces.shape[1] * hop
    out[:, :used] = pieces[..., :hop].reshape(channels, used)
    out[:, hop : hop + used] += pieces[..., hop:].reshape(channels, used)
    return out
