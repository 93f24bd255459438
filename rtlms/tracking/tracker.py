"""Keeping the filter's window on the echo: the first lock, and what follows a jump or a move."""

import math
from collections import deque

import numpy as np

from rtlms.alignment.delay import find_delays
from rtlms.alignment.timebase import Timebase
from rtlms.arrays import Floats
from rtlms.settings import MAX_DELAY_MS, MIN_DELAY_MS
from rtlms.tracking.canceller import BUFFER_S, Canceller
from rtlms.tracking.clock import Clock
from rtlms.tracking.doubt import Change, Doubt, Kept
from rtlms.tracking.echoes import Echo
from rtlms.tracking.scoring import Score

#: Lags are searched this far past the promised range, so that its ends are inside.
SEARCH_MARGIN_MS = 50.0
#: Counts are of intervals in which the reference was active. The delay is searched at these, and
#: from then on at every LATER_SEARCH, over the last SEARCH_S and now and then the whole buffer.
SEARCHES = (2, 3, 4, 6, 8, 11, 14, 17, 21, 25, 30)
LATER_SEARCH, SEARCH_S, WHOLE_SEARCH = 10, 2.5, 40
#: The count starts again when the reference becomes this many times as strong as it has been.
LOUDER = 30.0
#: An echo is searched for when it has been absent for the first count, and lost after the second.
MISSED, LOST = 4, 30
#: At these ages it is searched for again if more than this share of the echo is left.
SECOND_THOUGHTS, POOR_LEAK = (12, 15, 30, 33, 57, 60), 0.03
#: After a lock or a move the drift is measured at these ages, and at multiples of the last if it
#: is suspect. At some the buffer is learned from again: that teaches nearly as much as new speech.
REVIEWS = (2, 6, 14, 34, 74)
REHEARSALS = (2, 6, 14, 34)
#: How wrong the path is taken to be after its timing was off by a sample or more.
RETIMED_SHARE = 0.3


