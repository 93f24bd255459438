"""How much of a residual the reference explains at each lag.

The residual is correlated with the whitened reference, separately in alternate stretches of time.
The product of the two correlations, summed over lags, is the power that those lags explain: chance
cancels.
"""

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.fft import irfft, rfft
from rtlms.dsp.fft_sizes import fast_size
from rtlms.dsp.work import Pausable, Work

RESOLUTION_HZ = 16.0


@Pausable
def shares_by_lag(reference: Floats, residual: Floats, samplerate: int) -> Work[Floats]:
    """The share of the residual that each lag explains. Negative ones come last.

    `reference` is (channels, frames), and ends where the residual does.
    """
    frames = reference.shape[1]
    size = fast_size(frames + samplerate // 10)
    yield 2 * size
    odd = np.arange(len(residual)) * 6 // len(residual) % 2 == 1
    residual = residual / (np.linalg.norm(residual) + np.float32(1e-30))
    halves = np.pad(residual * np.stack((odd, ~odd)), ((0, 0), (frames - len(residual), 0)))
    yield 2 * size * len(reference)
    spectra = rfft(reference / (np.abs(reference).max() + np.float32(1e-30)), size)
    width, bins = max(round(RESOLUTION_HZ * size / samplerate), 1), spectra.shape[1]
    power = np.add.reduceat(np.square(np.abs(spectra)), np.arange(0, bins, width), axis=1)
    power = power / width + 1e-6 * power.mean(axis=1, keepdims=True) + 1e-30
    white = spectra.conj() * np.repeat(power**-0.5, width, axis=1)[:, :bins]
    correlations = []
    for half in halves:
        yield 1.5 * size
        cross = rfft(half, size) * white
        yield 1.5 * size * len(reference)
        correlations.append(irfft(cross, size))
    shares: Floats = (correlations[0] * correlations[1]).sum(axis=0) * (4 * frames / len(residual))
    return shares
