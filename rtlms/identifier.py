"""The core that every way of using rtlms runs: blocks in, the residual and snapshots out."""

from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np
from numpy.typing import ArrayLike

from rtlms.alignment.timebase import shifted
from rtlms.arrays import Floats
from rtlms.errors import UsageError
from rtlms.findings.board import Board
from rtlms.findings.path import PathWatch
from rtlms.findings.signals import SignalWatch
from rtlms.settings import Settings
from rtlms.snapshot import Event, Metrics, MicState, Snapshot
from rtlms.tracking.canceller import BUFFER_S, INTERVAL_STEPS, STEPS_A_SECOND, Canceller
from rtlms.tracking.channels import Channels
from rtlms.tracking.scoring import Score, Scorer, decibels, ratio_db
from rtlms.tracking.tracker import Tracker

#: The reference is active within this share of its recent peak power, which fades each interval.
ACTIVE_SHARE, PEAK_FADE = 1e-3, 0.995
#: Clipping stops the learning only once the path is known, after this many active intervals.
KNOWN_AGE = 20
#: A longer block is taken in pieces of this many seconds, so that memory does not grow with it.
PIECE_S = 4


def _power(signal: Floats) -> float:
    """About its mean."""
    centred = signal - signal.sum() / len(signal)
    return float(centred @ centred) / len(signal)


