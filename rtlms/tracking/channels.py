"""The references or the microphones as they arrive: their past, levels, DC offset and clipping."""

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.dsp.buffer import History
from rtlms.dsp.jit import kernel

#: No audio is this large, in any scaling. Its square would soon overflow float32.
MAX_SAMPLE = 1e12
#: The DC offset is the mean over about this many intervals. It counts once it stands this many
#: standard errors from zero, since subtracting a mean that is only chance would distort the signal.
DC_INTERVALS = 300
DC_SIGMAS = 3.0
#: A flat top is this many equal samples at the highest level so far, which is so many times the
#: finest step between samples. At full scale they need not follow each other.
FLAT_SAMPLES = 3
FLAT_STEPS = 200
FULL_SCALES = (1.0, 32768.0)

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


def _clips(samples: Floats, extremes: Floats) -> bool:
    steps = np.abs(np.diff(samples))
    finest = steps[steps > 0].min(initial=np.inf)
    for level, extreme in zip((samples.max(), samples.min()), extremes, strict=True):
        at = np.flatnonzero(samples == level)
        if len(at) < FLAT_SAMPLES or abs(level) < 0.99 * extreme:
            continue
        flat = (at[FLAT_SAMPLES - 1 :] - at[: 1 - FLAT_SAMPLES] < FLAT_SAMPLES).any()
        full = any(0.99 * scale <= abs(level) <= scale for scale in FULL_SCALES)
        if full or (flat and abs(level) > FLAT_STEPS * finest):
            return True
    return False


class Channels:
    """Steps are measured one by one, and each 100 ms interval is then closed."""

    def __init__(self, count: int) -> None:
        self.history = History(count)
        #: Over the last interval: the power about its mean, the largest magnitude, any clipping.
        self.power: Floats = np.zeros(count)
        self.peak: Floats = np.zeros(count)
        self.clipped = np.zeros(count, bool)
        self.dc: Floats = np.zeros((count, 1), np.float32)
        self._extremes = np.zeros((count, 2))
        self._means = [[0.0, 0.0] for _ in range(count)]  # of the intervals' means, and squares
        self._intervals = 0
        self._fresh = np.tile([0.0, 0.0, -np.inf, np.inf], (count, 1))
        self._totals, self._clipping = self._fresh.copy(), self.clipped.copy()

    def append(self, block: Floats) -> NDArray[np.intp]:
        """Take (frames, channels). Return the frame and channel of what had to be zeroed."""
        bad = np.empty((0, 2), np.intp)
        if not -MAX_SAMPLE < block.min() <= block.max() < MAX_SAMPLE:
            good = np.abs(block) < MAX_SAMPLE
            bad = np.argwhere(~good) + np.array([self.history.stop, 0])
            block = np.where(good, block, 0)
        self.history.append(block.T)
        return bad

    def read(self, start: int, stop: int, known: int | None = None) -> Floats:
        """A copy without the DC offset. Frames outside the stream are zero."""
        known = self.history.stop if known is None else min(known, self.history.stop)
        block = self.history.read(start, stop, known) - self.dc
        if start < self.history.start or known < stop:
            block[:, : max(self.history.start - start, 0)] = block[:, max(known - start, 0) :] = 0
        return block

    def measure(self, start: int, stop: int) -> bool:
        """Measure one step. True if it clips."""
        block = np.ascontiguousarray(self.history.read(start, stop))
        if not _add_step(block, self._totals, self._extremes):
            return False
        clips = [_clips(*each) for each in zip(block, self._extremes, strict=True)]
        self._clipping |= clips
        return any(clips)

    def close_interval(self, frames: int) -> None:
        self._intervals = count = min(self._intervals + 1, DC_INTERVALS)
        for channel, (total, squares, high, low) in enumerate(self._totals.tolist()):
            mean, means = total / frames, self._means[channel]
            self.power[channel] = power = max(squares / frames - mean**2, 0) if high > low else 0
            self.peak[channel] = max(high, -low)
            means[0] += (mean - means[0]) / count
            means[1] += (mean**2 - means[1]) / count
            scatter = max(means[1] - means[0] ** 2, 0) + 4 * power / frames / count
            self.dc[channel] = means[0] if count * means[0] ** 2 > DC_SIGMAS**2 * scatter else 0
        self._totals[:] = self._fresh
        self.clipped, self._clipping = self._clipping, np.zeros_like(self._clipping)
