"""Whether the echo that is due reaches the microphone: mutes, lost packets and gates."""

from rtlms.arrays import Floats
from rtlms.dsp.rows import dot
from rtlms.measurement.dips import DUE_SHARE, Dips
from rtlms.tracking.interval import INTERVAL, Interval

#: An echo that is due is absent when the microphone has under this share of its power, and the
#: filter explains under half of it.
ABSENT_SHARE = 0.25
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


class Presence:
    """One microphone's. Powers come in bands."""

    def __init__(self, mic: int, bands: int) -> None:
        self._mic, self.dips = mic, Dips(bands)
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
        return shuts or self.dips.frequent

    def update(self, now: Interval, bands: Floats) -> None:
        m, levels, peak = self._mic, now.mic_levels[self._mic], self.dips.peak
        expected = self.dips.update(bands, bool(now.scores) and not (levels.missing or now.gap))
        due, self.absent = expected > DUE_SHARE * peak and not now.gap, False
        silent = not (levels.power or now.gap)
        self._zeros = self._zeros + 1 if silent else 0
        self._zeros_due = self._zeros_due + (due or not peak) if silent else 0
        muted = self._zeros >= MUTED and self._zeros_due >= MUTED_DUE
        self.muted_at = now.stop - self._zeros * (now.stop - now.start) if muted else None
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

    def _count_holes(self, echo: Floats, present: Floats, missing: float) -> None:
        power = dot(echo, echo)
        self._due, self._power = self._due + 1, self._power + power
        if missing and power:
            self._holes, self._lost = self._holes + 1, self._lost + missing
            self._in_holes += power - dot(echo * present, echo)
            self._by_chance += missing * power
