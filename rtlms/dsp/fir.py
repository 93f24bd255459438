"""Fixed FIR filters: directly, at the full rate of the vector unit, or through spectra."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
from rtlms.dsp.simd import LANES, load, store, zeros
from rtlms.dsp.work import Work, pieces

#: Outputs are made this many at a time, so arrays need that much room past the last one.
CHUNK = 8 * LANES
#: A path is convolved in this many parts, as so many short spectra take the time of one.
PARTS = 4


def convolve(reference: Floats, weights: Floats) -> Floats:
    """The echo, (mics, frames), of a reference that starts with the taps - 1 frames before it."""
    (mics, references, taps), length = weights.shape, reference.shape[1]
    frames, part = length - taps + 1, -(-taps // PARTS)
    size = next_fast_len(frames + part - 1, real=True)
    rows = np.zeros((mics + 1, references, PARTS, size), np.float32)
    for n, lag in enumerate(range(0, taps, part)):
        count = min(part, taps - lag)
        rows[:mics, :, n, :count] = weights[..., lag : lag + count]
        played = reference[:, taps - lag - count : length - lag]
        rows[mics, :, n, part - count : part + frames - 1] = played
    spectra = rfft(rows).reshape(mics + 1, references * PARTS, -1)
    echo: Floats = irfft((spectra[:mics] * spectra[mics]).sum(axis=1), size)
    return echo[:, part - 1 : part - 1 + frames]


def convolve_long(reference: Floats, weights: Floats) -> Work[Floats]:
    """`convolve` for seconds of sound."""
    (mics, references, taps), length = weights.shape, reference.shape[1]
    echo = np.empty((mics, length - taps + 1), np.float32)
    for span in pieces(echo.shape[1]):
        yield (mics + 1) * references * (PARTS * (span.stop - span.start) + taps) / 2
        echo[:, span] = convolve(reference[:, span.start : span.stop + taps - 1], weights)
    return echo


@kernel
def correlate(signal: Floats, first: int, taps: Floats, out: Floats, count: int) -> None:
    """Set `out[n]` to the sum of `taps[k] * signal[first + n + k]`, for `count` values of n.

    `taps` holds a whole number of vectors. Each output is summed in one fixed order, whatever
    `first` and `count` are.
    """
    for n in range(0, count, CHUNK):
        y0 = y1 = y2 = y3 = y4 = y5 = y6 = y7 = zeros(out)
        for phase in range(LANES):  # taps a vector apart see the same inputs, a vector later
            at = first + n + phase
            x0, x1 = load(signal, at), load(signal, at + LANES)
            x2, x3 = load(signal, at + 2 * LANES), load(signal, at + 3 * LANES)
            x4, x5 = load(signal, at + 4 * LANES), load(signal, at + 5 * LANES)
            x6 = load(signal, at + 6 * LANES)
            for k in range(0, taps.size, LANES):
                tap, x7 = taps[k + phase], load(signal, at + k + 7 * LANES)
                y0, y1, y2, y3 = y0 + x0 * tap, y1 + x1 * tap, y2 + x2 * tap, y3 + x3 * tap
                y4, y5, y6, y7 = y4 + x4 * tap, y5 + x5 * tap, y6 + x6 * tap, y7 + x7 * tap
                x0, x1, x2, x3, x4, x5, x6 = x1, x2, x3, x4, x5, x6, x7
        store(out, n, y0)
        store(out, n + LANES, y1)
        store(out, n + 2 * LANES, y2)
        store(out, n + 3 * LANES, y3)
        store(out, n + 4 * LANES, y4)
        store(out, n + 5 * LANES, y5)
        store(out, n + 6 * LANES, y6)
        store(out, n + 7 * LANES, y7)
