"""The echo as it is known some seconds later, which is what a smoother adds to a filter.

Another canceller leaks when ours does too: at the start, and after a jump or a move. The weights
that ours has learned since then tell the echo of those moments from a talker.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.buffer import Excerpt, SampleBuffer
from rtlms.dsp.fir import convolve
from rtlms.tracking.interval import BUFFER_S, Estimate, Interval

#: Weights are kept once in this time, and estimates compared over blocks of that length.
KEEP_EVERY_S, BLOCK_S = 2.0, 0.04
#: An estimate at another gain must leave under this share. Less is what a talker allows by chance.
REGAIN_SHARE = 0.4


class Signals(NamedTuple):
    """Over the same frames of the microphone."""

    mic: Floats
    echo: Floats
    played: Floats  # (channels, frames): the reference, delayed as its echo is where that is known
    modelled: bool  # whether any weights had an echo


class Smoother:
    """One microphone's."""

    def __init__(self, samplerate: int, mic: int, start: int) -> None:
        self._rate, self._m = samplerate, mic
        self._past = SampleBuffer(3, start)
        self._estimates: deque[Estimate] = deque(maxlen=2)

    def add(self, now: Interval) -> None:
        m, found = self._m, now.estimate.found[self._m]
        self._past.append(np.stack((now.heard[m], now.present[m], now.echo[m] * found)))
        self._past.forget(now.stop - round(BUFFER_S * self._rate))
        last = self._estimates[-1].frame if self._estimates else -np.inf
        if found and not now.disturbed and now.stop - last >= KEEP_EVERY_S * self._rate:
            self._estimates.append(now.estimate)

    def as_tracked(self, start: int, stop: int) -> Floats:
        """The microphone, and its residual by the weights of the time."""
        mic, present, echo = self._past.excerpt().read(start, stop)
        return np.stack((mic, mic - echo * present))

    def smooth(self, now: Interval, start: int, stop: int) -> Signals:
        """Each block takes the estimate that leaves least of it."""
        mic, present, echo = self._past.excerpt().read(start, stop)
        between = [each for each in self._estimates if start < each.frame < now.stop][:1]
        echoes, played = [echo], now.reference.read(start, stop)
        for estimate in (*between, now.estimate):
            if estimate.found[self._m]:
                echo, played = self._filtered(now.reference, estimate, start, stop)
                echoes.append(echo)
        best = _best_blocks(mic, np.stack(echoes) * present, round(BLOCK_S * self._rate))
        return Signals(mic, best, played, len(echoes) > 1 or bool(best.any()))

    def _filtered(
        self, reference: Excerpt, estimate: Estimate, start: int, stop: int
    ) -> tuple[Floats, Floats]:
        assert estimate.timebase
        lead = estimate.weights.shape[2] - 1
        regressors = estimate.timebase.read(reference.read, start - lead, stop)
        return convolve(regressors, estimate.weights[self._m][None])[0], regressors[:, lead:]


def _best_blocks(mic: Floats, echoes: Floats, size: int) -> Floats:
    """A changed volume, or a loudspeaker that falls silent, is followed by a gain for the block."""
    rows = np.pad(np.vstack([mic, echoes]), ((0, 0), (0, -len(mic) % size)))
    blocks = rows.reshape(len(rows), -1, size).astype(float)
    d, y = blocks[0], blocks[1:]
    dd, dy, yy = np.vecdot(d, d), np.vecdot(d, y), np.vecdot(y, y)
    gain = np.clip(dy / (yy + 1e-60), 0, None)
    plain, fitted = dd - 2 * dy + yy, (dd - gain * dy) / REGAIN_SHARE
    scaled = y * np.where(fitted < plain, gain, 1.0)[..., None]
    best = scaled[np.minimum(plain, fitted).argmin(axis=0), np.arange(len(d))]
    return np.asarray(best.ravel()[: len(mic)], np.float32)
