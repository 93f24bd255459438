"""The echo of the newest frames, from the path as tracking last knew it: y = w·u."""

import numpy as np

from rtlms.arrays import Floats
from rtlms.canceller.playback import Playback
from rtlms.dsp.fir import CHUNK, correlate
from rtlms.dsp.jit import kernel
from rtlms.dsp.simd import LANES
from rtlms.tracking.interval import Predictor

#: A timebase that differs from the last one by more samples than this has jumped.
JUMP = 0.25


@kernel
def _predict(
    newest: Floats, hop: int, seen: Floats, weights: Floats, line: Floats, echo: Floats
) -> None:
    """Move `seen` and `echo` on by a hop. `newest` may also replace frames from before that."""
    frames, length, size = newest.shape[1], seen.shape[1] - CHUNK, len(echo)
    count = min(frames, size)
    for n in range(size):
        echo[n] = echo[n + hop] if n < size - count else 0
    for row in range(len(seen)):
        for n in range(length - frames):
            seen[row, n] = seen[row, np.uint64(n + hop)]
        for n in range(frames):
            seen[row, np.uint64(length - frames + n)] = newest[row, n]
        correlate(seen[row], length - count + 1 - weights.shape[1], weights[row], line, count)
        for n in range(count):
            echo[size - count + n] += line[n]


class Prediction:
    """`echo` has the estimate over the last `size` frames."""

    def __init__(self, playback: Playback, hop: int, size: int, taps: int) -> None:
        self._playback, self._hop, self._taps = playback, hop, taps
        self._padded = -(-taps // LANES) * LANES
        self._length = self._padded + size
        self._predictor: Predictor | None = None
        self._weights = self._seen = np.zeros((0, 0), np.float32)
        self._line = np.zeros(size + CHUNK, np.float32)
        self._settled = 0  # the frame up to which the reference under the taps was known
        self.echo = np.zeros(size, np.float32)

    def step(self, now: int, predictor: Predictor | None) -> None:
        """Go on by one hop, up to the frame `now`."""
        if predictor is not self._predictor:
            self._adopt(now, predictor)
        if predictor:
            timebase = predictor.timebase
            start = max(self._settled, now - self._length)
            newest = timebase.read(self._playback.read, start, now)
            _predict(newest, self._hop, self._seen, self._weights, self._line, self.echo)
            self._settled = now - max(timebase.newest(now) - self._playback.stop, 0)

    def _adopt(self, now: int, predictor: Predictor | None) -> None:
        old, self._predictor = self._predictor, predictor
        if predictor is None:
            self.echo[:] = 0
            return
        weights, new = predictor.weights[0], predictor.timebase
        if len(weights) != len(self._weights):
            self._weights = np.zeros((len(weights), self._padded), np.float32)
            self._seen = np.zeros((len(weights), self._length + CHUNK), np.float32)
        self._weights[:, -self._taps :] = weights[:, ::-1]
        same = old and old.timebase.windows == new.windows
        if not (old and same and abs(old.timebase.lag_at(now) - new.lag_at(now)) < JUMP):
            self._settled = now - self._length
