"""What is usual for each microphone's echo, and how the last interval departed from it."""

from collections import deque
from dataclasses import dataclass, field

from rtlms.core.scoring import Score

#: An estimate is in the microphone from this many standard errors on.
PRESENT = 3.0
#: It no longer fits when its gain is surely below this share of the usual one.
MISFIT, MISFIT_SIGMAS = 0.6, 3.0
#: The residual is upset when it is this many times what noise and the usual leak explain, and at
#: least this share of the echo. Someone talks when it is that many times, in three of five intervals.
UPSET_FACTOR, TALK_FACTOR, UPSET_SHARE = 4.0, 10.0, 0.05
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
    misfit: bool = False
    upset: bool = False
    #: Whether the echo came late or early, as +1 or -1.
    timing: deque[int] = field(default_factory=lambda: deque(maxlen=TIMING_INTERVALS))
    _talk: deque[bool] = field(default_factory=lambda: deque(maxlen=5))
    _loud: float = 0.0  # the estimate's recent peak power

    @property
    def talk(self) -> bool:
        return sum(self._talk) >= 3

    def weigh(self, residual: float, score: Score | None) -> None:
        """Take an interval's residual power, and its score if the reference was active."""
        if residual:
            self.floor = min(self.floor * FLOOR_RISE or residual, max(residual, self.floor / 2))
        self.misfit = self.upset = talk = False
        if score and score.mic:
            self._loud = max(score.echo, 0.98 * self._loud)
            if score.echo > 0.01 * self._loud:
                self._weigh_fit(score)
            talk = self.found and score.echo > 0 and self._weigh_residual(score)
        self._talk.append(talk)

    def start_anew(self) -> None:
        """The path is another one now."""
        self.leak, self.absent = 1.0, 0
        self._talk.clear()

    def _weigh_fit(self, score: Score) -> None:
        fit, error, lateness, _ = score.agreement
        self.presence += 0.2 * (min(fit / error, 10 * PRESENT) - self.presence)
        self.absent = 0 if self.presence > PRESENT else self.absent + 1
        self.found |= self.presence > 2 * PRESENT
        self.timing.append(1 if lateness > 0 else -1)
        self.misfit = self.found and fit + MISFIT_SIGMAS * error < MISFIT * self.fit
        rate = 0.02 if self.misfit else 0.2 / (1 + (error / 0.05) ** 2)
        self.fit += rate * (min(fit, 1.0) - self.fit)

    def _weigh_residual(self, score: Score) -> bool:
        """True if it sounds like a talker."""
        usual = self.floor + self.leak * score.echo
        self.upset = score.residual > max(UPSET_FACTOR * usual, UPSET_SHARE * score.echo)
        share = score.residual / score.echo
        if share < self.leak:
            self.leak = max(share, 0.7 * self.leak)
        elif score.echo > 0.01 * self._loud:
            self.leak = min(self.leak * LEAK_RISE[self.upset], share, 1.0)
        # A talker adds to the microphone what it adds to the residual. A wrong path does not.
        added = abs(score.mic - score.echo - score.residual) < 0.7 * score.residual
        return self.upset and added and not self.misfit and score.residual > TALK_FACTOR * usual
