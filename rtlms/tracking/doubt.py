"""When the residual rises: has the delay jumped, has the path moved, or is someone only talking?

The weights from before are kept. After a jump they fit again at another delay. After a move they
do much worse than those learned since. Under a talker they do as well as any.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from rtlms.alignment.jump import find_jump
from rtlms.arrays import Floats
from rtlms.dsp.fir import convolve
from rtlms.filters.room import Certainty
from rtlms.tracking.canceller import Canceller
from rtlms.tracking.echoes import Echo
from rtlms.tracking.scoring import Score

#: Counts are of scored intervals. A jump is looked for at these counts of ill-fitting ones, over
#: as many, up to the most.
JUMP_TRIES, JUMP_INTERVALS = (1, 2, 3, 4, 5, 7, 9, 12, 20), 3
#: It must bring back the usual fit to within this, and leave at most that share of the loss. So
#: many standard errors of its fit must stay below that share of the usual one.
JUMP_TOLERANCE, JUMP_LOSS, JUMP_SIGMAS, JUMP_DOUBT = 0.1, 0.3, 2.0, 0.3
#: The path has moved when the old weights leave this many times the residual of the new, and this
#: share of the echo, so often in a row, or when they have not fitted so often.
MOVE_FACTOR, MOVE_SHARE, MOVE_INTERVALS, MOVE_MISFITS = 3.0, 0.1, 4, 12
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
        self._intervals = self._misfits = self._tries = self._calm = 0
        self._offs = self._beaten = 0
        self._energies = np.zeros(3)  # of the old weights' residual, the new ones', and the echo

    def find_jump(self, lags: tuple[int, int] | None) -> float:
        """The jump, in samples, if one is due to be looked for and is there. Otherwise zero."""
        c, m = self._canceller, self._mic
        usual = self._usual
        if not (usual.misfit or (usual.off and usual.upset) or (self._misfits and usual.stray)):
            return 0.0
        self._misfits += usual.misfit
        self._tries += 1
        if self._tries == 1:
            self.frame = max(self.frame, c.now - 2 * self._step)
        if lags is None or self._tries not in JUMP_TRIES:
            return 0.0
        frames = min(self._tries, JUMP_INTERVALS) * self._step
        lowest, highest = (lag - round(c.lag) for lag in lags)
        reference = c.read_reference(c.now - frames - highest - c.taps + 1, c.now - lowest)
        echo = convolve(reference, self.trusted.weights[m : m + 1])[0]
        jump, found, staying = find_jump(
            echo, c.mic.read(c.now - frames, c.now)[m], lowest, c.samplerate
        )
        loss, doubt = self._usual_fit - found.fit, JUMP_SIGMAS * found.fit_error
        whole = abs(loss) < JUMP_TOLERANCE + doubt / 2 and doubt < JUMP_DOUBT * self._usual_fit
        if abs(jump) < 0.5 or not whole or loss > JUMP_LOSS * (self._usual_fit - staying.fit):
            return 0.0
        self.jump, self.likely = self.jump + jump, True
        self._intervals = self._misfits = self._tries = self._calm = 0
        self._energies[:] = 0
        return jump

    def judge(self, scores: list[Score]) -> Change | None:
        """Weigh another interval. The doubt may be `over` afterwards, with or without a change."""
        c, m, score = self._canceller, self._mic, scores[self._mic]
        self._intervals += 1
        self._calm = self._calm + self._usual.loud if self._usual.calm else 0
        reference = c.aligned.read(c.now - self._step - c.taps + 1, c.now)
        echo = convolve(reference, self.trusted.weights[m : m + 1])[0]
        left = c.mic.read(c.now - self._step, c.now)[m] - echo
        self._energies *= FADE
        self._energies += float(left @ left) / len(left), score.residual, score.echo
        old, new, estimate = self._energies.tolist()
        worse = old > MOVE_SHARE * estimate
        self._offs += self._usual.off
        # Weights that only lack a band which had not played yet are never off.
        beaten = worse and old > MOVE_FACTOR * new and bool(self._offs or self.jump)
        self._beaten = self._beaten + self._usual.loud if beaten else 0
        if self._beaten >= MOVE_INTERVALS or self._misfits >= MOVE_MISFITS:
            self.over = True
            return Change("move", self.frame)
        ahead = worse and old > LIKELY_FACTOR * new
        self.likely = ahead or self._misfits > 0 or bool(self.jump)
        harmless = self._calm >= SHORTEST and not ahead
        self.over = harmless or self._intervals >= LONGEST
        return Change("jump", self.frame, self.jump) if self.over and self.jump else None
