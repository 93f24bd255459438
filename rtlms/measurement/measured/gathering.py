"""Cutting the stream into takes, which are fitted one after another in the background.

Takes begin and end at fixed frames, so the result does not depend on the computer's pace.
"""

import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from rtlms.dsp.buffer import SampleBuffer
from rtlms.filters.room import filter as room_filter
from rtlms.measurement.measured.grid import Grid
from rtlms.measurement.measured.result import MeasuredPath, measured_paths
from rtlms.measurement.measured.solution import Solution, advanced
from rtlms.measurement.measured.sweeps import SweepDetector
from rtlms.measurement.measured.take import Take
from rtlms.measurement.steady_path import STEADY, HeldPath
from rtlms.settings import DEFAULT_ALGORITHM, MAX_DELAY_MS
from rtlms.tracking.interval import Interval

#: A take lasts so long, and at least so many tails. The first of sweeps holds several, to show
#: their drift. A long one is not cut, up to the last time: its two parts would share no frequency.
TAKE_S, TAKE_TAILS, FIRST_SWEPT_S, LONGEST_S = 10.0, 4, 24.0, 130.0
#: It ends this long ago, as tracking dates a change some time after it. Its result is due so much
#: later, so that a live stream never has to wait for it.
HINDSIGHT_S, DUE_S = 2.0, 7.0
#: A change may have begun this long before its date.
GUARD_S = 0.2
#: Previews take at most this share of a core, and come no more often than that.
PREVIEW_LOAD, PREVIEW_S = 0.25, 1.0
#: Unless it is awaited, a fit rests between microphones for this share of the time that the last
#: one took, to leave Python's lock to a live stream and its window.
REST_SHARE = 1.0

Paths = dict[int, MeasuredPath]


class _Fitted(NamedTuple):
    solution: Solution | None
    paths: Paths


class _Job(NamedTuple):
    frame: int  # at which it was begun
    cuts: int  # how many changes came before its take
    fitted: Future[_Fitted]