class Identifier:
    """Aligns the reference, runs the filter and measures the result.

    Every decision falls at a fixed frame and rests on earlier frames, so the result does not depend
    on how the stream is cut into blocks. `listener` is given each `Metrics` row and each `Event`.
    An identifier belongs to one thread at a time.
    """

    def __init__(
        self,
        samplerate: int,
        settings: Settings | None = None,
        references: int = 1,
        mics: int = 1,
        listener: Callable[[Metrics | Event], object] | None = None,
    ) -> None:
        settings = settings or Settings()
        settings.check_stream(samplerate, references, mics)
        self.samplerate, self.references, self.mics = samplerate, references, mics
        self._listener = listener
        self._reference, self._mic = Channels(references), Channels(mics)
        self._canceller = Canceller(samplerate, settings, self._reference, self._mic)
        self._pieces: list[Floats] = []  # of this interval's residual
        self._board = Board(samplerate, mics, self._emit)
        self._signals = SignalWatch(self._canceller, self._board)
        self._steps = self._interval_start = self._dropped_frames = 0
        self._loudest = 0.0
        self._residual_power = [0.0] * mics
        self._flat = mics == 1  # whether the residual is handed out as (frames,)
        self._start_afresh()

    @property
    def settings(self) -> Settings:
        return self._canceller.settings

    def process(self, reference: ArrayLike, mic: ArrayLike) -> Floats:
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
        residual = self._take(played, heard)
        return residual[:, 0] if self._flat else residual

    def skip(self, frames: int) -> Floats:
        """Mark lost frames: silence that is not learned from. Returns (ready frames, mics)."""
        c, at = self._canceller, self._mic.history.stop
        self._dropped_frames += frames
        self._emit(Event(at, "gap", {"frames": frames}))
        self._signals.frames_lost(at, frames, self._dropped_frames)
        c.avoid(at - c.hold, at + frames + max(round(c.lag), 0) + c.taps)
        silence = np.broadcast_to(np.float32(0), (frames, max(self.references, self.mics)))
        return self._take(silence[:, : self.references], silence[:, : self.mics])

    def flush(self) -> Floats:
        """End the stream, and return the rest of the residual."""
        end = self._mic.history.stop
        pieces = self._advance(finishing=True)
        self._tracker.finish()
        self._announce()
        pieces.append(self._cancel(end))
        self._signals.finish(any(self._tracker.found))
        self._path_watch.finish()
        residual = np.concatenate(pieces, axis=1).T
        return residual[:, 0] if self._flat else residual

    def configure(self, settings: Settings) -> None:
        """Go on with other settings, keeping what is known of the path."""
        settings.check_stream(self.samplerate, self.references, self.mics)
        c, old = self._canceller, self.settings
        if replace(settings, frozen=old.frozen, delay_ms=old.delay_ms) != old:
            weights = c.filter.weights
            c.new_filter(settings)
            c.filter.weights = shifted(weights, 0, c.taps)
            self._tracker.filter_replaced()
            self._path_watch.forget_limits()
            c.catch_up(self._tracker.steady_since if c.room else c.now)
        c.settings = settings
        self._emit(Event(self._mic.history.stop, "settings", asdict(settings)))
        if settings.delay_ms not in (None, old.delay_ms):
            self._start_afresh()

    def reset(self) -> None:
        """Forget the path and its delay."""
        self._emit(Event(self._mic.history.stop, "reset"))
        self._start_afresh()

    def snapshot(self) -> Snapshot:
        """The present state. It shares nothing with the identifier."""
        c, found = self._canceller, self._tracker.found
        path, offset = self._path()
        error = self._scorer.response_error(c.taps)
        size = c.filter.group_size
        starts = np.arange(0, c.taps, size)
        noise = np.median(error, axis=1)[:, None, None] / c.taps
        levels = np.add.reduceat(np.square(path, dtype=float), starts, axis=2) / size
        active_groups = levels > np.minimum(
            2 * noise, 0.01 * levels.max(axis=(1, 2), keepdims=True)
        )
        for array in path, error, active_groups:
            array.flags.writeable = False
        mics = tuple(
            MicState(
                delay_ms=delay_ms,
                erle_db=self._scorer.erle_db(m) if found[m] else None,
                level_db=decibels(self._mic.power[m]),
                residual_db=decibels(self._residual_power[m]),
                peak_db=decibels(self._mic.peak[m] ** 2),
                clipping=bool(self._mic.clipped[m]),
            )
            for m, delay_ms in enumerate(self._delays_ms(path, offset))
        )
        return Snapshot(
            samplerate=self.samplerate,
            frames=c.now,
            settings=self.settings,
            path=path,
            ir_offset_samples=offset,
            response_error=error,
            active_groups=active_groups,
            group_size=size,
            drift_ppm=self._tracker.drift_ppm,
            dropped_frames=self._dropped_frames,
            reference_db=tuple(map(decibels, self._reference.power)),
            reference_peak_db=tuple(map(decibels, self._reference.peak**2)),
            mics=mics,
            findings=self._board.all,
        )

    def _emit(self, item: Metrics | Event) -> None:
        if self._listener:
            self._listener(item)

    def _start_afresh(self) -> None:
        self._canceller.timebase = None
        self._canceller.filter.reset()
        self._tracker = Tracker(self._canceller)
        self._scorer = Scorer(self.samplerate, self.references, self.mics)
        self._path_watch = PathWatch(
            self._canceller, self._tracker, self._scorer, self._signals, self._board
        )

    def _take(self, reference: Floats, mic: Floats) -> Floats:
        pieces, size = [np.zeros((self.mics, 0), np.float32)], PIECE_S * self.samplerate
        for at in range(0, len(mic), size):
            self._signals.bad_samples(
                "reference", self._reference.append(reference[at : at + size])
            )
            self._signals.bad_samples("microphone", self._mic.append(mic[at : at + size]))
            pieces += self._advance()
        return np.concatenate(pieces, axis=1).T

    def _advance(self, finishing: bool = False) -> list[Floats]:
        """Do every whole step whose reference has come, stopping at each interval's end."""
        c = self._canceller
        pieces: list[Floats] = []
        while True:
            ready, stop = self._mic.history.stop - (0 if finishing else c.hold), c.now
            while (end := (self._steps + 1) * self.samplerate // STEPS_A_SECOND) <= ready:
                self._reference.measure(stop, end)
                if self._mic.measure(stop, end) and self._tracker.age > KNOWN_AGE:
                    c.avoid(stop, end)
                stop, self._steps = end, self._steps + 1
                if self._steps % INTERVAL_STEPS == 0:
                    break
            if stop == c.now:
                return pieces
            pieces.append(self._cancel(stop))
            if self._steps % INTERVAL_STEPS == 0:
                self._close_interval()

    def _cancel(self, stop: int) -> Floats:
        mic = self._mic.history.read(self._canceller.now, stop)
        echo, found = self._canceller.cancel(stop), self._tracker.found
        if not all(found) and self.settings.delay_ms is None:
            echo[np.logical_not(found)] = 0
        residual = mic - echo
        self._pieces.append(residual)
        return residual

    def _close_interval(self) -> None:
        c, tracker, start = self._canceller, self._tracker, self._interval_start
        self._interval_start = now = c.now
        self._reference.close_interval(now - start)
        self._mic.close_interval(now - start)
        self._residual_power = [_power(each) for each in np.concatenate(self._pieces, axis=1)]
        self._pieces.clear()
        active = self._is_active(start)
        scores, weights = None, tracker.old_weights
        if active and weights is not None and c.is_usable(start):
            reference = c.aligned.read(start - c.taps + 1, now)
            scores = self._scorer.score(reference, self._mic.read(start, now), weights)
        tracker.update(active, self._residual_power, scores)
        self._announce()
        self._signals.update(start, any(tracker.found))
        self._path_watch.update(active)
        self._board.expire(now)
        if self._listener:
            self._report(scores)
        oldest = now - round(BUFFER_S * self.samplerate)
        self._mic.history.forget(oldest)
        self._reference.history.forget(oldest - c.taps - max(round(c.lag), 0) - 2 * self.samplerate)
        c.aligned.forget(now - c.taps)

    def _is_active(self, start: int) -> bool:
        """Whether what could be heard over the last interval was playing."""
        c = self._canceller
        power = float(self._reference.power.sum())
        self._loudest = max(power, PEAK_FADE * self._loudest)
        if any(self._tracker.found):
            played = c.aligned.read(start, c.now).ravel()
            power = float(played @ played) / (c.now - start)
        else:  # the delay may be a second
            power = max(power, self._signals.recent_reference_power)
        return power > ACTIVE_SHARE * self._loudest > 0

    def _announce(self) -> None:
        for change in self._tracker.changes:
            if change.kind != "jump" and not change.samples:
                self._scorer.forget()
            if change.kind == "lock":
                offset = round(self._canceller.lag)
                self._emit(Event(self._canceller.now, "lock", {"ir_offset_samples": offset}))

    def _path(self) -> tuple[Floats, int]:
        c = self._canceller
        path = c.filter.weights
        if self._signals.identical_references:
            path = path.sum(axis=1, keepdims=True)
        if not all(found := self._tracker.found):
            path[np.logical_not(found)] = 0
        return c.timebase.fold(path, c.now) if c.timebase else (path, 0)

    def _delays_ms(self, path: Floats, offset: int) -> list[float | None]:
        delays: list[float | None] = []
        for taps, found, sharp in zip(
            path, self._tracker.found, self._path_watch.broadband, strict=True
        ):
            peak = int(np.abs(taps).argmax())
            known = found and sharp and taps.flat[peak]
            delays.append(
                (offset + peak % taps.shape[1]) * 1000 / self.samplerate if known else None
            )
        return delays

    def _report(self, scores: list[Score] | None) -> None:
        c, found = self._canceller, self._tracker.found
        mu, rho = c.filter.step_and_attraction()
        reference_db = decibels(float(self._reference.power.sum()) / self.references)
        for m, delay_ms in enumerate(self._delays_ms(*self._path())):
            scored = scores[m] if scores and found[m] and scores[m].echo else None
            row = Metrics(
                time_s=self._steps / STEPS_A_SECOND,
                mic=m + 1,
                reference_db=reference_db,
                mic_db=decibels(self._mic.power[m]),
                residual_db=decibels(self._residual_power[m]),
                erle_db=ratio_db(scored.mic, scored.residual) if scored else None,
                delay_ms=delay_ms,
                drift_ppm=self._tracker.drift_ppm,
                mu=float(mu[m]) if c.timebase else None,
                rho=float(rho[m]) if c.timebase else None,
                double_talk=self._board.is_active("double_talk", m + 1),
            )
            self._emit(row)


def warm_up(settings: Settings | None = None) -> None:
    """Compile or load every kernel that these settings need, so that a stream need not wait."""
    samplerate = 8000
    small = replace(settings or Settings(), tail_ms=8.0, delay_ms=0.0, frozen=False)
    noise = np.random.default_rng(0).normal(0, 0.1, samplerate // 2)
    Identifier(samplerate, small).process(noise, noise)
    shifted(noise.astype(np.float32), 0.5, 1)
