"""What is usual for each microphone's echo, and how the last interval departed from it."""

from collections import deque
from dataclasses import dataclass, field

from rtlms.tracking.scoring import Score

#: An estimate is in the microphone from this many standard errors on, and with this gain.
PRESENT, PRESENT_FIT = 3.0, 0.45
#: What is left of a hall's sound after an interval. A tail that is too short misses it.
RINGING = 0.6
#: It no longer fits when its gain is surely below this share of the usual one, and is off by that.
MISFIT, OFF, MISFIT_SIGMAS = 0.6, 0.05, 3.0
#: The residual is upset when it is this many times what noise and the usual leak explain, and at
#: least this share of the echo. Someone talks when it is that many in three of five intervals.
UPSET_FACTOR, TALK_FACTOR, UPSET_SHARE = 4.0, 10.0, 0.05
#: An upset residual drowns the echo from this share of it on.
DROWNED = 0.3
#: In an interval the noise floor may rise by this factor, and the leak by the first or, while the
#: residual is upset, the second.
FLOOR_RISE, LEAK_RISE = 1.02, (1.1, 1.01)
#: Intervals over which the echo's timing is watched.
TIMING_INTERVALS = 74


@dataclass
class Echo:
    """One microphone. Counts are of intervals."""

    found: bool = False
    presence: float = 0.0  # standard errors, a running mean
    absent: int = 0  # since that was high
    fit: float = 0.0  # the usual one
    floor: float = 0.0  # the residual's least power
    leak: float = 1.0  # the share of the echo that is left when nobody talks
    recent_fit: float = 0.0
    #: Of the last interval: the estimate did not fit; it fitted less well than usual; the residual
    #: rose; it was scored and none of that held.
    misfit: bool = False
    off: bool = False
    upset: bool = False
    calm: bool = False
    #: It was scored, and nothing else was nearly as loud as the echo.
    clear: bool = False
    #: The reference was loud enough to judge; it was not, and yet the residual was loud.
    loud: bool = False
    stray: bool = False
    #: Whether the echo came late or early, as +1 or -1.
    timing: deque[int] = field(default_factory=lambda: deque(maxlen=TIMING_INTERVALS))
    _talk: deque[bool] = field(default_factory=lambda: deque(maxlen=5))
    _played: float = 0.0  # the reference's recent peak power
    _loud: float = 0.0  # the estimate's
    _ringing: float = 0.0  # the same, fading as a hall does

    @property
    def talk(self) -> bool:
        return sum(self._talk) >= 3

    def weigh(self, residual: float, score: Score | None) -> None:
        """Take an interval's residual power, and its score if the reference was active."""
        if residual:
            self.floor = min(self.floor * FLOOR_RISE or residual, max(residual, self.floor / 2))
        self.loud = self.misfit = self.off = self.upset = talk = False
        self._ringing = max(score.echo if score else 0.0, RINGING * self._ringing)
        if score and score.mic:
            self._loud = max(score.echo, 0.98 * self._loud)
            self._played = max(score.reference, 0.98 * self._played)
            self.loud = score.reference > 0.01 * self._played
            if self.loud:
                self._weigh_fit(score)
            talk = self.found and score.echo > 0 and self._weigh_residual(score)
        self._talk.append(talk)
        self.stray = not self.loud and residual > 0.03 * self._loud + UPSET_FACTOR * self.floor
        drowned = self.upset and residual > DROWNED * self._ringing
        self.clear = score is not None and not (drowned or self.misfit)
        self.calm = score is not None and not (self.upset or self.misfit)

    def start_anew(self) -> None:
        """The path is another one now."""
        self.leak = 1.0
        self._talk.clear()

    def _weigh_fit(self, score: Score) -> None:
        fit, error, lateness, _ = score.agreement
        self.presence += 0.2 * (min(fit / error, 10 * PRESENT) - self.presence)
        self.recent_fit += 0.3 / (1 + (error / 0.2) ** 2) * (min(fit, 1.0) - self.recent_fit)
        there = self.presence > PRESENT and self.recent_fit > PRESENT_FIT
        self.absent = 0 if there else self.absent + 1
        self.found |= there and self.presence > 2 * PRESENT
        self.timing.append(1 if lateness > 0 else -1)
        self.misfit = self.found and fit + MISFIT_SIGMAS * error < MISFIT * self.fit
        self.off = self.found and abs(fit - self.fit) - MISFIT_SIGMAS * error > OFF * self.fit
        rate = 0.02 if self.misfit else 0.2 / (1 + (error / 0.05) ** 2)
        self.fit += rate * (min(fit, 1.0) - self.fit)

    def _weigh_residual(self, score: Score) -> bool:
        """True if it sounds like a talker."""
        usual = self.floor + self.leak * self._ringing
        self.upset = score.residual > max(UPSET_FACTOR * usual, UPSET_SHARE * score.echo)
        share = score.residual / self._ringing
        if share < self.leak:
            self.leak = max(share, 0.7 * self.leak)
        elif self.loud:
            self.leak = min(self.leak * LEAK_RISE[self.upset], share, 1.0)
        # A talker adds to the microphone what it adds to the residual. A wrong path does not.
        added = abs(score.mic - score.echo - score.residual) < 0.7 * score.residual
        added &= score.agreement.fit < 1 / MISFIT
        return self.upset and added and not self.misfit and score.residual > TALK_FACTOR * usual
