"""Keeping the filter's window on the echo: the first lock, drift, jumps and a path that moves."""

from collections import deque
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from rtlms.alignment.delay import Delay, find_delays
from rtlms.alignment.drift import DriftLoop, measure_drift
from rtlms.alignment.jump import find_jump
from rtlms.alignment.timebase import Timebase, shifted
from rtlms.analysis.levels import Score
from rtlms.arrays import Floats
from rtlms.core.canceller import Canceller, convolve
from rtlms.filters.room import Certainty
from rtlms.settings import MAX_DELAY_MS, MIN_DELAY_MS

#: The audio that is kept for searching and catching up.
BUFFER_S = 8.0
#: The lead-in before the first arrival, and the most of the tail that it may take.
LEAD_IN_S, LEAD_IN_SHARE = 0.012, 0.125
#: Lags are searched this far past the promised range, so that its ends are inside.
SEARCH_MARGIN_MS = 50.0
#: Counts of intervals in which the reference was active. The delay is searched at these, and from
#: then on at every LATER_SEARCH, over the last SEARCH_S and now and then over the whole buffer.
SEARCHES = (3, 4, 6, 8, 11, 14, 17, 21, 25, 30)
LATER_SEARCH, SEARCH_S, WHOLE_SEARCH = 10, 2.5, 40
#: After a lock or a move, the buffer is gone over again at these, and for drift at multiples of
#: the last. A second look at the same speech teaches nearly as much as the first.
REVIEWS = (2, 6, 14, 34, 74)
LAST_REHEARSAL = 34
#: A slope counts as drift from this many standard errors on, if it is at least this large.
DRIFT_SIGMAS, MIN_SLOPE = 5.0, 0.2e-6
#: Drift is reported as none only when its standard error is below this.
SURE_SLOPE = 3e-6
#: An estimate is in the microphone from this presence on, and lost after so many intervals without.
PRESENT, LOST_INTERVALS = 3.0, 30
#: The path is in doubt when its fit falls to this share of the usual one, and a jump is accepted
#: when it brings back this share.
DOUBTFUL_FIT, JUMP_FIT = 0.6, 0.85
#: Doubtful intervals: after which a jump is looked for, and after which the path has moved.
JUMP_TRIES = (1, 2, 3, 5, 8, 12, 20)
MOVED_AFTER = 4


@dataclass(frozen=True)
class Change:
    kind: Literal["lock", "jump", "move"]
    frame: int
    samples: float = 0.0  # of a jump


@dataclass(frozen=True)
class _Kept:
    weights: Floats
    certainty: Certainty | None


@dataclass
class _Doubt:
    """The path stopped fitting at `frame`. `trusted` is what was known before."""

    frame: int
    trusted: _Kept
    usual_fit: float
    intervals: int = 0
    misfits: int = 0


@dataclass
class _Mic:
    found: bool = False
    presence: float = 0.0  # a running mean
    absent: int = 0  # intervals since that was high
    fit: float = 0.0  # the usual one
    echo: float = 0.0  # the estimate's usual power
    timing: deque[float] = field(default_factory=lambda: deque(maxlen=REVIEWS[-1]))


