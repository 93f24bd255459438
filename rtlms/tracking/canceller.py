"""The filter, fed with the reference as the timebase aligns it."""

from contextlib import nullcontext
from functools import partial
from itertools import pairwise

import numpy as np

from rtlms.alignment.timebase import REACH, Timebase, shifted
from rtlms.arrays import Floats
from rtlms.dsp.buffer import History
from rtlms.filters.base import DivergenceError
from rtlms.filters.registry import create_filter
from rtlms.filters.room import RoomVPGRZA
from rtlms.settings import Settings
from rtlms.tracking.channels import Channels

#: The stream is taken in steps of 25 ms, and decisions fall after each interval of 100 ms.
STEPS_A_SECOND = 40
INTERVAL_STEPS = 4
#: The audio that is kept for searching and catching up.
BUFFER_S = 8.0
#: The lead-in before the first arrival, and the most of the tail that it may take.
LEAD_IN_S, LEAD_IN_SHARE = 0.012, 0.125
#: Catching up covers at most this many taps x frames, a fifth of a second of work, so that a live
#: stream never waits long. It may always cover this many seconds.
CATCH_UP_WORK, MIN_CATCH_UP_S = 2.5e9, 0.4


class Canceller:
    """Runs the filter over any stretch of the buffered past. Without a timebase it does nothing."""

    def __init__(
        self, samplerate: int, settings: Settings, reference: Channels, mic: Channels
    ) -> None:
        self.samplerate, self.reference, self.mic = samplerate, reference, mic
        self.timebase: Timebase | None = None
        #: The microphone frames that are done, and the reference frames that they could draw on.
        self.now = self.known = 0
        #: The reference as the filter saw it.
        self.aligned = History(len(reference.dc))
        #: Why the filter had to start again, until someone clears it.
        self.divergence: str | None = None
        self._unusable: list[tuple[int, int]] = []
        self._catch_ups: list[tuple[int, bool]] = []  # from where, and whether to rehearse
        self.settings = settings
        self.new_filter(settings)

    def new_filter(self, settings: Settings) -> None:
        fresh = create_filter(settings, self.samplerate)
        fresh.process(np.zeros((0, len(self.reference.dc))), np.zeros((0, len(self.mic.dc))))
        self.filter, self.settings, self.taps = fresh, settings, fresh.taps
        self.room = fresh if isinstance(fresh, RoomVPGRZA) else None

    @property
    def lag(self) -> float:
        """The lag of the first tap now."""
        return self.timebase.lag_at(self.now) if self.timebase else 0.0

    @property
    def lead_in(self) -> int:
        return round(min(LEAD_IN_S * self.samplerate, LEAD_IN_SHARE * self.taps))

    @property
    def hold(self) -> int:
        """How far the reference must have come past a microphone frame before that can be done."""
        if self.timebase is None:
            return 0
        # A margin covers what the lag can lose before the timebase is next renewed.
        return max(REACH + 3 + self.samplerate // 2000 - int(self.timebase.lag), 0)

    def avoid(self, start: int, stop: int) -> None:
        """Never learn from these frames."""
        oldest = self.mic.history.start
        self._unusable = sorted(
            [span for span in self._unusable if span[1] > oldest] + [(start, stop)]
        )

    def is_usable(self, start: int) -> bool:
        """Whether all frames from `start` up to now may be learned from."""
        return not any(first < self.now and start < last for first, last in self._unusable)

    def read_reference(self, start: int, stop: int) -> Floats:
        """The aligned reference over any frames, as far as it is known."""
        assert self.timebase is not None
        return self.timebase.read(partial(self.reference.read, known=self.known), start, stop)

    def retime(self, by: float = 0.0, slope: float | None = None) -> None:
        """From now on, read the reference `by` samples further back, or at another slope."""
        assert self.timebase is not None
        self.timebase = self.timebase.moved(self.now, by, slope)

    def move_window(self, by: float) -> None:
        """Model lags that are `by` samples later, and keep what is known of the path."""
        self.retime(by)
        self.filter.weights = shifted(self.filter.weights, by, self.taps)
        self.catch_up(self.now)

    def catch_up(self, start: int) -> None:
        """Before going on, fill the filter's delay line anew and learn from `start` up to now."""
        self._catch_ups.append((max(start, self._earliest), False))

    def rehearse(self, start: int) -> None:
        """Before going on, let the default filter learn again from `start`, if there is time."""
        if self.room and start >= self._earliest:
            self._catch_ups.append((start, True))

    @property
    def _earliest(self) -> int:
        paths = len(self.reference.dc) * len(self.mic.dc)
        return self.now - int(
            max(CATCH_UP_WORK / (paths * self.taps), MIN_CATCH_UP_S * self.samplerate)
        )

    def cancel(self, stop: int) -> Floats:
        """Go on to `stop`, and return the estimated echo, (mics, frames)."""
        self.known = stop + self.hold
        if self.timebase is None:
            echo = np.zeros((len(self.mic.dc), stop - self.now), np.float32)
        else:
            for start, again in self._catch_ups:
                with self.room.rehearsing() if again and self.room else nullcontext():
                    self._replay(start)
            self._catch_ups = []
            echo = self._run(self.now, stop)
        self.now = stop
        return echo

    def _replay(self, start: int) -> None:
        lead = self.taps + self.samplerate // 10
        start = self.now if self.settings.frozen else max(start, self.mic.history.start)
        self.aligned = History(len(self.reference.dc), start - lead)
        self.aligned.append(past := self.read_reference(start - lead, start))
        self._filter(past, np.zeros((len(self.mic.dc), lead), np.float32), frozen=True)
        for at in range(start, self.now, self.samplerate):
            self._run(at, min(at + self.samplerate, self.now))

    def _run(self, start: int, stop: int) -> Floats:
        cuts = {start, stop}
        cuts.update(at for span in self._unusable for at in span if start < at < stop)
        if self.room is None or (self.timebase and self.timebase.slope):
            # Scaled step sizes and the interpolator's rounding depend on where a block starts.
            steps = range(
                start * STEPS_A_SECOND // self.samplerate + 1,
                stop * STEPS_A_SECOND // self.samplerate + 1,
            )
            cuts.update(step * self.samplerate // STEPS_A_SECOND for step in steps)
        edges, echo = sorted(cuts), self.mic.read(start, stop)
        for first, last in pairwise(edges):
            self.aligned.append(reference := self.read_reference(first, last))
            frozen = self.settings.frozen or any(a <= first < b for a, b in self._unusable)
            piece = echo[:, first - start : last - start]
            piece -= self._filter(reference, piece, frozen)
        return echo

    def _filter(self, reference: Floats, mic: Floats, frozen: bool) -> Floats:
        self.filter.frozen = frozen
        try:
            return self.filter.process(reference.T, mic.T).T
        except DivergenceError as error:
            self.divergence = str(error)
            self.filter.reset()
            return mic
