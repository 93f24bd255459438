"""What one interval's residual was made of, judged in hindsight by the weights learned since.

Each suspect is a set of signals on which the residual e = d - y is regressed:

    a changing gain    y, faded in and out over a few pieces of the interval
    distortion         the path's response to x², x³ and tanh x

The fit is made on every other band and scored on the rest, so chance explains nothing. If the
later weights do far better, e was echo that had not been learned yet.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fft import rfft
from rtlms.dsp.fir import convolve
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import clear, dot, extremes, smooth
from rtlms.tracking.interval import Interval
from rtlms.tracking.scoring import Scorer

GAIN_PIECES = 6
#: Bins in each of the alternating bands, and over which the weighting is smoothed.
FOLD_BINS, SMOOTH_BINS = 6, 9
RIDGE = 1e-4
_NEIGHBOURS = np.ones(SMOOTH_BINS)
#: Turning y down explains half of any wrong estimate. It is a change of gain only if it leaves at
#: most this share of the residual or of the microphone.
GAIN_LEAVES = 0.3
#: Weights are tried on an interval that is so much older, to see whether the path has changed.
OUTDATED_S = 3.0


class Causes(NamedTuple):
    """Powers over one interval."""

    residual: float  # by the weights from before it
    gain: float  # what that explains of the residual
    distortion: float
    later: float  # the residual by the later weights
    bent: float  # the share that distortion explains of what no change of gain does
    gained: float  # the residual when the estimate is given its best gain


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
                    for part, value in ((0, spectra[row, k].real), (1, spectra[row, k].imag)):
                        folds[0, row, count + part], folds[1, row, count + part] = (
                            value,
                            value * weight,
                        )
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


class _Regression:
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


@kernel(reorder=True)
def _distort(regressors: Floats, out: Floats) -> None:
    """The reference itself, and at a peak of 1: x² about its mean, 4 x for the tanh, and x³."""
    low, high = extremes(regressors)
    scale = np.float32(1 / (max(high, -low) + 1e-30))
    mean = np.float32(dot(regressors, regressors) * np.float64(scale) ** 2 / len(regressors))
    for n in range(len(regressors)):
        x = regressors[n] * scale
        out[0, n], out[1, n], out[2, n], out[3, n] = regressors[n], x * x - mean, 4 * x, x * x * x


def regress(
    mic: Floats, echo: Floats, present: Floats, regressors: Floats, weights: Floats, scorer: Scorer
) -> Causes:
    """`weights` are the later ones, (references, taps), and `regressors` what they would see."""
    inputs, n = np.empty((4, *regressors.shape), np.float32), GAIN_PIECES
    _distort(regressors.ravel(), inputs.reshape(4, -1))
    np.tanh(inputs[2], out=inputs[2])
    fit = _Regression(mic, echo, present, convolve(inputs, weights[None]), scorer)
    y, later, *_, e = np.eye(n + 5)[n - 1 :]
    heard, residual, left = fit.power(e + y), fit.power(e), fit.power(e + y - later)
    sets = (0, n), (0, n + 1), (n - 1, n + 4), (0, n + 4)
    gained, straight, distorted, both = (fit.left(*each) for each in sets)
    gain = residual - gained if gained < GAIN_LEAVES * max(residual, heard) else 0.0
    distortion = straight - both
    bent = max(distortion / (straight + 1e-60), -0.3)
    # A limiter's work looks like a change of gain too, but its harmonics give it away.
    if distorted < straight and distortion > 0.4 * straight:
        gain, distortion = 0.0, distortion + max(gain, 0.0)
    return Causes(residual, gain, distortion, left, bent, gained)


class Examiner:
    """Tries microphone `mic`'s present weights on earlier intervals."""

    def __init__(self, mic: int, scorer: Scorer) -> None:
        self._m, self._scorer = mic, scorer
        self._older: deque[tuple[Interval, float]] = deque()
        #: The frame at which the weights were last moved along the taps.
        self.shifted_at = 0

    def find_causes(self, then: Interval, now: Interval) -> Causes | None:
        if (regressors := self._regressors(then, now)) is None:
            return None
        mic, echo, present = (each[self._m] for each in (then.heard, then.echo, then.present))
        return regress(mic, echo, present, regressors, now.estimate.weights[self._m], self._scorer)

    def outdated(self, then: Interval, causes: Causes, now: Interval) -> float:
        """Keep `then`. Return how much more the weights leave of an old one than its own did.

        Weights that have only learned more leave less. Those of a path that has changed do not.
        """
        self._older.append((then, causes.gained))
        old, own, m = None, 0.0, self._m
        while self._older and self._older[0][0].stop < now.stop - OUTDATED_S * now.samplerate:
            old, own = self._older.popleft()
        if not old or (regressors := self._regressors(old, now)) is None:
            return 0.0
        echo, none = convolve(regressors, now.estimate.weights[m][None]), old.echo[:0]
        fit = _Regression(old.heard[m], echo[0], old.present[m], none, self._scorer)
        return fit.left(0, GAIN_PIECES) - own

    def _regressors(self, then: Interval, now: Interval) -> Floats | None:
        """What the present weights would have seen then, if that can be told."""
        timebase, taps = now.estimate.timebase, now.estimate.weights.shape[2]
        if timebase and max(now.steady_since, now.mic.start) <= then.start:
            return timebase.read(now.reference.read, then.start - taps + 1, then.stop)
        return then.regressors if then.stop > self.shifted_at else None
