"""Telling a moved path from a talker, by letting a second set of weights try.

Both make the residual jump. The leader takes it for a talker and holds still. A rival takes it for
a moved path and learns fast. Whichever then does better on samples that it has not seen leads. A
leader that has lost stays on appeal, since a fast filter can predict a talker for a moment.
"""

import math

from rtlms.filters.room.learner import Learner

#: A rival starts when the residual is this many times its model, at this share of frequencies.
ALARM_EXCESS, ALARM_SURPRISE = 3.0, 0.05
#: Each block counts by the decibels that the rival's residual is lower, so that a talker's short
#: pauses decide. They are averaged at these rates, for a quick verdict and for a slow one.
QUICK_RATE, SLOW_RATE = 0.4, 0.1
#: The rival wins with this lead by either, and needs no lead by the slow one on appeal.
QUICK_WIN_DB, SLOW_WIN_DB = 6.0, 2.3
#: A talker leaves the leader removing the energy that it estimates. If over so many blocks the two
#: are further apart than this share, the rival needs only that share of the lead.
FAILING_SHARE, FAILING_BLOCKS, FAILING_EASE = 0.5, 3, 0.3
#: A new rival is dropped when it is this far behind, or after this many blocks without an alarm.
BEATEN_DB, CALM_BLOCKS = 3.0, 12
#: Or after this many without any gain. Each such failure in a row delays the next rival by more
#: blocks, up to the most, since a talker may go on for long.
TRIAL_BLOCKS, REST_BLOCKS, MAX_REST = 8, 4, 16
#: A rival that started on the first samples of a change is too timid: its residual is this many
#: times its model. It is made bolder.
TIMID_EXCESS = 5.0
#: An appeal lasts this many blocks at least, and any rival that many at most.
APPEAL_BLOCKS, MAX_BLOCKS = 30, 75


class Contest:
    """One microphone's two learners."""

    def __init__(self, leader: Learner, rival: Learner) -> None:
        self._pair = leader, rival
        #: The leader, and then the rival while there is one.
        self.learners: tuple[Learner, ...] = (leader,)
        self._quick = self._slow = self._removed = self._expected = 0.0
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
            self.learners, self._quick, self._slow = self._pair, 0.0, 0.0
            self._removed = self._expected = 0.0
            self._blocks, self._calm, self._appeal = 0, 0, False

    def _compare(self, leader: Learner, rival: Learner) -> None:
        if leader.paused:
            return
        self._blocks += 1
        lead_db = 10 * math.log10((leader.left + 1e-60) / (rival.left + 1e-60))
        self._quick += QUICK_RATE * (lead_db - self._quick)
        self._slow += SLOW_RATE * (lead_db - self._slow)
        self._removed += SLOW_RATE * (leader.heard - leader.left - self._removed)
        self._expected += SLOW_RATE * (leader.estimated - self._expected)
        usual = FAILING_SHARE * self._expected < self._removed < self._expected / FAILING_SHARE
        failing = self._blocks >= FAILING_BLOCKS and not usual
        ease = FAILING_EASE if failing else 1.0
        ahead = self._quick > 0 and self._slow > (0 if self._appeal else ease * SLOW_WIN_DB)
        if ahead or self._quick > ease * QUICK_WIN_DB:
            self.learners = self._pair = rival, leader
            self._quick, self._slow = -self._quick, -max(self._slow, 0.0)
            self._blocks, self._appeal = 0, not self._appeal
        elif self._blocks >= MAX_BLOCKS:
            self.dismiss()
        elif self._appeal:
            if self._blocks >= APPEAL_BLOCKS and self._slow < -BEATEN_DB:
                self.dismiss()
        elif self._quick < -BEATEN_DB or self._calm >= CALM_BLOCKS:
            self.dismiss()
        elif self._blocks >= TRIAL_BLOCKS and self._slow < 0:
            self.dismiss()
            self._resting, self._rest = self._rest, min(self._rest + REST_BLOCKS, MAX_REST)
        elif rival.excess > TIMID_EXCESS:
            rival.embolden()
