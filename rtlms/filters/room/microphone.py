"""One microphone: its residual sample by sample, and its lesson block by block."""

import numpy as np

from rtlms.arrays import Floats
from rtlms.filters.fir import CHUNK
from rtlms.filters.jit import kernel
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
HARMFUL = 1.5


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


@kernel(reorder=True, allocates=False)
def _frame(
    mic: Floats, echo: Floats, window: Floats, frames: Floats, row: int
) -> tuple[float, float, float]:
    block = len(window) // 2
    for n in range(len(window)):
        frames[row, n] = (mic[n] - echo[n]) * window[n]
    dd = yy = dy = 0.0
    for n in range(block):
        d, y = float(mic[np.uint64(block + n)]), float(echo[np.uint64(block + n)])
        dd, yy, dy = dd + d * d, yy + y * y, dy + d * y
    return dd, yy, dy


class Microphone:
    def __init__(self, sizes: Sizes, played: Played, attract: bool) -> None:
        self._block, self._played = sizes.block, played
        self.contest = Contest(Learner(sizes, played, attract), Learner(sizes, played, attract))
        #: The last block and the present one.
        self.signal = np.zeros(2 * sizes.block + CHUNK, sizes.dtype)
        self._follower = Follower(sizes, played)
        self._zeros = self._unusable = 0
        self._heard = self._sent = 0.0
        self._harm = np.zeros(3)

    @property
    def learners(self) -> tuple[Learner, ...]:
        contest = self.contest
        return (contest.leader,) if contest.rival is None else (contest.leader, contest.rival)

    @property
    def usable(self) -> bool:
        return self._unusable <= 0

    @property
    def loss(self) -> float:
        return self._heard / (self._sent + 1e-35) + 1e-35

    def cancel(self, start: int, out: Floats, column: int, frozen: bool) -> None:
        block, stop = self._block, start + len(out)
        heard = self.signal[block + start : block + stop]
        heard[:] = out[:, column]
        for learner in self.learners:
            learner.estimate(start, stop)
        echo = self.contest.leader.echo
        if frozen:
            echo = echo[block + start :]
            self._follower.forget()
        else:
            echo = self._follower.correct(self.signal, echo, start, stop)
        self._zeros, muted = _subtract(heard, echo, self._zeros, out, column)
        self._unusable = max(self._unusable - len(out), 0)
        if frozen or muted >= 0:
            self._unusable = 2 * block - (0 if frozen else len(out) - 1 - muted)

    def frame(self, window: Floats, frames: Floats, row: int) -> int:
        for learner in self.learners:
            dd, yy, dy = _frame(self.signal, learner.echo, window, frames, row)
            learner.energy = dd - 2 * dy + yy
            learner.echo_energy = yy
            row += 1
            if learner is self.contest.leader:
                self._follower.weigh(yy, learner.energy)
                self._harm = h = 0.6 * self._harm + (dd, yy, dy)
                if h[0] - 2 * h[2] + h[1] > HARMFUL * h[0]:
                    learner.set_weights(learner.weights * max(h[2] / h[1], 0.1))
                    self._harm = 0 * h
        self._energy = dd
        return row

    def weigh(self) -> None:
        if self._played.power:
            self._heard = TOTAL_FADE * self._heard + self._energy
            self._sent = TOTAL_FADE * self._sent + self._played.power

    def judge(self) -> None:
        leader = self.contest.leader
        self.contest.judge()
        if self.contest.leader is not leader:
            self._follower.forget()

    def set_weights(self, weights: Floats) -> None:
        self.contest.rival = None
        self.contest.leader.set_weights(weights)
        self._follower.forget()

    def next_block(self) -> None:
        block = self._block
        self.signal[:block] = self.signal[block : 2 * block]
        self._follower.next_block(self.contest.leader.weights, self.loss)
        for learner in self.learners:
            learner.echo[:block] = learner.echo[block : 2 * block]
