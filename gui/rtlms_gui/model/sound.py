"""What the window keeps of one signal: its last samples, its outline and its spectrogram."""

import numpy as np

from rtlms.analysis.curves import envelope
from rtlms.analysis.spectrogram import BANDS, Spectrogram
from rtlms.arrays import Floats
from rtlms_gui.model.stores import Rolling

#: The waveform is kept sample by sample for some seconds, and as an outline for an hour.
#: A longer recording gets a coarser outline of all of it.
SAMPLES_KEPT_S, OUTLINE_KEPT_S, OUTLINE_STEP_S = 4, 3600, 0.025
#: For the spectrogram: a stream's end, or all of a recording, in columns as wide as that takes.
STREAM_BYTES, RECORDING_BYTES = 8 << 20, 24 << 20
#: Columns are made for so much sound at once, which costs the worker less.
BATCH_S = 0.06
#: A level is kept as one byte: whole steps above a floor.
FLOOR_DB, STEP_DB = -160.0, 0.75


class Sound:
    """One thread adds while another reads. Each store has a row, or `BANDS`, for each channel."""

    def __init__(
        self, samplerate: int, channels: int, duration_s: float | None = None, start_s: float = 0.0
    ) -> None:
        self.samplerate, self.channels, self.start_s = samplerate, channels, start_s
        self.samples = Rolling(channels, SAMPLES_KEPT_S * samplerate)
        step_s = min(OUTLINE_STEP_S * max((duration_s or 0) / OUTLINE_KEPT_S, 1), 1)
        self._outline_step = round(step_s * samplerate)
        #: The least and the greatest sample of each step, in turn.
        self.outline = Rolling(channels, 2 * round(OUTLINE_KEPT_S / OUTLINE_STEP_S))
        self._outlined = self._transformed = 0
        columns = (RECORDING_BYTES if duration_s else STREAM_BYTES) // (channels * BANDS)
        self._spectrogram = Spectrogram(samplerate, channels, (duration_s or 0) / columns)
        self._levels = Rolling(channels * BANDS, columns, np.uint8)

    @property
    def end_s(self) -> float:
        dropped, samples = self.samples.state
        return self.start_s + (dropped + len(samples[0])) / self.samplerate

    def add(self, block: Floats) -> None:
        """Take the next (frames, channels)."""
        self.samples.append(block.T)
        dropped, samples = self.samples.state
        waiting = samples[:, self._outlined - dropped :]
        if steps := waiting.shape[1] // self._outline_step:
            _, low, high = envelope(waiting[:, : steps * self._outline_step], steps)
            self.outline.append(np.stack([low, high], axis=-1).reshape(len(low), -1))
            self._outlined += steps * self._outline_step
        waiting = samples[:, self._transformed - dropped :]
        if len(waiting[0]) >= BATCH_S * self.samplerate:
            self._transformed += len(waiting[0])
            self._transform(waiting)

    def _transform(self, samples: Floats) -> None:
        with np.errstate(over="ignore", invalid="ignore"):  # a file may hold any value
            levels_db = self._spectrogram.add(samples)
        if columns := levels_db.shape[2]:
            codes = np.fmin(np.fmax((levels_db - FLOOR_DB) / STEP_DB + 0.5, 0), 255)
            self._levels.append(codes.reshape(-1, columns))

    def waveform(self, mic: int, from_s: float) -> tuple[float, float, Floats]:
        """The first time, the step and the values, as finely as they are kept from `from_s` on."""
        step_s = 1 / self.samplerate
        dropped, values = self.samples.state
        if dropped * step_s > max(from_s - self.start_s, 0):
            step_s *= self._outline_step / 2
            dropped, values = self.outline.state
        return self.start_s + dropped * step_s, step_s, values[mic - 1]

    def spectrogram(self, mic: int) -> tuple[float, float, Floats]:
        """The first column's start, a column's length, and the levels as (bands, columns)."""
        (dropped, codes), step_s = self._levels.state, self._spectrogram.column_s
        row = (mic - 1) * BANDS
        return self.start_s + dropped * step_s, step_s, codes[row : row + BANDS]
