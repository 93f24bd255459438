"""The references or the microphones as they arrive: their past, levels, DC offset and clipping."""

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.dsp.buffer import Excerpt, SampleBuffer
from rtlms.dsp.jit import kernel
from rtlms.settings import INTERVALS_A_SECOND
from rtlms.tracking.interval import INTERVAL, BadSamples, Levels

#: No audio is this large, in any scaling. Its square would soon overflow float32.
MAX_SAMPLE = 1e12
#: The DC offset is the mean over about so long. It counts once it stands this many
#: standard errors from zero, since subtracting a mean that is only chance would distort the signal.
DC_SPAN = INTERVAL.count(30)
DC_SIGMAS = 3.0
#: A flat top is this many equal samples at the highest level so far, which is so many times the
#: finest step between samples. At full scale they need not follow each other.
FLAT_SAMPLES = 3
FLAT_STEPS = 200
FULL_SCALES = (1.0, 32768.0)

#: Zeros for so long, and so many, are samples that were lost or muted. A step's end may cut a run
#: short, and then fewer do.
MISSING_S, MISSING_SAMPLES, CUT_SHORT = 0.001, 16, 4

_SUM, _SQUARES, _HIGH, _LOW = range(4)


@kernel(reorder=True)
def _add_step(block: Floats, totals: Floats, extremes: Floats) -> bool:
    """Add a step to `totals`. True if several samples lie at a channel's extreme so far."""
    suspect = False
    for channel in range(len(block)):
        samples = block[channel]
        total = squares = 0.0
        high = low = samples[0]
        for sample in samples:
            total += np.float64(sample)
            squares += np.float64(sample) * np.float64(sample)
            high, low = max(high, sample), min(low, sample)
        row = totals[channel]
        row[_SUM] += total
        row[_SQUARES] += squares
        row[_HIGH], row[_LOW] = max(row[_HIGH], high), min(row[_LOW], low)
        for side, level in ((0, high), (1, low)):
            if high > low and abs(level) >= 0.99 * extremes[channel, side]:
                extremes[channel, side] = max(extremes[channel, side], abs(level))
                count = 0
                for sample in samples:
                    count += sample == level
                suspect |= count >= FLAT_SAMPLES
    return suspect


@kernel
def mark_present(block: Floats, least: int, runs: NDArray[np.int64], present: Floats) -> None:
    """Clear `present` over each run of `least` zeros. `runs` carries one on to the next step."""
    frames = block.shape[1]
    for channel in range(len(block)):
        run = runs[channel]
        for n in range(frames):
            run = run + 1 if block[channel, n] == 0 else 0
            present[channel, n] = run < least
            if run == least or (n == frames - 1 and CUT_SHORT <= run < least):
                for k in range(max(n + 1 - run, 0), n + 1):
                    present[channel, k] = 0
        runs[channel] = run


def missing_run(samplerate: int) -> int:
    return max(round(MISSING_S * samplerate), MISSING_SAMPLES)


def _clips(samples: Floats, extremes: Floats) -> bool:
    steps = np.abs(np.diff(samples))
    finest = steps[steps > 0].min(initial=np.inf)
    for level, extreme in zip((samples.max(), samples.min()), extremes, strict=True):
        at = np.flatnonzero(samples == level)
        if len(at) < FLAT_SAMPLES or abs(level) < 0.99 * extreme:
            continue
        flat = (at[FLAT_SAMPLES - 1 :] - at[: 1 - FLAT_SAMPLES] < FLAT_SAMPLES).any()
        full = any(0.99 * scale <= abs(level) <= scale for scale in FULL_SCALES)
        if full or (flat and abs(level - samples.mean()) > FLAT_STEPS * finest):
            return True
    return False


