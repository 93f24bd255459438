"""One microphone: its residual sample by sample, and what its learners are shown of each block."""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fir import CHUNK
from rtlms.dsp.jit import kernel
from rtlms.filters.room.contest import Contest
from rtlms.filters.room.follower import Follower
from rtlms.filters.room.learner import Learner
from rtlms.filters.room.played import Played
from rtlms.filters.room.sizes import Sizes

#: This many zeros in a row are a muted microphone, which says nothing about the path.
MUTED_SAMPLES = 32
#: The first mismatch and the most that it can be, in units of the microphone's power over the
#: reference's. Those fade by this factor in a block.
PRIOR, CEILING, TOTAL_FADE = 2.0, 20.0, 0.998
#: Weights that make the residual this much stronger than the microphone are scaled back.
HARMFUL, HARM_FADE = 1.5, 0.6


@kernel(allocates=False)
def _subtract(mic: Floats, echo: Floats, zeros: int, out: Floats, column: int) -> tuple[int, int]:
    """Return the zeros in a row at the end, and the last sample that was muted or -1."""
    muted = -1
    for n in range(len(mic)):
        zeros = zeros + 1 if mic[n] == 0 else 0
        if zeros >= MUTED_SAMPLES:
            muted = n
        else:
            out[n, column] = mic[n] - echo[n]
    return zeros, muted


class Microphone:
    """It touches no state of another microphone, so each may run on a thread of its own."""

    def __init__(self, sizes: Sizes, played: Played, column: int, attracts: bool) -> None:
        self._block, self._played, self._column = sizes.block, played, column
        self._signal = signal = np.zeros(2 * sizes.block + CHUNK, sizes.dtype)
        self.contest = Contest(*(Learner(sizes, played, signal, attracts) for _ in range(2)))
        self._follower = Follower(sizes, played, signal)
        self._zeros = 0
        #: Samples still to pass before a block can be learned from.
        self.unusable = 0
        self._heard = self._sent = self._loss = 0.0
        self._harm = 0.0, 0.0, 0.0

    @property
    def leader(self) -> Learner:
        return self.contest.learners[0]

    @property
    def ceiling(self) -> float:
        return CEILING * self._loss

    def set_weights(self, weights: Floats) -> None:
        self.contest.dismiss()
        self.leader.set_weights(weights)
        self._follower.forget()

    def cancel(self, start: int, out: Floats, frozen: bool) -> None:
        """Turn this microphone's column of `out` into the residual, from `start` in the block."""
        block, count = self._block, len(out)
        heard = self._signal[block + start : block + start + count]
        heard[:] = out[:, self._column]
        for learner in self.contest.learners:
            learner.estimate(start, start + count)
        echo = self.leader.echo
        echo = (
            echo[block + start :] if frozen else self._follower.correct(echo, start, start + count)
        )
        self._zeros, muted = _subtract(heard, echo, self._zeros, out, self._column)
        self.unusable = max(self.unusable - count, 0)
        if frozen or muted >= 0:
            self.unusable = 2 * block - (0 if frozen else count - 1 - muted)

    def observe(self, errors: Spectrum, row: int) -> bool:
        """Take the learners' residual spectra, from `row` on. False if there is no lesson."""
        leader, learners = self.leader, self.contest.learners
        if self._played.power:
            self._heard = TOTAL_FADE * self._heard + leader.heard
            self._sent = TOTAL_FADE * self._sent + self._played.power
            self._loss = self._heard / self._sent + 1e-35
        self._undo_harm(leader)
        lessons = [
            each.observe(errors, row + n, PRIOR * self._loss) for n, each in enumerate(learners)
        ]
        if not (all(lessons) and self._loss):
            return False
        self.contest.judge()
        if self.leader is not leader:
            self._follower.forget()
        self._follower.next_block(self.leader, self._loss)
        return True

    def next_block(self) -> None:
        block = self._block
        self._signal[:block] = self._signal[block : 2 * block]
        for learner in self.contest.learners:
            learner.echo[:block] = learner.echo[block : 2 * block]

    def _undo_harm(self, leader: Learner) -> None:
        dd, yy, ee = self._harm
        dd, yy = HARM_FADE * dd + leader.heard, HARM_FADE * yy + leader.estimated
        self._harm = dd, yy, (ee := HARM_FADE * ee + leader.left)
        if ee > HARMFUL * dd:
            leader.set_weights(leader.weights * max((dd + yy - ee) / (2 * yy), 0.1))
            self._harm = 0.0, 0.0, 0.0
