"""Whether the estimate Y is in the microphone D right now, and the error that it leaves.

The fit is the estimate's gain in the microphone. A talker leaves it at 1, and a moved path, a jump,
a gate or an echo that has stopped does not. Tracking needs some tenths of a second to act on that.
"""

import math

import numpy as np

from rtlms.alignment.agreement import weighted_sums
from rtlms.arrays import Floats, Spectrum
from rtlms.canceller.sizes import HOP
from rtlms.canceller.state import (
    CORRECTION_VARIANCE,
    ENVELOPE,
    ERROR,
    ERROR_FAST,
    ESTIMATE,
    MIC,
    NOISE,
    RESIDUAL,
    SCRATCH,
    SPARE,
    TINY,
    WIDEBAND_HZ,
    Record,
)
from rtlms.dsp.jit import kernel

FIT_FADE = HOP.fade(0.013)
#: A fit counts as wrong by what it lies beyond this many standard errors from 1.
MISFIT_SIGMAS = 2.8
#: An estimate whose fit is below a half by this many standard errors does harm, and is turned down.
HARM_SIGMAS = 3.0
#: The correction is forgotten over so long. In each hop its variance grows by the first share of
#: what is expected to leak, and by the second of the misfit.
CORRECTION_FADE, LEAK_NOISE, MISFIT_NOISE = HOP.fade(0.17), 0.005, 0.003
#: What it must not learn is this many times the error's power over so long.
CAUTION, FAST_RATE = 1.5, HOP.rate(0.025)


@kernel(inline=True)
def judge_fit(mic: Spectrum, echo: Spectrum, s: Floats, now: Record) -> None:
    agreed, possible, chance, _, _ = weighted_sums(mic, echo, s[SCRATCH], s[SPARE])
    now.agreed, now.possible = FIT_FADE * now.agreed + agreed, FIT_FADE * now.possible + possible
    now.chance = FIT_FADE**2 * now.chance + chance
    now.fit, now.fit_error = now.agreed / now.possible, math.sqrt(now.chance) / now.possible


@kernel(inline=True)
def misfit(now: Record) -> float:
    return max(abs(1 - float(now.fit)) - MISFIT_SIGMAS * float(now.fit_error), 0.0)


@kernel(inline=True, reorder=True)
def subtract(
    mic: Spectrum, echo: Spectrum, correction: Spectrum, error: Spectrum, s: Floats, now: Record
) -> None:
    """A Kalman filter of one tap H in each bin follows what changes faster than the long one.

    E = D - (1 + H) Y      g = p / (p |Y|² + CAUTION |E|²)      H += g E Y*      p *= 1 - g |Y|²
    """
    scale = min(2 * max(now.fit + HARM_SIGMAS * now.fit_error, 0.0), 1.0)
    change, total = MISFIT_NOISE * min(misfit(now), 1.0), 0.0
    for k in range(len(mic)):
        d, y = np.complex128(mic[k]), np.complex128(echo[k])
        s[MIC, k], s[ESTIMATE, k] = d.real**2 + d.imag**2, y.real**2 + y.imag**2
        y, power, total = scale * y, scale**2 * s[ESTIMATE, k], total + s[ESTIMATE, k]
        error[k] = e = d - y - correction[k] * y
        s[ERROR, k] = e.real**2 + e.imag**2
        s[ERROR_FAST, k] += FAST_RATE * (s[ERROR, k] - s[ERROR_FAST, k])
        variance = s[CORRECTION_VARIANCE, k]
        gain = variance / (variance * power + CAUTION * s[ERROR_FAST, k] + TINY)
        correction[k] = CORRECTION_FADE * (correction[k] + gain * e * y.conjugate())
        leak = s[RESIDUAL, k] / (s[RESIDUAL, k] + s[ENVELOPE, k] + s[NOISE, k] + TINY)
        left = CORRECTION_FADE**2 * variance * (1 - gain * power)
        s[CORRECTION_VARIANCE, k] = left + LEAK_NOISE * leak + change
    now.estimate = total * now.bin_hz / WIDEBAND_HZ
