"""The clock by which the window draws."""

import time

from PyQt5.QtCore import Qt, QTimer

FRAME_MS, MAX_FRAME_MS = 30, 128
#: The share of a core that drawing may take: at real time, and while it holds up a recording.
MAX_LOAD, FULL_SPEED_LOAD = 0.5, 0.12


class FrameClock(QTimer):
    def __init__(self) -> None:
        super().__init__()
        self._busy_s, self._frame_s = time.thread_time(), 0.0
        self.setTimerType(Qt.TimerType.PreciseTimer)
        self.start(FRAME_MS)

    def pace(self, full_speed: bool) -> None:
        """Slow the frames down when they get costly: the worker must not lose audio to them."""
        before_s, self._busy_s = self._busy_s, time.thread_time()
        self._frame_s += 0.1 * (min(self._busy_s - before_s, 0.05) - self._frame_s)
        share = FULL_SPEED_LOAD if full_speed else MAX_LOAD
        interval_ms = min(max(FRAME_MS, 8 * round(1000 * self._frame_s / share / 8)), MAX_FRAME_MS)
        if interval_ms != self.interval():
            self.setInterval(interval_ms)
