"""What the suppressor's kernels share: the rows of the array `s`, and the record `now`."""

from typing import Any

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel

#: Each row is a power at every frequency, unless it says otherwise.
(
    MIC,
    ESTIMATE,  # of the echo: |Y|²
    ERROR,  # P = |D - Y|²
    ENVELOPE,  # of the estimate, a little wider in time and frequency
    TAIL,  # the envelope's recent mean
    MISALIGNED,  # M X: what the filter expects to leave
    REFERENCE,  # X, at the echo's delay
    DIRECT,  # its envelope, as loud as the echo
    UNPLACED,  # the most that X is at any delay that the echo may have
    FITTED_ESTIMATE,  # the sums of |Y|² and X over the hops in which the estimate fitted
    FITTED_REFERENCE,
    RESIDUAL,  # R: the echo that is expected in the error
    CORRECTION_VARIANCE,
    ERROR_FAST,
    ERROR_SLOW,
    NOISE,  # N
    FLOOR,  # the same, or more if the error has not been so low of late
    VOICE,  # the root of the amplitude in the bins that look like a talker
    KEPT,  # what the last hop's gain let through
    GAIN,  # an amplitude
    SCRATCH,
    SPARE,
    ROWS,
) = range(23)

#: Stands in for zero in a divisor. It lies far below any signal that float32 can hold the power of.
TINY = 1e-40
VOICE_HZ = 125.0, 4000.0
#: A mean over frequency is taken as if all power lay below this, so that the rate does not matter.
WIDEBAND_HZ = 8000.0

RECORD = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("bin_hz", "sounding_hops"),
            *("agreed", "possible", "chance", "fit", "fit_error"),
            *("estimate", "estimate_sum", "reference_sum"),
            *("gust", "leak", "talk", "evidence", "near_peak", "active"),
            *("noise_hops", "quiet_hops", "played_hops", "heard_hops", "blind"),
            *("doubt_wait", "doubt_left", "doubt_fits"),
            *("expected_peak", "heard_share", "unfit_hops", "interrupted"),
            *("alone_mic", "alone_error", "alone_hops", "left_share", "last_left"),
        )
    ]
)
Record = Any


@kernel(inline=True)
def around(s: Floats, row: int, k: int) -> float:
    """The mean of a bin and its two neighbours."""
    below, above = np.uint64(max(k - 1, 0)), np.uint64(min(k + 1, s.shape[1] - 1))
    return float(s[row, below] + s[row, k] + s[row, above]) / 3
