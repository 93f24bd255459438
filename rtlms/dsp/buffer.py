"""The recent past of a signal, addressed by its frames' numbers in the stream."""

import numpy as np

from rtlms.arrays import Floats


class History:
    """Holds (channels, frames) as float32. Frames outside what it holds read as zero."""

    def __init__(self, channels: int, start: int = 0) -> None:
        self._data = np.zeros((channels, 0), np.float32)
        self._origin = start  # the frame in the first column
        self.start = self.stop = start

    def append(self, block: Floats) -> None:
        frames, kept = block.shape[1], self.stop - self.start
        if self.stop + frames - self._origin > self._data.shape[1]:
            data = np.empty((len(self._data), (kept + frames) * 3 // 2), np.float32)
            data[:, :kept] = self.read(self.start, self.stop)
            self._data, self._origin = data, self.start
        at = self.stop - self._origin
        self._data[:, at : at + frames] = block
        self.stop += frames

    def forget(self, before: int) -> None:
        self.start = min(max(self.start, before), self.stop)

    def read(self, start: int, stop: int, known: int | None = None) -> Floats:
        """Frames `start` to `stop`, not to be written to. Those from `known` on read as zero."""
        first, last = max(start, self.start), min(stop, self.stop, stop if known is None else known)
        if (first, last) == (start, stop):
            return self._data[:, start - self._origin : stop - self._origin]
        out = np.zeros((len(self._data), stop - start), np.float32)
        if first < last:
            out[:, first - start : last - start] = self.read(first, last)
        return out
