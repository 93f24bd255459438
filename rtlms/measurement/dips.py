"""The echo that is due in each band, and the dips below it that give a gate away."""

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import copy, extremes, ranked, total
from rtlms.measurement.bands import ESTIMATE, MIC, REFERENCE
from rtlms.tracking.interval import INTERVAL

GAIN_FADE = INTERVAL.fade(20)
#: An echo is due when it should reach this share of its recent peak.
DUE_SHARE = 0.03
#: A band dips when the microphone has under this share of the estimate, which no sound added to an
#: echo can do. Bands count within that share of the loudest, and intervals within it of the peak.
DIP, STRONG_SHARE = 0.05, 3e-3
#: An estimate that is wrong in some bands does as much, so the whole must fall to this share too.
DIP_TOTAL = 0.5
#: A gate can keep the filter from learning at all. The microphone then still falls to this share of
#: its usual power against the reference, over so long.
DEEP_DIP, COUPLING_SPAN = 3e-3, INTERVAL.count(4)
#: An interval dips with this share of such bands. A gate makes so many separate dips, and one in
#: so many intervals.
DIP_BANDS, LEAST_DIPS, DIP_EVERY = 0.2, 4, 30


@compiled
class Dips(Compiled):
    """One microphone's. Powers come as `Bands` gives them."""

    #: The echo's recent peak.
    peak: float
    _sums: Floats  # of the reference and the estimate
    _played: float  # the reference's recent peak
    _dips: int
    _tests: int
    _dipping: bool
    _couplings: Floats  # a ring, and room to sort it
    _coupled: int  # how many have gone into that

    def __init__(self, bands: int) -> None:
        self._sums, self._couplings = np.zeros((2, bands)), np.zeros((2, COUPLING_SPAN))

    @property
    def frequent(self) -> bool:
        return self._dips >= max(LEAST_DIPS, self._tests / DIP_EVERY)

    def forget_path(self) -> None:
        self._sums[:] = self.peak = 0

    @kernel
    def learn(self, bands: Floats) -> None:
        """Take an interval in which the estimate fitted."""
        for row in REFERENCE, ESTIMATE:
            for b in range(bands.shape[1]):
                self._sums[row, b] = GAIN_FADE * self._sums[row, b] + bands[row, b]
        self.peak = max(total(bands[ESTIMATE]), GAIN_FADE * self.peak)

    @kernel
    def update(self, bands: Floats, whole: bool) -> float:
        """Return the echo's power by the gains that it has had. Dips count if it is `whole`."""
        expected, sums = 0.0, self._sums
        for b in range(bands.shape[1]):
            expected += bands[REFERENCE, b] * sums[ESTIMATE, b] / (sums[REFERENCE, b] + 1e-60)
        if whole:
            self._count(total(bands[REFERENCE]), bands[ESTIMATE], bands[MIC])
        return expected

    @kernel
    def _count(self, played: float, echo: Floats, heard: Floats) -> None:
        self._played, strong, low = max(played, GAIN_FADE * self._played), 0, 0
        estimated, mic, least = total(echo), total(heard), STRONG_SHARE * extremes(echo)[1]
        for b in range(len(echo)):
            if echo[b] > least:
                strong, low = strong + 1, low + (heard[b] < DIP * echo[b])
        judged = estimated > STRONG_SHARE * self.peak > 0
        dipping = judged and low / strong > DIP_BANDS and mic < DIP_TOTAL * estimated
        if played > DUE_SHARE * self._played:
            self._couplings[0, self._coupled % COUPLING_SPAN] = coupling = mic / played
            self._coupled += 1
            recent = self._couplings[1, : self._coupled]
            copy(self._couplings[0], recent)
            # In a loud talker's pauses it falls as far, but not below the estimate.
            dipping |= coupling < DEEP_DIP * ranked(recent, len(recent) // 2) and mic < estimated
            judged = True
        if judged:
            self._dips += dipping and not self._dipping
            self._dipping, self._tests = dipping, self._tests + 1
