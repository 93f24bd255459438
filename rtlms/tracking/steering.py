"""Keeping the filter's window on the echo: the first lock, and what follows a jump or a move."""

from collections import deque

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.work import Work
from rtlms.filters.base import Checkpoint
from rtlms.settings import INTERVAL_S
from rtlms.tracking.aligned_filter import AlignedFilter, Bookmark
from rtlms.tracking.delay_search import DelaySearch
from rtlms.tracking.drift_control import DriftControl
from rtlms.tracking.echo_monitor import EchoMonitor
from rtlms.tracking.interval import BUFFER_S, INTERVAL, Change, Score
from rtlms.tracking.path_change import PathChangeDetector
from rtlms.tracking.windows import WindowPlanner

#: An echo is searched for when it has been absent for the first time, and lost after the second.
MISSING, LOST = INTERVAL.count(0.4), INTERVAL.count(3)
#: A microphone shows that the delay has not jumped if its echo fits by this many standard errors.
SURELY_PRESENT = 10.0
#: A path's age counts while the reference is active. At these ages the drift is measured, and at
#: multiples of the last if it is suspect.
REVIEWS = [INTERVAL.count(s) for s in (0.2, 0.6, 1.4, 3.4, 7.4)]
#: Data reuse: at these the buffer is learned from again. It gives nearly as much as new speech.
REUSES = REVIEWS[:-1]
#: A path is watched for changes from the first age on, new until the second, and shows where its
#: first arrival lies from the third.
WATCHED, NEW, SHAPED = INTERVAL.count(0.4), INTERVAL.count(0.6), INTERVAL.count(1.4)
#: A path that the old one lacks this share of may have left its window too.
UNLIKE = 0.1
#: A filter with other windows starts on so much of the past.
RELEARNED_S = 3.0
#: A change may have begun this long before it shows.
KEPT = INTERVAL.count(0.4)


