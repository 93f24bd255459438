"""The recent past of a signal, addressed by its frames' numbers in the stream."""

from typing import NamedTuple

import numpy as np

from rtlms.arrays import Floats

#: A buffer has room for so many frames at least, so that a short one is seldom moved.
_LEAST = 32_768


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
        self._data = self._read_only = np.zeros((channels, 0), np.float32)
        self._origin = start  # the frame in the first column
        self.start = self.stop = start

    def append(self, block: Floats) -> None:
        data, at = self.extend(block.shape[1])
        data[:, at : at + block.shape[1]] = block

    def extend(self, frames: int) -> tuple[Floats, int]:
        """Add frames that the caller is to fill in, at the place that it returns."""
        kept = self.stop - self.start
        if self.stop + frames - self._origin > self._data.shape[1]:
            data = np.empty((len(self._data), max((kept + frames) * 3 // 2, _LEAST)), np.float32)
            data[:, :kept] = self.excerpt().samples
            self._data, self._read_only, self._origin = data, data.view(), self.start
            self._read_only.flags.writeable = False
        self.stop += frames
        return self._data, self.stop - frames - self._origin

    def place(self, frame: int) -> tuple[Floats, int]:
        """For kernels, which want contiguous arrays: the whole store, and this frame's column."""
        return self._data, frame - self._origin

    def renumber(self, by: int) -> None:
        """Add this to the number of every frame."""
        self._origin, self.start, self.stop = self._origin + by, self.start + by, self.stop + by

    def forget(self, before: int) -> None:
        self.start = min(max(self.start, before), self.stop)

    def excerpt(self, stop: int | None = None, dc: Floats | float = 0.0) -> Excerpt:
        """All that it holds, or the part before `stop`."""
        stop = self.stop if stop is None else min(max(stop, self.start), self.stop)
        samples = self._read_only[:, self.start - self._origin : stop - self._origin]
        return Excerpt(samples, self.start, dc)
