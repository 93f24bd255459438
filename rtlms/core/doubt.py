"""When the residual rises: has the delay jumped, has the path moved, or is someone only talking?

The weights from before are kept. After a jump they fit again at another delay. After a move they
do much worse than those learned since. Under a talker they do as well as any.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from rtlms.alignment.jump import find_jump
from rtlms.arrays import Floats
from rtlms.core.canceller import Canceller
from rtlms.core.echoes import Echo
from rtlms.core.scoring import Score
from rtlms.filters.fir import convolve
from rtlms.filters.room import Certainty

#: Counts are of scored intervals. A jump is looked for at these counts of misfits, over as many
#: intervals, up to the most.
JUMP_TRIES, JUMP_INTERVALS = (1, 2, 3, 5, 8, 12, 20), 4
#: It must surely bring back this share of the usual fit.
JUMP_FIT, JUMP_SIGMAS = 0.75, 2.0
#: The path has moved when the old weights leave this many times the residual of the new, and this
#: share of the echo, or when they have not fitted so often.
MOVE_FACTOR, MOVE_SHARE, MOVE_MISFITS = 3.0, 0.1, 12
LIKELY_FACTOR, FADE = 1.3, 0.7
#: A doubt lasts at least and at most this long.
SHORTEST, LONGEST = 3, 30


class Kept(NamedTuple):
    """What the filter knew at one moment."""

    weights: Floats
    certainty: list[Certainty] | None


@dataclass(frozen=True)
class Change:
    kind: Literal["lock", "jump", "move"]
    frame: int
    samples: float = 0.0  # of a jump, or by which a lock moved a known path


class Doubt:
    """Raised by microphone `mic`, in the interval that has just ended."""

    def __init__(self, canceller: Canceller, trusted: Kept, mic: int, usual: Echo) -> None:
        self._canceller, self.trusted, self._mic, self._usual = canceller, trusted, mic, usual
        self._usual_fit, self._step = usual.fit, canceller.samplerate // 10
        self.frame = canceller.now - self._step
        self.jump = 0.0
        self.over = False
        #: Whether it looks more like a change than like a talker so far.
        self.likely = False
        self._intervals = self._misfits = self._calm = 0
        self._energies = np.zeros(3)  # of the old weights' residual, the new ones', and the echo

    def find_jump(self, lags: tuple[int, int] | None) -> float:
        """The jump, in samples, if one is due to be looked for and is there. Otherwise zero."""
        c, m = self._canceller, self._mic
        if not self._usual.misfit:
            return 0.0
        self._misfits += 1
        if self._misfits == 1:
            self.frame = max(self.frame, c.now - 2 * self._step)
        if lags is None or self._misfits not in JUMP_TRIES:
            return 0.0
        frames = min(self._misfits, JUMP_INTERVALS) * self._step
        lowest, highest = (lag - round(c.lag) for lag in lags)
        reference = c.read_reference(c.now - frames - highest - c.taps + 1, c.now - lowest)
        echo = convolve(reference, self.trusted.weights[m : m + 1])[0]
        jump, found = find_jump(echo, c.mic.read(c.now - frames, c.now)[m], lowest, c.samplerate)
        sure = found.fit - JUMP_SIGMAS * found.fit_error
        if abs(jump) < 0.5 or sure < JUMP_FIT * self._usual_fit or found.fit > 1 / JUMP_FIT:
            return 0.0
        self.jump += jump
        self._intervals = self._misfits = self._calm = 0
        self._energies[:] = 0
        return jump

    def judge(self, scores: list[Score]) -> Change | None:
        """Weigh another interval. The doubt may be `over` afterwards, with or without a change."""
        c, m, score = self._canceller, self._mic, scores[self._mic]
        self._intervals += 1
        self._calm = 0 if self._usual.upset or self._usual.misfit else self._calm + 1
        reference = c.aligned.read(c.now - self._step - c.taps + 1, c.now)
        echo = convolve(reference, self.trusted.weights[m : m + 1])[0]
        left = c.mic.read(c.now - self._step, c.now)[m] - echo
        self._energies *= FADE
        self._energies += float(left @ left) / len(left), score.residual, score.echo
        old, new, estimate = self._energies.tolist()
        worse = old > MOVE_SHARE * estimate
        if self._intervals >= SHORTEST and (
            (worse and old > MOVE_FACTOR * new) or self._misfits >= MOVE_MISFITS
        ):
            self.over = True
            return Change("move", self.frame)
        self.likely = self._usual.misfit or (worse and old > LIKELY_FACTOR * new)
        harmless = self._calm >= SHORTEST and not self.likely
        self.over = harmless or self._intervals >= LONGEST
        return Change("jump", self.frame, self.jump) if self.over and self.jump else None
