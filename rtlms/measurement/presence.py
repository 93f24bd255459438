"""Whether the echo that is due reaches the microphone: mutes, lost packets and gates."""

from collections import deque

import numpy as np

from rtlms.arrays import Floats
from rtlms.tracking.interval import INTERVAL, Interval

GAIN_FADE = INTERVAL.fade(20)
#: An echo is due when it should reach this share of its recent peak. It is absent when the
#: microphone has under that share of its power, and the filter explains under half of it.
DUE_SHARE, ABSENT_SHARE = 0.03, 0.25
#: It has stopped after so long absent. A fainter path looks the same until it is learned, so a stop
#: that ends in a new path must have lasted longer.
STOPPED, SURELY_STOPPED = INTERVAL.count(0.6), INTERVAL.count(1.5)
#: A microphone is muted after so long of zeros, and so long of them with an echo due.
MUTED, MUTED_DUE = INTERVAL.count(1), INTERVAL.count(0.4)
#: Runs of zeros are a pattern from this many intervals on. Lost packets fall anywhere, so the echo
#: in them is about as loud as elsewhere; a gate picks the quiet moments.
LEAST_HOLES, ANYWHERE = 4, 0.35
#: A gate counts if it removes this share of the echo.
GATED_SHARE = 1e-3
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


class Presence:
    """One microphone's. Powers come in bands."""

    def __init__(self, mic: int, bands: int) -> None:
        self._mic = mic
        self._sums = np.zeros((2, bands))  # of the echo and the reference
        self._peak = 0.0
        self._absent = self._zeros = self._zeros_due = self._since = 0
        #: Of the last interval.
        self.absent = False
        #: The frames at which the echo last stopped and came back, and the microphone was muted.
        self.stopped_at: int | None = None
        self.back_at: int | None = None
        self.muted_at: int | None = None
        self._earlier_stop: tuple[int | None, int | None] = None, None
        # Over the intervals with an echo due: their count and power; over those with holes: their
        # count, the holes' share of them, the echo in the holes, and what chance would put there.
        self._due = self._power = self._holes = self._lost = self._in_holes = self._by_chance = 0.0
        self._dips = self._dip_tests = 0
        self._dipping, self._played = False, 0.0
        self._couplings: deque[float] = deque(maxlen=COUPLING_SPAN)

    @property
    def waiting(self) -> int:
        """Intervals for which the echo has been absent."""
        return self._absent

    @property
    def lost_share(self) -> float:
        """The share of the samples that were lost in packets, or 0."""
        packets = self._holes >= LEAST_HOLES and self._in_holes > ANYWHERE * self._by_chance
        return self._lost / self._due if packets else 0.0

    @property
    def gated(self) -> bool:
        removes = self._in_holes > GATED_SHARE * self._power
        shuts = self._holes >= 2 * LEAST_HOLES and removes and not self.lost_share
        return shuts or self._dips >= max(LEAST_DIPS, self._dip_tests / DIP_EVERY)

    def forget_path(self) -> None:
        self._sums[:] = self._peak = 0

    def learn(self, reference: Floats, echo: Floats) -> None:
        """Take an interval in which the estimate fitted."""
        self._sums *= GAIN_FADE
        self._sums += echo, reference
        self._peak = max(float(echo.sum()), GAIN_FADE * self._peak)

    def update(self, now: Interval, reference: Floats, echo: Floats, heard: Floats) -> None:
        m, levels = self._mic, now.mic_levels[self._mic]
        expected = float(reference @ (self._sums[0] / (self._sums[1] + 1e-60)))
        due, self.absent = expected > DUE_SHARE * self._peak and not now.gap, False
        silent = not (levels.power or now.gap)
        self._zeros = self._zeros + 1 if silent else 0
        self._zeros_due = self._zeros_due + (due or not self._peak) if silent else 0
        muted = self._zeros >= MUTED and self._zeros_due >= MUTED_DUE
        self.muted_at = now.stop - self._zeros * (now.stop - now.start) if muted else None
        if now.scores and not (levels.missing or now.gap):
            self._count_dips(float(reference.sum()), echo, heard)
        if silent or not due:
            return
        self._count_holes(now.echo[m], now.present[m], levels.missing)
        if now.residual_powers[m] < levels.power / 2:
            if self.stopped_at is not None and self.back_at is None:
                self.back_at = now.start
                if now.changing and self._absent < SURELY_STOPPED:
                    self.stopped_at, self.back_at = self._earlier_stop
            self._absent = 0
        elif levels.power < ABSENT_SHARE * expected * (1 - levels.missing):
            self._since = self._since if self._absent else now.start
            self.absent, self._absent = True, self._absent + 1
            if self._absent == STOPPED:
                self._earlier_stop = self.stopped_at, self.back_at
                self.stopped_at, self.back_at = self._since, None

    def _count_dips(self, played: float, echo: Floats, heard: Floats) -> None:
        self._played = max(played, GAIN_FADE * self._played)
        dipping, judged = False, echo.sum() > STRONG_SHARE * self._peak > 0
        if judged:
            strong = echo > STRONG_SHARE * echo.max()
            dipping = bool(np.mean(heard[strong] < DIP * echo[strong]) > DIP_BANDS)
            dipping &= bool(heard.sum() < DIP_TOTAL * echo.sum())
        if played > DUE_SHARE * self._played:
            self._couplings.append(coupling := float(heard.sum()) / played)
            usual = sorted(self._couplings)[len(self._couplings) // 2]
            # In a loud talker's pauses it falls as far, but not below the estimate.
            dipping |= bool(coupling < DEEP_DIP * usual and heard.sum() < echo.sum())
            judged = True
        if judged:
            self._dips += dipping and not self._dipping
            self._dipping, self._dip_tests = dipping, self._dip_tests + 1

    def _count_holes(self, echo: Floats, present: Floats, missing: float) -> None:
        power = float(echo @ echo)
        self._due, self._power = self._due + 1, self._power + power
        if missing and power:
            self._holes, self._lost = self._holes + 1, self._lost + missing
            self._in_holes += power - float(echo * present @ echo)
            self._by_chance += missing * power
