"""An interval's spectra as powers in bands."""

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.jit import kernel
from rtlms.tracking.interval import Spectra

#: Bands are narrow enough to part a voice's harmonics, and widen by this share above the voice.
BAND_HZ, VOICE_HZ, WIDENING = 40.0, (100.0, 4000.0), 0.1
#: The rows of what `Bands.of` returns.
REFERENCE, ESTIMATE, RESIDUAL, MIC = range(4)


@kernel
def _sum(
    played: Floats,
    echo: Spectrum,
    left: Spectrum,
    mic: Spectrum,
    edges: NDArray[np.intp],
    out: Floats,
) -> None:
    for b in range(len(edges) - 1):
        x = y = e = d = 0.0
        for k in range(np.uint64(edges[b]), np.uint64(edges[b + 1])):
            x, y = x + played[k], y + (echo[k].real ** 2 + echo[k].imag ** 2)
            e += left[k].real ** 2 + left[k].imag ** 2
            d += mic[k].real ** 2 + mic[k].imag ** 2
        share = 1 / len(played)
        out[REFERENCE, b], out[ESTIMATE, b] = share * x, share * y
        out[RESIDUAL, b], out[MIC, b] = share * e, share * d


class Bands:
    """Sums an interval's bins into bands, so that the bands sum to its power."""

    def __init__(self, samplerate: int, bins: int) -> None:
        edges, step = [0.0], samplerate / 2 / (bins - 1)
        while (hz := edges[-1]) < samplerate / 2 - 2 * BAND_HZ:
            edges.append(hz + (BAND_HZ if hz < VOICE_HZ[1] else WIDENING * hz))
        starts = np.unique(np.minimum(np.round(np.array(edges) / step), bins - 4).astype(np.intp))
        self.voice = slice(*np.searchsorted(starts * step, VOICE_HZ).tolist())
        self.count, self._edges = len(starts), np.append(starts, bins)

    def of(self, spectra: Spectra, m: int) -> Floats:
        """(4, bands), for one microphone."""
        bands, (mic, echo, residual, played) = np.empty((4, self.count)), spectra
        _sum(played, echo[m], residual[m], mic[m], self._edges, bands)
        return bands
