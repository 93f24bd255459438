"""Where each tap lives in a kernel's vectors, and the delay line that matches it.

A path is cut into equal stretches, one to a lane: tap `lane * rows + row` is at `[row, lane]`.
The regressor is then a run of whole, aligned vectors that slides by one vector each sample, and a
group is a band of rows, so that its norm adds down a lane and one square root serves every lane.
"""

import numpy as np
from numpy.typing import DTypeLike, NDArray

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
from rtlms.dsp.simd import LANES, aligned_zeros, clear_lane, load, shift_in, store

#: Adding up a band's norms across lanes takes about as long as sweeping this many rows.
_POOLING_ROWS = 16


class Layout:
    """The rows and bands for a number of taps and a group size."""

    def __init__(self, taps: int, group_size: int) -> None:
        self.taps, group_size = taps, min(group_size, taps)
        groups, fewest_rows = -(-taps // group_size), -(-taps // LANES)
        self.rows = -(-groups // LANES) * group_size
        starts = np.arange(0, self.rows, group_size)
        #: A few long groups would leave lanes empty. They then run on from one lane to the next.
        self.pooled = fewest_rows + _POOLING_ROWS * groups < self.rows
        if self.pooled:
            self.rows = fewest_rows
            starts = np.unique(np.arange(0, taps, group_size) % self.rows)
        #: The first row of each band, and the end of the last. No group ends inside a band.
        self.edges: NDArray[np.int64] = np.append(starts, self.rows).astype(np.int64)
        #: (bands, lanes): the group that each belongs to. Padding joins the last group.
        self.owners: NDArray[np.int64] = np.minimum(
            (starts[:, None] + np.arange(LANES) * self.rows) // group_size, groups - 1
        ).astype(np.int64)

    def to_lanes(self, path: Floats) -> Floats:
        """(..., taps) as (..., rows, lanes)."""
        padded = np.zeros((*path.shape[:-1], LANES * self.rows), path.dtype)
        padded[..., : self.taps] = path
        return padded.reshape(*path.shape[:-1], LANES, self.rows).swapaxes(-1, -2)

    def to_taps(self, lanes: Floats) -> Floats:
        """A copy of (mics, references, rows, lanes) as (mics, references, taps)."""
        return lanes.swapaxes(2, 3).copy().reshape(*lanes.shape[:2], -1)[..., : self.taps]

    def delay_lines(self, count: int, references: int, dtype: DTypeLike) -> Floats:
        """Empty delay lines, with room to slide."""
        return aligned_zeros((count, references, self.rows + self.rows // 4 + 32, LANES), dtype)


@kernel(inline=True)
def make_room(lines: Floats, line: int, head: int, rows: int) -> int:
    """Move a regressor that has slid to the start of its delay line back to the end."""
    if head > 0:
        return head
    references, length = lines.shape[1], lines.shape[2]
    head = int(length - rows)
    for reference in range(references):
        start = (line * references + reference) * length
        for row in range(start + rows - 1, start - 1, -1):
            store(lines, (head + row) * LANES, load(lines, row * LANES))
    return head


@kernel(inline=True)
def push(lines: Floats, at: int, rows: int, end: tuple[int, int], sample: float) -> None:
    """Make the regressor at row `at - 1` from the one at `at` and a new sample.

    `end` is the lane and row of the first tap past the filter. Clearing it keeps all padding zero.
    """
    lane, row = end
    store(lines, (at + row) * LANES, clear_lane(load(lines, (at + row) * LANES), lane))
    store(lines, (at - 1) * LANES, shift_in(load(lines, (at - 1 + rows) * LANES), sample))
