"""Playback as an application hands it over, laid out on the microphone's clock.

It is taken to sound as a device plays its queue: each block right after the one before it or, if
the queue has run dry, from the moment that it comes. The only clock is the count of the
microphone's frames, so the same calls in the same order give the same reference.
"""

import math
import threading
from collections import deque
from collections.abc import Callable

import numpy as np

from rtlms.alignment.timebase import reach, resample
from rtlms.arrays import Floats
from rtlms.dsp.buffer import SampleBuffer

#: A block that comes so late still follows the last one: threads and buffers jitter by that much.
JITTER_S = 0.08
#: The most that may wait to be played. Past it, the oldest is dropped.
MAX_QUEUE_S = 600
#: A block that comes after such a pause in the calls begins a turn.
PAUSE_S = 0.2


class Playback:
    """`put` and `cut` may be called from any thread, and all else from the microphone's."""

    def __init__(self, samplerate: int, playback_samplerate: int, channels: int) -> None:
        self._rate, self._pace = samplerate, playback_samplerate / samplerate
        self._band = min(1 / self._pace, 1.0)
        self.channels, self._most = channels, MAX_QUEUE_S * playback_samplerate
        self._lock = threading.Lock()
        self._queue: deque[Floats] = deque()
        self._queued = self._last_put = 0
        self._played = SampleBuffer(channels)  # at the playback's own rate
        self._reference = self._played if self._pace == 1 else SampleBuffer(channels)
        self._slip = 0  # by which the microphone's frames are numbered higher than the reference's
        self._dry = True
        self._starts_at: int | None = None  # where the queue's first block begins a turn
        #: The microphone's frames that have come.
        self.clock = 0
        #: The DC offset that `read` takes out, (channels, 1).
        self.dc: Floats | float = 0.0
        #: The turns that have begun.
        self.turns = 0

    @property
    def stop(self) -> int:
        """The frame up to which the reference is known."""
        return self._reference.stop + self._slip

    @property
    def waiting(self) -> int:
        """The frames that are queued beyond it."""
        return int(self._queued / self._pace)

    def put(self, block: Floats, unheard: Callable[[], bool]) -> None:
        """Queue (channels, frames). A new turn drops what waits, if that is `unheard`."""
        with self._lock:
            paused = self.clock - self._last_put >= PAUSE_S * self._rate
            if paused and self.waiting > JITTER_S * self._rate and unheard():
                self._drop_queue()
            if self._dry:
                self._dry, self._starts_at = False, self.clock
            self._queue.append(block)
            self._queued, self._last_put = self._queued + block.shape[1], self.clock
            while self._queued > self._most and len(self._queue) > 1:
                self._queued -= self._queue.popleft().shape[1]

    def cut(self) -> None:
        """What is queued will not be played."""
        with self._lock:
            self._drop_queue()

    def advance(self, now: int) -> None:
        """Lay out the reference up to this frame, or as far as it has come."""
        played, due = self._played, self._position(now)
        with self._lock:
            if self._starts_at is not None:
                self._pad(self._position(min(self._starts_at, now)))
                if self._starts_at < now:
                    self._starts_at, self.turns = None, self.turns + 1
            while self._queue and (room := due - played.stop) > 0:
                block = self._queue.popleft()
                if block.shape[1] > room:
                    self._queue.appendleft(block[:, room:])
                played.append(block := block[:, :room])
                self._queued -= block.shape[1]
            self._dry |= due - played.stop > JITTER_S * self._rate * self._pace
            if self._dry:
                self._pad(due)
        if self._reference is not played:
            self._resample()

    def read(self, start: int, stop: int, raw: bool = False) -> Floats:
        """(channels, frames) of the reference, with zeros for what is not known."""
        known = self._reference.excerpt(dc=0.0 if raw else self.dc)
        return known.read(start - self._slip, stop - self._slip)

    def forget(self, before: int) -> None:
        self._reference.forget(before - self._slip)

    def slip(self, by: int) -> None:
        """Number the reference's frames so much higher."""
        self._slip += by

    def _position(self, frame: int) -> int:
        return round((frame - self._slip) * self._pace)

    def _drop_queue(self) -> None:
        self._queue.clear()
        self._queued, self._dry, self._starts_at = 0, True, None

    def _pad(self, stop: int) -> None:
        if (frames := stop - self._played.stop) > 0:
            self._played.append(np.zeros((self.channels, frames), np.float32))

    def _resample(self) -> None:
        played, start, margin = self._played, self._reference.stop, reach(self._band) + 1
        if (frames := math.floor((played.stop - margin) / self._pace) - start) > 0:
            read, first = played.excerpt().read, start * self._pace
            self._reference.append(resample(read, first, self._pace, frames, self._band))
            played.forget(math.floor(first) - margin)
