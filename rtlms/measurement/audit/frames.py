"""What the processed signal holds, every 20 ms.

In each cell of time and frequency the microphone is the echo estimate E and a residual R, which is
the talker and the noise. The processed signal Y has a share of each:

    |Y|² ≈ a |E|² + b |R|²

Speech is sparse, so even in double talk some cells hold only the one and some only the other. They
give a and b (the W-disjoint orthogonality of Yilmaz and Rickard, 2004). Powers are used, since a
suppressor or a codec need not keep the waveform.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fft import rfft
from rtlms.dsp.fft_sizes import even_size
from rtlms.dsp.smoothing import Cadence

FRAME = Cadence(0.02)
#: Long enough to part a low voice's harmonics. Cells are judged between these frequencies.
WINDOW_S, CELLS_HZ = 0.064, (90.0, 8000.0)
#: What no high-pass filter or narrow-band codec takes from a voice.
VOICE_HZ = 350.0, 3400.0
#: A cell is the echo's where that is so many times the residual, and the residual's likewise.
ECHO_CELL, RESIDUAL_CELL = 30.0, 3.0
LEAST_OWN = 1e-3
#: A gain is taken over bands this wide, in each of which it may have another phase.
GAIN_BAND_HZ = 1000.0
#: The residual itself comes through where this share of its cells' output has its waveform.
COHERENT = 0.4
#: The echo's gain is taken over so many frames. So many cells hold what one independent one does.
POOLED, OVERLAP = FRAME.count(0.1), 3.0
#: The phase transform does not lift what is this far below a frame's mean.
WHITENING_FLOOR = 1e-4


class Powers(NamedTuple):
    """A value for each frame. Gains are of power."""

    mic: Floats
    echo: Floats
    residual: Floats
    output: Floats
    #: In the echo's cells.
    echo_cells: Floats
    residual_beside: Floats
    output_beside: Floats
    residual_cells: Floats  # the residual in its own cells
    kept: Floats  # the part of the output that is b |R|²
    #: The residual's gain: that of its very waveform, which comfort noise lacks; in its own cells,
    #: which is b; and that of `kept` within `VOICE_HZ`.
    coherent_gain: Floats
    cell_gain: Floats
    voice_gain: Floats
    #: The gain of the echo's very waveform, and what chance alone would make of that.
    echo_gain: Floats
    echo_gain_chance: Floats

    @property
    def coherent(self) -> NDArray[np.bool_]:
        """Where the residual itself comes through, and not comfort noise in its place."""
        return np.asarray(self.coherent_gain > COHERENT * self.cell_gain)


class Framer:
    def __init__(self, samplerate: int) -> None:
        self.size = even_size(2 * round(WINDOW_S * samplerate / 2))
        window = np.hanning(self.size + 2)[1:-1]
        self._window = (window / np.sqrt(window @ window * self.size / 2)).astype(np.float32)
        first, last = (round(hz * self.size / samplerate) for hz in CELLS_HZ)
        self._cells = slice(first, min(last, self.size // 2))
        band = round(GAIN_BAND_HZ * self.size / samplerate)
        self._voice = slice(*(round(hz * self.size / samplerate) - first for hz in VOICE_HZ))
        self._bands = np.arange(0, self._cells.stop - first, band)

    def spectra(self, signal: Floats, starts: NDArray[np.int_]) -> Spectrum:
        """(frames, bins), whose squares sum to each frame's power."""
        frames = sliding_window_view(signal, self.size)[starts]
        frames *= self._window
        return rfft(frames)

    def cross_spectrum(self, mic: Spectrum, echo: Spectrum, output: Spectrum) -> Spectrum:
        """Of the output against the microphone and the residual, all whitened."""
        d, r, y = (_whitened(each[:, : self._cells.stop]) for each in (mic, mic - echo, output))
        cross: Spectrum = (y * (d + r).conj()).sum(axis=0)
        return cross

    def powers(self, mic: Spectrum, echo: Spectrum, output: Spectrum) -> Powers:
        residual = mic - echo
        whole = [_power(each) for each in (mic, echo, residual, output)]
        e, r, y = (each[:, self._cells] + 1e-40 for each in whole[1:])
        e_around, r_around = _spread(e), _spread(r)
        echoes = (e / (e + ECHO_CELL * r_around)) ** 2
        own = r_around > RESIDUAL_CELL * e_around
        e_in, r_in, y_in = (np.vecdot(echoes, each) for each in (e, r_around, y))
        r_own = np.vecdot(own, r)
        # With next to no cells of its own, the residual is taken to fare as the whole frame does.
        prior, weight = y.sum(axis=1) / (r + e).sum(axis=1), LEAST_OWN * r.sum(axis=1)
        b = (np.vecdot(own, y) + weight * prior) / (r_own + weight)
        a = np.maximum(y_in - b * r_in, 0) / e_in
        share = r / (r + (a / b)[:, None] * e)
        kept = np.vecdot(share, y) * (whole[2].sum(axis=1) / r.sum(axis=1))
        voiced = (share * y)[:, self._voice].sum(axis=1) / r[:, self._voice].sum(axis=1)
        cross = (output * residual.conj())[:, self._cells]
        passed = self._coherent_gain(cross, r, own / r_around)
        cross = (output * echo.conj())[:, self._cells]
        leaked = self._echo_gain(cross, e, y, 1 / (r_around + e / ECHO_CELL))
        totals = [each.sum(axis=1) for each in whole]
        return Powers._make((*totals, e_in, r_in, y_in, r_own, kept, passed, b, voiced, *leaked))

    def _coherent_gain(self, cross: Spectrum, power: Floats, weights: Floats) -> Floats:
        """(Σ_bands |Σ w Y R*| / Σ w |R|²)², which is 0 where there are too few cells to say."""
        along = np.abs(np.add.reduceat(weights * cross, self._bands, axis=1)).sum(axis=1)
        cells = np.vecdot(weights, power)
        return np.where(cells > 0.05 * power.shape[1], (along / (cells + 1e-30)) ** 2, 0.0)

    def _echo_gain(
        self, cross: Spectrum, e: Floats, y: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """Weighted least squares in each band, which finds an echo that has no cells of its own:

        a = Σ_bands (|Σ w Y E*|² - V) / Σ w |E|²  over  Σ w |E|²,    V = Σ w² |E|² |Y|²
        """
        along, energy, chance = (
            uniform_filter1d(np.add.reduceat(each, self._bands, axis=1), POOLED, axis=0)
            for each in (weights * cross, weights * e, (weights * e) * (weights * y))
        )
        energy = energy.clip(1e-30)
        total, chance = energy.sum(axis=1), (OVERLAP / POOLED * chance / energy).sum(axis=1).clip(0)
        return np.maximum((_power(along) / energy).sum(axis=1) - chance, 0) / total, chance / total


def _power(spectra: Spectrum) -> Floats:
    return np.square(np.abs(spectra), dtype=float)


def _whitened(spectra: Spectrum) -> Spectrum:
    size = np.abs(spectra)
    floor = np.sqrt(WHITENING_FLOOR) * size.mean(axis=1, keepdims=True) + 1e-30
    return np.asarray(spectra * (1 / (size + floor)))  # quicker than a complex division


def _spread(power: Floats) -> Floats:
    """Each cell with its neighbours, as a filter or a slight shift in time would spread it."""
    padded = np.pad(power, 1, "edge")
    across = padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]
    return np.asarray(across[:-2] + 6 * across[1:-1] + across[2:]) / 32
