"""The core that every way of using rtlms runs: tracking, then measurement, then findings."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from operator import is_
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtlms.alignment.timebase import shifted
from rtlms.analysis.groups import active_groups
from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.errors import UsageError
from rtlms.findings.audit import AUDIT_CODES, word_audit
from rtlms.findings.board import Board
from rtlms.findings.echo import EchoWatch
from rtlms.findings.signals import SignalWatch
from rtlms.measurement.audit.signal import ProcessedSignal, levels_db
from rtlms.measurement.bands import Bands
from rtlms.measurement.measurement import Measurement
from rtlms.measurement.talk import TalkDetector
from rtlms.settings import Settings, check_stream
from rtlms.snapshot import Coefficients, Event, Metrics, MicState, Snapshot
from rtlms.tracking.interval import Interval, Levels
from rtlms.tracking.tracker import Tracker

if TYPE_CHECKING:
    from rtlms.measurement.audit.audit import Audit

#: The settings that `warm_up` has been through.
_WARM: set[str] = set()


class Identifier:
    """Aligns the reference, runs the filter and measures the result.

    The result does not depend on how the stream is cut into blocks. `listener` is given each
    `Metrics` row and each `Event`. If the reference is a channel of the same file or device as
    the microphones, `mic_channels` gives their numbers there. The first `processed` microphones
    each have the output of the user's own canceller beside them, which is audited. An identifier
    belongs to one thread at a time.
    """

    def __init__(
        self,
        samplerate: int,
        settings: Settings | None = None,
        references: int = 1,
        mics: int = 1,
        listener: Callable[[Metrics | Event], object] | None = None,
        *,
        mic_channels: Sequence[int] | None = None,
        processed: int = 0,
    ) -> None:
        settings = settings or Settings()
        check_stream(samplerate, references, mics, processed)
        settings.check_stream(samplerate, references, mics)
        self.samplerate, self.references, self.mics = samplerate, references, mics
        self.processed, self._output = processed, ProcessedSignal(samplerate, processed)
        self._listener, self._mic_channels = listener, mic_channels
        self._tracker = Tracker(samplerate, settings, references, mics, self._take)
        self._board = Board(samplerate, mics, self._emit)
        self._signals = SignalWatch(samplerate, self._board)
        self._dropped_frames = 0
        self._known: tuple[tuple[object, ...], list[MicState], NDArray[np.bool_]] | None = None
        self._flat = mics == 1  # whether the residual is handed out as (frames,)
        self._start_afresh()

    @property
    def settings(self) -> Settings:
        return self._tracker.settings

    def process(
        self, reference: ArrayLike, mic: ArrayLike, processed: ArrayLike | None = None
    ) -> Floats:
        """Take (frames,) or (frames, channels) of each; return the residual that is ready.

        Up to 25 ms are held back and, when the microphone leads the reference, that lead too.
        """
        with np.errstate(over="ignore"):
            x, d = np.asarray(reference, np.float32), np.asarray(mic, np.float32)
        self._flat = d.ndim == 1
        played, heard = (each[:, None] if each.ndim == 1 else each for each in (x, d))
        frames = heard.shape[:1]
        if played.shape != (*frames, self.references) or heard.shape != (*frames, self.mics):
            raise UsageError(
                f"The reference is {x.shape} and the microphone {d.shape}.\nGive equally many "
                f"frames of each, with {self.references} and {self.mics} channels."
            )
        if self.processed or processed is not None:
            self._output.append(processed, len(heard))
        residual = self._tracker.process(played, heard)
        return residual[:, 0] if self._flat else residual

    def skip(self, frames: int) -> Floats:
        """Mark lost frames: silence that is not learned from. Returns (ready frames, mics)."""
        at = self._tracker.received
        self._dropped_frames += frames
        self._emit(Event(at, "gap", {"frames": frames}))
        self._signals.frames_lost(at, frames, self._dropped_frames)
        self._output.skip(frames)
        return self._tracker.skip(frames)

    def flush(self) -> Floats:
        """End the stream, and return the rest of the residual."""
        residual = self._tracker.flush()
        return residual[:, 0] if self._flat else residual

    def configure(self, settings: Settings) -> None:
        """Go on with other settings, keeping what is known of the path."""
        settings.check_stream(self.samplerate, self.references, self.mics)
        old = self.settings
        if self._tracker.configure(settings):
            for mic in self._run.mics:
                mic.score_afresh(self._tracker.estimate().frame)
        self._emit(Event(self._tracker.received, "settings", asdict(settings)))
        if settings.delay_ms not in (None, old.delay_ms):
            self._start_afresh()

    def reset(self) -> None:
        """Forget the path and its delay."""
        self._emit(Event(self._tracker.received, "reset"))
        self._start_afresh()

    def snapshot(self, preview: bool = False) -> Snapshot:
        """The present state, which nothing can change.

        Until `flush`, the measured path is renewed about every ten seconds, and at first the
        filter's stands in. A `preview` has one sooner, but depends on the computer's pace.
        """
        estimate, run = self._tracker.estimate(), self._run
        results = run.results(preview)
        path, offset, error, octave_error = run.lay_out(results, estimate.weights.shape[2])
        weights, weights_offset = run.coefficients(estimate)
        # What follows from the results changes once an interval. A window asks more often.
        basis = run, run.last, self.settings, path, *results
        if not (self._known and all(map(is_, self._known[0], basis))):
            states = [run.state(m, each) for m, each in enumerate(results)]
            self._known = basis, states, active_groups(path, error, estimate.group_size)
        states, groups = self._known[1], [self._known[2]]
        groups.append(active_groups(weights, error, estimate.group_size))
        for array in weights, *groups:
            array.flags.writeable = False
        played = run.last.reference_levels if run.last else (Levels(),) * self.references
        return Snapshot(
            samplerate=self.samplerate,
            frames=estimate.frame,
            settings=self.settings,
            path=path,
            ir_offset_samples=offset,
            response_error=error,
            active_groups=groups[0],
            group_size=estimate.group_size,
            drift_ppm=run.drift_ppm(estimate, results),
            dropped_frames=self._dropped_frames,
            reference_db=tuple(decibels(each.power) for each in played),
            reference_peak_db=tuple(decibels(each.peak**2) for each in played),
            mics=tuple(self._audited(m, each) for m, each in enumerate(states)),
            findings=self._board.all,
            coefficients=Coefficients(weights, weights_offset, groups[1]),
            octave_error=octave_error,
        )

    def _audited(self, m: int, state: MicState) -> MicState:
        return replace(state, processed=self._audits[m].result) if m < self.processed else state

    def _emit(self, item: Metrics | Event) -> None:
        if self._listener:
            self._listener(item)

    def _start_afresh(self) -> None:
        self._tracker.reset()
        self._run = Measurement(self.samplerate, self.references, self.mics)
        now = self._tracker.estimate().frame
        self._echoes = EchoWatch(now, self._run, self._board, self._mic_channels)
        self._board.withdraw(now, AUDIT_CODES)
        self._audits: list[Audit] = []
        if self.processed:
            from rtlms.measurement.audit import audit  # slow to import

            self._audits = [
                audit.Audit(self.samplerate, m, self._run, now) for m in range(self.processed)
            ]

    def _take(self, interval: Interval) -> None:
        timebase = interval.estimate.timebase
        self._run.add(interval)
        for change in interval.changes:
            if change.kind in ("lock", "window") and timebase:
                offset = round(timebase.lag_at(change.frame)) + min(timebase.windows)
                self._emit(Event(change.frame, "lock", {"ir_offset_samples": offset}))
        self._signals.update(interval, self._run)
        self._echoes.update(interval)
        output = self._output.until(interval.stop)
        for mic, audit in enumerate(self._audits, 1):
            if audit.add(interval, output):
                where = self._board, self.samplerate, interval.stop, mic
                word_audit(*where, audit.result, audit.unrelated)
        if not interval.final:
            self._board.expire(interval.stop)
            levels = dict(enumerate(levels_db(output, interval.start), 1))
            for row in self._run.rows(interval) if self._listener else ():
                self._emit(replace(row, processed_db=levels[row.mic]) if row.mic in levels else row)


def warm_up(settings: Settings | None = None) -> None:
    """Compile or load every kernel that these settings need, so that a stream need not wait."""
    small = replace(settings or Settings(), tail_ms=8.0, delay_ms=0.0, frozen=False)
    if repr(small) in _WARM:
        return
    samplerate = 8000
    noise = np.random.default_rng(0).normal(0, 0.1, samplerate).astype(np.float32)
    identifier = Identifier(samplerate, small)
    identifier.process(noise, np.tanh(10 * noise))
    identifier.flush()
    # That leaves the kernels for drift, and for a talker who turns out to be echo.
    shifted(noise, 0.5, 1)
    TalkDetector(bands := Bands(samplerate, 65)).correct(np.ones((4, bands.count)))
    _WARM.add(repr(small))
