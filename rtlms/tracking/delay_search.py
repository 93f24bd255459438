"""When to search for the bulk delay, and whether what is found is worth moving the window for."""

import math

import numpy as np

from rtlms.alignment.delay import Delay, find_delays
from rtlms.arrays import Floats
from rtlms.dsp.work import Work
from rtlms.settings import INTERVAL_S, MAX_DELAY_MS, MIN_DELAY_MS
from rtlms.tracking.aligned_filter import AlignedFilter
from rtlms.tracking.interval import BUFFER_S, INTERVAL

#: Lags are searched this far past the promised range, so that its ends are inside.
MARGIN_MS = 50.0
#: Times count while the reference is active. A missing echo is searched for at these, and then at
#: a steady pace, over a few seconds and now and then over the whole buffer.
SEARCHES = [INTERVAL.count(s) for s in (0.2, 0.3, 0.4, 0.6, 0.8, 1.1, 1.4, 1.7, 2.1, 2.5, 3, 3.5)]
LATER_SEARCH, SEARCH_S, WHOLE_SEARCH = INTERVAL.count(1), 2.5, INTERVAL.count(4)
#: The count starts again when the reference becomes this many times as strong as it has been.
LOUDER = 30.0
#: The weights have an echo if a tap beside its peak reaches this share of the largest.
TAP_SHARE = 0.25


class DelaySearch:
    """It only reads the filter."""

    def __init__(self, aligned: AlignedFilter) -> None:
        self._aligned = aligned
        #: Active intervals since the echo went missing.
        self.missing = 0
        self._loudest, self._last_peak = 0.0, math.inf

    @property
    def lags(self) -> tuple[int, int]:
        """The promised range of delays or, once drift or the user has left it, one around here."""
        lowest, highest = (
            round(ms * self._aligned.samplerate / 1000)
            for ms in (MIN_DELAY_MS - MARGIN_MS, MAX_DELAY_MS + MARGIN_MS)
        )
        lag = round(self._aligned.lag)
        away = 0 if lowest <= lag <= highest else lag - (lowest + highest) // 2
        return lowest + away, highest + away

    def due_s(self, active: bool, missing: bool) -> float:
        """Take an interval. Return the seconds of audio to search now, or zero."""
        if (power := self._aligned.reference.power) > LOUDER * self._loudest:
            self.missing, self._loudest = min(self.missing, 1), power
        self.missing = self.missing + active if missing else 0
        count = self.missing
        if not (active and count and (count in SEARCHES or count % LATER_SEARCH == 0)):
            return 0.0
        return min(SEARCH_S, INTERVAL_S * (count + 1)) if count % WHOLE_SEARCH else BUFFER_S

    def search(self, start: int, residual: Floats | None = None) -> Work[list[Delay | None]]:
        """Each microphone's delay since `start`, or that of the residual since then."""
        a, (lowest, highest) = self._aligned, self.lags
        start, highest = max(start, a.mic.buffer.start), max(min(highest, a.now), lowest + 1)
        if residual is None:
            yield (a.now - start + highest - lowest) / 2
            reference = a.reference.past(a.known).read(start - highest, a.now - lowest)
            heard, known = a.mic.read_present(start, a.now)[0], []
        else:
            lag = round(a.lag)  # on the timebase, so that drift does not smear a further echo
            reference = yield from a.read_long(start - highest + lag, a.now - lowest + lag)
            reference, heard, known = reference[: a.reference.count], residual, a.windows
        return (yield from find_delays.in_pieces(reference, heard, lowest, a.samplerate, known))

    def is_elsewhere(self, delay: Delay) -> bool:
        """Whether the window should go there.

        A hint must come twice, to the millisecond, and then only lets the filter try. A known path
        too is given up only when told twice.
        """
        a, apart = self._aligned, abs(delay.peak - self._last_peak)
        again, self._last_peak = (
            apart < (a.lead_in if delay.sure else a.samplerate / 1000) + 2,
            delay.peak,
        )
        return (delay.sure and not a.placed) or (again and not self._is_modelled(delay))

    def _is_modelled(self, delay: Delay) -> bool:
        """Whether the weights have it, well inside a window. Those that are still empty may yet."""
        a, reach = self._aligned, self._aligned.samplerate // 500
        sizes = np.abs(a.save().weights).max(axis=0).reshape(max(len(a.windows), 1), -1, a.taps)
        for window, taps in zip(a.windows, sizes.max(axis=1), strict=False):
            if a.lead_in / 4 <= (tap := delay.peak - window.start) < a.taps / 2:
                there = taps[max(tap - reach, 0) : tap + reach + 1].max() >= TAP_SHARE * taps.max()
                return bool(there or not delay.sure)
        return False
