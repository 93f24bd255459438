"""Takes frames from the source: to the capture first, and then to the filter."""

import threading
from collections import deque
from dataclasses import dataclass

import numpy as np

from rtlms.arrays import Floats
from rtlms.sources.source import Block, Gap, Item, Source
from rtlms.worker.recorder import Recorder

#: Long enough for the identifier to catch up on an echo, or for a new filter to compile.
BUFFER_S = 15
#: The most that is taken from a device at once, and the longest wait for it.
_READ_S = 0.05


@dataclass(frozen=True)
class Skipped(Gap):
    """Frames that arrived, but that the filter had no time for."""


def length(item: Item | None) -> int:
    """The frames by which an item moves the stream on."""
    return len(item.mic) if isinstance(item, Block) else item.frames if isinstance(item, Gap) else 0


class Intake:
    """Reads a source that can wait only as the filter asks, and ends it after `limit` frames."""

    def __init__(self, source: Source, limit: int | None) -> None:
        self._source = source
        self._limit = limit
        self._received = 0
        self._recorder: Recorder | None = None
        #: Set it to take no more from the source. That needs no lock.
        self.stopping = False

    @property
    def backlog(self) -> int:
        """The frames of sound that wait for the filter. A gap is no work, and does not count."""
        return 0

    def record(self, recorder: Recorder) -> None:
        """Capture everything from the next frame that `read` returns."""
        self._recorder = recorder

    def start(self) -> None:
        self._source.start()

    def read(self, frames: int) -> Item | None:
        """As `Source.read`."""
        item = None if self.stopping else self._receive(frames)
        self._capture(item)
        return item

    def close(self) -> None:
        """Close the source. All that it had received is then captured, and can still be read."""
        self.stopping = True
        self._source.close()

    def _receive(self, frames: int) -> Item | None:
        left = None if self._limit is None else self._limit - self._received
        item = None if left == 0 else self._source.read(min(frames, left or frames))
        if left and isinstance(item, Gap):
            item = Gap(min(item.frames, left))
        self._received += length(item)
        return item

    def _capture(self, item: Item | None) -> None:
        if self._recorder and isinstance(item, Block | Gap) and length(item):
            self._recorder.capture(item)


class LiveIntake(Intake):
    """Empties a device on a thread of its own, so that the capture never waits for the filter."""

    def __init__(self, source: Source, limit: int | None) -> None:
        super().__init__(source, limit)
        self._capacity = round(BUFFER_S * source.samplerate)
        self._waiting: deque[Item] = deque()
        self._waiting_frames = 0
        self._overflowing = False
        self._changed = threading.Condition()
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._work, name="rtlms intake", daemon=True)

    @property
    def backlog(self) -> int:
        return self._waiting_frames

    def record(self, recorder: Recorder) -> None:
        with self._changed:
            super().record(recorder)
            # What was skipped before now is not in this capture either.
            self._waiting = deque(
                Gap(item.frames) if isinstance(item, Skipped) else item for item in self._waiting
            )
            for item in self._waiting:
                self._capture(item)

    def start(self) -> None:
        super().start()
        self._thread.start()

    def read(self, frames: int) -> Item | None:
        ended = not self._thread.is_alive()  # first, so that its last item is not missed
        with self._changed:
            if ended and not self._waiting:
                if self._error:
                    raise self._error
                return None
            self._changed.wait_for(lambda: self._waiting, _READ_S)
            if self._waiting and not isinstance(self._waiting[0], Block):
                return self._waiting.popleft()
            return self._next_block(frames)

    def close(self) -> None:
        self.stopping = True
        if self._thread.is_alive():
            self._thread.join()
        super().close()

    def _next_block(self, frames: int) -> Block:
        """Up to `frames` of the sound that waits before any other item."""
        references, mics = self._source.references, self._source.mics
        pieces: list[Floats] = [
            np.empty((0, references + mics + self._source.processed), np.float32)
        ]
        while frames and self._waiting and isinstance(block := self._waiting[0], Block):
            columns = block.columns()
            if len(columns) > frames:
                self._waiting[0] = Block.from_columns(columns[frames:], references, mics)
            else:
                self._waiting.popleft()
            pieces.append(columns[:frames])
            frames -= len(pieces[-1])
            self._waiting_frames -= len(pieces[-1])
        return Block.from_columns(np.concatenate(pieces), references, mics)

    # The rest runs on the intake's thread.

    def _work(self) -> None:
        try:
            while not self.stopping and self._pass_on():
                pass
            self._source.close()
            while self._source.backlog and self._pass_on():
                pass
        except Exception as error:  # the worker raises it, after the frames that came before
            self._error = error

    def _pass_on(self) -> bool:
        item = self._receive(round(_READ_S * self._source.samplerate))
        if item is None:
            return False
        with self._changed:
            self._capture(item)
            if not isinstance(item, Block):
                self._waiting.append(item)
            elif length(item):
                self._keep(item)
            self._changed.notify()
        return True

    def _keep(self, block: Block) -> None:
        """Once full, the buffer takes nothing until it is half empty.

        A slow filter then gets long unbroken stretches, which it can learn from, and not scraps.
        """
        frames = length(block)
        room = self._capacity // 2 if self._overflowing else self._capacity - frames
        self._overflowing = self._waiting_frames > room
        if not self._overflowing:
            self._waiting.append(block)
            self._waiting_frames += frames
            return
        last = self._waiting[-1] if self._waiting else None
        if isinstance(last, Skipped) and last.frames < self._capacity:
            frames += length(self._waiting.pop())
        self._waiting.append(Skipped(frames))
