"""The echo of the newest frames, from the path as tracking last knew it: y = w·u."""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.canceller.playback import Playback
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.fft import forward, room_for
from rtlms.dsp.jit import kernel
from rtlms.dsp.partitioned import PartitionedPath
from rtlms.dsp.rows import copy, reverse
from rtlms.tracking.interval import Predictor

#: A timebase that differs from the last one by more samples than this has jumped.
JUMP = 0.25


@compiled
class _Convolver(Compiled):
    """For so many references. Hops are numbered by their ends."""

    _weights: Floats
    _path: PartitionedPath
    _seen: Floats  # a ring of (references, hops, frames)
    _ring: Spectrum  # of each hop and the one before it
    _frames: Floats
    _spectra: Spectrum

    def __init__(self, references: int, taps: int, hop: int, hops: int) -> None:
        self._weights = np.zeros((references, taps), np.float32)
        self._path = PartitionedPath(references, -(-taps // hop), hop, np.float32)
        self._seen = np.zeros((references, hops, hop), np.float32)
        self._ring = np.zeros((references, hops, hop + 1), np.complex64)
        self._frames, self._spectra = room_for(references, 2 * hop)

    @kernel
    def set_weights(self, weights: Floats) -> None:
        reverse(weights, self._weights)
        self._path.set_weights(self._weights, 0)

    @kernel
    def step(self, newest: Floats, last: int, echo: Floats) -> None:
        """Move `echo` on by the hop `last`. `newest` may also replace whole hops before that."""
        references, slots, hop = self._seen.shape
        copy(echo[hop:], echo)
        for back in range(newest.shape[1] // hop, 0, -1):
            number = last + 1 - back
            for ref in range(references):
                copy(newest[ref, -back * hop :], self._seen[ref, number % slots])
                copy(self._seen[ref, (number - 1) % slots], self._frames[ref])
                copy(self._seen[ref, number % slots], self._frames[ref, hop:])
            forward(self._frames, self._spectra)
            for ref in range(references):
                copy(self._spectra[ref], self._ring[ref, number % slots])
            start = len(echo) - back * hop
            if start > -hop:
                self._path.convolve(self._ring, number)
                self._path.read(max(-start, 0), echo[max(start, 0) :])


class Prediction:
    """`echo` has the estimate over the last `size` frames."""

    def __init__(self, playback: Playback, hop: int, size: int, taps: int) -> None:
        self._playback, self._hop, self._taps = playback, hop, taps
        self._hops = (taps + size) // hop + 3  # of the reference, that this may draw on
        self._predictor: Predictor | None = None
        self._convolver = _Convolver(playback.channels, taps, hop, self._hops)
        self._references = playback.channels
        self._settled = 0  # the frame up to which the reference under the taps was known
        self.echo = np.zeros(size, np.float32)

    def step(self, now: int, predictor: Predictor | None) -> None:
        """Go on by one hop, up to the frame `now`."""
        if predictor is not self._predictor:
            self._adopt(now, predictor)
        if predictor:
            timebase, hop = predictor.timebase, self._hop
            start = max(self._settled // hop * hop, now - self._hops * hop)
            newest = timebase.read(self._playback.read, start, now)
            self._convolver.step(newest, now // hop, self.echo)
            self._settled = now - max(timebase.newest(now) - self._playback.stop, 0)

    def _adopt(self, now: int, predictor: Predictor | None) -> None:
        old, self._predictor = self._predictor, predictor
        if predictor is None:
            self.echo[:] = 0
            return
        weights, new = predictor.weights[0], predictor.timebase
        if len(weights) != self._references:
            self._references = len(weights)
            self._convolver = _Convolver(len(weights), self._taps, self._hop, self._hops)
        self._convolver.set_weights(weights)
        same = old and old.timebase.windows == new.windows
        if not (old and same and abs(old.timebase.lag_at(now) - new.lag_at(now)) < JUMP):
            self._settled = now - self._hops * self._hop
