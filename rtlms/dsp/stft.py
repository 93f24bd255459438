"""Short-time spectra of frames that overlap by half."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import irfft, rfft

from rtlms.arrays import Floats, Spectrum


def stft(signal: Floats, window: Floats) -> Spectrum:
    """(..., samples) as (..., frames, bins). Samples past the last whole frame are left out."""
    frames = sliding_window_view(signal, len(window), axis=-1)[..., :: len(window) // 2, :]
    spectra: Spectrum = rfft(frames * window)
    return spectra


def overlap_add(spectra: Spectrum, window: Floats, samples: int) -> Floats:
    """(channels, frames, bins) as (channels, samples)."""
    frames, hop = irfft(spectra) * window, len(window) // 2
    signal, used = np.zeros((len(frames), samples), frames.dtype), frames.shape[1] * hop
    signal[:, :used] = frames[..., :hop].reshape(len(frames), used)
    signal[:, hop : hop + used] += frames[..., hop:].reshape(len(frames), used)
    return signal
