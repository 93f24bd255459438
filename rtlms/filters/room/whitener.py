"""One prediction-error filter for the references and the microphones.

The step that minimises the next deviation is MISMATCH / (the residual's power) at each frequency.
Filtering both sides alike leaves the path between them as it is, and weights the step by the
filter's power response. So that response is fitted to this ratio.
"""

import numpy as np
from scipy.fft import irfft, rfft

from rtlms.arrays import Floats
from rtlms.filters.fir import CHUNK, correlate
from rtlms.filters.jit import kernel
from rtlms.filters.room.mismatch import FLOOR
from rtlms.filters.room.played import Played
from rtlms.filters.room.recursion import BATCH, to_lanes
from rtlms.filters.room.sizes import Sizes
from rtlms.filters.simd import REGISTER_LANES as LANES
from rtlms.filters.simd import aligned_zeros


@kernel(reorder=True, allocates=False)
def _levinson(lags: Floats, forward: Floats, backward: Floats, taps: Floats) -> None:
    """The predictor is also kept back to front, so that every loop runs forwards."""
    order = len(taps)
    for k in range(order):
        forward[k] = backward[k] = 0
    forward[0] = backward[order - 1] = 1
    left = lags[0]
    for m in range(1, order):
        start, overlap = np.uint64(order - 1 - m), 0.0
        for k in range(m + 1):
            overlap += backward[start + np.uint64(k)] * lags[k]
        reflection = max(min(-overlap / left, 0.9999), -0.9999)
        for k in range(m + 1):
            a, b = forward[k], backward[start + np.uint64(k)]
            forward[k], backward[start + np.uint64(k)] = a + reflection * b, b + reflection * a
        left *= 1 - reflection * reflection
    for k in range(order):
        taps[k] = backward[k]


class Whitener:
    """Fitted once a block, for all the learners that share it."""

    def __init__(self, sizes: Sizes, played: Played) -> None:
        self._sizes, self._played = sizes, played
        self._scratch = np.zeros(sizes.order), np.zeros(sizes.order)
        self._frame = np.zeros(2 * sizes.block, sizes.dtype)
        self._taps = self._frame[: sizes.order]
        self._line = np.zeros(sizes.block + CHUNK, sizes.dtype)
        self._stale = True
        span = sizes.block + 2 * BATCH
        self._white = np.zeros((sizes.references, sizes.padded + span + CHUNK), sizes.dtype)
        shape = sizes.references, sizes.padded // LANES + span, LANES
        self._lanes = aligned_zeros(shape, sizes.dtype)
        #: The filter's power at each frequency.
        self.response: Floats = np.ones(sizes.bins)

    def fit(self, wanted: list[Floats]) -> None:
        """Flatten the mean shape of these spectra."""
        shape = FLOOR / self._sizes.bins
        for each in wanted:
            shape = shape + each / each.sum()
        _levinson(irfft(shape), *self._scratch, self._taps)
        self.response = np.square(np.abs(rfft(self._frame)))
        self._stale = True

    def reference(self) -> tuple[Floats, Floats]:
        """All that lies under the taps during this block, filtered anew: plain, and in lanes."""
        sizes, played = self._sizes, self._played
        if self._stale:
            oldest = played.start + 2 - sizes.order - sizes.padded - BATCH
            for ref in range(sizes.references):
                white = self._white[ref]
                correlate(played.signal[ref], oldest, self._taps, white, len(white) - CHUNK)
                to_lanes(white, sizes.padded // LANES, self._lanes[ref])
            self._stale = False
        return self._white, self._lanes

    def mic(self, frame: Floats) -> Floats:
        """The later of a microphone's last two blocks, filtered."""
        block = self._sizes.block
        correlate(frame, block + 1 - self._sizes.order, self._taps, self._line, block)
        return self._line
