"""Sound that comes in blocks of one length and is wanted in another."""

from collections.abc import Iterator

import numpy as np

from rtlms.arrays import Floats


class BlockReader:
    """Reads (frames, channels) blocks as one stream, and fetches none before it is needed."""

    def __init__(self, blocks: Iterator[Floats], channels: int) -> None:
        self._blocks = blocks
        self._rest: Floats = np.empty((0, channels), np.float32)

    def read(self, frames: int) -> Floats:
        """The next `frames` frames, or fewer at the end."""
        pieces, count = [self._rest], len(self._rest)
        while count < frames and (piece := next(self._blocks, None)) is not None:
            pieces.append(piece)
            count += len(piece)
        joined = np.concatenate(pieces) if len(pieces) > 1 else self._rest
        self._rest = joined[frames:]
        return joined[:frames]
