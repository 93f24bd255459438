"""Short-time spectra of frames that overlap by half, in single precision."""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fft import forward, inverse
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import clear, copy

#: So many frames are transformed at a time, which stay in the processor's cache.
_FRAMES = 8


@kernel
def _analyse(signal: Floats, margin: int, window: Floats, frames: Floats, out: Spectrum) -> None:
    size = len(window)
    for first in range(0, len(out), len(frames)):
        count = min(len(frames), len(out) - first)
        for j in range(count):
            start = (first + j) * (size // 2) - margin
            lacking, samples = max(-start, 0), signal[max(start, 0) : start + size]
            if len(samples) < size:
                clear(frames[j])
            frame, taper = frames[j, lacking:], window[lacking:]
            for n in range(len(samples)):
                frame[n] = samples[n] * taper[n]
        forward(frames[:count], out[first : first + count])


@kernel
def _synthesise(
    spectra: Spectrum,
    gains: Floats,
    margin: int,
    window: Floats,
    scaled: Spectrum,
    frames: Floats,
    out: Floats,
) -> None:
    size = len(window)
    for first in range(0, len(spectra), len(frames)):
        count = min(len(frames), len(spectra) - first)
        copy(spectra[first:], scaled)
        for j in range(count if len(gains) else 0):
            cells, row = scaled[j], gains[first + j]
            for k in range(len(cells)):
                cells[k] = np.complex64(complex(cells[k].real * row[k], cells[k].imag * row[k]))
        inverse(scaled[:count], frames[:count])
        for j in range(count):
            start = (first + j) * (size // 2) - margin
            lacking, samples = max(-start, 0), out[max(start, 0) : start + size]
            frame, taper = frames[j, lacking:], window[lacking:]
            for n in range(len(samples)):
                samples[n] += frame[n] * taper[n]


def stft(signal: Floats, window: Floats, margin: int = 0) -> Spectrum:
    """(..., samples) as (..., frames, bins). Samples past the last whole frame are left out.

    The signal is taken to have `margin` zeros at both ends, up to half a frame.
    """
    hop, taper = len(window) // 2, np.asarray(window, np.float32)
    count = max((signal.shape[-1] + 2 * margin) // hop - 1, 0)
    spectra = np.empty((*signal.shape[:-1], count, hop + 1), np.complex64)
    frames = np.empty((_FRAMES, 2 * hop), np.float32)
    for at in np.ndindex(signal.shape[:-1]):
        _analyse(np.ascontiguousarray(signal[at], np.float32), margin, taper, frames, spectra[at])
    return spectra


def overlap_add(
    spectra: Spectrum, window: Floats, samples: int, margin: int = 0, gains: Floats | None = None
) -> Floats:
    """(channels, frames, bins) as (channels, samples), after any gains of (frames, bins)."""
    signal, taper = np.zeros((len(spectra), samples), np.float32), np.asarray(window, np.float32)
    scaled = np.empty((_FRAMES, spectra.shape[2]), np.complex64)
    frames = np.empty((_FRAMES, len(window)), np.float32)
    gains = frames[:0] if gains is None else gains
    for cells, out in zip(spectra, signal, strict=True):
        _synthesise(cells, gains, margin, taper, scaled, frames, out)
    return signal
