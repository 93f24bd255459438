"""A short, fast correction to the estimated echo, for devices that change from moment to moment.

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
from rtlms.filters.room.learner import Learner
from rtlms.filters.room.played import Played
from rtlms.filters.room.sizes import Sizes

STEP = 0.3
#: A change of gain or timing needs only a few taps. They learn this much faster, over this span.
BOOST, BOOST_S = 20.0, 0.0002
#: The residual's weight against the input in the step: at least this, and that over the usual leak.
MIN_CAUTION, LEAK_CAUTION = 8.0, 0.25
#: The usual leak is a low quantile of residual over echo. It moves by these factors in a block.
LEAK_RISE, LEAK_FALL, FIRST_LEAK = 1.01, 0.9, 0.1
#: While the residual is less than this share of the echo there is nothing to correct.
NEGLIGIBLE = 3e-3
#: The reference's power is scaled to this share of the microphone's.
REFERENCE_SHARE = 0.3
#: What is left of the correction after a block.
FADE = 0.85
#: Trust starts when this share of the residual went over so many blocks, and rises this steeply.
MIN_GAIN, TRUST_BLOCKS, TRUST_SLOPE = 0.08, 0.5, 5.0
#: An estimate that makes the residual this much stronger than the microphone, over this many
#: blocks, is scaled back.
HARMFUL, HARM_BLOCKS = 1.15, 6.0


@kernel(allocates=False)
def _follow(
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
    """`inputs` are the estimate and the references, starting a filter's length before the block."""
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
        left, energy = d - y - correction, float(total(power))
        ee, rr = now * ee + (d - y) ** 2, now * rr + left * left
        uu = now * uu + (1 - now) * energy
        change = left * (STEP / (energy + uu + caution * ee + 1e-30))
    s[0], s[1], s[2], s[3], s[4], s[5], s[6] = ee, rr, uu, dd, yy, dy, change
    restore_denormals(mode)


class Follower:
    """One microphone's. `mic` holds the last block and the present one."""

    def __init__(self, sizes: Sizes, played: Played, mic: Floats) -> None:
        self._sizes, self._played, self._mic, self._taps = sizes, played, mic, sizes.order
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
        self._leak, self._loud, self._resting = FIRST_LEAK, 0.0, False

    def correct(self, echo: Floats, start: int, stop: int) -> Floats:
        """The corrected estimate over these samples of the present block."""
        taps, block, played = self._taps, self._sizes.block, self._played
        if self._resting or played.silent:
            return echo[block + start :]
        self._inputs[0, start : taps + stop] = echo[block - taps + start : block + stop]
        for ref, lag in enumerate(self._lags):
            first = played.start - lag - taps
            signal = played.signal[ref, first + start : first + taps + stop]
            np.multiply(signal, self._scale, out=self._inputs[1 + ref, start : taps + stop])
        caution = max(MIN_CAUTION, LEAK_CAUTION / self._leak)
        _follow(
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

    def next_block(self, leader: Learner, loss: float) -> None:
        """`loss` is the microphone's power over the reference's."""
        echo, left = leader.estimated, leader.left
        self._loud = max(echo, 0.98 * self._loud)
        if echo > 0.03 * self._loud:
            factor = LEAK_RISE if left > self._leak * echo else LEAK_FALL
            self._leak = min(self._leak * factor, 1.0) + 1e-9
        was_resting, self._resting = (
            self._resting,
            left < NEGLIGIBLE * max(echo, 0.3 * self._loud) and self._leak < 10 * NEGLIGIBLE,
        )
        if self._resting:
            return
        self._h *= 0.0 if was_resting else FADE
        self._scale = (REFERENCE_SHARE * loss) ** 0.5
        for ref, place in enumerate(np.abs(leader.weights).argmax(axis=1).tolist()):
            peak = self._sizes.padded - 1 - place
            if abs(max(peak - self._taps // 8, 0) - self._lags[ref]) > self._taps // 16:
                self._lags[ref], self._h[1 + ref] = max(peak - self._taps // 8, 0), 0
