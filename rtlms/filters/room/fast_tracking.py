"""A fast tracking filter that corrects the estimate, for devices that change by the moment.

A limiter, an unsteady clock or a hand on the case changes a path faster than a long filter can
follow. So a short NLMS filter runs on the estimate itself and on the reference around the strongest
tap. Such a filter would also nibble at a talker. Its step is therefore small while the residual is
louder than is usual for the device, and its output counts only as far as it has just been helping.
"""

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import clear, copy, largest
from rtlms.dsp.simd import (
    LANES,
    aligned_zeros,
    flush_denormals,
    load,
    restore_denormals,
    store,
    total,
    zeros,
)
from rtlms.filters.room.kalman import KalmanFilter
from rtlms.filters.room.reference_buffer import ReferenceBuffer
from rtlms.filters.room.sizes import BLOCK, Sizes

STEP = 0.3
#: A change of gain or timing needs only a few taps. They learn this much faster, over this span.
BOOST, BOOST_S = 20.0, 0.0002
#: The residual's weight against the input in the step: at least this, and that over the usual leak.
MIN_CAUTION, LEAK_CAUTION = 8.0, 0.25
#: The usual leak is a low quantile of residual over echo. It is followed while the echo is
#: within this share of its recent peak.
LEAK_RISE, LEAK_FALL, FIRST_LEAK = BLOCK.slew(db_per_s=1.35), BLOCK.slew(db_per_s=-14), 0.1
LOUD_SHARE, PEAK_FADE = 0.03, BLOCK.fade(1.6)
#: While the residual is less than this share of the echo there is nothing to correct.
NEGLIGIBLE = 3e-3
#: The reference's power is scaled to this share of the microphone's.
REFERENCE_SHARE = 0.3
#: The correction leaks away, as the long filter takes over what lasts.
FADE = BLOCK.fade(0.2)
#: Trust starts when this share of the residual went over so long, and rises this steeply.
MIN_GAIN, TRUST_BLOCKS, TRUST_SLOPE = 0.08, 0.016 / BLOCK.step_s, 5.0
#: An estimate that makes the residual this much stronger than the microphone is scaled back.
HARMFUL, HARM_BLOCKS = 1.15, BLOCK.count(0.2)


@kernel
def _track(
    inputs: Floats,
    h: Floats,
    gains: Floats,
    mic: Floats,
    start: int,
    stop: int,
    caution: float,
    s: Floats,
    out: Floats,
) -> None:
    """Proportionate NLMS, with the taps' gains G, on the estimate y and the references.

    z = h·u        r = d - y - z        h += STEP r Gu / (u·Gu + its mean + caution Σ(d - y)²)
    out = y + trust z, scaled by its least-squares gain while it makes matters worse

    `inputs` start a filter's length before the block, and `s` carries the running sums.
    """
    mode = flush_denormals()
    taps, width = h.shape[1], inputs.shape[1]
    block = width - taps
    now, harm = 1 - 1 / (TRUST_BLOCKS * block), 1 - 1 / (HARM_BLOCKS * block)
    ee, rr, uu, dd, yy, dy, change = s[0], s[1], s[2], s[3], s[4], s[5], s[6]
    for n in range(start, stop):
        z = power = zeros(h)
        for row in range(len(h)):
            for k in range(0, taps, LANES):
                at = row * width + n + k
                u, gain = load(inputs, at + 1), load(gains, row * taps + k)
                tap = load(h, row * taps + k) + gain * load(inputs, at) * change
                store(h, row * taps + k, tap)
                z, power = z + tap * u, power + gain * u * u
        d, y, correction = float(mic[block + n]), float(inputs[0, taps + n]), float(total(z))
        trust = min(TRUST_SLOPE * (1 - MIN_GAIN - rr / (ee + 1e-60)), 1.0)
        echo = y + max(trust, 0.0) * correction
        out[n] = max(dy / yy, 0.0) * echo if dd - 2 * dy + yy > HARMFUL * dd else echo
        dd, yy, dy = harm * dd + d * d, harm * yy + echo * echo, harm * dy + d * echo
        error, energy = d - y - correction, float(total(power))
        ee, rr = now * ee + (d - y) ** 2, now * rr + error * error
        uu = now * uu + (1 - now) * energy
        change = error * (STEP / (energy + uu + caution * ee + 1e-30))
    s[0], s[1], s[2], s[3], s[4], s[5], s[6] = ee, rr, uu, dd, yy, dy, change
    restore_denormals(mode)


