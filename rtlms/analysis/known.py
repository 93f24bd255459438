"""The part of a learned path that the reference has measured, and the noise that is left in it."""

from dataclasses import dataclass

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.fft_sizes import even_size
from rtlms.snapshot import Snapshot

#: A band is trusted when its error is at most this share of its power: 10 dB down.
MAX_ERROR_SHARE = 0.1
#: The band spans a hole if the measured stretch beyond is this many times as wide.
_HOLE_COST = 3
#: The band ends below where the error is this many times the median, unless it is still slight.
_MAX_EDGE_ERROR, _SLIGHT_ERROR_SHARE = 10, 1e-4
#: The order of the band's Butterworth edges. Steeper ones would ring like a small room.
_LOW_EDGE_ORDER, _HIGH_EDGE_ORDER = 3, 16


@dataclass(frozen=True)
class KnownPath:
    """A path, filtered without a shift to the band in which it is known."""

    samplerate: int
    band_hz: tuple[float, float]
    taps: Floats
    #: The squared Hilbert envelope of `taps`, which shows an arrival whatever its phase.
    envelope: Floats
    #: The expected squared error of one tap. It comes from the filter's own model, because a filter
    #: that shrinks faint taps leaves a tail that looks cleaner than it is.
    noise: float
    #: The mean of the squared frequency response over the band.
    gain: float


def band_means(values: np.typing.NDArray[np.inexact], low: Floats, high: Floats) -> Floats:
    """The mean of an even grid of `values` between each `low` and `high`, from 0 to 1 of the grid.

    Each value fills the cell around its point, so a band may be narrower than a cell.
    """
    total = np.concatenate([[0], np.cumsum(values, dtype=np.result_type(values, float))])

    def integral(position: Floats) -> Floats:
        cell = position.astype(int)
        return np.asarray(total[cell] + (position - cell) * values[cell])

    first, last = (np.clip(edge, 0, 1) * (len(values) - 1) + 0.5 for edge in (low, high))
    return np.asarray((integral(last) - integral(first)) / (last - first))


def known_path(snapshot: Snapshot, mic: int, reference: int) -> KnownPath | None:
    """None if no band of the path stands clear of its error."""
    taps = snapshot.path[mic - 1, reference - 1]
    error = snapshot.response_error[mic - 1].astype(float)
    size = even_size(len(taps) + snapshot.samplerate // 20)  # room for the edges' ringing
    spectrum = np.fft.rfft(taps, size)
    grid, half_cell = np.linspace(0, 1, len(error)), 0.5 / (len(error) - 1)
    power = band_means(np.abs(spectrum) ** 2, grid - half_cell, grid + half_cell)
    trusted = error < MAX_ERROR_SHARE * power
    if not trusted.any():
        return None

    # A band where the loudspeaker is weak is known too, if its error is small beside the rest.
    typical = power[trusted].mean()
    known = trusted | (error < MAX_ERROR_SHARE * typical)
    score = np.concatenate([[0], np.cumsum(np.where(known, 1, -_HOLE_COST))])
    end = int(np.argmax(score - np.minimum.accumulate(score)))
    start = int(np.argmin(score[:end]))
    # Where the reference fades out, a few bands would bring more noise than all the others.
    allowed = max(_MAX_EDGE_ERROR * np.median(error[start:end]), _SLIGHT_ERROR_SHARE * typical)
    end = start + int(np.flatnonzero(error[start:end] <= allowed)[-1]) + 1
    low, high = max(grid[start] - half_cell, 0), min(grid[end - 1] + half_cell, 1)

    frequency = np.linspace(1e-9, 1, len(spectrum))
    with np.errstate(over="ignore"):
        if low > 0:
            spectrum /= np.sqrt(1 + (low / frequency) ** (2 * _LOW_EDGE_ORDER))
        if high < 1:
            spectrum /= np.sqrt(1 + (frequency / high) ** (2 * _HIGH_EDGE_ORDER))
    real, imaginary = (np.fft.irfft(spectrum * k, size)[: len(taps)] for k in (1, -1j))
    real, imaginary = real.astype(float), imaginary.astype(float)
    # Where nothing was played, the error is the response itself.
    inside = np.where(np.isfinite(error), error, typical)[start:end]
    return KnownPath(
        samplerate=snapshot.samplerate,
        band_hz=(float(low * snapshot.samplerate / 2), float(high * snapshot.samplerate / 2)),
        taps=real,
        envelope=real**2 + imaginary**2,
        noise=float(inside.mean() * (high - low) / len(taps)),
        gain=float(power[start:end].mean()),
    )
