"""The filter, fed with the reference as the timebase aligns it. Only this module touches either."""

from contextlib import nullcontext
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rtlms.alignment.timebase import REACH, Timebase, shifted
from rtlms.arrays import Floats
from rtlms.dsp.buffer import SampleBuffer
from rtlms.dsp.fir import convolve
from rtlms.dsp.work import Work, pieces
from rtlms.filters.base import Checkpoint, DivergenceError
from rtlms.filters.registry import create_filter
from rtlms.settings import INTERVALS_A_SECOND, Settings
from rtlms.tracking.channels import Channels
from rtlms.tracking.interval import STEPS_A_SECOND, Estimate, Predictor, step_start

#: The lead-in before the first arrival, and the most of the tail that it may take.
LEAD_IN_S, LEAD_IN_SHARE = 0.012, 0.125
#: Catching up covers at most this many taps x frames, a fifth of a second of work, so that a live
#: stream never waits long. It may always cover this many seconds.
CATCH_UP_WORK, MIN_CATCH_UP_S = 2.5e9, 0.4
#: What the filter costs, as `Work` counts it: for each second, and for each frame of each tap.
SECOND_COST, TAP_COST = 4e5, 1 / 160


class Bookmark(NamedTuple):
    """The filter and its place at one moment."""

    checkpoint: Checkpoint
    timebase: Timebase


def lead_in_taps(samplerate: int, taps: int) -> int:
    return round(min(LEAD_IN_S * samplerate, LEAD_IN_SHARE * taps))


