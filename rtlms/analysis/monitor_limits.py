"""What limits the result: the reference's bandwidth, the tail, noise or something non-linear."""

import numpy as np
from scipy.fft import rfft

from rtlms.arrays import Floats

LIMITS = ("tail_too_short", "noise_limited", "nonlinear")
#: A reference can show a delay if this many hertz lie within this share of its strongest.
MIN_BANDWIDTH_HZ, BANDWIDTH_SHARE = 400.0, 1e-4


def is_broadband(reference: Floats, samplerate: int) -> bool:
    """Whether (channels, frames) is more than a few tones."""
    size = samplerate // 8
    frames = reference[:, reference.shape[1] % size :].reshape(-1, size)
    power = np.square(np.abs(rfft(frames * np.blackman(size)))).sum(axis=0)
    bins = np.count_nonzero(power > BANDWIDTH_SHARE * power.max())
    return bool(bins * samplerate / size >= MIN_BANDWIDTH_HZ)


what_limits = None
