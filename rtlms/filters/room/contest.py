"""Telling a moved path from a talker, by letting a second set of weights try.

Both make the residual jump. The leader takes it for a talker and holds still. A rival takes it for
a moved path and learns fast. Whichever then does better on samples that it has not seen leads. A
leader that has lost stays on appeal, since a fast filter can predict a talker for a moment.
"""

from rtlms.filters.room.learner import Learner

#: A rival starts when the residual is this many times its model, at this share of frequencies.
ALARM_EXCESS, ALARM_SURPRISE = 3.0, 0.05
#: How the residuals' energies fade in each block, for a quick verdict and for a slow one.
QUICK_FADE, SLOW_FADE = 0.5, 0.9
#: The share of the leader's residual with which the rival wins by each, and the blocks that the
#: slow one takes.
QUICK_WIN, SLOW_WIN, SLOW_BLOCKS = 0.4, 0.8, 6
#: It is dropped when the leader has this share of its residual: a new rival, and one on appeal.
BEATEN = (0.5, 0.15)
#: Or after this many blocks without an alarm, or this many in all.
CALM_BLOCKS, MAX_BLOCKS = 12, 60
#: Or, if new, after this many without any gain. Each such failure in a row delays the next rival by
#: more blocks, up to the most, since a talker may go on for long.
TRIAL_BLOCKS, REST_BLOCKS, MAX_REST = 8, 4, 16


class Contest:
    """One microphone's two learners."""

    def __init__(self, leader: Learner, rival: Learner) -> None:
        self._pair = leader, rival
        #: The leader, and then the rival while there is one.
        self.learners: tuple[Learner, ...] = (leader,)
        self._quick = self._slow = (0.0, 0.0)
        self._blocks = self._calm = self._rest = self._resting = 0
        self._appeal = False

    def dismiss(self) -> None:
        self.learners = self._pair[:1]

    def judge(self) -> None:
        """Call it when the learners have observed a block."""
        leader, rival = self._pair
        alarm = (
            leader.excess > ALARM_EXCESS and leader.surprise > ALARM_SURPRISE and not leader.paused
        )
        self._calm = 0 if alarm else self._calm + 1
        self._resting -= 1
        if self._calm >= CALM_BLOCKS:
            self._rest = 0
        if len(self.learners) > 1:
            self._compare(leader, rival)
        if alarm and len(self.learners) == 1 and self._resting <= 0:
            rival.challenge(leader)
            self.learners, self._quick, self._slow = self._pair, (0.0, 0.0), (0.0, 0.0)
            self._blocks, self._calm, self._appeal = 0, 0, False

    def _compare(self, leader: Learner, rival: Learner) -> None:
        self._blocks += 1
        self._quick, self._slow = quick, slow = [
            (fade * sums[0] + leader.left, fade * sums[1] + rival.left)
            for fade, sums in ((QUICK_FADE, self._quick), (SLOW_FADE, self._slow))
        ]
        ahead = self._blocks >= SLOW_BLOCKS and slow[1] < SLOW_WIN * slow[0] and quick[1] < quick[0]
        if (ahead or quick[1] < QUICK_WIN * quick[0]) and (self._appeal or not leader.paused):
            self.learners = self._pair = rival, leader
            self._quick, self._slow = quick[::-1], slow[::-1]
            self._blocks, self._appeal = 0, not self._appeal
        elif (
            quick[0] < BEATEN[self._appeal] * quick[1]
            or self._calm >= CALM_BLOCKS
            or self._blocks >= MAX_BLOCKS
        ):
            self.dismiss()
        elif self._blocks >= TRIAL_BLOCKS and slow[1] > slow[0] and not self._appeal:
            self.dismiss()
            self._resting, self._rest = self._rest, min(self._rest + REST_BLOCKS, MAX_REST)
