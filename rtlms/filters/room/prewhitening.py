"""Pre-whitening: one prediction-error filter A for the references and the microphone.

Filtering both sides alike leaves the path between them as it is, and weights the step at each
frequency by |A|². The step that minimises the next deviation needs

    |A|² ∝ M / E

so A is the linear predictor of E / M. Usual pre-whitening flattens the reference instead, which is
the same while the error is all echo. This one also slows the frequencies that a talker covers.
"""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.fft import forward, inverse, room_for
from rtlms.dsp.fir import CHUNK, correlate
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import total
from rtlms.dsp.simd import LANES, aligned_zeros
from rtlms.filters.room.misalignment import FLOOR
from rtlms.filters.room.recursion import BATCH, to_lanes
from rtlms.filters.room.reference_buffer import ReferenceBuffer
from rtlms.filters.room.sizes import Sizes


@kernel(reorder=True)
def _levinson(lags: Floats, ahead: Floats, behind: Floats, taps: Floats) -> None:
    """The Levinson-Durbin recursion on the autocorrelation r. `taps` get a, from its oldest on.

    k_m = -Σ a_i r_m-i / error        a_i += k_m a_m-i        error *= 1 - k_m²

    The predictor is also kept back to front, so that every loop runs forwards.
    """
    order = len(taps)
    for k in range(order):
        ahead[k] = behind[k] = 0
    ahead[0] = behind[order - 1] = 1
    error = lags[0]
    for m in range(1, order):
        start, overlap = np.uint64(order - 1 - m), 0.0
        for k in range(m + 1):
            overlap += behind[start + np.uint64(k)] * lags[k]
        reflection = -overlap / error
        if not abs(reflection) < 1:  # rounding. To clip it instead would upset every later order.
            break
        for k in range(m + 1):
            a, b = ahead[k], behind[start + np.uint64(k)]
            ahead[k], behind[start + np.uint64(k)] = a + reflection * b, b + reflection * a
        error *= 1 - reflection * reflection
    for k in range(order):
        taps[k] = behind[k]


@compiled
class Whitener(Compiled):
    """Fitted anew for each update."""

    #: All that lies under the taps during this block, filtered anew: plain, and in lanes.
    white: Floats
    lanes: Floats
    #: The microphone's block, filtered.
    mic: Floats
    #: The filter's power at each frequency.
    response: Floats
    _sizes: Sizes
    _reference: ReferenceBuffer
    _shape: Spectrum
    _lags: Floats
    _predictors: Floats
    _taps: Floats  # and zeros, up to two blocks
    _spectrum: Spectrum

    def __init__(self, sizes: Sizes, reference: ReferenceBuffer) -> None:
        self._sizes, self._reference = sizes, reference
        self._lags, self._shape = room_for(1, 2 * sizes.block, float)
        self._predictors = np.zeros((2, sizes.order))
        self._taps, self._spectrum = room_for(1, 2 * sizes.block, sizes.dtype)
        span = sizes.block + 2 * BATCH
        self.white = aligned_zeros((sizes.references, sizes.padded + span + CHUNK), sizes.dtype)
        shape = sizes.references, sizes.padded // LANES + span, LANES
        self.lanes = aligned_zeros(shape, sizes.dtype)
        self.mic, self.response = np.zeros(sizes.block + CHUNK, sizes.dtype), np.ones(sizes.bins)

    @kernel(reorder=True)
    def fit(self, target: Floats, mic: Floats) -> None:
        """Flatten `target`. Filter the references, and the later of the microphone's two blocks."""
        sizes, reference, scale = self._sizes, self._reference, 1 / total(target)
        for k in range(len(target)):
            self._shape[0, k] = target[k] * scale + FLOOR / len(target)
        inverse(self._shape, self._lags)
        taps = self._taps[0, : sizes.order]
        _levinson(self._lags[0], self._predictors[0], self._predictors[1], taps)
        forward(self._taps, self._spectrum)
        for k in range(len(target)):
            self.response[k] = self._spectrum[0, k].real ** 2 + self._spectrum[0, k].imag ** 2
        oldest = reference.start + 2 - sizes.order - sizes.padded - BATCH
        for ref in range(sizes.references):
            white = self.white[ref]
            correlate(reference.signal[ref], oldest, taps, white, len(white) - CHUNK)
            to_lanes(white, sizes.padded // LANES, self.lanes[ref])
        correlate(mic, sizes.block + 1 - sizes.order, taps, self.mic, sizes.block)