class Steering:
    """Takes the decisions after each interval, and acts on the filter."""

    def __init__(self, aligned: AlignedFilter) -> None:
        self._aligned, self._rate = aligned, aligned.samplerate
        self.monitors = [EchoMonitor() for _ in range(aligned.mic.count)]
        #: What happened in the last interval.
        self.changes: list[Change] = []
        #: Scored intervals since the last lock or move, or since the start.
        self.age = 0
        #: The frame since which path and delay have stayed as they are.
        self.steady_since = aligned.now
        self._drift, self._search = DriftControl(aligned, self.monitors), DelaySearch(aligned)
        self.planner = WindowPlanner(aligned, self._search)
        self._kept: deque[Checkpoint] = deque(maxlen=KEPT)
        self._detector: PathChangeDetector | None = None

    @property
    def found(self) -> tuple[bool, ...]:
        return tuple([each.found for each in self.monitors])

    @property
    def drift_ppm(self) -> float | None:
        return self._drift.ppm if any(self.found) else None

    @property
    def disturbed(self) -> bool:
        return self._detector is not None

    @property
    def changing(self) -> bool:
        """Whether the path is new, or seems to be changing."""
        return self.age < NEW or self._change_is_likely

    @property
    def old_weights(self) -> Floats | None:
        """The weights of one interval before the last one began."""
        return self._kept[-2].weights if len(self._kept) > 1 else None

    def filter_replaced(self) -> None:
        self._start_anew(self.steady_since)
        self._relearn(self.steady_since)

    def update(
        self, active: bool, residuals: tuple[float, ...], scores: tuple[Score, ...] | None
    ) -> Work[None]:
        """Take the last interval's residual powers, and its scores if it could be scored."""
        a, monitors, self.changes = self._aligned, self.monitors, []
        for m, monitor in enumerate(monitors):
            monitor.update(residuals[m], scores[m] if scores else None)
        if a.placed:
            self._kept.append(a.save())
            self._drift.steer(scores)
            yield from self._detect_change(scores)
            if scores and not (self._detector and self._detector.stopped):
                self.age += 1
                due = self.age in REVIEWS or self.age % REVIEWS[-1] == 0
                if due and not a.settings.frozen and any(self.found):
                    yield from self._review()
                if any(self.found) and not (self.changes or self._change_is_likely):
                    yield from self._plan_windows()
        elif a.settings.delay_ms is not None:
            self._lock(round(a.settings.delay_ms * self._rate / 1000))
        missing = not any(each.found and each.absent < MISSING for each in monitors)
        if (seconds := self._search.due_s(active, missing)) and not self.changes:
            yield from self._find_echo(a.now - round(seconds * self._rate))

    def finish(self) -> Work[None]:
        """Take the decisions that a stream's end leaves open."""
        self.changes = []
        if not any(self.found):
            yield from self._find_echo(self._aligned.now - round(BUFFER_S * self._rate))
        elif self._detector and self._detector.jump:
            self.changes.append(Change("jump", self._detector.frame, self._detector.jump))

    def resume(self, bookmark: Bookmark) -> None:
        """The path of that moment holds again, whatever has been made of the sound since."""
        a, (checkpoint, timebase) = self._aligned, bookmark
        if checkpoint.weights.shape == a.save().weights.shape:
            a.retime(timebase.lag_at(a.now) - a.lag)
            self._go_back(checkpoint)
            self._detector = None
            for monitor in self.monitors:
                monitor.found, monitor.fit = True, 1.0

    @property
    def _change_is_likely(self) -> bool:
        return bool(self._detector and self._detector.likely)

    def _find_echo(self, start: int) -> Work[None]:
        """Look for the delay, and lock on to it unless a window covers it or the user fixed it."""
        a, delays = self._aligned, (yield from self._search.search(start))
        sure = [each for each in delays if each and each.sure]
        if heard := sure or [each for each in delays if each and not any(self.found)]:
            earliest = min(heard, key=lambda each: each.peak)
            if a.settings.delay_ms is None and self._search.is_elsewhere(earliest):
                self._lock(min(each.first_arrival for each in heard))
            elif a.settings.delay_ms is not None and sure:
                self.planner.note_unmodelled(earliest.peak)
        for monitor, delay in zip(self.monitors, delays, strict=True):
            inside = delay and delay.sure and any(delay.peak in each for each in a.windows)
            monitor.found = bool(inside) or (monitor.found and monitor.absent < LOST)

    def _plan_windows(self) -> Work[None]:
        a, leak = self._aligned, max(each.leak for each in self.monitors)
        if lags := (yield from self.planner.plan(self.age, self.steady_since, leak)):
            a.set_windows(lags)
            self._start_anew(max(self.steady_since, a.now - round(RELEARNED_S * self._rate)))
            self._relearn(self.steady_since)
            self.changes.append(Change("window", a.now))

    def _lock(self, first_arrival: int) -> None:
        """Put the window on an echo, and learn it from the buffer."""
        a = self._aligned
        a.place(first_arrival - a.lead_in)
        began = a.now - round(INTERVAL_S * ((self._search.missing or self.age) + 1) * self._rate)
        self._start_anew(max(self._detector.frame if self._detector else began, self.steady_since))
        self._relearn(self.steady_since)
        self.changes.append(Change("lock", a.now))

    def _start_anew(self, frame: int) -> None:
        self.steady_since, self.age = frame, 0
        for monitor in self.monitors:
            monitor.start_anew()

    def _relearn(self, start: int) -> None:
        """The weights kept from before no longer match the filter."""
        self._kept.clear()
        self._detector = None
        self._aligned.catch_up(start)

    def _detect_change(self, scores: tuple[Score, ...] | None) -> Work[None]:
        monitors = self.monitors
        m = max(range(len(monitors)), key=lambda m: (monitors[m].misfit, monitors[m].raised))
        alarm = self.age >= WATCHED and (monitors[m].misfit or monitors[m].raised)
        if alarm and not self._detector:
            self._detector = PathChangeDetector(self._aligned, self._kept[0], m, monitors[m])
        if not (detector := self._detector):
            return
        unmoved = any(
            each.found and each.presence > SURELY_PRESENT and not (each.raised or each.misfit)
            for each in monitors
        )
        if jump := (yield from detector.find_jump(None if unmoved else self._search.lags)):
            self._follow_jump(jump, detector.before)
        elif scores and (change := detector.judge(scores)):
            self.changes.append(change)
            if change.kind == "move":
                yield from self._follow_move(change.frame, detector)
            elif change.kind == "return":
                detector.monitor.found = True
                self._go_back(detector.before)
        self._detector = None if detector.over else detector

    def _follow_move(self, frame: int, detector: PathChangeDetector) -> Work[None]:
        """Keep what is left of the old path, and learn the rest as at a first lock."""
        a, (gain, left) = self._aligned, detector.remains
        self._start_anew(max(frame + self._rate // 5, self.steady_since))
        if a.settings.frozen:
            return
        free = a.settings.delay_ms is None and len(a.windows) == 1 and left > UNLIKE
        delays = (yield from self._search.search(self.steady_since)) if free else []
        first = min((each.first_arrival for each in delays if each and each.sure), default=None)
        if first is None or a.lead_in / 3 <= first - a.lag <= 3 * a.lead_in:
            a.start_from(detector.before, gain, left)
            self._relearn(self.steady_since)
        else:
            self._lock(first)

    def _follow_jump(self, jump: float, before: Checkpoint) -> None:
        """Move the window with the delay, and go back to what was known before."""
        a = self._aligned
        a.retime(jump if self._drift.drifts or abs(jump - round(jump)) > 0.1 else round(jump))
        self._go_back(before)
        self.changes.append(Change("lock", a.now, jump))

    def _go_back(self, before: Checkpoint) -> None:
        self._aligned.restore(before)
        self._kept.extend([before] * KEPT)
        self.steady_since, self.age = self._aligned.now, max(self.age, REVIEWS[-2])
        for monitor in self.monitors:
            monitor.absent = 0

    def _review(self) -> Work[None]:
        a, drift = self._aligned, self._drift
        start = max(self.steady_since, a.now - round(BUFFER_S * self._rate))
        due = drift.suspect or (drift.drifts and self.age <= REVIEWS[-1])
        slip = (yield from drift.measure(start)) if due and not self._change_is_likely else 0
        free = a.settings.delay_ms is None and len(a.windows) == 1
        recentred = free and self.age >= SHAPED and self._recentre()
        if slip or recentred:
            self._relearn(start)
        elif self.age in REUSES:
            a.reuse_data(start)

    def _recentre(self) -> bool:
        """Move the window if the first arrival has left its place. True if it was moved."""
        a = self._aligned
        sizes = np.abs(a.save().weights[list(self.found)]).max(axis=1)
        peaks = sizes.max(axis=1, keepdims=True)
        earliest, strong = (
            int((sizes > share * peaks).argmax(axis=1).min()) for share in (0.2, 0.5)
        )
        if strong >= a.lead_in / 3 and earliest <= 3 * a.lead_in:
            return False
        a.move_window(earliest - a.lead_in)
        self.changes.append(Change("lock", a.now, earliest - a.lead_in))
        return True
