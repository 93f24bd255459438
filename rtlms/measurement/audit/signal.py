"""The processed signal as it arrives, kept until tracking has come as far."""

import math

import numpy as np
from numpy.typing import ArrayLike

from rtlms.dsp.buffer import Excerpt, SampleBuffer
from rtlms.dsp.decibels import decibels
from rtlms.dsp.rows import variance
from rtlms.errors import UsageError
from rtlms.tracking.channels import MAX_SAMPLE
from rtlms.tracking.interval import BUFFER_S


class ProcessedSignal:
    """A sample that is lacking, or is no number, is NaN. Nothing is judged by it."""

    def __init__(self, samplerate: int, channels: int) -> None:
        self._buffer, self._channels = SampleBuffer(channels), channels
        self._kept = round(BUFFER_S * samplerate)

    def append(self, samples: ArrayLike | None, frames: int) -> None:
        """Take (frames,) or (frames, channels)."""
        with np.errstate(over="ignore"):
            block = np.asarray([] if samples is None else samples, np.float32)
        columns = block[:, None] if block.ndim == 1 else block
        if columns.shape != (frames, self._channels):
            raise UsageError(
                f"The processed signal is {block.shape}, but {frames} frames of {self._channels} "
                "channels are due.\nGive as many frames as of the microphone, and make the "
                "Identifier with processed=CHANNELS."
            )
        self._buffer.append(np.where(np.abs(columns) < MAX_SAMPLE, columns, np.nan).T)

    def skip(self, frames: int) -> None:
        self._buffer.append(np.broadcast_to(np.float32(np.nan), (self._channels, frames)))

    def until(self, stop: int) -> Excerpt:
        """Its last seconds before frame `stop`, however much more has come."""
        self._buffer.forget(stop - self._kept)
        return self._buffer.excerpt(stop)


def levels_db(signal: Excerpt, start: int) -> list[float | None]:
    """Each channel's level from frame `start` on."""
    powers = map(variance, signal.raw(start, signal.stop))
    return [None if math.isnan(power) else decibels(power) for power in powers]