class Channels:
    """Steps are measured one by one, and each interval is then closed."""

    def __init__(self, count: int, side: str, samplerate: int) -> None:
        self.count, self._side, self._rate = count, side, samplerate
        self.buffer = SampleBuffer(count)
        #: Over the last interval.
        self.levels = (Levels(),) * count
        self._dc: Floats = np.zeros((count, 1), np.float32)
        self._extremes = np.zeros((count, 2))
        self._means = [[0.0, 0.0] for _ in range(count)]  # of the intervals' means, and squares
        self._intervals = 0
        self._fresh = np.tile([0.0, 0.0, -np.inf, np.inf], (count, 1))
        self._totals, self._clipped = self._fresh.copy(), np.zeros(count, bool)
        self._bad: list[BadSamples] = []
        self._present, self._runs = SampleBuffer(count), np.zeros(count, np.int64)
        self._least_run = missing_run(samplerate)

    @property
    def power(self) -> float:
        """Of all channels together, over the last interval."""
        return sum(each.power for each in self.levels)

    def past(self, stop: int | None = None) -> Excerpt:
        return self.buffer.excerpt(stop, self._dc)

    def read_present(self, start: int, stop: int) -> tuple[Floats, Floats]:
        """Measured frames, with zero where they are missing; and 0 there and 1 elsewhere."""
        present = self._present.excerpt().read(start, stop)
        return self.past().read(start, stop) * present, present

    def forget(self, before: int) -> None:
        self.buffer.forget(before)
        self._present.forget(before)

    def append(self, block: Floats) -> None:
        """Take (frames, channels). What is no number becomes zero."""
        if not -MAX_SAMPLE < block.min() <= block.max() < MAX_SAMPLE:
            good = np.abs(block) < MAX_SAMPLE
            places = np.argwhere(~good) + np.array([self.buffer.stop, 0])
            intervals = (INTERVALS_A_SECOND * (places[:, 0] + 1) - 1) // self._rate
            _, firsts, counts = np.unique(intervals, return_index=True, return_counts=True)
            for frame, channel, count in np.c_[places[firsts], counts].tolist():
                self._bad.append(BadSamples(frame, self._side, channel, count))
            block = np.where(good, block, 0)
        self.buffer.append(block.T)

    def take_bad(self, stop: int) -> list[BadSamples]:
        """The bad samples before `stop` that have not been asked for yet."""
        due = [each for each in self._bad if each.frame < stop]
        del self._bad[: len(due)]
        return due

    def measure(self, start: int, stop: int) -> bool:
        """Measure one step. True if it clips."""
        block = self.past().raw(start, stop).copy()
        present = np.empty_like(block)
        mark_present(block, self._least_run, self._runs, present)
        self._present.append(present)
        if not _add_step(block, self._totals, self._extremes):
            return False
        clips = [_clips(*each) for each in zip(block, self._extremes, strict=True)]
        self._clipped |= clips
        return any(clips)

    def close_interval(self, start: int, stop: int) -> None:
        frames, present = stop - start, self._present.excerpt().raw(start, stop).mean(axis=1)
        self._intervals = count = min(self._intervals + 1, DC_SPAN)
        levels, self._dc = [], self._dc.copy()  # earlier excerpts keep theirs
        for channel, (total, squares, high, low) in enumerate(self._totals.tolist()):
            mean, means = total / frames, self._means[channel]
            power = max(squares / frames - mean**2, 0.0) if high > low else 0.0
            clipped, share = bool(self._clipped[channel]), float(present[channel])
            levels.append(Levels(power, max(high, -low), clipped, 1 - share))
            mean = mean / share if share > 0.5 else means[0]
            means[0] += (mean - means[0]) / count
            means[1] += (mean**2 - means[1]) / count
            scatter = max(means[1] - means[0] ** 2, 0) + 4 * power / frames / count
            self._dc[channel] = means[0] if count * means[0] ** 2 > DC_SIGMAS**2 * scatter else 0
        self.levels, self._totals[:], self._clipped[:] = tuple(levels), self._fresh, False
