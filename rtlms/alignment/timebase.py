"""The line that says which instant of the reference belongs to each microphone frame."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
from rtlms.dsp.simd import LANES, load, total, zeros

#: A Kaiser-windowed sinc of twice this many taps errs by under -80 dB up to 0.47 of the rate.
REACH = 48
KAISER_BETA = 8.5
PHASES = 256


@cache
def _sinc_table(band: float) -> Floats:
    half = reach(band)
    lags = np.arange(1 - half, half + 1) - np.arange(PHASES + 1)[:, None] / PHASES
    window = np.i0(KAISER_BETA * np.sqrt(1 - (lags / half) ** 2)) / np.i0(KAISER_BETA)
    return (band * np.sinc(band * lags) * window).astype(np.float32)


def reach(band: float) -> int:
    """The samples on either side that resampling reads, if it keeps this share of the band."""
    return 8 * math.ceil(REACH / band / 8)


@kernel
def _interpolate(signal: Floats, first: float, pace: float, table: Floats, out: Floats) -> None:
    taps = table.shape[1]
    for n in range(len(out)):
        place = (first + pace * n) * PHASES
        whole = int(place)
        at, row = whole // PHASES + 1 - taps // 2, whole % PHASES * taps
        before = after = zeros(signal)
        for k in range(0, taps, LANES):
            samples = load(signal, at + k)
            before += samples * load(table, row + k)
            after += samples * load(table, row + taps + k)
        out[n] = total(before + (after - before) * (place - whole))


def resample(
    read: Callable[[int, int], Floats], first: float, pace: float, frames: int, band: float = 1.0
) -> Floats:
    """The signal at `first`, `first + pace` and so on. `read` gives (channels, frames) of it.

    For a lower sample rate, `band` is the share of the signal's band to keep.
    """
    if pace == 1 and first == int(first):
        return read(int(first), int(first) + frames)
    table = _sinc_table(band)
    start = math.floor(first) - (half := table.shape[1] // 2)
    block = read(start, math.floor(first + pace * frames) + half + 2)
    out = np.empty((len(block), frames), np.float32)
    for signal, row in zip(block, out, strict=True):
        _interpolate(np.ascontiguousarray(signal), first - start, pace, table, row)
    return out


class Timebase(NamedTuple):
    """The filter's first tap lies `lag` samples back at `frame`, and `slope` more each frame.

    Each separate echo has a window of taps, so many samples after the first window. The filter
    takes each as more references, so the lags between the windows cost nothing.
    """

    frame: int
    lag: float
    slope: float = 0.0
    windows: tuple[int, ...] = (0,)

    def lag_at(self, frame: int) -> float:
        return self.lag + self.slope * (frame - self.frame)

    def newest(self, stop: int) -> int:
        """How far the reference must have come for the microphone's frames up to `stop`."""
        lag = self.lag_at(stop) + min(self.windows)
        return stop - math.floor(lag) + (REACH if self.slope or lag % 1 else 0)

    def moved(self, frame: int, by: float = 0.0, slope: float | None = None) -> "Timebase":
        """The line that goes on from `frame`."""
        lag = round(self.lag_at(frame) + by, 9)  # so that a whole lag is exactly whole
        return Timebase(frame, lag, self.slope if slope is None else slope, self.windows)

    def read(self, read: Callable[[int, int], Floats], start: int, stop: int) -> Floats:
        """What the filter sees over these microphone frames: (windows x references, frames)."""
        first, pace = start - self.lag_at(start), 1 - self.slope
        if self.windows == (0,):
            return resample(read, first, pace, stop - start)
        blocks = [resample(read, first - each * pace, pace, stop - start) for each in self.windows]
        return np.concatenate(blocks)

    def fold(self, weights: Floats, frame: int) -> tuple[Floats, int]:
        """Weights as a path on the reference's own samples at `frame`, and its first lag."""
        parts, pace = [], 1 / (1 - self.slope)
        references = weights.shape[1] // len(self.windows)
        for n, window in enumerate(self.windows):
            part = weights[:, n * references : (n + 1) * references]
            lag = self.lag_at(frame) + window / pace
            parts.append(
                (shifted(part, (round(lag) - lag) * pace, part.shape[2], pace), round(lag))
            )
        return overlay(parts)


def overlay(paths: list[tuple[Floats, int]]) -> tuple[Floats, int]:
    """The sum of paths that each start at a lag of their own, and its first lag."""
    first, last = min(lag for _, lag in paths), max(lag + each.shape[-1] for each, lag in paths)
    total = np.zeros((*paths[0][0].shape[:-1], last - first), np.float32)
    for path, lag in paths:
        total[..., lag - first :][..., : path.shape[-1]] += path
    return total, first


def shifted(weights: Floats, first: float, taps: int, pace: float = 1.0) -> Floats:
    """`taps` weights from lag `first` on, which may be a fraction or lie outside them."""
    rows = weights.reshape(-1, weights.shape[-1])

    def read(start: int, stop: int) -> Floats:
        out = np.zeros((len(rows), stop - start), np.float32)
        inside = rows[:, max(start, 0) : max(stop, 0)]
        out[:, max(-start, 0) :][:, : inside.shape[1]] = inside
        return out

    return resample(read, first, pace, taps).reshape(*weights.shape[:-1], taps)
