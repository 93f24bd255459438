"""Telling a moved path from a talker, by letting a second set of weights try.

Both make the residual jump. The leader takes it for a talker and holds still. A rival takes it for
a moved path and learns fast. Whichever then does better on samples that it has not seen leads.
"""

import numpy as np

from rtlms.arrays import Floats
from rtlms.filters.room import mismatch as mm
from rtlms.filters.room.learner import Learner

#: A rival starts when the residual is this many times its model, at this share of frequencies.
ALARM_EXCESS, ALARM_SURPRISE = 3.0, 0.05
#: It takes this multiple of the residual for mismatch, up to this multiple of the path itself.
BOLDNESS, MAX_CHANGE = 2.0, 2.0
#: How the residuals' energies fade in each block, for a quick verdict and for a slow one.
QUICK_FADE, SLOW_FADE = 0.5, 0.9
#: The share of the leader's residual with which the rival wins by each.
QUICK_WIN, SLOW_WIN = 0.4, 0.8
SLOW_BLOCKS = 6
#: A rival is dropped when the leader has this share of its residual, or after so many calm blocks.
BEATEN, CALM_BLOCKS = 0.15, 12
BEATEN_NEW = 0.5
MAX_BLOCKS = 60


class Contest:
    """One microphone's two learners."""

    def __init__(self, leader: Learner, spare: Learner) -> None:
        self.leader, self._spare = leader, spare
        self.rival: Learner | None = None
        self._quick = self._slow = np.zeros(2)
        self._blocks = self._calm = 0
        self._appeal = False  # whether the rival is the former leader

    def judge(self) -> None:
        """Call it when both have observed a block."""
        leader, rival = self.leader, self.rival
        alarm = leader.excess > ALARM_EXCESS and leader.surprise > ALARM_SURPRISE
        if rival is not None:
            self._calm = 0 if alarm else self._calm + 1
            self._compare(leader, rival)
        if alarm and self.rival is None:
            self._challenge()

    def _challenge(self) -> None:
        self.rival = rival = self._spare
        rival.copy_from(self.leader)
        s = rival.spectra
        shown = BOLDNESS * mm_smooth(s[mm.ERROR]) / mm_smooth(s[mm.EXCITATION])
        possible = MAX_CHANGE * np.maximum(
            rival.groups.path_power(rival.weights), s[mm.ERROR].sum() / s[mm.EXCITATION].sum()
        )
        np.maximum(s[mm.MISMATCH], np.minimum(shown, possible), out=s[mm.MISMATCH])
        np.maximum(s[mm.ERROR_NOW], s[mm.MISMATCH] * s[mm.EXCITATION], out=s[mm.WANTED])
        s[mm.WANTED] /= s[mm.MISMATCH]
        rival.groups.spread_like(rival.weights)
        self._quick = self._slow = np.zeros(2)
        self._blocks, self._calm, self._appeal = 0, 0, False

    def _compare(self, leader: Learner, rival: Learner) -> None:
        energies = np.array([leader.energy, rival.energy])
        self._blocks += 1
        self._quick = quick = QUICK_FADE * self._quick + energies
        self._slow = slow = SLOW_FADE * self._slow + energies
        if quick[1] < QUICK_WIN * quick[0] or (
            self._blocks >= SLOW_BLOCKS and slow[1] < SLOW_WIN * slow[0] and quick[1] < quick[0]
        ):
            self.leader, self.rival, self._spare = rival, leader, leader
            self._quick, self._slow = quick[::-1], slow[::-1]
            self._blocks, self._appeal = 0, not self._appeal
        elif quick[0] < (BEATEN if self._appeal else BEATEN_NEW) * quick[1]:
            self.rival = None
        elif self._calm >= CALM_BLOCKS or self._blocks >= MAX_BLOCKS:
            self.rival = None


def mm_smooth(values: Floats) -> Floats:
    return np.convolve(values, np.ones(9), "same")
