"""Harmonic distortion from a sweep, after Farina (2000).

His harmonics come out of one deconvolution at lags that the sweep's rate sets. Here each is
deconvolved by a sweep of its own, made from the reference's phase, so any program's sweep will do:

    x_k = |z| cos(k arg z),   where z is the analytic reference
"""

from dataclasses import dataclass

import numpy as np
from scipy.fft import ifft

from rtlms.analysis.known import band_means
from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.decibels import decibels
from rtlms.dsp.fft import irfft, rfft
from rtlms.dsp.fft_sizes import fast_size
from rtlms.measurement.measured.grid import Grid
from rtlms.measurement.measured.noise import around
from rtlms.snapshot import Distortion

ORDERS = (1, 2, 3)
#: Each response is kept for so many hops, 80 ms: the next harmonic follows soon in a short sweep.
HOPS, FADE_IN, FADE_OUT = 5, 0.5, 2
#: A harmonic is given when it has this many times its noise, up to that share of half the rate.
LEAST_SNR, TOP = 8.0, 0.9
#: Nothing is deconvolved where a sweep has under this share of its mean energy.
UNPLAYED_SHARE = 0.01


@dataclass(frozen=True)
class Harmonics:
    """Sums over takes, each (`ORDERS`, references, bins)."""

    played: Floats  # the energy of x_k
    responses: Spectrum  # times `played`
    noises: Spectrum  # the same for the lags just before them

    def __add__(self, other: "Harmonics") -> "Harmonics":
        return Harmonics(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def distortion(self, samplerate: int) -> tuple[Distortion, ...]:
        """By thirds of an octave of the fundamental."""
        hz = 1000 * 2 ** (np.arange(-14, 20) / 3)  # from 40 Hz
        hz, rows = hz[2 * hz < TOP * samplerate / 2], []
        for r in range(self.played.shape[1]):
            tone, *harmonics = (
                self._level_db(k, r, order * hz / (samplerate / 2))
                for k, order in enumerate(ORDERS)
            )
            for at, *shares in zip(hz.tolist(), *(harmonics - tone).tolist(), strict=True):
                second, third = (None if np.isnan(db) else round(db, 1) for db in shares)
                rows.append(Distortion(r + 1, round(at), second, third))
        return tuple(rows)

    def _level_db(self, k: int, r: int, centres: Floats) -> Floats:
        """NaN where it was not played, or noise hides it."""
        played, high = self.played[k, r], centres * 2 ** (1 / 6)
        low = np.minimum(centres * 2 ** (-1 / 6), TOP)
        energy = band_means(played, low, high)
        power, noise = (
            band_means(np.abs(each[k, r]) ** 2 / played, low, high) / energy
            for each in (self.responses, self.noises)
        )
        # A narrow band has few values to show its noise, so its neighbours help.
        swept = (energy > 5 * UNPLAYED_SHARE * played.mean()) & (high < TOP)
        noise = np.maximum(noise, around(noise * swept, 0, 1))
        clear = swept & (power > LEAST_SNR * noise)
        return np.where(clear, decibels(np.maximum(power - noise, 0)), np.nan)


def harmonics_in(reference: Floats, heard: Floats, grid: Grid) -> Harmonics:
    """`reference` starts `grid.taps` early. `heard` is the microphone and the path's residual."""
    size, kept = 2 * fast_size(reference.shape[1] // 2 + grid.taps), HOPS * grid.hop
    mic, residual = rfft(np.pad(heard, ((0, 0), (grid.taps, 0))), size)
    analytic = 2 * ifft(rfft(reference, size), size)
    phasor = analytic / (np.abs(analytic) + np.float32(1e-30))
    pitch = np.abs(np.angle(phasor * np.roll(phasor, 1, axis=1).conj())) / np.float32(np.pi)
    fades = np.interp(np.arange(kept) / grid.hop, (0, FADE_IN, HOPS - FADE_OUT, HOPS), (0, 1, 1, 0))
    window, bins, parts = np.sin(np.pi / 2 * fades) ** 2, np.linspace(0, 1, kept + 1), []
    for order in ORDERS:
        unaliased = np.clip((1 - order * pitch) / (1 - TOP), 0, 1)
        sweeps = rfft(analytic.real * unaliased)
        analytic, power = analytic * phasor, np.abs(sweeps) ** 2
        played = np.array(
            [band_means(each, bins - 0.5 / kept, bins + 0.5 / kept) for each in power]
        )
        played += 1e-9 * played.mean() + 1e-30
        inverse = played / (played**2 + (UNPLAYED_SHARE * played.mean()) ** 2)
        nearest = np.round(np.linspace(0, kept, power.shape[1])).astype(int)
        gains = sweeps.conj() * inverse.astype(np.float32)[:, nearest]
        lags = irfft((residual if order > 1 else mic) * gains)
        response, before = rfft(np.stack((lags[:, :kept], lags[:, -kept:])) * window, 2 * kept)
        # What comes before the fundamental is its harmonics, and no noise.
        parts.append((played, played * response, played * before * (order > 1)))
    return Harmonics(*map(np.array, zip(*parts, strict=True)))
