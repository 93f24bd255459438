"""A jump in the delay, found by looking for the known echo elsewhere in the microphone."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from rtlms.alignment.flatten import flatten
from rtlms.arrays import Floats

#: Lags that are compared closely. Voiced speech also fits a pitch period away.
CANDIDATES = 3


def find_jump(echo: Floats, mic: Floats, lowest: int, samplerate: int) -> tuple[float, float]:
    """How many samples later than `echo` the microphone fits it best, and how well, up to 1.

    `echo` is longer by the span of jumps to search: it ends `lowest` frames before `mic` does.
    """
    frames, span = len(mic), len(echo) - len(mic)
    size = next_fast_len(len(echo), real=True)
    expected, heard = (rfft(flatten(each[None], samplerate)[0], size) for each in (echo, mic))
    heights = irfft(expected * heard.conj(), size)[span::-1]
    fits = []
    for _ in range(CANDIDATES):
        lag = int(heights.argmax())
        heights[max(lag - 4, 0) : lag + 5] = -np.inf
        fit, fraction = _fit(echo[span - lag :][:frames], mic)
        fits.append((fit, lowest + lag + fraction))
    fit, jump = max(fits)
    return jump, fit


def _fit(echo: Floats, mic: Floats) -> tuple[float, float]:
    """The agreement of phases where both are about as loud, and the fraction of a sample left."""
    window = np.hanning(len(mic))
    expected, heard = rfft(echo * window), rfft(mic * window)
    cross = heard * expected.conj() / (np.abs(heard) ** 2 + np.abs(expected) ** 2 + 1e-60)
    cross *= np.abs(cross)
    turns, fraction = np.linspace(0, np.pi, len(cross)), 0.0
    for _ in range(2):
        turned = cross * np.exp(1j * turns * fraction)
        curvature = np.abs(turned) @ turns**2 + 1e-60
        fraction = float(np.clip(fraction - turned.imag @ turns / curvature, -1, 1))
    turned = cross * np.exp(1j * turns * fraction)
    return float(turned.real.sum() / (np.abs(cross).sum() + 1e-60)), fraction
