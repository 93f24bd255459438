"""Blocks in; the residual and a frozen record of each interval out.

Every decision falls at a fixed frame and rests on earlier frames, so the result does not depend on
how the stream is cut into blocks.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.fir import convolve
from rtlms.dsp.rows import dot, variance
from rtlms.dsp.work import Work, finish
from rtlms.settings import MAX_DELAY_MS, Settings
from rtlms.tracking.aligned_filter import AlignedFilter, Bookmark
from rtlms.tracking.channels import Channels
from rtlms.tracking.interval import (
    BUFFER_S,
    INTERVAL,
    INTERVAL_STEPS,
    Estimate,
    Interval,
    Predictor,
    step_at,
    step_start,
)
from rtlms.tracking.scoring import Scorer
from rtlms.tracking.steering import Steering

#: The reference is active within this share of its recent peak power.
ACTIVE_SHARE, PEAK_FADE = 1e-3, INTERVAL.fade(20)
#: Until the delay is known, it counts as active for so long afterwards.
HANGOVER = INTERVAL.count(MAX_DELAY_MS / 1000 + 0.5)
#: Clipping stops the learning only once the path is known, from this age on.
KNOWN_AGE = INTERVAL.count(2)
#: A longer block is taken in pieces of this many seconds, so that memory does not grow with it.
PIECE_S = 4
#: What scoring costs for each frame, as `Work` counts it.
INTERVAL_COST = 30


class Tracker:
    """Signals are float32, (frames, channels). `report` is given each `Interval` as it ends.

    Its work can be paused after each `pause_s` of the past that the filter catches up on.
    """

    def __init__(
        self,
        samplerate: int,
        settings: Settings,
        references: int,
        mics: int,
        report: Callable[[Interval], object],
        pause_s: float = 1.0,
    ) -> None:
        self._rate, self._report = samplerate, report
        self._reference = Channels(references, "reference", samplerate)
        self._mic = Channels(mics, "microphone", samplerate)
        piece = math.ceil(pause_s * samplerate)
        self._aligned = AlignedFilter(samplerate, settings, self._reference, self._mic, piece)
        self._steering = Steering(self._aligned)
        self._scorer = Scorer(self._aligned.interval_frames)
        self._pieces: list[Floats] = []  # of this interval's estimate
        self._powers = (0.0,) * mics  # of the last whole interval's residual
        self._steps = self._start = self._gap_end = 0
        self._blind_from = math.inf  # where a late reference has ended before its echo
        self._peak, self._recent = 0.0, deque([0.0], maxlen=HANGOVER)

    @property
    def settings(self) -> Settings:
        return self._aligned.settings

    @property
    def received(self) -> int:
        """The frames that have come, whether or not they are done."""
        return self._mic.buffer.stop

    @property
    def _reach(self) -> int:
        """How long a frame of the reference stays under the taps."""
        return max([self._aligned.taps, *[each.stop for each in self._aligned.windows]])

    @property
    def frame_cost(self) -> float:
        """What the filter costs for each frame, as `Work` counts it."""
        return self._aligned.frame_cost

    def estimate(self) -> Estimate:
        return self._aligned.estimate(self._steering.drift_ppm, self._steering.found)

    def predictor(self) -> Predictor | None:
        """None until the window is placed. It may be asked for in a pause of the work."""
        return self._aligned.predictor() if self._aligned.placed else None

    def bookmark(self) -> Bookmark:
        """The present path, for `resume`."""
        return self._aligned.bookmark()

    def resume(self, bookmark: Bookmark, frame: int) -> None:
        """Go back to an earlier path, as the reference before this frame may never have sounded."""
        self._aligned.avoid(self._aligned.now, frame + self._reach)
        self._steering.resume(bookmark)

    def slip_reference(self, by: int) -> None:
        """Take the reference as so many frames later, and the delay as that much shorter.

        The next block must have `by` frames less of the reference than of the microphones.
        """
        self._aligned.slip_reference(by)

    def process(self, reference: Floats, mic: Floats) -> Floats:
        """Return the residual that is ready."""
        return finish(self.process_in_pieces(reference, mic))

    def process_in_pieces(self, reference: Floats, mic: Floats) -> Work[Floats]:
        """`process`, for a caller with a deadline. It must be finished before the next begins."""
        pieces, size = [np.zeros((self._mic.count, 0), np.float32)], PIECE_S * self._rate
        for at in range(0, len(mic), size):
            self._reference.append(reference[at : at + size])
            self._mic.append(mic[at : at + size])
            pieces += yield from self._advance()
        return np.concatenate(pieces, axis=1).T

    def skip(self, frames: int) -> Floats:
        """Take lost frames as silence, and learn nothing while they are under the taps."""
        a, at = self._aligned, self.received
        self._gap_end = at + frames + self._reach
        a.avoid(at - a.hold, self._gap_end)
        reference, mic = (
            np.broadcast_to(np.float32(0), (frames, each.count))
            for each in (self._reference, self._mic)
        )
        return self.process(reference, mic)

    def flush(self) -> Floats:
        """End the stream with a final record, and return the rest of the residual."""
        self._blind_from = self.received - self._aligned.hold
        pieces = finish(self._advance(finishing=True))
        finish(self._steering.finish())
        if self._aligned.now < self.received:
            self._mic.measure(self._aligned.now, self.received)
        pieces.append(finish(self._cancel(self.received)))
        finish(self._close_interval(final=True))
        return np.concatenate(pieces, axis=1).T

    def configure(self, settings: Settings) -> bool:
        """Go on with other settings and the same path. True if that takes another filter."""
        old = self.settings
        kept = {name: getattr(old, name) for name in ("frozen", "delay_ms", "calibration")}
        same = replace(settings, **kept) == old
        self._aligned.configure(settings, same)
        if not same:
            self._steering.filter_replaced()
        return not same

    def reset(self) -> None:
        """Forget the path and its delay."""
        self._aligned.forget()
        self._steering = Steering(self._aligned)

    def _advance(self, finishing: bool = False) -> Work[list[Floats]]:
        """Do every whole step whose reference has come, stopping at each interval's end."""
        a = self._aligned
        pieces: list[Floats] = []
        while True:
            ready = self.received - (0 if finishing else a.hold)
            steps = step_at(ready, self._rate)
            steps = min(steps, (self._steps // INTERVAL_STEPS + 1) * INTERVAL_STEPS)
            if steps <= self._steps:
                return pieces
            self._steps, stop = steps, step_start(steps, self._rate)
            self._reference.measure(a.now, stop)
            for span in self._mic.measure(a.now, stop):
                if self._steering.age > KNOWN_AGE:
                    a.avoid(*span)
            pieces.append((yield from self._cancel(stop)))
            if self._steps % INTERVAL_STEPS == 0:
                yield from self._close_interval()

    def _cancel(self, stop: int) -> Work[Floats]:
        mic = self._mic.past().raw(self._aligned.now, stop)
        echo, found = (yield from self._aligned.cancel(stop)), self._steering.found
        if not all(found) and self.settings.delay_ms is None:
            echo[np.logical_not(found)] = 0
        self._pieces.append(echo)
        return mic - echo

    def _close_interval(self, final: bool = False) -> Work[None]:
        """The stream's last, partial interval is only handed on."""
        a, steering, start, now = self._aligned, self._steering, self._start, self._aligned.now
        yield INTERVAL_COST * (now - start) * self._mic.count
        regressors, usable = a.read_regressors(start), a.is_usable(start)
        (mic, present), played = self._mic.read_present(start, now), regressors[:, a.taps - 1 :]
        left = mic - (echo := np.concatenate(self._pieces, axis=1))
        self._powers = powers = self._powers if final else tuple([variance(each) for each in left])
        weights, active, spectra, scores = steering.old_weights, False, None, None
        if not final:
            self._reference.close_interval(now - start)
            self._mic.close_interval(now - start)
            active = self._is_active(played)
            if scored := active and usable and weights is not None:
                echo = convolve(regressors, weights)
            expected = echo if self._mic.is_whole_since(start) else echo * present
            spectra = self._scorer.spectra(mic, expected, left, regressors)
            scores = self._scorer.score(mic, expected, spectra) if scored else None
            yield from steering.update(active, powers, scores)
        for each in mic, present, echo, regressors:
            each.setflags(write=False)
        interval = Interval(
            samplerate=self._rate,
            start=start,
            stop=now,
            final=final,
            reference=self._reference.past(a.known),
            mic=self._mic.past(now),
            reference_levels=self._reference.levels,
            mic_levels=self._mic.levels,
            heard=mic,
            present=present,
            echo=echo,
            regressors=regressors,
            residual_powers=powers,
            spectra=spectra,
            bad_samples=tuple(sorted(self._reference.take_bad(now) + self._mic.take_bad(now))),
            active=active,
            scores=scores,
            echoes=tuple([each.state for each in steering.monitors]),
            estimate=self.estimate(),
            changes=tuple(steering.changes),
            other_echo_ms=steering.planner.unmodelled_ms,
            gap=start < self._gap_end or now > self._blind_from,
            divergence=a.take_divergence(),
            age=steering.age,
            steady_since=steering.steady_since,
            disturbed=steering.disturbed,
            changing=steering.changing,
        )
        self._report(interval)
        self._start, self._pieces, oldest = now, [], now - round(BUFFER_S * self._rate)
        self._mic.forget(oldest, oldest)
        self._reference.forget(oldest - self._reach - (HANGOVER + 1) * a.interval_frames, now)

    def _is_active(self, aligned: Floats) -> bool:
        """Whether what could be heard over the last interval was playing."""
        power = self._reference.power
        self._peak = max(power, PEAK_FADE * self._peak)
        if any(self._steering.found):
            heard = sum([dot(each, each) for each in aligned]) / aligned.shape[1]
        else:
            heard = max(power, *self._recent)
        self._recent.append(power)
        return heard > ACTIVE_SHARE * self._peak > 0