class AlignedFilter:
    """Runs the filter over any stretch of the buffered past. Without a timebase it does nothing."""

    def __init__(
        self, samplerate: int, settings: Settings, reference: Channels, mic: Channels, piece: int
    ) -> None:
        self._piece = piece  # the frames of the past that are caught up on without a pause
        self.samplerate, self.reference, self.mic = samplerate, reference, mic
        self.interval_frames = samplerate // INTERVALS_A_SECOND
        self._timebase: Timebase | None = None
        #: The microphone frames that are done, and the reference frames that they could draw on.
        self.now = self.known = 0
        self._divergence: str | None = None
        self._unusable: list[tuple[int, int]] = []
        self._catch_ups: list[tuple[int, bool]] = []  # from where, and whether it was seen before
        self._saved: Checkpoint | None = None
        self.settings, self.taps = settings, settings.taps(samplerate)
        self._create(settings)

    @property
    def placed(self) -> bool:
        return self._timebase is not None

    @property
    def lag(self) -> float:
        """The lag of the first tap now."""
        return self._timebase.lag_at(self.now) if self._timebase else 0.0

    @property
    def windows(self) -> list[range]:
        """The lags that the taps cover now."""
        offsets, lag = self._timebase.windows if self._timebase else (), round(self.lag)
        return [range(lag + each, lag + each + self.taps) for each in offsets]

    @property
    def lead_in(self) -> int:
        return lead_in_taps(self.samplerate, self.taps)

    @property
    def hold(self) -> int:
        """How far the reference must have come past a microphone frame before that can be done."""
        if self._timebase is None:
            return 0
        # A margin covers what the lag can lose before the timebase is next renewed.
        earliest = int(self._timebase.lag) + min(self._timebase.windows)
        return max(REACH + 3 + self.samplerate // 2000 - earliest, 0)

    @property
    def frame_cost(self) -> float:
        taps = self._filter.references * self.taps
        return self.mic.count * (SECOND_COST / self.samplerate + TAP_COST * taps)

    def save(self) -> Checkpoint:
        if self._saved is None:
            self._saved = self._filter.save()
            self._saved.weights.flags.writeable = False
        return self._saved

    def estimate(self, drift_ppm: float | None, found: tuple[bool, ...]) -> Estimate:
        return Estimate(
            self.now,
            self.settings,
            self.save().weights,
            self._timebase,
            drift_ppm,
            found,
            self._filter.group_size,
            *self._filter.step_and_attraction(),
        )

    def predictor(self) -> Predictor:
        """The filter as it stands, also in a pause of its work."""
        assert self._timebase is not None
        own = self._filter
        path, uncertainty = own.get_path(), own.uncertainty()
        return Predictor(path, self._timebase, uncertainty, own.group_size, self.lead_in)

    def bookmark(self) -> Bookmark:
        assert self._timebase is not None
        return Bookmark(self.save(), self._timebase)

    def take_divergence(self) -> str | None:
        """Why the filter had to start again since the last call, if it had to."""
        divergence, self._divergence = self._divergence, None
        return divergence

    def read_reference(self, start: int, stop: int) -> Floats:
        """The reference over any frames, as the present timebase aligns it."""
        assert self._timebase is not None
        return self._timebase.read(self.reference.past(self.known).read, start, stop)

    def read_long(self, start: int, stop: int) -> Work[Floats]:
        """`read_reference` for seconds of sound."""
        reference = np.empty((self._filter.references, stop - start), np.float32)
        for span in pieces(stop - start):
            yield reference[:, span].size * (2 if self._timebase and self._timebase.slope else 0.2)
            reference[:, span] = self.read_reference(start + span.start, start + span.stop)
        return reference

    def read_regressors(self, start: int) -> Floats:
        """What the filter saw from `start` up to now, and the taps - 1 frames before."""
        return self._seen.excerpt().read(start - self.taps + 1, self.now)

    def is_usable(self, start: int) -> bool:
        """Whether all frames from `start` up to now may be learned from."""
        return not any(first < self.now and start < last for first, last in self._unusable)

    def avoid(self, start: int, stop: int) -> None:
        """Never learn from these frames."""
        kept = [span for span in self._unusable if span[1] > self.mic.buffer.start]
        self._unusable = sorted([*kept, (start, stop)])

    def configure(self, settings: Settings, same_filter: bool) -> None:
        """Another filter takes over the weights."""
        if not same_filter:
            weights = self.save().weights
            self._create(settings)
            self._filter.weights = shifted(weights, 0, self.taps)
        self.settings = settings

    def forget(self) -> None:
        """Forget the path and its delay."""
        self._timebase = None
        self._create(self.settings)

    def place(self, lag: int) -> None:
        """Put the first tap at this lag, and start afresh unless the filter is frozen."""
        if self._timebase is None:
            self._timebase = Timebase(self.now, lag)
            return
        self.move_window(lag - round(self.lag))
        if not self.settings.frozen:
            self._timebase = self._timebase._replace(windows=(0,))
            self._create(self.settings)

    def set_windows(self, lags: list[int]) -> None:
        """Have windows from these lags on. Those that stay keep their weights."""
        assert self._timebase is not None
        starts, weights = [each.start for each in self.windows], self.save().weights
        parts = dict(zip(starts, np.split(weights, len(starts), axis=1), strict=True))
        self.retime(lags[0] - starts[0])
        self._timebase = self._timebase._replace(windows=tuple(lag - lags[0] for lag in lags))
        self._create(self.settings)
        empty = np.zeros_like(parts[starts[0]])
        self._filter.weights = np.concatenate([parts.get(lag, empty) for lag in lags], axis=1)

    def retime(self, by: float = 0.0, slope: float | None = None) -> None:
        """From now on, read the reference `by` samples further back, or at another slope."""
        assert self._timebase is not None
        self._timebase = self._timebase.moved(self.now, by, slope)

    def slip_reference(self, by: int) -> None:
        """Number the reference's frames so much higher. The taps stay on the same samples."""
        self.reference.buffer.renumber(by)
        self.known += by
        self.retime(-by)

    def move_window(self, by: float) -> None:
        """Model lags that are `by` samples later, and keep what is known of the path."""
        self.retime(by)
        self._filter.weights, self._saved = shifted(self.save().weights, by, self.taps), None
        self.catch_up(self.now)

    def restore(self, checkpoint: Checkpoint) -> None:
        self._filter.restore(checkpoint)
        self._saved = None
        self.catch_up(self.now)

    def start_from(self, checkpoint: Checkpoint, gain: float, wrong_share: float) -> None:
        """Keep a path at this gain, and expect so much of its former energy to be still missing."""
        self._filter.restore(checkpoint)
        self._filter.learn_faster(wrong_share)
        self._filter.weights, self._saved = gain * checkpoint.weights, None

    def catch_up(self, start: int) -> None:
        """Before going on, fill the filter's delay line anew and learn from `start` up to now."""
        self._catch_ups.append((max(start, self._earliest), False))

    def reuse_data(self, start: int) -> None:
        """Before going on, learn again from `start` up to now, if there is time."""
        if start >= self._earliest:
            self._catch_ups.append((start, True))

    def cancel(self, stop: int) -> Work[Floats]:
        """Go on to `stop`, and return the estimated echo, (mics, frames)."""
        self.known, self._saved = stop + self.hold, None
        if self._timebase is None:
            echo = np.zeros((self.mic.count, stop - self.now), np.float32)
        else:
            for start, again in self._catch_ups:
                with self._filter.reusing_data() if again else nullcontext():
                    yield from self._replay(start)
            self._catch_ups = []
            self._seen.forget(self.now - self.taps - self.interval_frames)
            yield (stop - self.now) * self.frame_cost
            echo = self._run(self.now, stop)
        self.now = stop
        return echo

    @property
    def _earliest(self) -> int:
        work = self._filter.references * self.mic.count * self.taps
        return self.now - int(max(CATCH_UP_WORK / work, MIN_CATCH_UP_S * self.samplerate))

    def _create(self, settings: Settings) -> None:
        fresh = create_filter(settings, self.samplerate)
        references = self.reference.count * max(len(self.windows), 1)
        fresh.process(np.zeros((0, references)), np.zeros((0, self.mic.count)))
        self._filter, self.settings, self.taps, self._saved = fresh, settings, fresh.taps, None
        self._seen = SampleBuffer(references, self.now)  # the reference as the filter saw it

    def _replay(self, start: int) -> Work[None]:
        lead = self.taps + self.interval_frames
        start = self.now if self.settings.frozen else max(start, self.mic.buffer.start)
        self._seen = SampleBuffer(self._filter.references, start - lead)
        self._seen.append(past := self.read_reference(start - lead, start))
        for at in range(0, lead, self._piece):
            part = past[:, at : at + self._piece]
            yield part.shape[1] * self.frame_cost / 2
            self._process(part, np.zeros((self.mic.count, part.shape[1]), np.float32), frozen=True)
        for at in range(start, self.now, self._piece):
            yield (frames := min(self._piece, self.now - at)) * self.frame_cost
            self._run(at, at + frames)

    def _run(self, start: int, stop: int) -> Floats:
        """Returns the estimate."""
        (mic, present), frozen = self.mic.read_present(start, stop), self.settings.frozen
        whole = self.mic.is_whole_since(start) or present.all()
        spans = [span for span in self._unusable if span[0] < stop and start < span[1]]
        cuts, rate = {start, stop, *[at for span in spans for at in span]}, self.samplerate
        # Interpolation and concealment depend on where a block starts, and so may a filter.
        if (self._timebase and self._timebase.slope) or not (
            whole and self._filter.block_invariant
        ):
            steps = range(start * STEPS_A_SECOND // rate + 1, stop * STEPS_A_SECOND // rate + 1)
            cuts.update([step_start(step, rate) for step in steps])
        for first, last in pairwise(sorted([at for at in cuts if start <= at <= stop])):
            self._seen.append(reference := self.read_reference(first, last))
            block = mic[:, first - start : last - start]
            unusable = frozen or any(a <= first < b for a, b in spans)
            if not whole:
                unusable |= not (there := present[:, first - start : last - start]).any()
                self._conceal(block, there, first)
            block -= self._process(reference, block, unusable)
        return mic if whole else mic * present

    def _conceal(self, mic: Floats, present: Floats, start: int) -> None:
        """Put the estimate in place of missing samples, so that the others can be learned from."""
        if (partly := present.any(axis=1) & ~present.all(axis=1)).any():
            seen = self._seen.excerpt().read(start - self.taps + 1, start + mic.shape[1])
            mic[partly] += convolve(seen, self._filter.weights[partly]) * (1 - present[partly])

    def _process(self, reference: Floats, mic: Floats, frozen: bool) -> Floats:
        self._filter.frozen = frozen
        try:
            return self._filter.process(reference.T, mic.T).T
        except DivergenceError as error:
            self._divergence = str(error)
            self._filter.reset()
            return mic