class Tracker:
    """Takes its decisions after each interval, and acts on the canceller."""

    def __init__(self, canceller: Canceller) -> None:
        self._canceller, self._rate = canceller, canceller.samplerate
        self.echoes = [Echo() for _ in canceller.mic.dc]
        #: What happened in the last interval.
        self.changes: list[Change] = []
        #: Active intervals since the last lock or move, or since the start.
        self.age = 0
        #: The frame since which path and delay have stayed as they are.
        self.steady_since = canceller.now
        self._clock = Clock(canceller, self.echoes)
        self._searching, self._loudest = 0, 0.0
        self._last_peak = math.inf
        self._kept: deque[Kept] = deque(maxlen=4)
        self._doubt: Doubt | None = None

    @property
    def found(self) -> list[bool]:
        return [echo.found for echo in self.echoes]

    @property
    def drift_ppm(self) -> float | None:
        return self._clock.ppm if any(self.found) else None

    @property
    def in_doubt(self) -> bool:
        return self._doubt is not None

    @property
    def changing(self) -> bool:
        """Whether the path is new, or seems to be changing."""
        return self.age < REVIEWS[1] or bool(self._doubt and self._doubt.likely)

    @property
    def old_weights(self) -> Floats | None:
        """The weights of one interval before the last one began."""
        return self._kept[-2].weights if len(self._kept) > 1 else None

    def filter_replaced(self) -> None:
        self._forget_weights()
        self._start_anew(self.steady_since)

    def _forget_weights(self) -> None:
        """Those kept from before no longer match the filter."""
        self._kept.clear()
        self._doubt = None

    def update(self, active: bool, residuals: list[float], scores: list[Score] | None) -> None:
        """Take the last interval's residual powers, and its scores if it could be scored."""
        c, self.changes = self._canceller, []
        for m, echo in enumerate(self.echoes):
            echo.weigh(residuals[m], scores[m] if scores else None)
        if c.timebase is not None:
            self._kept.append(Kept(c.filter.weights, c.room.certainty if c.room else None))
            self._clock.steer(scores)
            self._question(scores)
            if scores:
                self.age += 1
                if not c.settings.frozen and any(self.found):
                    self._review()
        elif c.settings.delay_ms is not None:
            self._lock(round(c.settings.delay_ms * self._rate / 1000))
        power = float(c.reference.power.sum())
        if power > LOUDER * self._loudest:
            self._searching, self._loudest = min(self._searching, 1), power
        lost = not any(echo.found and echo.absent < MISSED for echo in self.echoes)
        self._searching = self._searching + active if lost else 0
        # Music that repeats itself fits at a wrong delay too, but not well.
        poor = self.age in SECOND_THOUGHTS and all(each.leak > POOR_LEAK for each in self.echoes)
        due = self._searching in SEARCHES or self._searching % LATER_SEARCH == 0
        if active and (due if self._searching else poor) and not self.changes:
            count = self._searching or self.age
            self._search(min(SEARCH_S, 0.1 * count + 0.1) if count % WHOLE_SEARCH else BUFFER_S)

    def finish(self) -> None:
        """Take the decisions that a stream's end leaves open."""
        self.changes = []
        if not any(self.found):
            self._search(BUFFER_S)
        elif self._doubt and self._doubt.jump:
            self.changes.append(Change("jump", self._doubt.frame, self._doubt.jump))

    def _search(self, seconds: float) -> None:
        """Look for the delay, and lock on to it unless the window already covers it."""
        c, (lowest, highest) = self._canceller, self._lags()
        start = max(c.now - round(seconds * self._rate), c.mic.history.start)
        played = c.reference.read(start - highest, c.now - lowest, c.known)
        delays = find_delays(played, c.mic.read(start, c.now), lowest, self._rate)
        if (heard := [each for each in delays if each]) and (
            c.settings.delay_ms is None or any(self.found)
        ):
            peak = min(each.peak for each in heard)
            # A known path is given up only for a delay that is found twice in a row.
            again, self._last_peak = abs(peak - self._last_peak) < c.lead_in + 2, peak
            if not c.timebase or (again and not c.lead_in / 4 <= peak - c.lag < c.taps / 2):
                self._lock(min(each.first_arrival for each in heard))
        for echo, delay in zip(self.echoes, delays, strict=True):
            inside = delay and c.timebase and 0 <= delay.peak - c.lag < c.taps
            echo.found = bool(inside) or (echo.found and echo.absent < LOST)

    def _lock(self, first_arrival: int) -> None:
        """Put the window on an echo, and learn it from the buffer."""
        c, lag = self._canceller, first_arrival - self._canceller.lead_in
        if c.timebase is None:
            c.timebase = Timebase(c.now, lag)
        else:
            c.move_window(lag - round(c.lag))
            if not c.settings.frozen:
                c.filter.reset()
        began = c.now - round(0.1 * ((self._searching or self.age) + 1) * self._rate)
        self._start_anew(max(self._doubt.frame if self._doubt else began, self.steady_since))
        self._forget_weights()
        c.catch_up(self.steady_since)
        self.changes.append(Change("lock", c.now))

    def _lags(self) -> tuple[int, int]:
        """The promised range of delays or, once drift or the user has left it, one around here."""
        lowest, highest = (
            round(ms * self._rate / 1000)
            for ms in (MIN_DELAY_MS - SEARCH_MARGIN_MS, MAX_DELAY_MS + SEARCH_MARGIN_MS)
        )
        lag = round(self._canceller.lag)
        away = 0 if lowest <= lag <= highest else lag - (lowest + highest) // 2
        return lowest + away, highest + away

    def _start_anew(self, frame: int) -> None:
        self.steady_since, self.age = frame, 0
        for echo in self.echoes:
            echo.start_anew()

    def _question(self, scores: list[Score] | None) -> None:
        """Raise a doubt about the path, or go on with the one that is open."""
        c, echoes = self._canceller, self.echoes
        worst = max(range(len(echoes)), key=lambda m: (echoes[m].misfit, echoes[m].upset))
        if not self._doubt and self.age > 3 and (echoes[worst].misfit or echoes[worst].upset):
            self._doubt = Doubt(c, self._kept[0], worst, echoes[worst])
        if not (doubt := self._doubt):
            return
        # One microphone that fits as before shows that the delay has not jumped.
        steady = any(
            each.found and each.presence > 10 and not each.upset and not each.misfit
            for each in echoes
        )
        if jump := doubt.find_jump(None if steady else self._lags()):
            self._follow_jump(jump, doubt.trusted)
        elif scores and (change := doubt.judge(scores)):
            self.changes.append(change)
            if change.kind == "move":
                self._start_anew(max(change.frame + self._rate // 5, self.steady_since))
        self._doubt = None if doubt.over else doubt

    def _follow_jump(self, jump: float, trusted: Kept) -> None:
        """Move the window with the delay, and go back to what was known before."""
        c = self._canceller
        c.retime(jump if self._clock.drifts or abs(jump - round(jump)) > 0.1 else round(jump))
        c.filter.weights = trusted.weights
        if c.room and trusted.certainty:
            c.room.certainty = trusted.certainty
        c.catch_up(c.now)
        self._kept.extend([trusted] * 4)
        self.steady_since, self.age = c.now, max(self.age, REHEARSALS[-1])
        for echo in self.echoes:
            echo.absent = 0
        self.changes.append(Change("lock", c.now, jump))

    def _review(self) -> None:
        c = self._canceller
        if self.age not in REVIEWS and self.age % REVIEWS[-1]:
            return
        start = max(self.steady_since, c.now - round(BUFFER_S * self._rate))
        due = self._clock.suspect or (self._clock.drifts and self.age <= REVIEWS[-1])
        slip = self._clock.measure(start) if due and not (self._doubt and self._doubt.likely) else 0
        recentred = self._recentre()
        if slip or recentred:
            self._forget_weights()
            if c.room:
                c.room.reopen(RETIMED_SHARE * (1 if recentred else min(slip**2, 1)))
            c.catch_up(start)
        elif self.age in REHEARSALS:
            c.rehearse(start)

    def _recentre(self) -> bool:
        """Move the window if the first arrival has left its place. True if it was moved."""
        c = self._canceller
        if self.age < REVIEWS[2] or c.settings.delay_ms is not None or not c.room:
            return False
        sizes = np.abs(c.filter.weights[self.found]).max(axis=1)
        peaks = sizes.max(axis=1, keepdims=True)
        earliest, strong = (
            int((sizes > share * peaks).argmax(axis=1).min()) for share in (0.2, 0.5)
        )
        if strong >= c.lead_in / 3 and earliest <= 3 * c.lead_in:
            return False
        c.move_window(earliest - c.lead_in)
        self.changes.append(Change("lock", c.now, earliest - c.lead_in))
        return True
