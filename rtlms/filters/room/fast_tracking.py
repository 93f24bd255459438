"""A fast tracking filter that corrects the estimate, for devices that change by the moment.

A limiter, an unsteady clock or a hand on the case changes a path faster than a long filter can
follow. So a short NLMS filter runs on the estimate itself and on the reference around the strongest
tap. Such a filter would also nibble at a talker. Its step is therefore small while the residual is
louder than is usual for the device, and its output counts only as far as it has just been helping.
"""

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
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


@kernel(allocates=False)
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


class FastTrackingFilter:
    """One microphone's. `mic` holds the last block and the present one."""

    def __init__(self, sizes: Sizes, reference: ReferenceBuffer, mic: Floats) -> None:
        self._sizes, self._reference, self._mic, self._taps = sizes, reference, mic, sizes.order
        self._inputs = np.zeros((1 + sizes.references, sizes.order + sizes.block), sizes.dtype)
        self._h = aligned_zeros((1 + sizes.references, sizes.order), sizes.dtype)
        # Taps run from the oldest on. The estimate's newest and the reference's peak learn fastest.
        centres = np.array([0] + [sizes.order // 8] * sizes.references)[:, None]
        distance_s = np.abs(np.arange(sizes.order)[::-1] - centres) * sizes.block_s / sizes.block
        self._gains = (1 + BOOST * np.exp(-distance_s / BOOST_S)).astype(sizes.dtype)
        self._out, self._sums = np.zeros(sizes.block, sizes.dtype), np.zeros(7)
        self._lags, self._scale = [0] * sizes.references, 0.0
        self.forget()

    def forget(self) -> None:
        """The path is another one now."""
        self._h[:] = self._sums[:] = 0
        self._leak, self._peak, self._resting = FIRST_LEAK, 0.0, False

    def correct(self, echo: Floats, start: int, stop: int) -> Floats:
        """The corrected estimate over these samples of the present block."""
        taps, block, reference = self._taps, self._sizes.block, self._reference
        if self._resting or reference.began_silent:
            return echo[block + start :]
        self._inputs[0, start : taps + stop] = echo[block - taps + start : block + stop]
        for ref, lag in enumerate(self._lags):
            first = reference.start - lag - taps
            signal = reference.signal[ref, first + start : first + taps + stop]
            np.multiply(signal, self._scale, out=self._inputs[1 + ref, start : taps + stop])
        caution = max(MIN_CAUTION, LEAK_CAUTION / self._leak)
        _track(
            self._inputs,
            self._h,
            self._gains,
            self._mic,
            start,
            stop,
            caution,
            self._sums,
            self._out,
        )
        return self._out[start:]

    def next_block(self, foreground: KalmanFilter, coupling: float) -> None:
        """`coupling` is the microphone's power over the reference's."""
        _, echo, error = foreground.energies
        self._peak = max(echo, PEAK_FADE * self._peak)
        if echo > LOUD_SHARE * self._peak:
            factor = LEAK_RISE if error > self._leak * echo else LEAK_FALL
            self._leak = min(self._leak * factor, 1.0) + 1e-9
        was_resting, self._resting = (
            self._resting,
            error < NEGLIGIBLE * max(echo, 0.3 * self._peak) and self._leak < 10 * NEGLIGIBLE,
        )
        if self._resting:
            return
        self._h *= 0.0 if was_resting else FADE
        self._scale = (REFERENCE_SHARE * coupling) ** 0.5
        for ref, place in enumerate(np.abs(foreground.weights).argmax(axis=1).tolist()):
            peak = self._sizes.padded - 1 - place
            if abs(max(peak - self._taps // 8, 0) - self._lags[ref]) > self._taps // 16:
                self._lags[ref], self._h[1 + ref] = max(peak - self._taps // 8, 0), 0
