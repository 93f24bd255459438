"""A filter's misalignment in the middle of a recording whose true path is that of its end."""

import numpy as np
from scipy.optimize import minimize_scalar

from rtlms.analysis.truth import TruePath, misalignment_db
from rtlms.dsp.decibels import decibels
from rtlms.dsp.fft_sizes import even_size
from rtlms.settings import MAX_DRIFT_PPM
from rtlms.snapshot import Snapshot


def earlier_misalignment_db(snapshot: Snapshot, truth: TruePath, mic: int, ahead_s: float) -> float:
    """The misalignment against a path that holds `ahead_s` later.

    Until then the clocks may drift, which moves the path and is no error of the filter's. So the
    truth is moved to where it fits best, as far as a drift could take it:

        min over s of (|w|^2 - 2 r(s) + |h|^2) / |h|^2, with r the correlation of w and h
    """
    reach = MAX_DRIFT_PPM * 1e-6 * ahead_s * snapshot.samplerate
    learned, true = snapshot.path[mic - 1].astype(float), truth.path[mic - 1].astype(float)
    shift = truth.ir_offset_samples - snapshot.ir_offset_samples
    lags = np.arange(np.floor(shift - reach), np.ceil(shift + reach) + 1).astype(int)
    lags = lags[(lags > -true.shape[-1]) & (lags < learned.shape[-1])]
    if reach <= 0 or not len(lags) or not learned.any():
        return misalignment_db(snapshot, truth, mic)
    size = even_size(learned.shape[-1] + true.shape[-1])
    cross = (np.fft.rfft(learned, size) * np.fft.rfft(true, size).conj()).sum(axis=0)
    best = lags[np.fft.irfft(cross)[lags].argmax()]
    cross[1:-1] *= 2  # for the negative frequencies
    omega, energy = 2j * np.pi * np.fft.rfftfreq(size), np.sum(true**2)
    fit = minimize_scalar(
        lambda lag: -np.dot(cross, np.exp(omega * lag)).real / size,
        bounds=(max(best - 1, shift - reach), min(best + 1, shift + reach)),
        options={"xatol": 1e-4},
    )
    return decibels(float((np.sum(learned**2) + 2 * fit.fun + energy) / energy))
