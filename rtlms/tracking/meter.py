"""Levels, DC offset, missing samples and clipping of channels, measured step by step."""

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import count, dot, extremes, total
from rtlms.tracking.interval import INTERVAL, INTERVAL_STEPS, step_at, step_start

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

_SUM, _SQUARES, _PRESENT, _HIGH, _LOW, _CLIPPED = range(6)


@kernel
def mark_present(samples: Floats, least: int, run: int, present: Floats) -> int:
    """Clear `present` over each run of `least` zeros. Takes and returns the run at the edge."""
    frames = len(samples)
    for n in range(frames):
        present[n] = 1
    if not count(samples, np.float32(0)):
        return 0
    for n in range(frames):
        run = run + 1 if samples[n] == 0 else 0
        present[n] = run < least
        if run == least or (n == frames - 1 and CUT_SHORT <= run < least):
            for k in range(max(n + 1 - run, 0), n + 1):
                present[k] = 0
    return run


def missing_run(samplerate: int) -> int:
    return max(round(MISSING_S * samplerate), MISSING_SAMPLES)


@kernel
def _is_clipped_at(samples: Floats, level: float) -> bool:
    if count(samples, level) < FLAT_SAMPLES:
        return False
    for scale in FULL_SCALES:
        if 0.99 * scale <= abs(level) <= scale:
            return True
    run, flat, finest = 0, False, np.inf
    for n in range(len(samples)):
        run = run + 1 if samples[n] == level else 0
        flat |= run >= FLAT_SAMPLES
        if n and samples[n] != samples[n - 1]:
            finest = min(finest, abs(samples[n] - samples[n - 1]))
    return flat and abs(level - total(samples) / len(samples)) > FLAT_STEPS * finest


@compiled
class Meter(Compiled):
    """Arrays have a row for each channel."""

    #: The first frame and the end of each step in which the last `measure` found clipping.
    clips: NDArray[np.int64]
    #: The end of the last step that lacked a sample.
    lacking_until: int
    _rate: int
    _least_run: int
    _runs: NDArray[np.int64]
    _totals: Floats  # over this interval
    _extremes: Floats  # so far, of either sign
    _means: Floats  # of the intervals' means, and of their squares
    _intervals: int

    def __init__(self, channels: int, samplerate: int) -> None:
        self._rate, self._least_run = samplerate, missing_run(samplerate)
        self.clips = np.zeros((INTERVAL_STEPS, 2), np.int64)
        self._runs = np.zeros(channels, np.int64)
        self._totals = np.tile([0, 0, 0, -np.inf, np.inf, 0], (channels, 1))
        self._extremes, self._means = np.zeros((2, channels, 2))

    @kernel
    def measure(
        self, start: int, stop: int, samples: Floats, at: int, present: Floats, to: int
    ) -> int:
        """Take these frames of one interval, from the column `at` on. Return how many steps clip.

        `present` is filled from its column `to` on.
        """
        first, clipping = start, 0
        while first < stop:
            step = step_at(first, self._rate)
            last, clips = min(step_start(step + 1, self._rate), stop), False
            for channel in range(len(samples)):
                block = samples[channel, at + first - start : at + last - start]
                there = present[channel, to + first - start : to + last - start]
                self._runs[channel] = mark_present(
                    block, self._least_run, self._runs[channel], there
                )
                lacking = count(there, np.float32(0))
                self.lacking_until = last if lacking else self.lacking_until
                clips |= self._add(channel, block, len(block) - lacking)
            self.clips[clipping, 0], self.clips[clipping, 1] = first, last
            first, clipping = last, clipping + clips
        return clipping

    @kernel
    def close_interval(self, frames: int, levels: Floats, dc: Floats) -> None:
        """Set each channel's `Levels` and DC offset."""
        self._intervals = span = min(self._intervals + 1, DC_SPAN)
        for channel in range(len(levels)):
            totals, means, out = self._totals[channel], self._means[channel], levels[channel]
            mean, share = totals[_SUM] / frames, totals[_PRESENT] / frames
            high, low = totals[_HIGH], totals[_LOW]
            power = max(totals[_SQUARES] / frames - mean**2, 0.0) if high > low else 0.0
            out[0], out[1], out[2], out[3] = power, max(high, -low), totals[_CLIPPED], 1 - share
            mean = mean / share if share > 0.5 else means[0]
            means[0] += (mean - means[0]) / span
            means[1] += (mean**2 - means[1]) / span
            scatter = max(means[1] - means[0] ** 2, 0) + 4 * power / frames / span
            dc[channel, 0] = means[0] if span * means[0] ** 2 > DC_SIGMAS**2 * scatter else 0
            totals[_SUM] = totals[_SQUARES] = totals[_PRESENT] = totals[_CLIPPED] = 0
            totals[_HIGH], totals[_LOW] = -np.inf, np.inf

    @kernel
    def _add(self, channel: int, samples: Floats, present: int) -> bool:
        """True if the step clips."""
        totals, (low, high), clips = self._totals[channel], extremes(samples), False
        totals[_SUM] += total(samples)
        totals[_SQUARES] += dot(samples, samples)
        totals[_PRESENT] += present
        totals[_HIGH], totals[_LOW] = max(totals[_HIGH], high), min(totals[_LOW], low)
        for side, level in ((0, high), (1, low)):
            if high > low and abs(level) >= 0.99 * self._extremes[channel, side]:
                self._extremes[channel, side] = max(self._extremes[channel, side], abs(level))
                clips |= _is_clipped_at(samples, level)
        totals[_CLIPPED] += clips
        return clips
