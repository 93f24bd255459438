"""Clock drift: first measured from buffered audio, then followed by a phase-locked loop."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.fft import fft, ifft, next_fast_len

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fft import irfft
from rtlms.dsp.fft_sizes import fast_size
from rtlms.dsp.smoothing import Cadence
from rtlms.dsp.stft import stft
from rtlms.dsp.work import PIECE, Work, pieces
from rtlms.settings import INTERVAL_S, MAX_DRIFT_PPM

#: The audio is cut into frames that overlap by half, about this many and no longer than this.
FRAMES = 24
MAX_FRAME_S = 0.256
#: Frames that overlap, or nearly, agree whatever the drift is.
MIN_FRAME_GAP = 3
#: The search goes a little past the promised range, so that its ends are inside.
SEARCH_SLOPE = 1.2e-6 * MAX_DRIFT_PPM
#: Neighbouring bins err together. The scatter of this many bands gives the standard error.
BANDS = 48
#: The frames must agree by this many standard errors before their slope means anything.
MIN_AGREEMENT = 3.0

#: The shares of a timing error that go into the lag and into the slope, each interval.
LAG_GAIN = 0.4
SLOPE_GAIN = 0.04
#: An interval's timing error counts for half at this share of the best recent precision.
HALF_PRECISION, PRECISION_FADE = 0.05, Cadence(INTERVAL_S).fade(3.3)
REPORTED_RATE = Cadence(INTERVAL_S).rate(2)


@dataclass(frozen=True)
class Slope:
    """Samples of delay gained for each frame, and the standard error of that."""

    value: float
    error: float


def measure_drift(reference: Floats, mic: Floats, samplerate: int) -> Work[Slope | None]:
    """The slope at which short-term cross-spectra of aligned (channels, frames) agree best.

    Each frame's cross-spectrum is a rough frequency response. Under drift, two of them differ by
    a delay in proportion to the time between them. None if they agree at no slope.
    """
    hop = fast_size(int(min(mic.shape[1] / FRAMES, MAX_FRAME_S * samplerate / 2)))
    window = np.hanning(2 * hop).astype(np.float32)
    count = mic.shape[1] // hop - 1
    apart, across = hop * np.arange(MIN_FRAME_GAP, count), next_fast_len(2 * count)

    def phases(signal: Floats) -> Work[Spectrum]:
        cells = np.empty((count, hop + 1), np.complex64)
        sizes = np.empty((count, hop + 1), np.float32)
        for rows in pieces(count, hop):
            yield 3 * cells[rows].size
            cells[rows] = stft(signal[rows.start * hop : (rows.stop + 1) * hop], window)
            sizes[rows] = np.abs(cells[rows])
        yield cells.size / 4
        floors = 0.3 * sizes.mean(axis=0) + 0.01 * sizes.mean() + 1e-30
        for rows in pieces(count, hop):
            yield cells[rows].size
            cells[rows] /= sizes[rows] + floors
        return cells

    cells = []
    for channel in (*reference, *mic):
        cells.append((yield from phases(channel)))
    pairs = np.empty((len(apart), hop + 1), np.complex64)  # summed over the frames so far apart
    for bins in pieces(hop + 1, across):
        yield PIECE * (1 + len(reference) * len(mic))
        power = sum(
            np.abs(fft(heard[:, bins] * played[:, bins].conj(), across, axis=0)) ** 2
            for heard in cells[len(reference) :]
            for played in cells[: len(reference)]
        )
        pairs[:, bins] = ifft(power, axis=0)[MIN_FRAME_GAP:count]

    reach = int(np.ceil(3 * SEARCH_SLOPE * apart[-1]))
    slopes = np.linspace(-SEARCH_SLOPE, SEARCH_SLOPE, 2 * reach + 1)
    agreements, gaps = np.zeros(len(slopes), np.float32), pieces(len(apart), hop)
    for rows in gaps:
        yield 4 * pairs[rows].size
        by_delay = irfft(pairs[rows], 4 * hop)  # for each half sample of it
        places = np.round(2 * np.outer(apart[rows], slopes)).astype(int) % (4 * hop)
        agreements += np.take_along_axis(by_delay, places, axis=1).sum(axis=0)
    slope = slopes[agreements.argmax()]

    edges = np.unique((np.linspace(0, 1, BANDS, endpoint=False) ** 1.5 * hop).astype(int))
    for _ in range(3):  # Newton's method on the exact sum
        sums = np.zeros((3, hop + 1))
        for rows in gaps:
            yield 3 * pairs[rows].size
            sums += _agreement_at(slope, pairs[rows], apart[rows])
        heights, gradient, curvatures = np.add.reduceat(sums, edges, axis=1)
        if (curvature := curvatures.sum()) <= 0:
            return None
        slope -= np.clip(gradient.sum() / curvature, -1 / apart[-1], 1 / apart[-1])
    if heights.sum() < MIN_AGREEMENT * np.linalg.norm(heights) or abs(slope) > SEARCH_SLOPE:
        return None
    return Slope(float(slope), float(np.linalg.norm(gradient) / curvature))


def _agreement_at(slope: float, pairs: Spectrum, apart: NDArray[np.int_]) -> Floats:
    """How well pairs of frames agree in each bin, and minus its two derivatives by the slope."""
    turns = np.outer(apart, np.linspace(0, np.pi, pairs.shape[1])).astype(np.float32)
    angles = turns * np.float32(slope)
    cos, sin = np.cos(angles), np.sin(angles)
    real, imag = pairs.real * cos - pairs.imag * sin, pairs.real * sin + pairs.imag * cos
    terms = real, imag * turns, real * turns * turns
    return np.array([each.sum(axis=0, dtype=float) for each in terms])


class DriftLoop:
    """A second-order phase-locked loop on the timing error t between the estimate and the echo.

    slope += SLOPE_GAIN t / frames        the next interval runs at slope + LAG_GAIN t / frames
    """

    def __init__(self, slope: float) -> None:
        self.slope = slope
        #: The slope over the last few seconds.
        self.steady_slope = slope
        self._precision = 0.0

    def steer(self, lateness: float, precision: float, frames: int) -> float:
        """The slope for the next interval, as the echo came `lateness` samples late in the last.

        `precision` is one over that figure's variance. Intervals count by it, so the loop coasts
        through pauses and double talk.
        """
        if precision <= 0:
            return self.slope
        self._precision = max(precision, PRECISION_FADE * self._precision)
        weight = precision / (precision + HALF_PRECISION * self._precision)
        error = weight * lateness / frames
        self.slope = min(max(self.slope + SLOPE_GAIN * weight * error, -SEARCH_SLOPE), SEARCH_SLOPE)
        self.steady_slope += REPORTED_RATE * weight * (self.slope - self.steady_slope)
        return self.slope + LAG_GAIN * error
