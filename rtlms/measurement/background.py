"""The noise in a microphone's residual, by minimum statistics (Martin, 2001)."""

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import copy, ranked, smooth
from rtlms.tracking.interval import INTERVAL

#: The noise is this many times the least that the residual has been for so long.
NOISE_BIAS, NOISE_SPAN, NOISE_RATE = 2.0, INTERVAL.count(4), INTERVAL.rate(0.125)
#: A band within this factor of the noise holds nothing else.
ONLY_NOISE = 6.0
#: Nor does a pause, once it has lasted so long.
RUNG_OUT = INTERVAL.count(0.5)
_NEIGHBOURS = np.full(3, 1 / 3)


@compiled
class Background(Compiled):
    #: Of the last interval: the noise in each band, and the power of the noise that was in it.
    floor: Floats
    power: float
    _smooth: Floats
    _recent: Floats  # a ring of that
    _intervals: int
    _pause: int  # intervals in a row
    _pauses: Floats  # a ring of their powers, and room to sort it
    _paused: int  # how many have gone into that

    def __init__(self, bands: int) -> None:
        self.floor, self._smooth = np.zeros((2, bands))
        self._recent, self._pauses = np.full((NOISE_SPAN, bands), np.inf), np.zeros((2, NOISE_SPAN))

    @kernel
    def update(self, residual: Floats) -> None:
        floor, rate, power = self.floor, NOISE_RATE if self._intervals else 1.0, 0.0
        smooth(residual, _NEIGHBOURS, floor)
        for b in range(len(floor)):
            self._smooth[b] = floor[b] = self._smooth[b] + rate * (floor[b] - self._smooth[b])
        copy(self._smooth, self._recent[self._intervals % NOISE_SPAN])
        for age in range(NOISE_SPAN):
            for b in range(len(floor)):
                floor[b] = min(floor[b], self._recent[age, b])
        for b in range(len(floor)):
            floor[b] = NOISE_BIAS * floor[b] + 1e-30
            power += residual[b] if residual[b] < ONLY_NOISE * floor[b] else floor[b]
        self.power, self._intervals = power, self._intervals + 1

    @kernel
    def heed_pauses(self, power: float, pausing: bool, after_echo: bool) -> None:
        """Rumble comes and goes, far above its minimum. The echo's pauses show its mean."""
        self._pause = self._pause + 1 if pausing else 0
        if self._pause > RUNG_OUT and after_echo:
            self._pauses[0, self._paused % NOISE_SPAN] = power
            self._paused += 1
        if self._paused >= RUNG_OUT:
            count = min(self._paused, NOISE_SPAN)
            pauses = self._pauses[1, :count]
            copy(self._pauses[0], pauses)
            twice_the_median = ranked(pauses, count // 2) + ranked(pauses, (count - 1) // 2)
            self.power = max(self.power, min(power, twice_the_median))
