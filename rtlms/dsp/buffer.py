"""The recent past of a signal, addressed by its frames' numbers in the stream."""

from typing import NamedTuple

import numpy as np

from rtlms.arrays import Floats


class Excerpt(NamedTuple):
    """A stretch of a signal that never changes."""

    samples: Floats  # (channels, frames)
    start: int
    dc: Floats | float = 0.0  # (channels, 1)

    @property
    def stop(self) -> int:
        return self.start + int(self.samples.shape[1])

    def read(self, start: int, stop: int) -> Floats:
        """A copy of these frames without the DC offset. Those that it lacks are zero."""
        first, last = max(start, self.start), min(stop, self.stop)
        if (first, last) == (start, stop):
            return self.samples[:, start - self.start : stop - self.start] - self.dc
        block = np.zeros((len(self.samples), stop - start), np.float32)
        if first < last:
            block[:, first - start : last - start] = self.read(first, last)
        return block

    def raw(self, start: int, stop: int) -> Floats:
        """A view of frames that it holds, as they came."""
        return self.samples[:, start - self.start : stop - self.start]


class SampleBuffer:
    """Holds (channels, frames) as float32. It never overwrites a frame, so excerpts are views."""

    def __init__(self, channels: int, start: int = 0) -> None:
        self._data = np.zeros((channels, 0), np.float32)
        self._origin = start  # the frame in the first column
        self.start = self.stop = start

    def append(self, block: Floats) -> None:
        frames, kept = block.shape[1], self.stop - self.start
        if self.stop + frames - self._origin > self._data.shape[1]:
            data = np.empty((len(self._data), (kept + frames) * 3 // 2), np.float32)
            data[:, :kept] = self.excerpt().samples
            self._data, self._origin = data, self.start
        at = self.stop - self._origin
        self._data[:, at : at + frames] = block
        self.stop += frames

    def renumber(self, by: int) -> None:
        """Add this to the number of every frame."""
        self._origin, self.start, self.stop = self._origin + by, self.start + by, self.stop + by

    def forget(self, before: int) -> None:
        self.start = min(max(self.start, before), self.stop)

    def excerpt(self, stop: int | None = None, dc: Floats | float = 0.0) -> Excerpt:
        """All that it holds, or the part before `stop`."""
        stop = self.stop if stop is None else min(max(stop, self.start), self.stop)
        samples = self._data[:, self.start - self._origin : stop - self._origin]
        samples.flags.writeable = False
        return Excerpt(samples, self.start, dc)
