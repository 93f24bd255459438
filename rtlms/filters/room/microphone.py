"""One microphone's whole filter: the residual sample by sample, and the learning by blocks."""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.fft import forward, room_for
from rtlms.dsp.fir import CHUNK
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import clear, copy
from rtlms.filters.room.fast_tracking import FastTrackingFilter
from rtlms.filters.room.kalman import KalmanFilter
from rtlms.filters.room.prewhitening import Whitener
from rtlms.filters.room.reference_buffer import ReferenceBuffer
from rtlms.filters.room.sizes import BLOCK, Sizes
from rtlms.filters.room.two_path import TwoPathControl

#: This many zeros in a row are a muted microphone, which says nothing about the path.
MUTED_SAMPLES = 32
#: The first misalignment and the most that it can be, in units of the coupling: the microphone's
#: energy over the reference's.
PRIOR, CEILING, COUPLING_FADE = 2.0, 20.0, BLOCK.fade(16)
#: Weights that make the error this much stronger than the microphone have diverged.
DIVERGED, DIVERGENCE_FADE = 1.5, BLOCK.fade(0.08)


@compiled
class Microphone(Compiled):
    """It shares nothing with another, so each may run on a thread of its own."""

    filters: TwoPathControl
    _column: int
    _reference: ReferenceBuffer
    _whitener: Whitener
    _fast: FastTrackingFilter
    _signal: Floats  # the last block and the present one
    _echo: Floats  # the present block's corrected estimate
    _at: int  # in the present block
    _zeros: int  # in a row, at the end
    _unusable: int  # samples still to pass before a block can be learned from
    _window: Floats
    _frames: Floats  # the references', and then each filter's error
    _spectra: Spectrum
    _mic_energy: float
    _reference_energy: float
    _coupling: float
    _recent: Floats  # the energies of the microphone, the estimate and the error

    def __init__(self, sizes: Sizes, column: int) -> None:
        self._column, self._reference = column, (reference := ReferenceBuffer(sizes))
        self._signal = signal = np.zeros(2 * sizes.block + CHUNK, sizes.dtype)
        self.filters = TwoPathControl(*(KalmanFilter(sizes, reference, signal) for _ in range(2)))
        self._whitener = Whitener(sizes, reference)
        self._fast = FastTrackingFilter(sizes, reference, signal)
        self._echo, self._recent = np.zeros(sizes.block, sizes.dtype), np.zeros(3)
        window = np.hanning(2 * sizes.block + 2)[1:-1]
        self._window = (window / np.linalg.norm(window)).astype(sizes.dtype)
        self._frames, self._spectra = room_for(2 * sizes.references + 2, len(window), sizes.dtype)

    @property
    def foreground(self) -> KalmanFilter:
        return self.filters.foreground

    def set_weights(self, weights: Floats) -> None:
        self.foreground.weights[:, -weights.shape[1] :] = weights
        self._take_new_weights()

    @kernel
    def process(self, reference: Floats, mic: Floats, frozen: bool) -> None:
        """Turn this microphone's column of `mic` into the residual. Both are (frames, channels)."""
        done, block, filters = 0, len(self._echo), self.filters
        while done < len(mic):
            stop = min(done + block - self._at, len(mic))
            self._reference.take(self._at, reference[done:stop])
            self._cancel(mic[done:stop], frozen)
            done, self._at = stop, (self._at + stop - done) % block
            if not self._at:
                self._learn()
                self._reference.next_block()
                for signal in self._signal, filters.foreground.echo, filters.background.echo:
                    copy(signal[block:], signal[:block])

    @kernel
    def _take_new_weights(self) -> None:
        self.filters.background_runs = False
        self.filters.foreground.take_new_weights()
        self._fast.forget()

    @kernel
    def _cancel(self, out: Floats, frozen: bool) -> None:
        """e = d - y, unless the microphone is muted."""
        block, start, column, filters = len(self._echo), self._at, self._column, self.filters
        mic, echo, stop = self._signal[block + start :], self._echo[start:], start + len(out)
        for n in range(len(out)):
            mic[n] = out[n, column]
        filters.foreground.estimate(start, stop)
        if filters.background_runs:
            filters.background.estimate(start, stop)
        copy(filters.foreground.echo[block + start : block + stop], echo)
        if not frozen:
            self._fast.correct(filters.foreground.echo, start, stop, self._echo)
        zeros, unusable = self._zeros, 2 * block if frozen else max(self._unusable - len(out), 0)
        for n in range(len(out)):
            zeros = zeros + 1 if mic[n] == 0 else 0
            if zeros < MUTED_SAMPLES:
                out[n, column] = mic[n] - echo[n]
            elif not frozen:
                unusable = 2 * block - (len(out) - 1 - n)
        self._zeros, self._unusable = zeros, unusable

    @kernel
    def _learn(self) -> None:
        """Transform the references and the errors at once, then update the filters that are due."""
        filters, frames = self.filters, self._frames
        self._reference.frames(self._window, frames)
        if not self._unusable:
            filters.foreground.window_error(self._window, frames[-2])
            if filters.background_runs:
                filters.background.window_error(self._window, frames[-1])
        forward(frames, self._spectra)
        self._reference.add(self._spectra)
        if not self._unusable and self._observe(self._spectra[-2], self._spectra[-1]):
            for each in (filters.foreground, filters.background):
                if each.choose_step():
                    each.update(self._whitener, CEILING * self._coupling)
                if not filters.background_runs:
                    break

    @kernel
    def _observe(self, error: Spectrum, background_error: Spectrum) -> bool:
        """False if nothing played."""
        filters, foreground = self.filters, self.filters.foreground
        if self._reference.power:
            self._mic_energy = COUPLING_FADE * self._mic_energy + foreground.mic_energy
            self._reference_energy = COUPLING_FADE * self._reference_energy + self._reference.power
            self._coupling = self._mic_energy / self._reference_energy + 1e-35
        self._undo_divergence(foreground)
        excited = foreground.observe(error, PRIOR * self._coupling)
        if filters.background_runs:
            excited &= filters.background.observe(background_error, PRIOR * self._coupling)
        if not (excited and self._coupling):
            return False
        if filters.decide():
            self._fast.forget()
        self._fast.next_block(filters.foreground, self._coupling)
        return True

    @kernel
    def _undo_divergence(self, foreground: KalmanFilter) -> None:
        """Scale the weights by their least-squares gain, d·y / y·y."""
        recent, weights = self._recent, foreground.weights
        recent[0] = dd = DIVERGENCE_FADE * recent[0] + foreground.mic_energy
        recent[1] = yy = DIVERGENCE_FADE * recent[1] + foreground.echo_energy
        recent[2] = ee = DIVERGENCE_FADE * recent[2] + foreground.error_energy
        if ee > DIVERGED * dd:
            gain = max((dd + yy - ee) / (2 * yy), 0.1)
            for ref in range(len(weights)):
                for k in range(weights.shape[1]):
                    weights[ref, k] *= gain
            foreground.take_new_weights()
            clear(recent)
