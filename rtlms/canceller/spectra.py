"""Short-time spectra with little delay, by asymmetric windows (Mauler and Martin, 2007).

The analysis window looks far back and falls within the last hop. The synthesis window covers only
the last two hops, where the two together make a Hann window. Only what is to be taken out of the
microphone is synthesised, so that with nothing to take out the output is the input, to the bit.
"""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.canceller.sizes import HOP, hop_frames, spectrum_frames
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.fft import TOGETHER, forward, inverse, room_for
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import copy, total
from rtlms.tracking.meter import mark_present, missing_run

#: The rows of `spectra`. The last is white noise with a power of 1 in each bin.
HEARD, PREDICTED, WHITE = range(3)
#: The microphone's DC offset is its mean over so long.
OFFSET_RATE = HOP.rate(2)
#: The noise repeats after so many hops: too long to be heard as a loop.
NOISE_HOPS = HOP.count(5)


@compiled
class ShortTimeSpectra(Compiled):
    """Of one microphone. Samples that it lost, as a run of zeros, stay zeros."""

    window: Floats
    spectra: Spectrum
    _synthesis: Floats
    _white: Floats
    _mic: Floats
    _present: Floats
    _frames: Floats
    _overlap: Floats
    _least_run: int
    _hops: int
    _offset: float

    def __init__(self, samplerate: int) -> None:
        size, hop = spectrum_frames(samplerate), hop_frames(samplerate)
        rise, fall = ((np.arange(length) + 0.5) / length for length in (size - hop, hop))
        window = np.sin(np.pi / 2 * np.r_[rise, 1 + fall])
        hann = np.sin(np.pi / 2 * np.r_[fall, 1 + fall]) ** 2
        scale = np.linalg.norm(window)  # so that white noise has its own power in each bin
        self.window = (window / scale).astype(np.float32)
        self._synthesis = (scale * hann / window[-2 * hop :]).astype(np.float32)
        white = np.random.default_rng(0).standard_normal(NOISE_HOPS * hop, np.float32)
        self._white = np.r_[white, white[:size]]
        self._mic, self._present = np.zeros((2, size), np.float32)
        self._frames, self.spectra = room_for(TOGETHER, size)
        self._overlap, self._least_run = np.zeros(hop, np.float32), missing_run(samplerate)

    @kernel(reorder=True)
    def analyse(self, hop: Floats, echo: Floats) -> None:
        """Take the microphone's next hop, and the estimate over the frame that ends with it."""
        mic, present, window, frames = self._mic, self._present, self.window, self._frames
        copy(mic[len(hop) :], mic)
        copy(hop, mic[-len(hop) :])
        mark_present(mic, self._least_run, 0, present)
        self._hops += 1
        mean = total(hop) / len(hop)
        if mean:
            self._offset += max(OFFSET_RATE, 1 / self._hops) * (mean - self._offset)
        white, offset = self._white[self._hops % NOISE_HOPS * len(hop) :], self._offset
        for n in range(len(window)):
            frames[HEARD, n] = (mic[n] - offset) * window[n] * present[n]
        for n in range(len(window)):
            frames[PREDICTED, n] = echo[n] * window[n] * present[n]
        for n in range(len(window)):
            frames[WHITE, n] = white[n] * window[n]
        forward(frames, self.spectra)

    @kernel
    def take_out(self, removed: Spectrum, clean: Floats) -> None:
        """Set `clean` to the hop before the last, less this row of a spectrum of the last frame."""
        inverse(removed, self._frames[:1])
        hop, window = len(clean), self._synthesis
        mic, present = self._mic[-2 * hop :], self._present[-2 * hop :]
        earlier, later, fall = self._frames[0, -2 * hop :], self._frames[0, -hop:], window[hop:]
        for n in range(hop):
            clean[n] = mic[n] - (self._overlap[n] + earlier[n] * window[n]) * present[n]
        for n in range(hop):
            self._overlap[n] = later[n] * fall[n]
