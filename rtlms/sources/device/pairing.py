"""Lays a reference from one stream beside the microphones of another, whose clock may differ."""

import itertools
import statistics

import numpy as np

from rtlms.arrays import Floats
from rtlms.sources.source import Gap

#: The identifier follows the drift. Once that has come to this much, the streams slip back into
#: step, since the delay would otherwise leave the range that is searched within hours.
MAX_OFFSET_S = 0.1
#: Streams deliver in bursts, and catch up after a pause. An offset that lasts this long is real.
LASTING_S = 0.5


class Converter:
    """From one nominal rate to another, block by block."""

    def __init__(self, old_rate: int, new_rate: int, channels: int) -> None:
        self._ratio, self._channels = new_rate / old_rate, channels
        self._stream = None
        if old_rate != new_rate:
            import soxr

            self._stream = soxr.ResampleStream(old_rate, new_rate, channels)

    def __call__(self, block: Floats) -> Floats:
        return self._stream.resample_chunk(block) if self._stream else block

    @property
    def held(self) -> int:
        """The frames, at the new rate, that have gone in and not yet come out."""
        return round(self._stream.delay()) if self._stream else 0

    def with_gaps(self, item: Floats | Gap) -> list[Floats | Gap]:
        """A gap comes after the frames that the resampler still held, and keeps its duration."""
        if not isinstance(item, Gap):
            return [self(item)]
        if not self._stream:
            return [item]
        rest = self._stream.resample_chunk(np.empty((0, self._channels), np.float32), last=True)
        self._stream.clear()
        return [rest, Gap(round(item.frames * self._ratio))]


class _Queue:
    """One stream's frames that wait for the other's. A last column holds 1 where one was lost."""

    def __init__(self, channels: int) -> None:
        self.rows: Floats = np.empty((0, channels + 1), np.float32)
        self.fresh = False

    def append(self, item: Floats | Gap) -> None:
        rows = self._lost(item.frames) if isinstance(item, Gap) else np.pad(item, ((0, 0), (0, 1)))
        self.rows = np.concatenate([self.rows, rows])
        self.fresh |= bool(len(rows))

    def lose_first(self, frames: int) -> None:
        self.rows = np.concatenate([self._lost(frames), self.rows])

    def take(self, frames: int) -> Floats:
        taken, self.rows = self.rows[:frames], self.rows[frames:]
        return taken

    def _lost(self, frames: int) -> Floats:
        return np.ones((frames, self.rows.shape[1]), np.float32)


class Pairing:
    """Frames that arrive together are paired. An instant that either stream lacks is a gap.

    Nothing comes out while the streams are out of step. If the late one catches up, nothing was
    lost. If it stays late, what it lacks is marked where it fell behind.
    """

    def __init__(self, samplerate: int, reference_rate: int, references: int, mics: int) -> None:
        self._samplerate = samplerate
        self._convert = Converter(reference_rate, samplerate, references)
        self._reference, self._mic = _Queue(references), _Queue(mics)
        #: How often the streams were put back into step.
        self.slips = 0
        self._started = False
        self._offsets: list[int] = []
        self._first_ready = 0

    def add(self, reference: Floats | Gap, mic: Floats | Gap) -> list[Floats | Gap]:
        """Take what has come from each. Return the gaps and (frames, references + mics) now due."""
        for item in self._convert.with_gaps(reference):
            self._reference.append(item)
        self._mic.append(mic)
        # Just after both have delivered, their newest frames are of one instant.
        if not (self._reference.fresh and self._mic.fresh):
            return []
        self._reference.fresh = self._mic.fresh = False
        offset = len(self._reference.rows) + self._convert.held - len(self._mic.rows)
        limit = MAX_OFFSET_S * self._samplerate
        if not self._started or abs(offset) > limit:
            if not self._offsets or abs(offset - self._offsets[0]) > limit:
                self._offsets, self._first_ready = [], self._ready
            self._offsets.append(offset)
            if self._ready - self._first_ready < LASTING_S * self._samplerate:
                return []
            self._step(statistics.median_low(self._offsets))
        self._offsets = []
        ready = self._ready
        reference, mic = self._reference.take(ready), self._mic.take(ready)
        pairs = np.hstack([reference[:, :-1], mic[:, :-1]])
        lost = (reference[:, -1] + mic[:, -1]) > 0
        edges = sorted({0, *(np.flatnonzero(np.diff(lost)) + 1).tolist(), ready})
        return [Gap(b - a) if lost[a] else pairs[a:b] for a, b in itertools.pairwise(edges)]

    @property
    def _ready(self) -> int:
        return min(len(self._reference.rows), len(self._mic.rows))

    def _step(self, offset: int) -> None:
        ahead, behind = (self._reference, self._mic) if offset > 0 else (self._mic, self._reference)
        if self._started:
            behind.lose_first(abs(offset))
            self.slips += 1
        else:
            # One started sooner, and a sound server's first blocks come at any pace.
            ahead.take(self._first_ready + abs(offset))
            behind.take(self._first_ready)
        self._started = True
