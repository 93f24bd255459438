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
from rtlms.dsp.fir import convolve
from rtlms.tracking.interval import Interval
from rtlms.tracking.scoring import Scorer

GAIN_PIECES = 6
#: Bins in each of the alternating bands, and over which the weighting is smoothed.
FOLD_BINS, SMOOTH_BINS = 6, 9
RIDGE = 1e-4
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


def _left(signals: Spectrum, target: Spectrum, sets: tuple[slice, ...]) -> list[float]:
    """The power of `target` that each set of `signals` leaves, cross-validated."""
    power = np.abs(target) ** 2 + 0.03 * np.abs(signals[0]) ** 2
    weight = 1 / (np.convolve(power, np.ones(SMOOTH_BINS), "same") + 1e-30)
    odd, rows = np.arange(len(target)) // FOLD_BINS % 2 == 1, np.vstack((signals, target))
    folds = [np.ascontiguousarray(rows[:, each], complex) for each in (odd, ~odd)]
    plain = np.array([each.view(float) @ each.view(float).T for each in folds])
    weighted = np.array(
        [
            (each * weight[part]).view(float) @ each.view(float).T
            for each, part in zip(folds, (odd, ~odd), strict=True)
        ]
    )[::-1]
    left = []
    for chosen in sets:
        normal = weighted[:, chosen, chosen] * (1 + RIDGE * np.eye(chosen.stop - chosen.start))
        c = np.linalg.solve(normal + 1e-40 * np.eye(normal.shape[1]), weighted[:, chosen, -1:])
        fitted = c.mT @ plain[:, chosen, chosen] @ c - 2 * plain[:, -1:, chosen] @ c
        left.append(float(plain[:, -1, -1].sum() + fitted.sum()) / len(target))
    return left


def _faded(echo: Floats) -> Floats:
    """The estimate under each piece's fade but the last, and then whole, which spans the same."""
    places = np.linspace(0, GAIN_PIECES - 1, len(echo), dtype=np.float32)
    fades = np.maximum(1 - np.abs(places - np.arange(GAIN_PIECES, dtype=np.float32)[:, None]), 0)
    fades[-1] = 1
    faded: Floats = fades * echo
    return faded


def regress(
    mic: Floats, echo: Floats, present: Floats, regressors: Floats, weights: Floats, scorer: Scorer
) -> Causes:
    """`weights` are the later ones, (references, taps), and `regressors` what they would see."""
    x = regressors / (np.abs(regressors).max() + np.float32(1e-30))
    square = x * x
    inputs = regressors, square - square.mean(), np.tanh(4 * x), x * square
    responses = [convolve(each, weights[None])[0] for each in inputs]
    spectra, n = scorer.transform(np.vstack((_faded(echo), *responses, mic)) * present), GAIN_PIECES
    d, y, later = spectra[-1], spectra[n - 1], spectra[n]
    heard, residual, left = (float(np.mean(np.abs(e) ** 2)) for e in (d, d - y, d - later))
    sets = slice(0, n), slice(0, n + 1), slice(n - 1, n + 4), slice(0, n + 4)
    gained, straight, distorted, both = _left(spectra[:-1], d - y, sets)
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
        echo = convolve(regressors, now.estimate.weights[m][None])[0] * old.present[m]
        spectra = self._scorer.transform(np.vstack((_faded(echo), old.heard[m])))
        return _left(spectra[:-1], spectra[-1] - spectra[-2], (slice(0, GAIN_PIECES),))[0] - own

    def _regressors(self, then: Interval, now: Interval) -> Floats | None:
        """What the present weights would have seen then, if that can be told."""
        timebase, taps = now.estimate.timebase, now.estimate.weights.shape[2]
        if timebase and max(now.steady_since, now.mic.start) <= then.start:
            return timebase.read(now.reference.read, then.start - taps + 1, then.stop)
        return then.regressors if then.stop > self.shifted_at else None
