"""Weighted least squares on an interval's spectra, of the residual e on some signals S:

    c = (S' W S)⁻¹ S' W e        left = |e - S c|²

W evens out the frequencies. The fit is made on every other band and scored on the rest, so chance
explains nothing.
"""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fft import rfft
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import clear, dot, smooth
from rtlms.tracking.scoring import Scorer

GAIN_PIECES = 6
#: Bins in each of the alternating bands, and over which the weighting is smoothed.
FOLD_BINS, SMOOTH_BINS = 6, 9
RIDGE = 1e-4
_NEIGHBOURS = np.ones(SMOOTH_BINS)


@kernel(reorder=True)
def _frames(
    echo: Floats, others: Floats, mic: Floats, present: Floats, window: Floats, out: Floats
) -> None:
    """The estimate under each piece's fade but the last, and then whole, which spans the same.

    Then come the other signals, and last the residual.
    """
    first, pace = len(echo) - len(window), np.float32((GAIN_PIECES - 1) / (len(echo) - 1))
    y, d, there, one = echo[first:], mic[first:], present[first:], np.float32(1)
    clear(out)
    for row in range(len(out) - 1):
        signal = y if row < GAIN_PIECES else others[row - GAIN_PIECES, first:]
        slope = np.float32(row < GAIN_PIECES - 1)
        for n in range(len(window)):
            fade = one - slope * abs(np.float32(np.int32(first + n)) * pace - np.float32(row))
            out[row, n] = max(fade, one - one) * signal[n] * there[n] * window[n]
    for n in range(len(window)):
        out[-1, n] = (d[n] - y[n]) * there[n] * window[n]


@kernel(reorder=True)
def _products(spectra: Spectrum, room: Floats, folds: Floats, out: Floats) -> None:
    """`out[fold]` gets the products of all rows over that fold's bins: plain, and weighted."""
    rows, bins = spectra.shape
    for k in range(bins):
        e, y = np.complex128(spectra[-1, k]), np.complex128(spectra[0, k])
        room[0, k] = e.real**2 + e.imag**2 + 0.03 * (y.real**2 + y.imag**2)
    smooth(room[0], _NEIGHBOURS, room[1])
    for fold in range(2):
        count = 0
        for k in range(bins):
            if k // FOLD_BINS % 2 == fold:
                weight = 1 / (room[1, k] + 1e-30)
                for row in range(rows):
                    real, imag = spectra[row, k].real, spectra[row, k].imag
                    folds[0, row, count], folds[0, row, count + 1] = real, imag
                    folds[1, row, count], folds[1, row, count + 1] = weight * real, weight * imag
                count += 2
        for a in range(rows):
            for b in range(a + 1):
                for kind in range(2):
                    product = dot(folds[kind, a, :count], folds[0, b])
                    out[fold, kind, a, b] = out[fold, kind, b, a] = product


@kernel
def _left(products: Floats, first: int, stop: int, room: Floats) -> float:
    """The energy of the last row that these leave: fitted on one fold, scored on the other."""
    size, left = stop - first, 0.0
    for fold in range(2):
        plain, weighted = products[fold, 0], products[1 - fold, 1]
        for i in range(size):
            for j in range(size):
                room[i, j] = weighted[first + i, first + j]
            room[i, i], room[i, size] = (1 + RIDGE) * room[i, i] + 1e-40, weighted[first + i, -1]
        for i in range(size):  # Gauss-Jordan elimination, which needs no pivots here
            for j in range(size):
                factor = room[j, i] / room[i, i] if j != i else 0.0
                for k in range(size + 1):
                    room[j, k] -= factor * room[i, k]
        left += plain[-1, -1]
        for i in range(size):
            c = room[i, size] / room[i, i]
            left -= 2 * c * plain[-1, first + i]
            for j in range(size):
                left += c * plain[first + i, first + j] * room[j, size] / room[j, j]
    return left


class Regression:
    """Of an interval's residual on its faded estimate and on `others`, which are the next rows."""

    def __init__(
        self, mic: Floats, echo: Floats, present: Floats, others: Floats, scorer: Scorer
    ) -> None:
        rows, self._bins = GAIN_PIECES + len(others) + 1, scorer.bins
        frames = np.empty((rows, scorer.size), np.float32)
        _frames(echo, others, mic, present, scorer.window, frames)
        self._products, self._room = np.empty((2, 2, rows, rows)), np.empty((rows, rows))
        folds = np.empty((2, rows, scorer.bins + 2 * FOLD_BINS))
        _products(rfft(frames), np.empty((2, scorer.bins)), folds, self._products)

    def left(self, first: int, stop: int) -> float:
        """The power that these rows leave, cross-validated."""
        return _left(self._products, first, stop, self._room) / self._bins

    def power(self, gains: Floats) -> float:
        """Of the sum of the rows at these gains."""
        return float(gains @ (self._products[0, 0] + self._products[1, 0]) @ gains) / self._bins
