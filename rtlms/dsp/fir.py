"""Fixed FIR filters: directly, at the full rate of the vector unit, or through spectra."""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fft import add_correlation, forward, inverse
from rtlms.dsp.fft_sizes import fast_size
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import clear, copy
from rtlms.dsp.simd import LANES, load, store, zeros
from rtlms.dsp.work import Work, pieces

#: Outputs are made this many at a time, so arrays need that much room past the last one.
CHUNK = 8 * LANES
#: A path is convolved in this many parts, which with their signals are transformed together.
PARTS = 2


@kernel
def _convolve(
    signals: Floats, weights: Floats, rows: Floats, spectra: Spectrum, out: Floats
) -> None:
    """By correlating each part of a path, back to front, with the signal under it."""
    (mics, references, taps), count = weights.shape, len(signals)
    part, each = -(-taps // PARTS), references * PARTS
    clear(rows)
    for n in range(each):
        lag = n % PARTS * part
        length = min(part, taps - lag)
        for signal in range(count):
            copy(signals[signal, n // PARTS, taps - lag - length :], rows[signal * each + n])
        for m in range(mics):
            lags, row = weights[m, n // PARTS, lag:], rows[(count + m) * each + n]
            for k in range(length):
                row[k] = lags[np.uint64(length - 1 - k)]
    sums = spectra[(count + mics) * each :]
    forward(rows[: (count + mics) * each], spectra[: (count + mics) * each])
    clear(sums)
    for row in range(len(sums)):
        for n in range(each):
            path = spectra[(count + row % mics) * each + n]
            add_correlation(spectra[row // mics * each + n], path, sums[row])
    inverse(sums, rows[: len(sums)])
    for row in range(len(sums)):
        copy(rows[row], out[row])


def convolve(reference: Floats, weights: Floats) -> Floats:
    """The echo, (mics, frames), of a reference that starts with the taps - 1 frames before it.

    `weights` are (mics, references, taps). A stack of references gives their echoes, in turn.
    """
    (mics, references, taps), length = weights.shape, reference.shape[-1]
    signals = np.ascontiguousarray(reference, np.float32).reshape(-1, references, length)
    frames, count = length - taps + 1, len(signals)
    size = 16 * fast_size((frames + taps // PARTS) // 16 + 1)  # factors of two are the quickest
    rows = np.empty(((count + mics) * references * PARTS + count * mics, size), np.float32)
    spectra = np.empty((len(rows), size // 2 + 1), np.complex64)
    echo = np.empty((count * mics, frames), np.float32)
    _convolve(signals, np.ascontiguousarray(weights, np.float32), rows, spectra, echo)
    return echo


def convolve_long(reference: Floats, weights: Floats) -> Work[Floats]:
    """`convolve` for seconds of sound."""
    (mics, references, taps), length = weights.shape, reference.shape[1]
    echo = np.empty((mics, length - taps + 1), np.float32)
    for span in pieces(echo.shape[1]):
        yield (mics + 1) * references * (span.stop - span.start + taps / 2)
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
