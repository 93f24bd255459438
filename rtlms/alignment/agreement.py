"""How far an estimated echo is in the microphone. Judged bin by bin, a talker hides little."""

import math
from typing import NamedTuple

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.jit import kernel


class Agreement(NamedTuple):
    #: The estimate's gain in the microphone: 1 for the right path, even under a talker, and 0 for
    #: an unrelated one. And its standard error.
    fit: float
    fit_error: float
    #: How many samples after the estimate the echo came, and one over the variance of that.
    lateness: float
    precision: float


@kernel(reorder=True)
def weighted_sums(mic: Spectrum, echo: Spectrum, left: Floats, noise: Floats) -> tuple[float, ...]:
    """Over the bins of the microphone D and the estimate Y, with N = |D - Y|² over five bins:

    fit      = Σ Re(D Y*) / (|Y|² + N)  over  Σ |Y|² / (|Y|² + N)
    lateness = Σ ω Im(Y D*) / N         over  Σ ω² |Y|² / N
    """
    bins = len(mic) - 4
    for k in range(len(mic)):
        left[k] = float(mic[k].real - echo[k].real) ** 2 + float(mic[k].imag - echo[k].imag) ** 2
    for k in range(bins):
        noise[k + 2] = (left[k] + left[k + 1] + left[k + 2] + left[k + 3] + left[k + 4]) / 5 + 1e-60
    noise[0] = noise[1] = noise[-2] = noise[-1] = np.inf
    agreed = possible = chance = gradient = curvature = 0.0
    for k in range(bins):
        dr, di = float(mic[k + 2].real), float(mic[k + 2].imag)
        yr, yi = float(echo[k + 2].real), float(echo[k + 2].imag)
        heard, expected, unexplained = dr * dr + di * di, yr * yr + yi * yi, noise[k + 2]
        weight = 1 / (expected + unexplained)
        agreed, possible = agreed + weight * (dr * yr + di * yi), possible + weight * expected
        chance += weight * weight * expected * min(unexplained, heard)
        turn, inverse = np.pi * (k + 2) / (bins + 3), 1 / unexplained
        gradient += turn * (dr * yi - di * yr) * inverse
        curvature += turn * turn * min(heard, expected) * inverse
    return agreed, possible + 1e-60, chance + 1e-60, gradient, curvature


def compare(mic: Spectrum, echo: Spectrum) -> tuple[Agreement, Floats]:
    """Take the spectra of Hann-windowed frames. Also returns the residual's power in each bin."""
    noise = np.empty(len(mic))
    sums = weighted_sums(mic, echo, np.empty(len(mic)), noise)
    agreed, possible, chance, gradient, curvature = sums
    lateness = gradient / (curvature + 1e-60)
    return Agreement(agreed / possible, math.sqrt(chance) / possible, lateness, curvature), noise
