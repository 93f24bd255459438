"""The power of the echo that the filter has left, at each frequency:

    R = MARGIN M X + T tail + L direct

M X is what the filter expects of its own error. The other two cover what it does not model:
reverberation past its last tap, and a device that is not linear. T and L are learned in each band
while nobody talks. A hop whose whole error is higher than that, or whose estimate does not fit,
has more:

    gust R + leak |Y|²
"""

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.canceller.fit import misfit
from rtlms.canceller.sizes import HOP
from rtlms.canceller.state import (
    DIRECT,
    ENVELOPE,
    ERROR,
    ESTIMATE,
    MISALIGNED,
    NOISE,
    REFERENCE,
    RESIDUAL,
    TAIL,
    TINY,
    VOICE_HZ,
    WIDEBAND_HZ,
    Record,
    around,
)
from rtlms.dsp.jit import kernel

#: The filter's own figure is a mean, and is counted this many times.
MARGIN = 2.5
ENVELOPE_FADE, TAIL_RATE = HOP.fade(0.014), HOP.rate(0.17)
COUPLING_FADE = HOP.fade(5)
#: The bands widen as the ear's do: each is this many times the one below, from such a corner on.
WIDENING, CORNER_HZ = 1.187, 800.0
#: T and L start at these, and stay within those.
FIRST_TERMS, LEAST_TERM, MOST_TERM = (0.01, 1.6), 1e-4, 8.0
#: How fast they follow an error that is above the model, below it, and above it under a talker. No
#: bin counts as more than so many times above.
RISE, FALL, TALK_RISE, MOST_EXCESS = HOP.rate(0.022), HOP.rate(0.067), HOP.rate(3), 6.0
#: The odds that a bin lies above a model give the model's scale, by this factor and this power.
SCALE, SCALE_POWER = 13.0, 1.5
MOST_GUST = 2.7
#: The leak is judged against this share of the envelope, and is at most so many times the misfit.
TRIAL_LEAK, MISFIT_LEAK = 0.1, 23.0
#: It is judged where the envelope is so many times the noise, and this share of its mean.
AUDIBLE, PROMINENT = 10.0, 0.01


def band_edges(bins: int, bin_hz: float) -> NDArray[np.intp]:
    hz = CORNER_HZ * (WIDENING ** np.arange(40) - 1)
    return np.unique(np.minimum(np.round(hz / bin_hz), bins)).astype(np.intp)


@kernel(inline=True, reorder=True)
def model_residual(terms: Floats, edges: NDArray[np.intp], s: Floats, now: Record) -> None:
    """`terms` is (2, bands): T and L."""
    played = 0.0
    for k in range(s.shape[1]):
        played += s[REFERENCE, k] * now.bin_hz / WIDEBAND_HZ
    now.estimate_sum = COUPLING_FADE * now.estimate_sum + now.estimate
    now.reference_sum = COUPLING_FADE * now.reference_sum + played
    coupling = now.estimate_sum / (now.reference_sum + TINY)
    for k in range(s.shape[1]):
        power = 0.75 * around(s, ESTIMATE, k) + 0.25 * s[ESTIMATE, k]
        s[ENVELOPE, k] = max(power, ENVELOPE_FADE * s[ENVELOPE, k])
        s[TAIL, k] += TAIL_RATE * (s[ENVELOPE, k] - s[TAIL, k])
        s[DIRECT, k] = max(coupling * around(s, REFERENCE, k), ENVELOPE_FADE * s[DIRECT, k])
    for band in range(len(edges) - 1):
        for k in range(np.uint64(edges[band]), np.uint64(edges[band + 1])):
            unmodelled = terms[0, band] * s[TAIL, k] + terms[1, band] * s[DIRECT, k]
            s[RESIDUAL, k] = MARGIN * s[MISALIGNED, k] + unmodelled


@kernel(inline=True, reorder=True)
def scale_to_hop(s: Floats, now: Record) -> None:
    """Set the gust and the leak. Each bin has one bounded vote, as a talker lifts only some."""
    above = bins = leaking = loud = 0.0
    prominent = PROMINENT * now.estimate
    for k in range(np.uint64(VOICE_HZ[0] / now.bin_hz), np.uint64(s.shape[1])):
        error, noise, envelope = s[ERROR, k], s[NOISE, k] + TINY, s[ENVELOPE, k]
        weight = s[RESIDUAL, k] / (s[RESIDUAL, k] + noise)
        above, bins = above + weight * error / (error + s[RESIDUAL, k] + noise), bins + weight
        weight = envelope / (envelope + AUDIBLE * noise + prominent)
        leaking += weight * error / (error + TRIAL_LEAK * envelope + noise)
        loud += weight
    now.gust = min(max(SCALE * (above / (bins - above + 1e-6)) ** SCALE_POWER, 1.0), MOST_GUST)
    leak = SCALE * TRIAL_LEAK * (leaking / (loud - leaking + 1e-6)) ** SCALE_POWER
    now.leak = min(leak, MISFIT_LEAK * misfit(now))


@kernel(inline=True, reorder=True)
def learn_terms(terms: Floats, edges: NDArray[np.intp], s: Floats, now: Record) -> None:
    """A gradient step on the error's log-likelihood, as the filter takes for M.

    term *= 1 + rate mean((P / (R + N) - 1) term input / (R + N))
    """
    rise = RISE * (1 - now.talk) ** 2 + TALK_RISE
    for band in range(len(edges) - 1):
        tail = direct = 0.0
        for k in range(np.uint64(edges[band]), np.uint64(edges[band + 1])):
            inverse = 1 / (s[RESIDUAL, k] + s[NOISE, k] + TINY)
            excess = min(s[ERROR, k] * inverse - 1, MOST_EXCESS) * inverse
            tail, direct = tail + excess * s[TAIL, k], direct + excess * s[DIRECT, k]
        for row, gradient in enumerate((tail, direct)):
            step = gradient * terms[row, band] / (edges[band + 1] - edges[band])
            term = terms[row, band] * (1 + (rise if step > 0 else FALL) * step)
            terms[row, band] = min(max(term, LEAST_TERM), MOST_TERM)
