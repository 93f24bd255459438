"""Giving each separate echo a window of taps, and taking away those that hold none."""

import numpy as np

from rtlms.alignment.echoes import echo_onsets
from rtlms.alignment.shares import shares_by_lag
from rtlms.arrays import Floats
from rtlms.dsp.fir import convolve_long
from rtlms.dsp.work import Work
from rtlms.settings import MAX_ECHOES, MAX_TOTAL_TAPS
from rtlms.tracking.aligned_filter import AlignedFilter
from rtlms.tracking.delay_search import DelaySearch
from rtlms.tracking.interval import INTERVAL

#: The residual is searched for further echoes at these ages of the path, and at multiples of the
#: last, over so long, unless less than this share of the echo is left.
SEARCHES = [INTERVAL.count(s) for s in (0.8, 1.2, 1.8, 2.6, 3.6, 5)]
SEARCH_S, LEAST_ECHO = 3.0, 5e-4
#: The first so much of a further echo must be that share of the microphone, and this of the
#: residual: where the search gave only a hint, and where it was sure. It must be so many times what
#: comes before it, or it is the rest of a long tail.
ECHO_S, LEAST_SHARES, RISE = 0.1, (0.15, 0.03), 3.0
#: From this age on, the weights show which echoes there are. A window with less than this share of
#: their energy holds none.
SHAPED, EMPTY_SHARE = INTERVAL.count(2.6), 2e-4
#: An echo inside a window needs another if this much of its tail would be cut off.
CUT_SHARE = 0.3


class WindowPlanner:
    """It only reads the filter."""

    def __init__(self, aligned: AlignedFilter, search: DelaySearch) -> None:
        self._aligned, self._search = aligned, search
        #: The delay of an echo that no window may cover.
        self.unmodelled_ms: float | None = None

    def note_unmodelled(self, lag: int) -> None:
        if not any(lag in each for each in self._aligned.windows):
            self.unmodelled_ms = lag * 1000 / self._aligned.samplerate

    def plan(self, age: int, steady_since: int, leak: float) -> Work[list[int] | None]:
        """The first lag of each window, if they should change now."""
        a = self._aligned
        if a.settings.frozen or not (age in SEARCHES or (age and age % SEARCHES[-1] == 0)):
            return None
        starts = [each.start for each in a.windows]
        parts = np.split(a.save().weights, len(starts), axis=1)
        if age >= SHAPED and len(starts) > 1:
            energies = np.array([np.square(part, dtype=float).sum(axis=(1, 2)) for part in parts])
            holds = (energies > EMPTY_SHARE * energies.sum(axis=0)).any(axis=1)
            if 0 < holds.sum() < len(starts):
                return [start for start, kept in zip(starts, holds, strict=True) if kept]
        if leak < LEAST_ECHO:
            return None
        start = max(steady_since, a.now - round(SEARCH_S * a.samplerate))
        mic, present = a.mic.read_present(start, a.now)
        reference = yield from a.read_long(start - a.taps + 1, a.now)
        echo = (yield from convolve_long(reference, a.save().weights)) * present
        lag = yield from self._find(start, mic, mic - echo)
        taps = (len(starts) + 1) * parts[0].size
        if a.settings.delay_ms is not None or len(starts) >= MAX_ECHOES or taps > MAX_TOTAL_TAPS:
            if lag is not None:
                self.note_unmodelled(lag + a.lead_in)
            return None
        if lag is None and age >= SHAPED:
            lag = yield from self._past_a_late_onset(parts, start, mic - echo)
        return None if lag is None else [*starts, lag]

    def _find(self, start: int, mic: Floats, residual: Floats) -> Work[int | None]:
        """Where a window would cover an echo that is still in the residual."""
        a = self._aligned
        for m, delay in enumerate((yield from self._search.search(start, residual))):
            if delay and not any(delay.peak in each for each in a.windows):
                lag, least = delay.first_arrival - a.lead_in, LEAST_SHARES[delay.sure]
                before, after = yield from self._shares_around(lag, start, residual[m])
                faintest = LEAST_ECHO * float(mic[m] @ mic[m]) / float(residual[m] @ residual[m])
                if after > max(least, faintest, RISE * before):
                    return self._free(lag, delay.peak)
        return None

    def _shares_around(self, lag: int, start: int, residual: Floats) -> Work[tuple[float, float]]:
        """What the lags just before this one, and just after it, explain of the residual."""
        a, span = self._aligned, round(ECHO_S * self._aligned.samplerate)
        early = round(a.lag) - lag + span
        reference = yield from a.read_long(start + early - 2 * span, a.now + early)
        played = reference[: a.reference.count]
        shares = yield from shares_by_lag.in_pieces(played, residual, a.samplerate)
        return float(shares[:span].sum()), float(shares[span : 2 * span].sum())

    def _free(self, lag: int, peak: int) -> int:
        """A window starts where the one before it ends, rather than overlap its end."""
        return max([lag, *(each.stop for each in self._aligned.windows if each.stop <= peak)])

    def _past_a_late_onset(
        self, parts: list[Floats], start: int, residual: Floats
    ) -> Work[int | None]:
        """The end of a window that cuts an echo's tail off, if the residual has that tail."""
        a = self._aligned
        for window, part in zip(a.windows, parts, strict=True):
            if any(window.stop in each for each in a.windows):
                continue
            padded = np.pad(part, ((0, 0), (0, 0), (0, a.taps)))  # the window hides its decay
            for taps, left in zip(padded, residual, strict=True):
                if max(echo_onsets(taps, a.samplerate)[1:], default=0) > CUT_SHARE * a.taps:
                    _, after = yield from self._shares_around(window.stop, start, left)
                    if after > LEAST_SHARES[False]:
                        return window.stop
        return None
