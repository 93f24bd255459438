"""Harmonic distortion from a sweep, after Farina (2000).

His harmonics come out of one deconvolution at lags that the sweep's rate sets. Here each is
deconvolved by a sweep of its own, made from the reference's phase, so any program's sweep will do:

    x_k = |z| cos(k arg z),   where z is the analytic reference
"""

from dataclasses import dataclass

import numpy as np
from scipy.fft import ifft, irfft, next_fast_len, rfft

from rtlms.analysis.known import band_means
from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.decibels import decibels
from rtlms.measurement.measured.grid import Grid
from rtlms.snapshot import Distortion

ORDERS = (2, 3)
#: Each response is kept for so many hops, 80 ms: the next harmonic follows soon in a short sweep.
HOPS = 5
#: A harmonic is given when it has this many times its noise, up to that share of half the rate.
LEAST_SNR, TOP = 8.0, 0.9
LOWEST_HZ = 40.0


@dataclass(frozen=True)
class Harmonics:
    """Sums over takes, each (the fundamental and the `ORDERS`, references, bins)."""

    played: Floats  # the energy of x_k
    responses: Spectrum  # times `played`
    noises: Spectrum  # the same for the lags just before them

    def __add__(self, other: "Harmonics") -> "Harmonics":
        return Harmonics(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def distortion(self, samplerate: int) -> tuple[Distortion, ...]:
        """By thirds of an octave of the fundamental."""
        hz = 1000 * 2 ** (np.arange(-14, 20) / 3)
        hz = hz[(hz > LOWEST_HZ * 0.9) & (2 * hz < TOP * samplerate / 2)]
        rows = []
        for r in range(self.played.shape[1]):
            levels = []
            for k, order in enumerate((1, *ORDERS)):
                low, high = (order * hz * 2**side / (samplerate / 2) for side in (-1 / 6, 1 / 6))
                played = self.played[k, r]
                power, noise = (
                    band_means(np.abs(each[k, r]) ** 2 / played, np.minimum(low, TOP), high)
                    / band_means(played, np.minimum(low, TOP), high)
                    for each in (self.responses, self.noises)
                )
                # A narrow band has few values to show its noise, so its neighbours help.
                noise = np.maximum(
                    noise, np.convolve(np.pad(noise, 1, "edge"), np.ones(3) / 3, "valid")
                )
                swept = band_means(played, np.minimum(low, TOP), high) > 1e-4 * np.median(played)
                clear = swept & (power > LEAST_SNR * noise) & (high < TOP)
                levels.append(np.where(clear, decibels(np.maximum(power - noise, 0)), np.nan))
            for at, *shares in zip(hz.tolist(), *(levels[1:] - levels[0]).tolist(), strict=True):
                second, third = (None if np.isnan(db) else round(db, 1) for db in shares)
                rows.append(Distortion(r + 1, round(at), second, third))
        return tuple(rows)


def harmonics_in(reference: Floats, heard: Floats, grid: Grid) -> Harmonics:
    """`reference` starts `grid.taps` early. `heard` is the microphone and the path's residual."""
    size, kept = 2 * next_fast_len(reference.shape[1] // 2 + grid.taps, real=True), HOPS * grid.hop
    spectra = rfft(np.pad(heard, ((0, 0), (grid.taps, 0))), size)
    analytic = 2 * ifft(rfft(reference, size), size)
    turn = np.abs(np.angle(analytic * np.roll(analytic, 1, axis=1).conj()))
    phasor, window = analytic / (np.abs(analytic) + np.float32(1e-30)), np.ones(kept)
    window[-2 * grid.hop :] = grid.window[grid.hop :].repeat(2) ** 2
    coarse, half = np.linspace(0, 1, kept + 1), 0.5 / kept
    parts = []
    for order in (1, *ORDERS):
        below = (
            np.clip((1 - order * turn / np.pi) / (1 - TOP), 0, 1) if order > 1 else 1
        )  # no alias
        sweeps = rfft((analytic * phasor ** (order - 1)).real * below)
        played = np.array(
            [band_means(np.abs(x) ** 2, coarse - half, coarse + half) for x in sweeps]
        )
        played += 1e-6 * played.mean() + 1e-30
        fine = np.array([np.interp(np.linspace(0, 1, sweeps.shape[1]), coarse, x) for x in played])
        lags = irfft(spectra[min(order - 1, 1)] * sweeps.conj() / fine.astype(np.float32))
        response, noise = (
            rfft(each * window, 2 * kept) for each in (lags[:, :kept], lags[:, -kept:])
        )
        noise *= order > 1  # what comes before the fundamental is its harmonics
        parts.append((played, played * response, played * noise))
    return Harmonics(*map(np.array, zip(*parts, strict=True)))