class Tracker:
    """Takes its decisions after each interval, and acts on the canceller."""

    def __init__(self, canceller: Canceller) -> None:
        self._canceller, self._rate = canceller, canceller.samplerate
        self._mics = [_Mic() for _ in canceller.mic.dc]
        #: What happened in the last interval.
        self.changes: list[Change] = []
        #: Active intervals since the last lock or move, or since the start.
        self.age = 0
        #: The frame since which path and delay have stayed as they are.
        self.steady_since = canceller.now
        self._loop: DriftLoop | None = None
        self._no_drift = False
        self._searching = 0
        self._kept: deque[_Kept] = deque(maxlen=4)
        self._doubt: _Doubt | None = None
        self._moves = 0

    @property
    def found(self) -> list[bool]:
        return [mic.found for mic in self._mics]

    @property
    def drift_ppm(self) -> float | None:
        if not any(self.found):
            return None
        return self._loop.steady_slope * 1e6 if self._loop else 0.0 if self._no_drift else None

    @property
    def settled(self) -> bool:
        """False while it is open whether the path has moved or jumped."""
        return self._doubt is None or self._doubt.intervals > 2 * MOVED_AFTER

    @property
    def old_weights(self) -> Floats | None:
        """The weights of one interval before the last one began."""
        return self._kept[-2].weights if len(self._kept) > 1 else None

    def filter_replaced(self) -> None:
        self._kept.clear()
        self._doubt, self._moves = None, 0

    def update(self, active: bool, scores: list[Score] | None) -> None:
        """`scores` are of the last interval, if it was active and could be scored."""
        c, self.changes = self._canceller, []
        if c.timebase is None and c.settings.delay_ms is not None:
            self.lock(round(c.settings.delay_ms * self._rate / 1000))
        elif c.timebase is not None:
            self._keep()
            self._steer(scores)
            if scores:
                self._weigh(scores)
                if not c.settings.frozen:
                    self._review()
        lost = not any(mic.found and mic.absent < MOVED_AFTER for mic in self._mics)
        self._searching = self._searching + active if lost or self._doubt else 0
        due = self._searching in SEARCHES or self._searching % LATER_SEARCH == 0
        if active and self._searching and due and not self.changes:
            self.search(self._searching % WHOLE_SEARCH == 0)

    def search(self, whole: bool) -> None:
        """Look for the delay, and lock on to it unless the window already covers it."""
        c = self._canceller
        seconds = BUFFER_S if whole else min(SEARCH_S, 0.1 * self._searching + 0.1)
        start = max(c.now - round(seconds * self._rate), c.mic.history.start)
        delays = self.delays(c.mic.read(start, c.now))
        arrivals = [delay.first_arrival for delay in delays if delay]
        for mic, delay in zip(self._mics, delays, strict=True):
            mic.found = mic.found and (delay is not None or mic.absent < LOST_INTERVALS)
        covered = (
            c.timebase and arrivals and 0.25 * self._lead_in <= min(arrivals) - c.lag < c.taps / 2
        )
        if arrivals and not covered and (c.settings.delay_ms is None or any(self.found)):
            self.lock(min(arrivals))
        for mic, delay in zip(self._mics, delays, strict=True):
            mic.found |= (
                delay is not None and c.timebase is not None and 0 <= delay.peak - c.lag < c.taps
            )

    def delays(self, heard: Floats) -> list[Delay | None]:
        """The delays in a signal that ends now."""
        c = self._canceller
        lowest, highest = self._lags()
        played = c.reference.read(c.now - heard.shape[1] - highest, c.now - lowest, c.known)
        return find_delays(played, heard, lowest, self._rate)

    def lock(self, first_arrival: int) -> None:
        """Put the window on an echo, and learn it from the buffer."""
        c, lag = self._canceller, first_arrival - self._lead_in
        if c.timebase is None:
            c.timebase = Timebase(c.now, lag)
        else:
            c.move_window(lag - round(c.lag))
            if not c.settings.frozen:
                c.filter.reset()
        began = c.now - round((0.1 * self._searching + 0.1) * self._rate)
        self._restart(self._doubt.frame if self._doubt else max(began, self.steady_since))
        self.filter_replaced()
        c.catch_up(self.steady_since)
        self.changes.append(Change("lock", c.now))

    @property
    def _lead_in(self) -> int:
        return round(min(LEAD_IN_S * self._rate, LEAD_IN_SHARE * self._canceller.taps))

    def _lags(self) -> tuple[int, int]:
        """The promised range of delays or, once drift or the user has left it, one around here."""
        lowest, highest = (
            round(ms * self._rate / 1000)
            for ms in (MIN_DELAY_MS - SEARCH_MARGIN_MS, MAX_DELAY_MS + SEARCH_MARGIN_MS)
        )
        lag = round(self._canceller.lag)
        away = 0 if lowest <= lag <= highest else lag - (lowest + highest) // 2
        return lowest + away, highest + away

    def _restart(self, frame: int) -> None:
        self.steady_since, self.age = frame, 0

    def _keep(self) -> None:
        c = self._canceller
        self._kept.append(_Kept(c.filter.weights, c.room.certainty if c.room else None))

    def _steer(self, scores: list[Score] | None) -> None:
        c = self._canceller
        assert c.timebase is not None
        slope = 0.0
        if self._loop:
            good = [
                s
                for s, mic in zip(scores or [], self._mics, strict=False)
                if mic.found and s.presence > PRESENT
            ]
            precision = sum(score.precision for score in good) if self.settled else 0
            lateness = sum(s.lateness * s.precision for s in good) / (precision or 1)
            slope = self._loop.steer(lateness, precision, self._rate // 10)
        c.timebase = c.timebase.moved(c.now, slope=slope)

    def _weigh(self, scores: list[Score]) -> None:
        """Decide where there is an echo, and whether it is still the known one."""
        c, fits, usual = self._canceller, 0.0, 0.0
        for mic, score in zip(self._mics, scores, strict=True):
            mic.echo = max(score.echo, 0.98 * mic.echo)
            if score.echo < 0.01 * mic.echo or not score.mic:
                continue
            mic.presence += 0.2 * (score.presence - mic.presence)
            mic.absent = 0 if mic.presence > PRESENT else mic.absent + 1
            mic.found |= mic.presence > 2 * PRESENT
            mic.timing.append(float(np.sign(score.lateness)))
            if mic.found:
                fits, usual = fits + score.fit, usual + mic.fit
                if self._doubt is None or self.settled:
                    mic.fit += (0.2 if score.fit > mic.fit else 0.05) * (score.fit - mic.fit)
        moves = c.room.moves if c.room else 0
        misfit = usual > 0.3 and fits < DOUBTFUL_FIT * usual or moves > self._moves
        self._moves = moves
        if (
            misfit
            and self.settled
            and self.age > 3
            and not (self._doubt and self._doubt.misfits >= self._doubt.intervals / 2)
        ):
            best = max(mic.fit for mic in self._mics)
            self._doubt = _Doubt(c.now - self._rate // 10, self._kept[0], best)
        if self._doubt:
            self._resolve(self._doubt, misfit)

    def _resolve(self, doubt: _Doubt, misfit: bool) -> None:
        doubt.intervals += 1
        doubt.misfits += misfit
        if doubt.intervals in JUMP_TRIES and self._try_jump(doubt):
            self._doubt = None
        elif doubt.intervals == MOVED_AFTER:
            self._restart(doubt.frame + self._rate // 20)
            self.changes.append(Change("move", doubt.frame))
        elif doubt.intervals >= JUMP_TRIES[-1]:
            self._doubt = None

    def _try_jump(self, doubt: _Doubt) -> bool:
        """Look for the trusted path at other delays. True if that settles the doubt."""
        c = self._canceller
        assert c.timebase is not None
        frames = min(doubt.intervals, 4) * self._rate // 10
        lowest, highest = (lag - round(c.lag) for lag in self._lags())
        m = max(range(len(self._mics)), key=lambda m: self._mics[m].fit)
        reference = c.read_reference(c.now - frames - highest - c.taps + 1, c.now - lowest)
        echo = convolve(reference, doubt.trusted.weights[m : m + 1])[0]
        jump, fit = find_jump(echo, c.mic.read(c.now - frames, c.now)[m], lowest, self._rate)
        if fit < JUMP_FIT * doubt.usual_fit:
            return False
        if abs(jump) < 0.5:  # a false alarm, or only the volume changed
            return doubt.intervals > 1
        c.timebase = c.timebase.moved(c.now, jump if self._loop else round(jump))
        c.filter.weights = doubt.trusted.weights
        if c.room and doubt.trusted.certainty:
            c.room.certainty = doubt.trusted.certainty
        c.catch_up(c.now)
        self._kept.extend([doubt.trusted] * 4)
        self.steady_since, self.age = c.now, max(self.age, LAST_REHEARSAL)
        for mic in self._mics:
            mic.absent, mic.presence = 0, max(mic.presence, PRESENT * mic.found)
            mic.fit = max(mic.fit, doubt.usual_fit * (mic is self._mics[m]))
        self.changes.append(Change("jump", doubt.frame, jump))
        return True

    def _review(self) -> None:
        c = self._canceller
        self.age += 1
        late = self.age % REVIEWS[-1] == 0
        if not (self.age in REVIEWS or late) or not any(self.found):
            return
        start = max(self.steady_since, c.now - round(BUFFER_S * self._rate))
        leaning = any(abs(sum(mic.timing)) > len(mic.timing) / 2 for mic in self._mics)
        unsure = self.age <= REVIEWS[-1] or leaning or self.drift_ppm is None
        retimed = unsure and self._measure_drift(start)
        recentred = self._recentre()
        if c.room and (retimed or recentred or self.age <= LAST_REHEARSAL):
            c.room.reopen(0.3 if retimed or recentred else 0.0)
            c.catch_up(start)
        elif retimed:
            c.catch_up(start)

    def _measure_drift(self, start: int) -> bool:
        """True if the timebase's slope was wrong, and is now corrected."""
        c = self._canceller
        assert c.timebase is not None
        if c.now - start < 0.4 * self._rate:
            return False
        best = sorted(range(len(self._mics)), key=lambda m: -self._mics[m].fit)[:2]
        lead, old = self._lead_in, self._loop.slope if self._loop else 0.0
        c.timebase = c.timebase.moved(c.now, slope=old)
        reference = c.read_reference(start - lead, c.now - lead)
        left = measure_drift(reference, c.mic.read(start, c.now)[best], self._rate)
        if left is None:
            return False
        self._no_drift |= left.error < SURE_SLOPE
        slope = old + left.value
        if abs(left.value) < max(DRIFT_SIGMAS * left.error, MIN_SLOPE):
            return False
        if abs(slope) < max(DRIFT_SIGMAS * left.error, MIN_SLOPE):
            self._loop, c.timebase = None, c.timebase.moved(c.now, slope=0.0)
            self._shift(round(c.lag) - c.lag)
            c.timebase = Timebase(c.now, round(c.lag))
        else:
            self._loop, c.timebase = DriftLoop(slope), c.timebase.moved(c.now, slope=slope)
            self._kept.clear()
        return True

    def _recentre(self) -> bool:
        """Move the window if the first arrival has left its place. True if it was moved."""
        if self.age < REVIEWS[2] or self._canceller.settings.delay_ms is not None:
            return False
        sizes = np.abs(self._canceller.filter.weights[self.found]).max(axis=1)
        arrival = int((sizes > 0.2 * sizes.max(axis=1, keepdims=True)).argmax(axis=1).min())
        if self._lead_in / 3 <= arrival <= 3 * self._lead_in or not self._canceller.room:
            return False
        self._shift(arrival - self._lead_in)
        self.changes.append(Change("lock", self._canceller.now))
        return True

    def _shift(self, by: float) -> None:
        c = self._canceller
        c.move_window(by)
        self._doubt = None
        for n, kept in enumerate(list(self._kept)):
            self._kept[n] = _Kept(shifted(kept.weights, by, c.taps), None)