@compiled
class FastTrackingFilter(Compiled):
    """One microphone's. `mic` holds the last block and the present one."""

    _sizes: Sizes
    _reference: ReferenceBuffer
    _mic: Floats
    _inputs: Floats  # the estimate, and then each reference
    _h: Floats
    _gains: Floats
    _sums: Floats
    _lags: NDArray[np.intp]  # of each reference
    _scale: float
    _leak: float
    _peak: float
    _resting: bool

    def __init__(self, sizes: Sizes, reference: ReferenceBuffer, mic: Floats) -> None:
        self._sizes, self._reference, self._mic = sizes, reference, mic
        self._inputs = np.zeros((1 + sizes.references, sizes.order + sizes.block), sizes.dtype)
        self._h = aligned_zeros((1 + sizes.references, sizes.order), sizes.dtype)
        # Taps run from the oldest on. The estimate's newest and the reference's peak learn fastest.
        centres = np.array([0] + [sizes.order // 8] * sizes.references)[:, None]
        distance_s = np.abs(np.arange(sizes.order)[::-1] - centres) * sizes.block_s / sizes.block
        self._gains = aligned_zeros(self._h.shape, sizes.dtype)
        self._gains[:] = 1 + BOOST * np.exp(-distance_s / BOOST_S)
        self._sums, self._lags = np.zeros(7), np.zeros(sizes.references, np.intp)
        self._leak = FIRST_LEAK

    @kernel
    def forget(self) -> None:
        """The path is another one now."""
        clear(self._h)
        clear(self._sums)
        self._leak, self._peak, self._resting = FIRST_LEAK, 0.0, False

    @kernel
    def correct(self, echo: Floats, start: int, stop: int, out: Floats) -> None:
        """Correct the estimate over these samples of the present block. `out` is that block."""
        taps, block, reference = self._sizes.order, self._sizes.block, self._reference
        if self._resting or reference.began_silent:
            return
        copy(echo[block - taps + start : block + stop], self._inputs[0, start:])
        for ref in range(len(self._lags)):
            signal = reference.signal[ref, reference.start - self._lags[ref] - taps + start :]
            scaled, scale = self._inputs[1 + ref, start : taps + stop], np.float32(self._scale)
            for n in range(len(scaled)):
                scaled[n] = scale * signal[n]
        caution = max(MIN_CAUTION, LEAK_CAUTION / self._leak)
        _track(self._inputs, self._h, self._gains, self._mic, start, stop, caution, self._sums, out)

    @kernel
    def next_block(self, foreground: KalmanFilter, coupling: float) -> None:
        """`coupling` is the microphone's power over the reference's."""
        echo, error, taps = foreground.echo_energy, foreground.error_energy, self._sizes.order
        self._peak = max(echo, PEAK_FADE * self._peak)
        if echo > LOUD_SHARE * self._peak:
            factor = LEAK_RISE if error > self._leak * echo else LEAK_FALL
            self._leak = min(self._leak * factor, 1.0) + 1e-9
        fade, faint = 0.0 if self._resting else FADE, NEGLIGIBLE * max(echo, 0.3 * self._peak)
        self._resting = error < faint and self._leak < 10 * NEGLIGIBLE
        if self._resting:
            return
        for row in range(len(self._h)):
            for k in range(taps):
                self._h[row, k] *= fade
        self._scale = (REFERENCE_SHARE * coupling) ** 0.5
        for ref in range(len(self._lags)):
            peak = self._sizes.padded - 1 - largest(foreground.weights[ref])
            lag = max(peak - taps // 8, 0)
            if abs(lag - self._lags[ref]) > taps // 16:
                self._lags[ref] = lag
                clear(self._h[1 + ref])
