"""What is usual for one microphone's echo, and how the last interval departed from it.

The fit is the estimate's gain in the microphone, which a talker leaves at 1.
The residual's power is usually

    floor + leak x the echo's power
"""

from collections import deque
from dataclasses import dataclass, field

from rtlms.dsp.smoothing import track_floor
from rtlms.tracking.interval import INTERVAL, EchoState, Score

#: An estimate is in the microphone from this many standard errors on, and with this fit.
PRESENT, PRESENT_FIT = 3.0, 0.45
PRESENCE_RATE, RECENT_FIT_RATE = INTERVAL.rate(0.5), INTERVAL.rate(0.33)
#: The usual fit follows the first way, and the second while the estimate does not fit.
FIT_RATE, MISFIT_RATE = INTERVAL.rate(0.5), INTERVAL.rate(5)
#: A hall's sound lingers so long. A tail that is too short misses it.
RINGING = INTERVAL.fade(0.25)
#: The fit is judged while the reference is within this share of its recent peak.
LOUD_SHARE, PEAK_FADE = 0.01, INTERVAL.fade(5)
#: A misfit is a fit surely below this share of the usual one; a deviation differs by that share.
MISFIT, DEVIATION, SIGMAS = 0.6, 0.05, 3.0
#: The residual is raised at this many times its usual power, and at least this share of the echo.
RAISED_FACTOR, RAISED_SHARE = 4.0, 0.05
FLOOR_RISE, FLOOR_FALL = INTERVAL.slew(db_per_s=0.9), INTERVAL.slew(db_per_s=-30)
LEAK_RISE, LEAK_FALL = INTERVAL.slew(db_per_s=4), INTERVAL.slew(db_per_s=-15)
RAISED_LEAK_RISE = INTERVAL.slew(db_per_s=0.4)
#: The echo's timing is watched over so long.
TIMING = INTERVAL.count(7.4)


@dataclass
class EchoMonitor:
    """Counts are of intervals."""

    found: bool = False
    presence: float = 0.0  # standard errors, a running mean
    absent: int = 0  # since that was high
    fit: float = 0.0  # the usual one
    floor: float = 0.0
    leak: float = 1.0
    #: Of the last interval: the estimate did not fit; it fitted otherwise than usual; the residual
    #: rose; it was scored and neither rose nor misfitted.
    misfit: bool = False
    deviates: bool = False
    raised: bool = False
    calm: bool = False
    #: The reference was loud enough to judge.
    loud: bool = False
    #: Whether the echo came late or early, as +1 or -1.
    timing: deque[int] = field(default_factory=lambda: deque(maxlen=TIMING))
    _recent_fit: float = 0.0
    _reference_peak: float = 0.0
    _ringing: float = 0.0  # the estimate's power, fading as a hall does

    @property
    def state(self) -> EchoState:
        return EchoState(self.found, self.loud, self.misfit)

    def update(self, residual: float, score: Score | None) -> None:
        """Take an interval's residual power, and its score if the reference was active."""
        if residual:
            self.floor = track_floor(self.floor or residual, residual, FLOOR_RISE, FLOOR_FALL)
        self.loud = self.misfit = self.deviates = self.raised = False
        self._ringing = max(score.echo if score else 0.0, RINGING * self._ringing)
        if score and score.mic:
            self._reference_peak = max(score.reference, PEAK_FADE * self._reference_peak)
            self.loud = score.reference > LOUD_SHARE * self._reference_peak
            if self.loud:
                self._judge_fit(score)
            if self.found and score.echo > 0:
                self._judge_residual(score)
        self.calm = score is not None and not (self.raised or self.misfit)

    def start_anew(self) -> None:
        """The path is another one now."""
        self.leak = 1.0

    def _judge_fit(self, score: Score) -> None:
        """A fit counts for half when its standard error is 0.2, or 0.05 for the usual one."""
        fit, error, lateness, _ = score.agreement
        self.presence += PRESENCE_RATE * (min(fit / error, 10 * PRESENT) - self.presence)
        rate = RECENT_FIT_RATE / (1 + (error / 0.2) ** 2)
        self._recent_fit += rate * (min(fit, 1.0) - self._recent_fit)
        there = self.presence > PRESENT and self._recent_fit > PRESENT_FIT
        self.absent = 0 if there else self.absent + 1
        self.found |= there and self.presence > 2 * PRESENT
        self.timing.append(1 if lateness > 0 else -1)
        self.misfit = self.found and fit + SIGMAS * error < MISFIT * self.fit
        self.deviates = self.found and abs(fit - self.fit) - SIGMAS * error > DEVIATION * self.fit
        rate = MISFIT_RATE if self.misfit else FIT_RATE / (1 + (error / 0.05) ** 2)
        self.fit += rate * (min(fit, 1.0) - self.fit)

    def _judge_residual(self, score: Score) -> None:
        usual = self.floor + self.leak * self._ringing
        self.raised = score.residual > max(RAISED_FACTOR * usual, RAISED_SHARE * score.echo)
        rise = 1.0 if not self.loud else RAISED_LEAK_RISE if self.raised else LEAK_RISE
        self.leak = min(track_floor(self.leak, score.residual / self._ringing, rise, LEAK_FALL), 1)
