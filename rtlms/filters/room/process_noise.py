"""Process noise, estimated from the correlation between successive updates.

A Kalman filter whose model is right makes updates that are unrelated to those before them (Mehra,
1970). Where they keep one direction, the weights are more wrong than M says. In each band:

    M *= 1 + GAIN (Δw·trend - SIGMAS standard errors) / (the product that M would explain)

The trend is a fading sum of earlier updates. It leaves out the last epoch's, as a talker's voice
stays alike for that long.
"""

import math

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.fft import forward, room_for
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import clear
from rtlms.filters.room.misalignment import MISALIGNMENT, REDUCTION
from rtlms.filters.room.sizes import EPOCH, Sizes

#: The first axis of what is remembered: the last epoch's, and the trend.
_LAST, _TREND = range(2)

TREND_FADE = EPOCH.fade(0.32)
BANDS, SIGMAS, GAIN = 12, 3.0, 0.3
#: The most that one epoch adds.
MAX_GROWTH = 3.0


@compiled
class UpdateCorrelation(Compiled):
    """One filter's recent updates, by frequency."""

    _edges: NDArray[np.intp]  # of the bands, in bins of an update and of the spectra
    _change: Spectrum
    _older: Spectrum
    _reductions: Floats

    def __init__(self, sizes: Sizes) -> None:
        _, self._change = room_for(sizes.references, sizes.padded, sizes.dtype)
        shares = np.linspace(0, 1, min(BANDS, sizes.taps // 32) + 2) ** 1.7
        self._edges = np.outer((self._change.shape[1], sizes.bins), shares).round().astype(np.intp)
        self._older = np.zeros((2, *self._change.shape), complex)
        self._reductions = np.zeros((2, sizes.bins))

    @kernel
    def forget(self) -> None:
        clear(self._older)
        clear(self._reductions)

    @kernel(reorder=True)
    def add_process_noise(self, update: Floats, s: Floats) -> None:
        """Take an epoch's change of the weights, (references, taps), and raise M in `s`."""
        change, older, edges, reductions = self._change, self._older, self._edges, self._reductions
        forward(update, change)
        for band in range(edges.shape[1] - 1):
            correlation = variance = expected = 0.0
            for ref in range(len(change)):
                for k in range(np.uint64(edges[0, band]), np.uint64(edges[0, band + 1])):
                    new, trend = change[ref, k], older[_TREND, ref, k]
                    product = new.real * trend.real + new.imag * trend.imag
                    correlation, variance = correlation + product, variance + product * product
                    older[_TREND, ref, k] = TREND_FADE * trend + older[_LAST, ref, k]
                    older[_LAST, ref, k] = new
            first, last = np.uint64(edges[1, band]), np.uint64(edges[1, band + 1])
            for k in range(first, last):
                expected += s[REDUCTION, k] * reductions[_TREND, k] * s[MISALIGNMENT, k]
            expected *= (edges[0, band + 1] - edges[0, band]) / (last - first + 1e-60)
            sure = correlation - SIGMAS * math.sqrt(variance)
            growth = 1 + min(max(GAIN * sure / (expected + 1e-60), 0.0), MAX_GROWTH)
            for k in range(first, last):
                s[MISALIGNMENT, k] *= growth
                reductions[_TREND, k] = TREND_FADE * reductions[_TREND, k] + reductions[_LAST, k]
                reductions[_LAST, k] = s[REDUCTION, k]
