"""A short, fast correction to the estimated echo, for devices that change from moment to moment.

A limiter, an unsteady clock or a hand on the case changes a path faster than a long filter can
follow. So a short NLMS filter runs on the estimate itself and on the reference around the strongest
tap. Such a filter would also nibble at a talker, so its output counts only as far as it has been
lowering the residual, both just now and over the last second.
"""

import numpy as np

from rtlms.arrays import Floats
from rtlms.filters.jit import kernel
from rtlms.filters.room.played import Played
from rtlms.filters.room.sizes import Sizes
from rtlms.filters.simd import REGISTER_LANES as LANES
from rtlms.filters.simd import (
    aligned_zeros,
    flush_denormals,
    restore_denormals,
    store,
    total,
)
from rtlms.filters.simd import load_register as load
from rtlms.filters.simd import zero_register as zeros

STEP = 0.3
#: The step shrinks as the residual nears the estimate's own level, by this weight.
CAUTION = 5.0
LEAK_CAUTION, LEAK_RISE, LEAK_FALL = 0.3, 1.01, 0.9
#: The reference's power is scaled to this share of the estimate's.
REFERENCE_SHARE = 0.3
#: What is left of the correction after a block.
LEAK = 0.85
#: In blocks: "just now" and "lately". The share of the residual that must be removed over each,
#: and how steeply trust then rises.
NOW, LATELY = 0.5, 30.0
MIN_GAIN_NOW, MIN_GAIN_LATELY, SLOPE_NOW, SLOPE_LATELY = 0.1, 0.0, 5.0, 20.0
SURE = 0.6
#: An estimate that makes the residual this much stronger than the microphone, over this many
#: blocks, is scaled back.
HARMFUL, HARM_BLOCKS = 1.15, 6.0


@kernel(allocates=False)
def _follow(
    inputs: Floats,
    h: Floats,
    mic: Floats,
    start: int,
    stop: int,
    caution: float,
    s: Floats,
    out: Floats,
) -> None:
    mode = flush_denormals()
    taps, width = h.shape[1], inputs.shape[1]
    block = width - taps
    now, harm = 1 - 1 / (NOW * block), 1 - 1 / (HARM_BLOCKS * block)
    ee, rr, uu, dd, yy, dy, change = s[0], s[1], s[2], s[3], s[4], s[5], s[6]
    for n in range(start, stop):
        z = power = zeros(h)
        for row in range(len(h)):
            for k in range(0, taps, LANES):
                at = row * width + n + k
                u, tap = load(inputs, at + 1), load(h, row * taps + k) + change * load(inputs, at)
                store(h, row * taps + k, tap)
                z, power = z + tap * u, power + u * u
        d, y, correction = float(mic[block + n]), float(inputs[0, taps + n]), float(total(z))
        trust = min(SLOPE_NOW * (1 - MIN_GAIN_NOW - rr / ee), 1.0)
        estimate = y + max(trust, 0.0) * correction
        out[n] = max(dy / yy, 0.0) * estimate if dd - 2 * dy + yy > HARMFUL * dd else estimate
        dd, yy, dy = harm * dd + d * d, harm * yy + estimate**2 + 1e-60, harm * dy + d * estimate
        e, left, energy = d - y, d - y - correction, float(total(power))
        ee, rr = now * ee + e * e + 1e-60, now * rr + left * left + 1e-60
        uu = now * uu + (1 - now) * energy
        change = STEP * left / (energy + uu + caution * ee + 1e-30)
    s[0], s[1], s[2], s[3], s[4], s[5], s[6] = ee, rr, uu, dd, yy, dy, change
    restore_denormals(mode)


class Follower:
    def __init__(self, sizes: Sizes, played: Played) -> None:
        self._sizes, self._played = sizes, played
        self._taps = taps = sizes.order
        self._inputs = np.zeros((1 + sizes.references, taps + sizes.block), sizes.dtype)
        self._h = aligned_zeros((1 + sizes.references, taps), sizes.dtype)
        self._out = np.zeros(sizes.block, sizes.dtype)
        self._sums = np.zeros(7)
        self._lags, self._scale = [0] * sizes.references, 0.0
        self.forget()

    def forget(self) -> None:
        self._h[:] = self._sums[:] = 0
        self._sums[:2] = 1e-60
        self._leak, self._loud = 0.1, 0.0

    def correct(self, mic: Floats, echo: Floats, start: int, stop: int) -> Floats:
        """The corrected estimate over these samples of the present block."""
        taps, block = self._taps, self._sizes.block
        self._inputs[0, start : taps + stop] = echo[block - taps + start : block + stop]
        for ref, lag in enumerate(self._lags):
            first = self._played.start - lag - taps
            signal = self._played.signal[ref, first + start : first + taps + stop]
            np.multiply(signal, self._scale, out=self._inputs[1 + ref, start : taps + stop])
        _follow(
            self._inputs,
            self._h,
            mic,
            start,
            stop,
            max(CAUTION, LEAK_CAUTION / self._leak),
            self._sums,
            self._out,
        )
        return self._out[start:stop]

    def weigh(self, echo: float, residual: float) -> None:
        self._loud = max(echo, 0.98 * self._loud)
        if echo > 0.03 * self._loud:
            self._leak = (
                min(self._leak * (LEAK_RISE if residual > self._leak * echo else LEAK_FALL), 1.0)
                + 1e-9
            )

    def next_block(self, weights: Floats, loss: float) -> None:
        self._h *= LEAK
        self._scale = (REFERENCE_SHARE * loss) ** 0.5
        for ref, place in enumerate(np.abs(weights).argmax(axis=1).tolist()):
            peak = self._sizes.padded - 1 - place
            if not 0 <= peak - self._lags[ref] < self._taps // 2:
                self._lags[ref], self._h[1 + ref] = max(peak - self._taps // 8, 0), 0
