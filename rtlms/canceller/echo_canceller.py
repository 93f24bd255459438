"""The class that applications call. It puts the canceller's parts together, and little else."""

from functools import cache

import numpy as np

from rtlms.arrays import Floats
from rtlms.canceller import status
from rtlms.canceller.frames import Frames, like, to_floats
from rtlms.canceller.paced_tracker import PacedTracker
from rtlms.canceller.playback import MAX_QUEUE_S, Playback
from rtlms.canceller.prediction import Prediction
from rtlms.canceller.sizes import hop_frames, spectrum_frames
from rtlms.canceller.suppressor import Suppressor
from rtlms.errors import UsageError
from rtlms.settings import DEFAULT_TAIL_MS, MAX_REFERENCES, Settings, check_stream
from rtlms.snapshot import Snapshot


class EchoCanceller:
    """Takes the echo of what is played out of one microphone.

    `play` and `stop_playback` may be called from any thread, `process` from one at a time, and the
    rest may be read from any. The same calls in the same order give the same output. `tail_ms` and
    `delay_ms` are those of `Settings`.
    """

    def __init__(
        self,
        samplerate: int,
        playback_samplerate: int | None = None,
        *,
        playback_channels: int = 1,
        tail_ms: float = DEFAULT_TAIL_MS,
        delay_ms: float | None = None,
    ) -> None:
        self.samplerate = rate = _checked_rate(samplerate)
        given = playback_samplerate is not None
        self.playback_samplerate = _checked_rate(playback_samplerate) if given else rate
        if playback_channels not in range(1, MAX_REFERENCES + 1):
            raise UsageError(
                f"Playback has {playback_channels} channels.\nGive 1 to {MAX_REFERENCES}."
            )
        self.playback_channels = playback_channels
        settings = Settings(tail_ms=tail_ms, delay_ms=delay_ms)
        settings.check_stream(rate, playback_channels, 1)
        self._hop = hop = hop_frames(rate)
        self._playback = playback = Playback(rate, self.playback_samplerate, playback_channels)
        self._prediction = Prediction(playback, hop, spectrum_frames(rate), settings.taps(rate))
        self._suppressor = Suppressor(rate, settings, playback)
        self._tracker = PacedTracker(rate, settings, playback, self._suppressor.fits)
        self._settings, self._now, self._turns = settings, 0, 0
        # While a hop of the microphone comes in, the hop that was finished last goes out.
        self._mic, self._clean = np.zeros((1, hop), np.float32), np.zeros(hop, np.float32)
        self._filled = 0
        self._load_kernels()

    @property
    def latency_frames(self) -> int:
        """By which the output is later than the input."""
        return 2 * self._hop

    @property
    def latency_ms(self) -> float:
        return 1000 * self.latency_frames / self.samplerate

    @property
    def near_end_active(self) -> bool:
        """Whether someone is talking into the microphone, as of the last `process`."""
        return self._suppressor.near_end_active

    @property
    def early_frames(self) -> int:
        """By which the echo comes before `play` is given its sound. Zero when all is well."""
        return self._tracker.early

    def play(self, frames: Frames) -> None:
        """Take what goes to the loudspeaker, when it is handed to the device or to its queue."""
        block = to_floats(frames, self.playback_channels, "Playback")
        if (seconds := block.shape[1] / self.playback_samplerate) > MAX_QUEUE_S:
            raise UsageError(
                f"Playback of {seconds:.0f} s came at once, but at most {MAX_QUEUE_S} s can wait.\n"
                "Give it in parts, between the calls of process()."
            )
        if seconds:
            self._playback.put(block, self._suppressor.unheard)

    def stop_playback(self) -> None:
        """Say that what has not sounded yet was thrown away, as after a barge-in."""
        self._playback.cut()

    def process(self, frames: Frames) -> Frames:
        """Take the microphone. As many frames come back, of the same type, `latency_ms` later."""
        samples, hop, done = to_floats(frames, 1, "The microphone")[0], self._hop, 0
        self._playback.clock += len(samples)
        while done < len(samples):
            count = min(hop - self._filled, len(samples) - done)
            part, place = samples[done : done + count], slice(self._filled, self._filled + count)
            self._mic[0, place], part[:] = part, self._clean[place]
            done, self._filled = done + count, place.stop % hop
            if not self._filled:
                self._step(self._mic)
        return like(frames, samples)

    def snapshot(self) -> Snapshot:
        """The path, its delay and the levels, as of the last 100 ms that were tracked."""
        tracker, stream = self._tracker, (self.samplerate, self._settings, self.playback_channels)
        if interval := tracker.interval:
            return status.snapshot(interval, tracker.predictor, self._suppressor.erle_db)
        return status.empty_snapshot(*stream)

    def _step(self, mic: Floats) -> None:
        playback, tracker, suppressor = self._playback, self._tracker, self._suppressor
        self._now = now = self._now + self._hop
        playback.advance(now)
        if playback.turns != self._turns:
            self._turns = playback.turns
            if suppressor.misfits:
                tracker.resume(now)
            suppressor.begin_turn(tracker.predictor)
        tracker.step(mic)
        self._prediction.step(now, tracker.predictor)
        echo = self._prediction.echo
        suppressor.step(now, mic[0], echo, tracker.predictor, tracker.placed, self._clean)

    def _load_kernels(self) -> None:
        _rehearse()


class _Rehearsal(EchoCanceller):
    def _load_kernels(self) -> None:
        """It is the one that does."""


@cache
def _rehearse() -> None:
    """Run through a lock and a jump, so that nothing is compiled or imported in a later call."""
    rate, mic = 8000, np.random.default_rng(0).normal(0, 0.1, 12_000)
    played = np.fft.irfft(np.fft.rfft(mic), 2 * len(mic))
    canceller = _Rehearsal(rate, 2 * rate, tail_ms=32)
    canceller.play(played)
    canceller.process(bytes(2))
    canceller.process(np.r_[np.zeros(200), mic[:rate], mic[rate - 100 : -300]])
    canceller.snapshot()


def _checked_rate(samplerate: int | float | None) -> int:
    """Devices state their rates as floats."""
    if not isinstance(samplerate, int | float | np.number) or samplerate % 1:
        raise UsageError(f"The sample rate is {samplerate!r}.\nGive a whole number of hertz.")
    check_stream(rate := int(samplerate))
    return rate
