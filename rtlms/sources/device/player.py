"""Plays a signal for the user to listen to."""

import contextlib
import queue
import threading

import numpy as np

from rtlms.arrays import Floats
from rtlms.sources.device.link import Link

#: Blocks that may wait for a sound process that has stalled. Later ones are dropped.
MAX_WAITING = 100


class Player:
    """Opens an output, by number or name, or raises `RtlmsError`."""

    def __init__(self, samplerate: int, device: str | None = None) -> None:
        self._link = Link("play", device, samplerate)
        self._link.opened()
        self._blocks: queue.Queue[Floats] = queue.Queue(MAX_WAITING)
        self._open = True
        threading.Thread(target=self._send, name="rtlms player", daemon=True).start()

    def play(self, block: Floats) -> None:
        """Queue (frames,) or (frames, channels), which is mixed to one. It never waits."""
        with contextlib.suppress(queue.Full):
            self._blocks.put_nowait(block)

    def close(self) -> None:
        self._open = False
        self.play(np.zeros(0))
        self._link.close()

    def _send(self) -> None:
        while self._open:
            if len(block := self._blocks.get()):
                block = np.nan_to_num(block.reshape(len(block), -1), posinf=0, neginf=0)
                self._link.send(block.mean(axis=1, keepdims=True, dtype=np.float32))
