"""Two-path control (Ochiai, Araseki and Ogihara, 1977): telling a moved path from a talker.

Both make the error jump. The foreground filter takes that for a talker and holds still. A
background one takes it for a move and learns fast. They swap when the background does better on
samples that it has not seen. Unlike theirs, it runs only after such a jump, and a foreground that
has lost is kept as a fallback, since a fast filter can predict a talker for a moment.
"""

import math

from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.jit import kernel
from rtlms.filters.room.kalman import KalmanFilter
from rtlms.filters.room.sizes import BLOCK

#: The background starts when the error is this many times its model.
ALARM_EXCESS = 3.0
#: Each block counts by the decibels that the background's error is lower, so that a talker's short
#: pauses decide. It wins with this lead by a slow average, and any by a quick one. A fallback needs
#: no more than any.
QUICK_RATE, SLOW_RATE, WIN_DB = BLOCK.rate(0.08), BLOCK.rate(0.32), 2.3
#: A talker leaves the foreground removing the energy that it estimates. If the two are further
#: apart than this share after so long, the background needs only that share of the lead.
FAILING_SHARE, FAILING_AFTER, FAILING_LEAD = 0.5, BLOCK.count(0.1), 0.3
#: The background stops when it is this far behind, or after so long without an alarm.
BEATEN_DB, CALM = 3.0, BLOCK.count(0.4)
#: One that started on the first samples of a change has underrated it, if its error is still this
#: many times its model.
UNDERRATED_EXCESS = 5.0
#: A fallback is kept at least so long, and any background at most so long.
FALLBACK, LONGEST = BLOCK.count(1), BLOCK.count(2.4)


@compiled
class TwoPathControl(Compiled):
    """One microphone's two filters."""

    foreground: KalmanFilter
    background: KalmanFilter
    background_runs: bool
    _alarm_excess: float
    _quick_db: float
    _slow_db: float
    _removed: float
    _estimated: float
    _blocks: int
    _calm: int
    _fallback: bool

    def __init__(self, foreground: KalmanFilter, background: KalmanFilter) -> None:
        self.foreground, self.background, self._alarm_excess = foreground, background, ALARM_EXCESS

    @kernel
    def decide(self) -> bool:
        """Call it when the running filters have observed a block. True if they have swapped."""
        alarm = self.foreground.excess > self._alarm_excess
        self._calm = 0 if alarm else self._calm + 1
        swapped = self.background_runs and self._compare()
        if alarm and not self.background_runs:
            self.background.copy_from(self.foreground)
            self.background.assume_moved()
            self.background_runs, self._blocks, self._calm, self._fallback = True, 0, 0, False
            self._quick_db = self._slow_db = self._removed = self._estimated = 0.0
        return swapped

    @kernel
    def _compare(self) -> bool:
        foreground, background = self.foreground, self.background
        error = foreground.error_energy
        lead_db = 10 * math.log10(max((error + 1e-60) / (background.error_energy + 1e-60), 1e-20))
        self._blocks += 1
        self._quick_db += QUICK_RATE * (lead_db - self._quick_db)
        self._slow_db += SLOW_RATE * (lead_db - self._slow_db)
        self._removed += SLOW_RATE * (foreground.mic_energy - error - self._removed)
        self._estimated += SLOW_RATE * (foreground.echo_energy - self._estimated)
        if self._background_wins():
            self.foreground, self.background = background, foreground
            self._quick_db, self._slow_db = -self._quick_db, -max(self._slow_db, 0.0)
            self._blocks, self._fallback = 0, not self._fallback
            return True
        if self._fallback:
            beaten = self._blocks >= FALLBACK and self._slow_db < -BEATEN_DB
        else:
            beaten = self._quick_db < -BEATEN_DB or self._calm >= CALM
        self.background_runs = not beaten and self._blocks < LONGEST
        if self.background_runs and not self._fallback and background.excess > UNDERRATED_EXCESS:
            background.assume_moved()
        return False

    @kernel
    def _background_wins(self) -> bool:
        usual = FAILING_SHARE * self._estimated < self._removed < self._estimated / FAILING_SHARE
        share = FAILING_LEAD if self._blocks >= FAILING_AFTER and not usual else 1.0
        return self._quick_db > 0 and self._slow_db > (0 if self._fallback else share * WIN_DB)
