"""The clock by which the window draws."""

import time

from PyQt5.QtCore import Qt, QTimer

FRAME_MS, MAX_FRAME_MS = 29, 128
#: The share of a core that drawing may take: at real time, and while it holds up a recording.
MAX_LOAD, FULL_SPEED_LOAD = 0.5, 0.12
#: A frame that finds nothing new is tried again this soon, for at most so many frames' time.
RETRY_MS, PATIENCE_FRAMES = 7, 2


class FrameClock(QTimer):
    """The worker is busiest once an interval, and has nothing new for a frame or two. Those
    frames are drawn late, and the next ones early, so that none is lost.
    """

    def __init__(self) -> None:
        super().__init__()
        self._busy_s, self._cost_s = time.thread_time(), 0.0
        self._due = time.monotonic()
        self.setTimerType(Qt.TimerType.PreciseTimer)
        self.start(FRAME_MS)

    def pace(self, full_speed: bool, starved: bool) -> None:
        """Set the next frame's time. Costly ones come slower: the worker must not lose audio."""
        share = FULL_SPEED_LOAD if full_speed else MAX_LOAD
        frame_s = min(max(FRAME_MS / 1000, self._cost_s / share), MAX_FRAME_MS / 1000)
        now, patience_s = time.monotonic(), PATIENCE_FRAMES * frame_s
        if not (starved and now - self._due < patience_s):
            before_s, self._busy_s = self._busy_s, time.thread_time()
            self._cost_s += 0.1 * (min(self._busy_s - before_s, 0.05) - self._cost_s)
            late = self._due if not (starved or full_speed) else now
            self._due = min(max(late, now - patience_s), now) + frame_s
        self.setInterval(max(round(1000 * (self._due - now)), RETRY_MS))
