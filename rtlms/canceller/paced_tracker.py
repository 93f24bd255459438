"""Tracking, given a bounded amount of work in each hop.

Usually it is a step behind the microphone. While it searches or catches up it falls further behind,
and the echo is predicted from what it knew last.
"""

from collections import deque
from collections.abc import Callable

from rtlms.arrays import Floats
from rtlms.canceller.playback import Playback
from rtlms.canceller.queue_watch import QueueWatch
from rtlms.canceller.sizes import hop_frames
from rtlms.dsp.buffer import SampleBuffer
from rtlms.dsp.work import Work
from rtlms.settings import INTERVALS_A_SECOND, MAX_DELAY_MS, Settings
from rtlms.tracking.aligned_filter import Bookmark
from rtlms.tracking.interval import INTERVAL, STEPS_A_SECOND, Interval, Predictor, step_start
from rtlms.tracking.tracker import Tracker

#: A hop's work is so much for each of its frames, as `Work` counts it, and at least that much,
#: about a millisecond. With several echoes it is this many times what the filter needs to keep up.
WORK, LEAST_WORK, LEAST_SPEED = 640, 102_400, 4
#: Once it is further behind than this, the work grows in proportion, so that it always catches up.
BEHIND_S = 3.0
#: A path is returned to as it was this long before it last fitted.
BOOKMARKS = INTERVAL.count(0.3)
#: A queue that is stuck is dropped if no echo has shown in so much sound.
MISSING = INTERVAL.count(MAX_DELAY_MS / 1000 + 0.5)


class PacedTracker:
    """Tracks one microphone. `fits` says whether its prediction does at present."""

    def __init__(
        self, samplerate: int, settings: Settings, playback: Playback, fits: Callable[[], bool]
    ) -> None:
        self._fits = fits
        self._rate, self._hop, self._playback = samplerate, hop_frames(samplerate), playback
        stream = samplerate, settings, playback.channels, 1
        self._tracker = Tracker(*stream, self._take, pause_s=1 / STEPS_A_SECOND)
        self._mic = SampleBuffer(1)
        self._work, self._cost = self._follow(), 0.0
        self._bookmarks: deque[Bookmark] = deque(maxlen=BOOKMARKS)
        self._queue = QueueWatch(playback, samplerate, self._hop)
        self._resumes_at: int | None = None
        self._found = False  # ever: a window that was only tried predicts nothing
        self._missing = 0  # active intervals since an echo was last there
        #: The last interval that was tracked.
        self.interval: Interval | None = None
        self.predictor: Predictor | None = None
        #: Whether an echo has been found and learned from.
        self.placed = False
        #: The frames by which the echo comes before its playback.
        self.early = 0

    def step(self, mic: Floats) -> None:
        """Take a hop, (1, frames), and work for as long as a hop allows."""
        self._mic.append(mic)
        self._queue.step(self._mic.stop)
        hurry = max((self._mic.stop - self._mic.start) / (BEHIND_S * self._rate), 1.0)
        usual = max(LEAST_WORK, self._hop * max(WORK, LEAST_SPEED * self._tracker.frame_cost))
        spent, budget = 0.0, hurry * usual
        while not spent or spent + self._cost <= budget:
            spent, self._cost = spent + self._cost, next(self._work)
            if not self._cost:
                break
        if spent and self._found:
            self.predictor = self._extrapolated(self._tracker.predictor())

    def resume(self, frame: int) -> None:
        """Go back to the last path that fitted, for a turn that begins at this frame."""
        self._resumes_at = frame

    def _follow(self) -> Work[None]:
        """Yields a cost of zero while it waits for sound."""
        steps = played = 0
        while True:
            start, stop = self._mic.start, step_start(steps + 1, self._rate)
            if stop > min(self._mic.stop, self._playback.stop):
                yield 0
                continue
            if self._resumes_at is not None and self._bookmarks:
                self._tracker.resume(self._bookmarks[0], self._resumes_at)
                self._bookmarks.clear()
            before, self._resumes_at = self.interval, None
            reference = self._playback.read(played, stop, raw=True)
            mic = self._mic.excerpt().raw(start, stop)
            yield from self._tracker.process_in_pieces(reference.T, mic.T)
            self._mic.forget(stop)
            steps, played = steps + 1, stop
            if self.interval and self.interval is not before:
                played += self._review(self.interval)

    def _take(self, interval: Interval) -> None:
        self.interval = interval

    def _review(self, interval: Interval) -> int:
        """After each interval. Returns the frames by which the reference was slipped."""
        playback, estimate = self._playback, interval.estimate
        (found,), timebase = estimate.found, estimate.timebase
        reach = max(round(timebase.lag) + max(timebase.windows), 0) if timebase else 0
        playback.forget(interval.stop - reach - interval.regressors.shape[1] - self._rate)
        playback.dc = interval.reference.dc
        self._found |= found
        self.placed |= found and interval.age > 0
        self._missing = 0 if found else self._missing + interval.active
        if self._missing >= MISSING and self._queue.is_stuck:
            playback.cut()
            self._tracker.reset()
            self._bookmarks.clear()
            self._missing, self._found, self.placed, self.predictor = 0, False, False, None
        if not (found and interval.scores and interval.age):
            return 0
        if slip := self._queue.slip_for(delay := estimate.largest_tap(0)):
            playback.slip(slip)
            self._tracker.slip_reference(slip)
            self._bookmarks.clear()
        self.early = max(slip - delay, 0)
        if not interval.changing and self._fits():
            self._bookmarks.append(self._tracker.bookmark())
        return slip

    def _extrapolated(self, predictor: Predictor | None) -> Predictor | None:
        """The timebase's slope holds for one interval, and the clocks' drift after that."""
        if predictor and self.interval and (ppm := self.interval.estimate.drift_ppm):
            timebase = predictor.timebase
            if (end := timebase.frame + self._rate // INTERVALS_A_SECOND) < self._mic.stop:
                return predictor._replace(timebase=timebase.moved(end, slope=ppm * 1e-6))
        return predictor
