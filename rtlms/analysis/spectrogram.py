"""Spectrograms of a stream, on the mel scale, as a voice is usually shown."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels

#: Long enough to part a voice's harmonics, and short enough for its syllables.
FRAME_S = 0.032
BANDS = 128


def mel(hz: Floats | float) -> Floats:
    return np.asarray(2595 * np.log10(1 + hz / 700))


def hertz(mels: Floats | float) -> Floats:
    return np.asarray(700 * (10 ** (mels / 2595) - 1))


class Spectrogram:
    """Takes blocks of any size, and gives columns that are each the mean of whole frames.

    Column `k` is centred on `(k + 0.5) * column_s`. Its `BANDS` are even in mel, from 0 Hz to half
    the rate. White noise reads its own level in every band.
    """

    def __init__(self, samplerate: int, channels: int, least_column_s: float = 0.0) -> None:
        self._hop = hop = 1 << round(np.log2(FRAME_S * samplerate / 2))
        self._frames = max(int(np.ceil(least_column_s * samplerate / hop)), 1)
        self.column_s = self._frames * hop / samplerate
        window = np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)) ** 2
        self._window = (window / np.sqrt(np.mean(window**2))).astype(np.float32)
        edges_hz = hertz(np.linspace(0, mel(samplerate / 2), BANDS + 1))
        # Bands that are narrower than a bin repeat it.
        self._starts = np.round(edges_hz[:-1] * 2 * hop / samplerate).astype(int)
        self._widths = np.maximum(np.diff(self._starts, append=hop + 1), 1)
        self._waiting = np.zeros((channels, hop // 2), np.float32)

    def add(self, block: Floats) -> Floats:
        """Take (channels, samples); return the columns that they complete, in dB.

        The result is (channels, bands, columns).
        """
        samples = np.concatenate([self._waiting, block], axis=1, dtype=np.float32)
        step = self._frames * self._hop
        columns = max((samples.shape[1] - self._hop) // step, 0)
        self._waiting = samples[:, columns * step :]
        if not columns:
            return np.empty((len(samples), BANDS, 0))
        frames = sliding_window_view(samples, 2 * self._hop, 1)[:, : columns * step : self._hop]
        # NumPy's, so that a report need not load Numba. Only with a norm does it stay in float32.
        power = np.abs(np.fft.rfft(frames * self._window, norm="ortho")) ** 2
        power = power.reshape(len(samples), columns, self._frames, -1).mean(axis=2)
        bands: Floats = np.add.reduceat(power, self._starts, axis=2) / self._widths
        return decibels(bands.transpose(0, 2, 1))
