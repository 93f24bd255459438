"""One microphone: its residual sample by sample, and what its filters are shown of each block."""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fir import CHUNK
from rtlms.dsp.jit import kernel
from rtlms.filters.room.fast_tracking import FastTrackingFilter
from rtlms.filters.room.kalman import KalmanFilter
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


@kernel(allocates=False)
def _subtract(mic: Floats, echo: Floats, zeros: int, out: Floats, column: int) -> tuple[int, int]:
    """e = d - y. Return the zeros in a row at the end, and the last sample that was muted or -1."""
    muted = -1
    for n in range(len(mic)):
        zeros = zeros + 1 if mic[n] == 0 else 0
        if zeros >= MUTED_SAMPLES:
            muted = n
        else:
            out[n, column] = mic[n] - echo[n]
    return zeros, muted


class Microphone:
    """It touches no state of another microphone, so each may run on a thread of its own."""

    def __init__(self, sizes: Sizes, reference: ReferenceBuffer, column: int) -> None:
        self._block, self._reference, self._column = sizes.block, reference, column
        self._signal = signal = np.zeros(2 * sizes.block + CHUNK, sizes.dtype)
        self.filters = TwoPathControl(*(KalmanFilter(sizes, reference, signal) for _ in range(2)))
        self._fast = FastTrackingFilter(sizes, reference, signal)
        self._zeros = 0
        #: Samples still to pass before a block can be learned from.
        self.unusable = 0
        self._mic_energy = self._reference_energy = self._coupling = 0.0
        self._recent = 0.0, 0.0, 0.0

    @property
    def foreground(self) -> KalmanFilter:
        return self.filters.running[0]

    @property
    def ceiling(self) -> float:
        return CEILING * self._coupling

    def set_weights(self, weights: Floats) -> None:
        self.filters.stop_background()
        self.foreground.set_weights(weights)
        self._fast.forget()

    def cancel(self, start: int, out: Floats, frozen: bool) -> None:
        """Turn this microphone's column of `out` into the residual, from `start` in the block."""
        block, count = self._block, len(out)
        mic = self._signal[block + start : block + start + count]
        mic[:] = out[:, self._column]
        for each in self.filters.running:
            each.estimate(start, start + count)
        echo = self.foreground.echo
        echo = echo[block + start :] if frozen else self._fast.correct(echo, start, start + count)
        self._zeros, muted = _subtract(mic, echo, self._zeros, out, self._column)
        self.unusable = max(self.unusable - count, 0)
        if frozen or muted >= 0:
            self.unusable = 2 * block - (0 if frozen else count - 1 - muted)

    def observe(self, errors: Spectrum, row: int) -> bool:
        """Take the running filters' error spectra, from `row` on. False if nothing played."""
        foreground = self.foreground
        if power := self._reference.power:
            self._mic_energy = COUPLING_FADE * self._mic_energy + foreground.energies.mic
            self._reference_energy = COUPLING_FADE * self._reference_energy + power
            self._coupling = self._mic_energy / self._reference_energy + 1e-35
        self._undo_divergence(foreground)
        prior, running = PRIOR * self._coupling, self.filters.running
        excited = [each.observe(errors, row + n, prior) for n, each in enumerate(running)]
        if not (all(excited) and self._coupling):
            return False
        self.filters.decide()
        if self.foreground is not foreground:
            self._fast.forget()
        self._fast.next_block(self.foreground, self._coupling)
        return True

    def next_block(self) -> None:
        block = self._block
        self._signal[:block] = self._signal[block : 2 * block]
        for each in self.filters.running:
            each.echo[:block] = each.echo[block : 2 * block]

    def _undo_divergence(self, foreground: KalmanFilter) -> None:
        """Scale the weights by their least-squares gain, d·y / y·y."""
        (dd, yy, ee), (mic, echo, error) = self._recent, foreground.energies
        dd, yy = DIVERGENCE_FADE * dd + mic, DIVERGENCE_FADE * yy + echo
        self._recent = dd, yy, (ee := DIVERGENCE_FADE * ee + error)
        if ee > DIVERGED * dd:
            foreground.set_weights(foreground.weights * max((dd + yy - ee) / (2 * yy), 0.1))
            self._recent = 0.0, 0.0, 0.0
