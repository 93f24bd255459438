"""What two clocks, or a late start of the microphone, do to the queue of playback."""

from collections import deque

from rtlms.canceller.playback import JITTER_S, Playback
from rtlms.canceller.sizes import HOP

#: The queue is judged over so long.
WATCHED = HOP.count(2)
#: Playback may come so many hops late for good, and an echo is put so many after its playback.
SLACK = 2


class QueueWatch:
    """It only reads the playback."""

    def __init__(self, playback: Playback, samplerate: int, hop: int) -> None:
        self._playback, self._hop, self._jitter = playback, hop, 2 * JITTER_S * samplerate
        self._ahead: deque[int] = deque(maxlen=WATCHED)  # negative while playback comes late

    def step(self, now: int) -> None:
        self._ahead.append(self._playback.stop + self._playback.waiting - now)

    @property
    def is_stuck(self) -> bool:
        """Whether it stays long and steady, as when playback began before the microphone did."""
        return min(self._ahead) > self._jitter > max(self._ahead) - min(self._ahead)

    def slip_for(self, delay: int) -> int:
        """The frames by which to slip the reference now, if its echo has this delay.

        A fast playback clock fills the queue until the echo comes first. A slow one drains it.
        """
        slack, slip = SLACK * self._hop, 0
        if delay < 0:
            slip = -min(self._playback.waiting, slack - delay)
        elif delay > slack and len(self._ahead) == WATCHED and max(self._ahead) < -slack:
            slip = self._hop
        if slip:
            self._ahead = deque((each + slip for each in self._ahead), WATCHED)
        return slip
