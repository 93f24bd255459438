"""The references or the microphones as they arrive: their past, levels, DC offset and clipping."""

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.buffer import Excerpt, SampleBuffer
from rtlms.dsp.jit import kernel
from rtlms.settings import INTERVALS_A_SECOND
from rtlms.tracking.interval import BadSamples, Levels
from rtlms.tracking.meter import Meter

#: No audio is this large, in any scaling. Its square would soon overflow float32.
MAX_SAMPLE = 1e12


@kernel
def _store(block: Floats, data: Floats, at: int) -> bool:
    """(frames, channels) into a buffer's columns. False unless all of it is audio."""
    bad = 0
    for channel in range(len(data)):
        samples = data[channel, at:]
        for n in range(len(block)):
            samples[n] = block[n, channel]
        for n in range(len(block)):
            bad += not abs(samples[n]) < np.float32(MAX_SAMPLE)
    return not bad


@kernel
def _read(samples: Floats, at: int, present: Floats, to: int, dc: Floats, out: Floats) -> None:
    for channel in range(len(samples)):
        given, there, offset = samples[channel, at:], present[channel, to:], dc[channel, 0]
        for n in range(out.shape[2]):
            out[0, channel, n], out[1, channel, n] = (given[n] - offset) * there[n], there[n]


class Channels:
    """Frames are measured some steps at a time, and each interval is then closed."""

    def __init__(self, count: int, side: str, samplerate: int) -> None:
        self.count, self._side, self._rate = count, side, samplerate
        self.buffer, self._present = SampleBuffer(count), SampleBuffer(count)
        #: Over the last interval: each channel's levels, and the power of all together.
        self.levels, self.power = (Levels(),) * count, 0.0
        self._meter, self._dc = Meter(count, samplerate), np.zeros((count, 1), np.float32)
        self._bad: list[BadSamples] = []

    def past(self, stop: int | None = None) -> Excerpt:
        return self.buffer.excerpt(stop, self._dc)

    def read_present(self, start: int, stop: int) -> tuple[Floats, Floats]:
        """Measured frames, with zero where they are missing; and 0 there and 1 elsewhere."""
        if not self._present.start <= start <= stop <= self._present.stop:
            present = self._present.excerpt().read(start, stop)
            return self.past().read(start, stop) * present, present
        out = np.empty((2, self.count, stop - start), np.float32)
        _read(*self.buffer.place(start), *self._present.place(start), self._dc, out)
        return out[0], out[1]

    def is_whole_since(self, frame: int) -> bool:
        return self._meter.lacking_until <= frame

    def forget(self, before: int, present_before: int) -> None:
        self.buffer.forget(before)
        self._present.forget(present_before)

    def append(self, block: Floats) -> None:
        """Take (frames, channels). What is no number becomes zero."""
        data, at = self.buffer.extend(len(block))
        if not _store(np.ascontiguousarray(block), data, at):
            good = np.abs(block) < MAX_SAMPLE
            places = np.argwhere(~good) + np.array([self.buffer.stop - len(block), 0])
            intervals = (INTERVALS_A_SECOND * (places[:, 0] + 1) - 1) // self._rate
            _, firsts, counts = np.unique(intervals, return_index=True, return_counts=True)
            for frame, channel, count in np.c_[places[firsts], counts].tolist():
                self._bad.append(BadSamples(frame, self._side, channel, count))
            data[:, at : at + len(block)] = np.where(good, block, 0).T

    def take_bad(self, stop: int) -> list[BadSamples]:
        """The bad samples before `stop` that have not been asked for yet."""
        due = [each for each in self._bad if each.frame < stop]
        del self._bad[: len(due)]
        return due

    def measure(self, start: int, stop: int) -> list[list[int]]:
        """Measure the next frames, within one interval. Return the span of each step that clips."""
        present = self._present.extend(stop - start)
        clipping = self._meter.measure(start, stop, *self.buffer.place(start), *present)
        return self._meter.clips[:clipping].tolist() if clipping else []

    def close_interval(self, frames: int) -> None:
        levels = np.empty((self.count, 4))
        self._dc = np.empty_like(self._dc)  # excerpts keep theirs
        self._meter.close_interval(frames, levels, self._dc)
        self.levels = tuple([Levels(a, b, c > 0, d) for a, b, c, d in levels.tolist()])
        self.power = sum([each.power for each in self.levels])