class Gathering:
    """Of one run."""

    def __init__(self, samplerate: int, references: int, mics: int, bins: int) -> None:
        self._rate, self._bins = samplerate, bins
        self._reference, self._mic = SampleBuffer(references), SampleBuffer(mics)
        self._sweeps = SweepDetector()
        self._jobs: deque[_Job] = deque(maxlen=2)
        self._previews: deque[_Job] = deque(maxlen=2)
        self._next_preview, self._awaited = 0.0, threading.Event()
        self._now: Interval | None = None
        self._held: Sequence[HeldPath | None] = (None,) * mics
        self._identical = self._suspect = False
        #: Of the open take: its first frame, and the last one at which the reference was active.
        self._start = self._active_at = self._cuts = 0
        self._jump = 0.0

    @property
    def swept(self) -> bool:
        return self._sweeps.swept

    def add(
        self,
        now: Interval,
        held: Sequence[HeldPath | None],
        absent: Sequence[bool],
        identical: bool,
    ) -> None:
        """`absent`: a microphone lacked the echo that was due. `identical`: the references are."""
        if self._now is None:
            self._reference = SampleBuffer(len(now.reference.samples), now.reference.start)
            self._mic, self._start = SampleBuffer(len(held), now.start), now.start
        self._now, self._identical = now, identical
        if not now.final:
            self._sweeps.update(now)
        self._append(now, absent)
        self._cut_at_changes(now)
        self._held, self._active_at = held, now.stop if now.active else self._active_at
        taps = now.estimate.weights.shape[2]
        seconds = FIRST_SWEPT_S if self.swept and not self._jobs else TAKE_S
        end = self._start + max(round(seconds * self._rate), TAKE_TAILS * taps)
        if self.swept:
            heard = self._sweeps.long_at + round(MAX_DELAY_MS * self._rate / 1000) + 2 * taps
            end = max(end, min(heard, self._start + round(LONGEST_S * self._rate)))
        if now.final:
            self._close(now, now.stop, now.stop)
        elif now.stop >= end + HINDSIGHT_S * self._rate:
            hop = Grid(self._rate, taps).hop
            # Every lag of what is kept has been heard. The next take's first frame follows on.
            kept = self._start + (end - taps - self._start) // hop * hop
            self._close(now, end, kept)
            self._start = kept
        elif self._active_at <= self._start - taps or not self._active_at:
            self._start = max(self._start, now.stop - round(HINDSIGHT_S * self._rate))
        self._mic.forget(self._start)
        self._reference.forget(min(self._start - now.mic.start, 0) + now.reference.start)

    def paths(self, preview: bool) -> Paths:
        """By microphone: those that are due, unless the path may have changed since.

        A `preview` never waits. Until a take of the present path is done, it fits the open one.
        """
        now = self._now
        if now is None or now.estimate.settings.algorithm != DEFAULT_ALGORITHM:
            return {}
        if now.final:
            return self._wait(self._jobs[-1]).paths if self._jobs else {}
        jobs = [job for job in self._jobs if job.cuts == self._cuts]
        if not preview:
            jobs = [job for job in jobs if now.stop - job.frame >= DUE_S * self._rate]
        elif not (jobs := [job for job in jobs if job.fitted.done()]):
            self._preview(now)
            jobs = [job for job in self._previews if job.cuts == self._cuts and job.fitted.done()]
        return self._wait(jobs[-1]).paths if jobs else {}

    def _append(self, now: Interval, absent: Sequence[bool]) -> None:
        self._reference.append(now.reference.raw(self._reference.stop, now.reference.stop))
        data, at = self._mic.extend(now.stop - now.start)
        (mic := data[:, at : at + now.stop - now.start])[:] = now.mic.raw(now.start, now.stop)
        for m, levels in enumerate(now.mic_levels):
            if now.gap or now.estimate.settings.frozen or (absent[m] and not self.swept):
                mic[m] = np.nan
                continue
            if levels.clipped and mic.size:
                mic[m, (mic[m] == mic[m].max()) | (mic[m] == mic[m].min())] = np.nan
            if levels.missing or now.final:
                mic[m, now.present[m] == 0] = np.nan

    def _cut_at_changes(self, now: Interval) -> None:
        steady = any(each and each.age >= STEADY for each in self._held)
        for change in now.changes if steady and not self.swept else ():
            if change.kind in ("jump", "move") or (change.kind == "lock" and not change.samples):
                end = min(change.frame, now.steady_since) - round(GUARD_S * self._rate)
                self._close(now, end, end)
                self._start = max(self._start, min(now.steady_since, now.stop))
                self._jump += change.samples
                self._suspect, self._cuts = True, self._cuts + 1

    def _take(self, now: Interval, stop: int, kept: int) -> Take | None:
        start, estimate, taps = self._start, now.estimate, now.estimate.weights.shape[2]
        wanted = estimate.settings.algorithm == DEFAULT_ALGORITHM
        if not (wanted and stop > start and self._active_at > max(start - taps, 0)):
            return None

        def recent(path: HeldPath) -> bool:
            return path.estimate.frame > start and path.estimate.weights.shape[2] == taps

        return Take(
            grid=Grid(self._rate, taps),
            start=start,
            stop=stop,
            kept=kept,
            reference=self._reference.excerpt(),
            mic=self._mic.excerpt(),
            estimate=estimate,
            held=tuple(each if each and recent(each) else None for each in self._held),
            swept=self.swept,
            identical_references=self._identical,
            suspect=self._suspect,
            jump=self._jump,
        )

    def _close(self, now: Interval, stop: int, kept: int) -> None:
        if take := self._take(now, stop, kept):
            if len(self._jobs) > 1:
                self._wait(self._jobs[0])  # a file comes faster than it is fitted
            self._jobs.append(job := self._submit(now, take))
            self._suspect, self._jump = False, 0.0
            if room_filter.THREADS == 1 and not self._previews:  # a batch has no core to spare
                self._wait(job)

    def _preview(self, now: Interval) -> None:
        idle = all(job.fitted.done() for job in (*self._jobs, *self._previews))
        new = not self._previews or self._previews[-1].frame < now.stop
        due = idle and new and (began := time.monotonic()) >= self._next_preview
        if due and (take := self._take(now, now.stop, now.stop)):

            def rest(_: object) -> None:
                spent = time.monotonic() - began
                self._next_preview = began + max(spent / PREVIEW_LOAD, PREVIEW_S)

            self._previews.append(job := self._submit(now, take))
            job.fitted.add_done_callback(rest)

    def _wait(self, job: _Job) -> _Fitted:
        if not job.fitted.done():
            self._awaited.set()
        fitted = job.fitted.result()
        self._awaited.clear()
        return fitted

    def _submit(self, now: Interval, take: Take) -> _Job:
        earlier = self._jobs[-1].fitted if self._jobs else None

        def fit() -> _Fitted:
            began = time.thread_time()

            def make_way() -> None:
                nonlocal began
                self._awaited.wait(REST_SHARE * (time.thread_time() - began))
                began = time.thread_time()

            solution = advanced(earlier.result().solution if earlier else None, take, make_way)
            return _Fitted(solution, measured_paths(solution, self._bins))

        thread = ThreadPoolExecutor(1, "rtlms path")
        job = _Job(now.stop, self._cuts, thread.submit(fit))
        thread.shutdown(wait=False)  # it ends with its job, so an identifier needs no closing
        return job
