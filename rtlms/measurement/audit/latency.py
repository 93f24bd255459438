"""How far the processed signal lies behind the microphone, and how that drifts.

It is correlated with the microphone and with our residual at once: what a canceller lets pass is in
the one if it is echo, and stands out in the other if it is a talker or the room's noise.
"""

from collections import deque

import numpy as np

from rtlms.alignment.phase_transform import phase_transform
from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.buffer import Excerpt
from rtlms.dsp.fft import irfft, rfft
from rtlms.dsp.fft_sizes import fast_size
from rtlms.dsp.work import finish

#: The latencies that are searched. A file that was begun later than the microphone's is early.
MIN_LATENCY_S, MAX_LATENCY_S = -1.0, 2.0
#: A peak counts from so many standard deviations: anywhere, and where one was expected.
FOUND_SIGMAS, CONFIRMED_SIGMAS = 11.0, 7.0
#: A peak further than this from where it was expected is a new latency.
SAME_S = 0.001
#: The line goes through so many of the latest peaks, and has a slope once they span so long.
POINTS, LEAST_POINTS, LEAST_SPAN_S = 60, 4, 3.0
#: A filter's phase moves the peak by up to this with the sound's spectrum. That is no drift.
WANDER_S = 1e-4
OVERSAMPLING = 8


def _sigmas(correlation: Floats) -> Floats:
    """In standard deviations, taken from the median so that the peak itself does not count."""
    size = np.abs(correlation)
    median = np.partition(size, middle := len(size) // 2)[middle]
    spread = max(1.48 * float(median), 1e-3 * float(size.max()), 1e-30)
    return np.asarray(size / spread)


class Latency:
    """In samples, as a line through the correlation's peaks (Theil and Sen's estimator)."""

    def __init__(self, samplerate: int) -> None:
        self._rate = samplerate
        self._points: deque[tuple[float, float]] = deque(maxlen=POINTS)
        self._origin, self._lag = 0.0, 0.0
        self.slope: float | None = None

    @property
    def known(self) -> bool:
        return bool(self._points)

    def at(self, frames: Floats) -> Floats:
        """Zero while it is unknown."""
        return self._lag + (self.slope or 0.0) * (frames - self._origin)

    def search(self, inputs: Floats, start: int, output: Excerpt) -> bool:
        """Look everywhere for `inputs`, (2, frames) from `start` on. True if the latency is new."""
        first, last = (round(each * self._rate) for each in (MIN_LATENCY_S, MAX_LATENCY_S))
        heard = np.nan_to_num(output.read(start + first, start + inputs.shape[1] + last))
        if not (heard.any() and inputs.any()):
            return False
        size = fast_size(heard.shape[1])
        x, y = (finish(phase_transform(each, self._rate)).sum(axis=0) for each in (inputs, heard))
        correlation = irfft(rfft(y, size) * rfft(x, size).conj(), size)[: last - first + 1]
        # Where only a part of either signal has sound, chance is larger at the lags that meet it.
        energy = irfft(rfft(y * y, size) * rfft(x * x, size).conj(), size)[: last - first + 1]
        sigmas = _sigmas(correlation / np.sqrt(np.abs(energy) + 0.01 * energy.max() + 1e-30))
        peak, middle = int(sigmas.argmax()), start + inputs.shape[1] / 2
        if sigmas[peak] < FOUND_SIGMAS or self._is_expected(middle, first + peak):
            return False
        self._points.clear()
        self._add(middle, first + peak)
        return True

    def follow(self, cross: Spectrum, size: int, frame: float, lag: float) -> bool:
        """Take the whitened cross-spectrum of frames of `size` that were cut `lag` apart.

        True if it confirms the line.
        """
        sigmas = _sigmas(np.fft.fftshift(irfft(cross, OVERSAMPLING * size)))
        peak = int(sigmas.argmax())
        lag += peak / OVERSAMPLING - size / 2
        confirmed = sigmas[peak] > CONFIRMED_SIGMAS and self._is_expected(frame, lag)
        if confirmed:
            self._add(frame, lag)
        return bool(confirmed)

    def _is_expected(self, frame: float, lag: float) -> bool:
        return self.known and abs(lag - float(self.at(np.array(frame)))) < SAME_S * self._rate

    def _add(self, frame: float, lag: float) -> None:
        self._points.append((frame, lag))
        frames, lags = np.array(self._points).T
        span = float(np.ptp(frames))
        if len(frames) >= LEAST_POINTS and span >= LEAST_SPAN_S * self._rate:
            apart, risen = (np.subtract.outer(each, each) for each in (frames, lags))
            far = apart > span / 3
            slope = float(np.median(risen[far] / apart[far]))
            self.slope = slope if abs(slope) * span > WANDER_S * self._rate else 0.0
        self._origin = frame
        self._lag = float(np.median(lags + (self.slope or 0.0) * (frame - frames)))
