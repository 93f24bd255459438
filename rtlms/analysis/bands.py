"""A path's energy and error over time, in an octave or over all of its known band."""

from functools import lru_cache, partial
from typing import Literal

import numpy as np

from rtlms.analysis.decay import Band
from rtlms.analysis.known import KnownPath, band_means
from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fft_sizes import even_size
from rtlms.snapshot import ERROR_CELL_S, OCTAVES_HZ, Snapshot

#: The octave filters are pyfar's: Butterworth band-passes of this order, class 1 of IEC 61260-1.
ORDER, HALF_OCTAVE = 14, 10**0.15
#: Their response has died away after so many periods of their bandwidth, and they delay by that.
RINGING, DELAY = 40.0, 3.5
#: An octave is measured if no more than this share of it is unknown.
MAX_UNKNOWN = 0.1
#: The whole band's cells. Longer ones would blur the direct sound into the reverberation.
_CELL_S = 1 / 16000


def width_hz(octave: int) -> float:
    return float(OCTAVES_HZ[octave] * (HALF_OCTAVE - 1 / HALF_OCTAVE))


@lru_cache(2 * len(OCTAVES_HZ))
def _response(octave: int, size: int, samplerate: int) -> Spectrum:
    """H = Π 1 / (s - p) over Butterworth's poles, with s = j (Ω² - Ω₁ Ω₂) / (Ω (Ω₂ - Ω₁)).

    Ω = tan(ω / 2) is the bilinear transform.
    """
    low, high = np.tan(np.pi * OCTAVES_HZ[octave] / samplerate * HALF_OCTAVE ** np.array([-1, 1]))
    warped = np.tan(np.pi * np.arange(size // 2 + 1) / size).clip(1e-9)
    s = (warped**2 - low * high) / (warped * (high - low))
    near, response = np.abs(s) < 4, np.zeros(len(s), complex)
    poles = 1j * np.exp(1j * np.pi * (np.arange(ORDER) + 0.5) / ORDER)
    response[near] = 1 / np.prod(1j * s[near] - poles[:, None], axis=0)
    return response


def _filtered_spectrum(taps: Floats, octave: int, samplerate: int) -> Spectrum:
    size = even_size(taps.shape[-1] + round(RINGING / width_hz(octave) * samplerate))
    return np.fft.rfft(taps, size) * _response(octave, size, samplerate)


def filtered(taps: Floats, octave: int, samplerate: int) -> Floats:
    """Along the last axis, and longer by the filter's ringing."""
    return np.fft.irfft(_filtered_spectrum(taps, octave, samplerate))


@lru_cache(2 * len(OCTAVES_HZ))
def _ringing(octave: int, samplerate: int) -> Floats:
    """The share of the filter's energy in each of a snapshot's cells of time."""
    energy = filtered(np.ones(1), octave, samplerate) ** 2
    starts = np.arange(0, len(energy), ERROR_CELL_S * samplerate).astype(int)
    return np.asarray(np.add.reduceat(energy, starts) / energy.sum())


class Bands:
    """Of one path. Times count from the tap `start`."""

    def __init__(self, snapshot: Snapshot, mic: int, reference: int) -> None:
        self.taps: Floats = snapshot.path[mic - 1, reference - 1].astype(float)
        self._rate, self._response_error = snapshot.samplerate, snapshot.response_error[mic - 1]
        self._spectrum = lru_cache(1)(partial(_filtered_spectrum, self.taps, samplerate=self._rate))
        self._errors: Floats | None = None
        self._kind: Literal["measured", "added", "filter"] = "filter"
        if snapshot.octave_error is not None and snapshot.octave_error[mic - 1].any():
            self._errors = snapshot.octave_error[mic - 1, reference - 1].astype(float)
            self._kind = "measured" if snapshot.mics[mic - 1].measured else "added"

    def whole(self, path: KnownPath, start: int) -> Band:
        cell, (low, high) = max(round(_CELL_S * self._rate), 1), path.band_hz
        profile = np.array([path.noise * len(self.taps)])
        if self._errors is not None:
            inside = [low <= hz <= high for hz in OCTAVES_HZ]
            profile = self._errors[inside].sum(axis=0) if any(inside) else profile
        return self._band(path.taps, profile, start, cell, high - low)

    def octave(self, octave: int, start: int) -> Band | None:
        """None if the reference has not measured it."""
        low, high = (
            np.array([[1 / HALF_OCTAVE], [HALF_OCTAVE]]) * OCTAVES_HZ[octave] / (self._rate / 2)
        )
        known = np.isfinite(self._response_error)
        if band_means(1.0 - known, low, high)[0] > MAX_UNKNOWN:
            return None
        errors = np.where(known, self._response_error, 0).astype(float)
        mean, square = (float(band_means(each, low, high)[0]) for each in (errors, errors**2))
        taps, cells = len(self.taps), int(np.ceil(len(self.taps) / self._rate / ERROR_CELL_S))
        if self._errors is None:
            profile = np.full(cells, mean * (high - low)[0] / cells)
        else:
            profile = self._errors[octave]
        profile = np.convolve(profile, _ringing(octave, self._rate))  # the error is filtered too
        cell = max(round(min(0.001, 0.1 / width_hz(octave)) * self._rate), 1)
        width = width_hz(octave) * (mean**2 / square if square else 1)
        return self._band(np.fft.irfft(self._spectrum(octave))[:taps], profile, start, cell, width)

    def parted(self, octave: int, split: int) -> tuple[float, float]:
        """The octave's energy in the taps before `split` and in the rest, filtered apart.

        By Parseval's theorem. The filter passes nothing at 0 Hz or at half the rate.
        """
        early = _filtered_spectrum(
            self.taps * (np.arange(len(self.taps)) < split), octave, self._rate
        )
        before, after = (
            np.square(np.abs(each)).sum() for each in (early, self._spectrum(octave) - early)
        )
        return float(before / (len(early) - 1)), float(after / (len(early) - 1))

    def _band(self, taps: Floats, profile: Floats, start: int, cell: int, width: float) -> Band:
        """`profile` has the error's energy in each of the snapshot's cells, or in all the taps."""
        edges = np.append(np.arange(start, len(taps), cell), len(taps))
        step = ERROR_CELL_S * self._rate if len(profile) > 1 else len(taps)
        sums = np.append(0, np.cumsum(profile[::-1]))[::-1]  # from the end, where it is least
        error = -np.diff(np.interp(edges, step * np.arange(len(sums)), sums))
        return Band(
            np.add.reduceat(taps**2, edges[:-1]), error, cell / self._rate, width, self._kind
        )
