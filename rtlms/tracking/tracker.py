"""Blocks in; the residual and a frozen record of each interval out.

Every decision falls at a fixed frame and rests on earlier frames, so the result does not depend on
how the stream is cut into blocks.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rtlms.arrays import Floats
from rtlms.settings import Settings
from rtlms.tracking.aligned_filter import INTERVAL_STEPS, STEPS_A_SECOND, AlignedFilter
from rtlms.tracking.channels import Channels
from rtlms.tracking.interval import BUFFER_S, INTERVAL, Estimate, Interval, Score
from rtlms.tracking.scoring import Scorer
from rtlms.tracking.steering import Steering

#: The reference is active within this share of its recent peak power.
ACTIVE_SHARE, PEAK_FADE = 1e-3, INTERVAL.fade(20)
#: Until the delay is known, it counts as active for so long afterwards.
HANGOVER = INTERVAL.count(1.1)
#: Clipping stops the learning only once the path is known, from this age on.
KNOWN_AGE = INTERVAL.count(2)
#: A longer block is taken in pieces of this many seconds, so that memory does not grow with it.
PIECE_S = 4


def _power(signal: Floats) -> float:
    """About its mean."""
    centred = signal - signal.sum() / len(signal)
    return float(centred @ centred) / len(signal)


class Tracker:
    """Signals are float32, (frames, channels). `report` is given each `Interval` as it ends."""

    def __init__(
        self,
        samplerate: int,
        settings: Settings,
        references: int,
        mics: int,
        report: Callable[[Interval], object],
    ) -> None:
        self._rate, self._report = samplerate, report
        self._reference = Channels(references, "reference", samplerate)
        self._mic = Channels(mics, "microphone", samplerate)
        self._aligned = AlignedFilter(samplerate, settings, self._reference, self._mic)
        self._steering = Steering(self._aligned)
        self._scorer = Scorer(self._aligned.interval_frames, references, mics)
        self._pieces: list[Floats] = []  # of this interval's residual
        self._residual_powers = (0.0,) * mics
        self._steps = self._start = 0
        self._peak, self._recent = 0.0, deque([0.0], maxlen=HANGOVER)

    @property
    def settings(self) -> Settings:
        return self._aligned.settings

    @property
    def received(self) -> int:
        """The frames that have come, whether or not they are done."""
        return self._mic.buffer.stop

    def estimate(self) -> Estimate:
        return self._aligned.estimate(self._steering.drift_ppm, self._steering.found)

    def process(self, reference: Floats, mic: Floats) -> Floats:
        """Return the residual that is ready."""
        pieces, size = [np.zeros((self._mic.count, 0), np.float32)], PIECE_S * self._rate
        for at in range(0, len(mic), size):
            self._reference.append(reference[at : at + size])
            self._mic.append(mic[at : at + size])
            pieces += self._advance()
        return np.concatenate(pieces, axis=1).T

    def skip(self, frames: int) -> Floats:
        """Take lost frames as silence, and learn nothing while they are under the taps."""
        a, at = self._aligned, self.received
        a.avoid(at - a.hold, at + frames + max(round(a.lag), 0) + a.taps)
        reference, mic = (
            np.broadcast_to(np.float32(0), (frames, each.count))
            for each in (self._reference, self._mic)
        )
        return self.process(reference, mic)

    def flush(self) -> Floats:
        """End the stream with a final record, and return the rest of the residual."""
        pieces = self._advance(finishing=True)
        self._steering.finish()
        pieces.append(self._cancel(self.received))
        self._report(self._record(final=True, active=False, scores=None))
        return np.concatenate(pieces, axis=1).T

    def configure(self, settings: Settings) -> bool:
        """Go on with other settings and the same path. True if that takes another filter."""
        old = self.settings
        same = replace(settings, frozen=old.frozen, delay_ms=old.delay_ms) == old
        self._aligned.configure(settings, same)
        if not same:
            self._steering.filter_replaced()
        return not same

    def reset(self) -> None:
        """Forget the path and its delay."""
        self._aligned.forget()
        self._steering = Steering(self._aligned)

    def _advance(self, finishing: bool = False) -> list[Floats]:
        """Do every whole step whose reference has come, stopping at each interval's end."""
        a = self._aligned
        pieces: list[Floats] = []
        while True:
            ready, stop = self.received - (0 if finishing else a.hold), a.now
            while (end := (self._steps + 1) * self._rate // STEPS_A_SECOND) <= ready:
                self._reference.measure(stop, end)
                if self._mic.measure(stop, end) and self._steering.age > KNOWN_AGE:
                    a.avoid(stop, end)
                stop, self._steps = end, self._steps + 1
                if self._steps % INTERVAL_STEPS == 0:
                    break
            if stop == a.now:
                return pieces
            pieces.append(self._cancel(stop))
            if self._steps % INTERVAL_STEPS == 0:
                self._close_interval()

    def _cancel(self, stop: int) -> Floats:
        mic = self._mic.past().raw(self._aligned.now, stop)
        echo, found = self._aligned.cancel(stop), self._steering.found
        if not all(found) and self.settings.delay_ms is None:
            echo[np.logical_not(found)] = 0
        self._pieces.append(residual := mic - echo)
        return residual

    def _close_interval(self) -> None:
        a, start, now = self._aligned, self._start, self._aligned.now
        self._reference.close_interval(now - start)
        self._mic.close_interval(now - start)
        self._residual_powers = tuple(map(_power, np.concatenate(self._pieces, axis=1)))
        self._pieces.clear()
        regressors = a.read_regressors(start)
        active = self._is_active(regressors[:, a.taps - 1 :])
        scores, weights = None, self._steering.old_weights
        if active and weights is not None and a.is_usable(start):
            scores = self._scorer.score(regressors, self._mic.past().read(start, now), weights)
        self._steering.update(active, self._residual_powers, scores)
        self._report(self._record(final=False, active=active, scores=scores))
        self._start, oldest = now, now - round(BUFFER_S * self._rate)
        self._mic.buffer.forget(oldest)
        self._reference.buffer.forget(oldest - a.taps - max(round(a.lag), 0) - 2 * self._rate)

    def _is_active(self, aligned: Floats) -> bool:
        """Whether what could be heard over the last interval was playing."""
        power = self._reference.power
        self._peak = max(power, PEAK_FADE * self._peak)
        if any(self._steering.found):
            heard = float(aligned.ravel() @ aligned.ravel()) / aligned.shape[1]
        else:
            heard = max(power, *self._recent)
        self._recent.append(power)
        return heard > ACTIVE_SHARE * self._peak > 0

    def _record(self, final: bool, active: bool, scores: tuple[Score, ...] | None) -> Interval:
        a, steering, sides = self._aligned, self._steering, (self._reference, self._mic)
        return Interval(
            samplerate=self._rate,
            start=self._start,
            stop=a.now,
            final=final,
            reference=self._reference.past(a.known),
            mic=self._mic.past(a.now),
            reference_levels=self._reference.levels,
            mic_levels=self._mic.levels,
            residual_powers=self._residual_powers,
            bad_samples=tuple(sorted(each for side in sides for each in side.take_bad(a.now))),
            active=active,
            scores=scores,
            echoes=tuple(each.state for each in steering.monitors),
            estimate=self.estimate(),
            changes=tuple(steering.changes),
            divergence=a.take_divergence(),
            age=steering.age,
            steady_since=steering.steady_since,
            disturbed=steering.disturbed,
            changing=steering.changing,
        )
