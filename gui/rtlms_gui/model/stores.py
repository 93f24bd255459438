"""Two containers that take a stream of any length in bounded memory."""

import bisect
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from rtlms.arrays import Floats

T = TypeVar("T")


class Rolling:
    """Rows of equal length that grow at the end, and keep at least the last `keep` columns.

    One thread appends while others read: what `values` has returned is never written to again.
    """

    def __init__(self, rows: int, keep: int, dtype: DTypeLike = np.float32) -> None:
        self._keep = keep
        self._buffer = np.empty((rows, 0), dtype)
        #: The columns that were dropped from the front, and those that remain.
        self.state: tuple[int, Floats] = (0, self._buffer)

    @property
    def values(self) -> Floats:
        return self.state[1]

    def append(self, columns: ArrayLike) -> None:
        columns = np.asarray(columns)
        dropped, values = self.state
        used, more = values.shape[1], columns.shape[1]
        if used + more > self._buffer.shape[1]:
            kept = min(used, self._keep)
            size = kept + more + kept // 2 + 256
            self._buffer = np.empty((len(values), size), values.dtype)
            self._buffer[:, :kept] = values[:, used - kept :]
            dropped, used = dropped + used - kept, kept
        self._buffer[:, used : used + more] = columns
        self.state = dropped, self._buffer[:, : used + more]


class Thinned(Generic[T]):
    """Items in order of time. Past `budget` bytes they are thinned out, the old more than the new.

    One thread adds while others read: `entries` is replaced, never changed.
    """

    #: So many are kept, however large they are.
    MIN_ITEMS = 8

    def __init__(self, budget: int, max_items: int = 1200) -> None:
        self._budget, self._max_items = budget, max_items
        self._used = 0
        self.entries: list[tuple[float, T, int]] = []

    def add(self, time_s: float, item: T, size: int) -> None:
        entries = [*self.entries, (time_s, item, size)]
        self._used += size
        while len(entries) > self.MIN_ITEMS and (
            self._used > self._budget or len(entries) > self._max_items
        ):
            times = np.array([entry[0] for entry in entries])
            holes = (times[2:] - times[:-2]) / np.sqrt(1 + time_s - times[1:-1])
            self._used -= entries.pop(1 + int(holes.argmin()))[2]
        self.entries = entries

    def amend(self, item: T, more: int) -> None:
        """Put `item`, which takes `more` bytes, in the place of the newest."""
        *earlier, (time_s, _, size) = self.entries
        self._used += more
        self.entries = [*earlier, (time_s, item, size + more)]

    def nearest(self, time_s: float) -> T | None:
        entries = self.entries
        after = bisect.bisect(entries, time_s, key=lambda entry: entry[0])
        around = entries[max(after - 1, 0) : after + 1]
        return min(around, key=lambda entry: abs(entry[0] - time_s))[1] if around else None
