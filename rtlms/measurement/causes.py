"""What one interval's residual was made of, judged in hindsight by the weights learned since.

Each suspect is a set of signals on which the residual e = d - y is regressed:

    a changing gain    y, faded in and out over a few pieces of the interval
    distortion         the path's response to x², x³ and tanh x

If the later weights do far better, e was echo that had not been learned yet.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.fir import convolve
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import dot, extremes
from rtlms.measurement.regression import GAIN_PIECES, Regression
from rtlms.tracking.interval import Interval
from rtlms.tracking.scoring import Scorer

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
    fit = Regression(mic, echo, present, convolve(inputs, weights[None]), scorer)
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
        fit = Regression(old.heard[m], echo[0], old.present[m], none, self._scorer)
        return fit.left(0, GAIN_PIECES) - own

    def _regressors(self, then: Interval, now: Interval) -> Floats | None:
        """What the present weights would have seen then, if that can be told."""
        timebase, taps = now.estimate.timebase, now.estimate.weights.shape[2]
        if timebase and max(now.steady_since, now.mic.start) <= then.start:
            return timebase.read(now.reference.read, then.start - taps + 1, then.stop)
        return then.regressors if then.stop > self.shifted_at else None
