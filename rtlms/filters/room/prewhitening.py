"""Pre-whitening: one prediction-error filter A for the references and the microphones.

Filtering both sides alike leaves the path between them as it is, and weights the step at each
frequency by |A|². The step that minimises the next deviation needs

    |A|² ∝ M / E

so A is the linear predictor of E / M. Usual pre-whitening flattens the reference instead, which is
the same while the error is all echo. This one also slows the frequencies that a talker covers.
"""

import numpy as np
from scipy.fft import irfft, rfft

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fir import CHUNK, correlate
from rtlms.dsp.jit import kernel
from rtlms.dsp.simd import LANES, aligned_zeros
from rtlms.filters.room.misalignment import FLOOR, TARGET
from rtlms.filters.room.recursion import BATCH, to_lanes
from rtlms.filters.room.reference_buffer import ReferenceBuffer
from rtlms.filters.room.sizes import Sizes


@kernel(reorder=True, allocates=False)
def _add_shape(s: Floats, shape: Floats) -> None:
    """Add a filter's TARGET, scaled to an area of 1, to the real parts of a complex spectrum."""
    area = 0.0
    for k in range(s.shape[1]):
        area += s[TARGET, k]
    for k in range(s.shape[1]):
        shape[k, 0] += s[TARGET, k] * (1 / area) + FLOOR / s.shape[1]


@kernel(allocates=False)
def _power(spectrum: Spectrum, out: Floats) -> None:
    for k in range(len(out)):
        out[k] = spectrum[k].real ** 2 + spectrum[k].imag ** 2


@kernel(reorder=True, allocates=False)
def _levinson(lags: Floats, forward: Floats, backward: Floats, taps: Floats) -> None:
    """The Levinson-Durbin recursion on the autocorrelation r. `taps` get a, from its oldest on.

    k_m = -Σ a_i r_m-i / error        a_i += k_m a_m-i        error *= 1 - k_m²

    The predictor is also kept back to front, so that every loop runs forwards.
    """
    order = len(taps)
    for k in range(order):
        forward[k] = backward[k] = 0
    forward[0] = backward[order - 1] = 1
    error = lags[0]
    for m in range(1, order):
        start, overlap = np.uint64(order - 1 - m), 0.0
        for k in range(m + 1):
            overlap += backward[start + np.uint64(k)] * lags[k]
        reflection = -overlap / error
        if not abs(reflection) < 1:  # rounding. To clip it instead would upset every later order.
            break
        for k in range(m + 1):
            a, b = forward[k], backward[start + np.uint64(k)]
            forward[k], backward[start + np.uint64(k)] = a + reflection * b, b + reflection * a
        error *= 1 - reflection * reflection
    for k in range(order):
        taps[k] = backward[k]


class Whitener:
    """Fitted once a block, for all the filters that share it."""

    def __init__(self, sizes: Sizes, reference: ReferenceBuffer) -> None:
        self._sizes, self._reference = sizes, reference
        self._scratch = np.zeros(sizes.order), np.zeros(sizes.order)
        self._frame = np.zeros(2 * sizes.block, sizes.dtype)
        self._taps = self._frame[: sizes.order]
        self._shape = np.zeros((sizes.bins, 2))
        span = sizes.block + 2 * BATCH
        #: All that lies under the taps during this block, filtered anew: plain, and in lanes.
        self.white = np.zeros((sizes.references, sizes.padded + span + CHUNK), sizes.dtype)
        shape = sizes.references, sizes.padded // LANES + span, LANES
        self.lanes = aligned_zeros(shape, sizes.dtype)
        #: The filter's power at each frequency.
        self.response = np.ones(sizes.bins)

    def fit(self, spectra: list[Floats]) -> None:
        """Flatten the mean shape of these filters' targets, and filter the references."""
        sizes, reference = self._sizes, self._reference
        self._shape.fill(0)
        for each in spectra:
            _add_shape(each, self._shape)
        _levinson(irfft(self._shape.view(complex)[:, 0]), *self._scratch, self._taps)
        _power(rfft(self._frame), self.response)
        oldest = reference.start + 2 - sizes.order - sizes.padded - BATCH
        for ref in range(sizes.references):
            white = self.white[ref]
            correlate(reference.signal[ref], oldest, self._taps, white, len(white) - CHUNK)
            to_lanes(white, sizes.padded // LANES, self.lanes[ref])

    def filter_mic(self, mic: Floats, out: Floats) -> None:
        """Filter the later of a microphone's last two blocks."""
        block = self._sizes.block
        correlate(mic, block + 1 - self._sizes.order, self._taps, out, block)
