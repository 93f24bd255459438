"""A preallocated ring of frames between one writing and one reading thread."""

from collections import deque

import numpy as np

from rtlms.arrays import Floats
from rtlms.sources.source import Gap


class Ring:
    """The writer never waits: what does not fit is lost, and the reader finds a `Gap` there.

    Each counter is changed by one side only, and after the copy, so there is no lock.
    """

    def __init__(self, capacity: int, channels: int) -> None:
        self.capacity, self.channels = capacity, channels
        self._frames = np.full((capacity, channels), 0, np.float32)  # touches every page now
        self._written = 0
        self._read = 0
        self._gaps: deque[tuple[int, int]] = deque()  # (frames written before it, its length)
        self._overflowing = False

    @property
    def filled(self) -> int:
        """The frames that wait to be read, gaps not counted."""
        return self._written - self._read

    @property
    def free(self) -> int:
        return self.capacity - self.filled

    def write(self, *parts: Floats) -> None:
        """Append frames, given as (frames, channels) parts that lie side by side.

        Once full, the ring takes nothing until it is half empty. A reader that is too slow then
        gets long unbroken stretches, which a filter can learn from, instead of scraps.
        """
        count = len(parts[0])
        self._overflowing = count > self.free or (
            self._overflowing and self.filled > self.capacity // 2
        )
        if self._overflowing:
            self.lose(count)
            return
        start = self._written % self.capacity
        first = min(count, self.capacity - start)
        column = 0
        for part in parts:
            columns = slice(column, column + part.shape[1])
            self._frames[start : start + first, columns] = part[:first]
            if first < count:
                self._frames[: count - first, columns] = part[first:]
            column = columns.stop
        self._written += count

    def lose(self, frames: int) -> None:
        """Mark frames that never arrived. For the writer."""
        self._gaps.append((self._written, frames))

    def read(self, frames: int) -> Floats | Gap:
        """A gap no longer than the ring, or else a copy of up to `frames` before the next gap."""
        filled = self.filled  # before the gaps are looked at, so that none lies unseen within it
        lost = 0
        while self._gaps and self._gaps[0][0] == self._read and lost < self.capacity:
            lost += self._gaps.popleft()[1]
        if lost > self.capacity:
            self._gaps.appendleft((self._read, lost - self.capacity))
        if lost:
            return Gap(min(lost, self.capacity))
        count = min(frames, filled, self._gaps[0][0] - self._read if self._gaps else filled)
        block = np.empty((count, self._frames.shape[1]), np.float32)
        self.read_into(block)
        return block

    def read_into(self, block: Floats) -> int:
        """Fill as much of `block` as there are frames for, past any gap, and say how many."""
        count = min(len(block), self.filled)
        start = self._read % self.capacity
        first = min(count, self.capacity - start)
        block[:first] = self._frames[start : start + first]
        block[first:count] = self._frames[: count - first]
        self._read += count
        return count
