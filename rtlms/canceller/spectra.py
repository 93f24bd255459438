"""Short-time spectra with little delay, by asymmetric windows (Mauler and Martin, 2007).

The analysis window looks far back and falls within the last hop. The synthesis window covers only
the last two hops, where the two together make a Hann window. Only what is to be taken out of the
microphone is synthesised, so that with nothing to take out the output is the input, to the bit.
"""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.canceller.sizes import HOP, hop_frames, spectrum_frames
from rtlms.dsp.fft import irfft, rfft
from rtlms.dsp.jit import kernel
from rtlms.tracking.meter import mark_present, missing_run

#: The rows of what `analyse` returns. The last is white noise with a power of 1 in each bin.
HEARD, PREDICTED, WHITE = range(3)
#: The microphone's DC offset is its mean over so long.
OFFSET_RATE = HOP.rate(2)
#: The noise repeats after so many hops: too long to be heard as a loop.
NOISE_HOPS = HOP.count(5)


@kernel(reorder=True)
def _window(
    hop: Floats,
    echo: Floats,
    white: Floats,
    count: int,
    offset: float,
    least_run: int,
    window: Floats,
    mic: Floats,
    present: Floats,
    frames: Floats,
) -> float:
    """Take the `count`-th hop into `mic`, fill `frames`, and return the new DC offset."""
    kept, total = len(window) - len(hop), 0.0
    for n in range(kept):
        mic[0, n] = mic[0, np.uint64(n + len(hop))]
    for n in range(len(hop)):
        mic[0, np.uint64(kept + n)] = hop[n]
        total += hop[n]
    mark_present(mic[0], least_run, 0, present[0])
    if total:
        offset += max(OFFSET_RATE, 1 / count) * (total / len(hop) - offset)
    for n in range(len(window)):
        frames[HEARD, n] = (mic[0, n] - offset) * window[n] * present[0, n]
        frames[PREDICTED, n] = echo[n] * window[n] * present[0, n]
        frames[WHITE, n] = white[n] * window[n]
    return offset


@kernel
def _take_out(
    removed: Floats, window: Floats, mic: Floats, present: Floats, overlap: Floats, clean: Floats
) -> None:
    hop = len(clean)
    for n in range(hop):
        at = np.uint64(len(removed) - 2 * hop + n)
        clean[n] = mic[0, at] - (overlap[n] + removed[at] * window[n]) * present[0, at]
        overlap[n] = removed[at + np.uint64(hop)] * window[np.uint64(hop + n)]


class ShortTimeSpectra:
    """Of one microphone. Samples that it lost, as a run of zeros, stay zeros."""

    def __init__(self, samplerate: int) -> None:
        size, hop = spectrum_frames(samplerate), hop_frames(samplerate)
        rise, fall = ((np.arange(length) + 0.5) / length for length in (size - hop, hop))
        window = np.sin(np.pi / 2 * np.r_[rise, 1 + fall])
        hann = np.sin(np.pi / 2 * np.r_[fall, 1 + fall]) ** 2
        scale = np.linalg.norm(window)  # so that white noise has its own power in each bin
        self.window: Floats = (window / scale).astype(np.float32)
        self._synthesis = (scale * hann / window[-2 * hop :]).astype(np.float32)
        white = np.random.default_rng(0).standard_normal(NOISE_HOPS * hop, np.float32)
        self._white = np.r_[white, white[:size]]
        self._mic, self._present = np.zeros((2, 1, size), np.float32)
        self._frames, self._overlap = np.zeros((3, size), np.float32), np.zeros(hop, np.float32)
        self._least_run = missing_run(samplerate)
        self._hops, self._offset = 0, 0.0

    def analyse(self, hop: Floats, echo: Floats) -> Spectrum:
        """Take the microphone's next hop, and the estimate over the frame that ends with it."""
        self._hops += 1
        self._offset = _window(
            hop,
            echo,
            self._white[self._hops % NOISE_HOPS * len(hop) :],
            self._hops,
            self._offset,
            self._least_run,
            self.window,
            self._mic,
            self._present,
            self._frames,
        )
        spectra: Spectrum = rfft(self._frames)
        return spectra

    def take_out(self, removed: Spectrum, clean: Floats) -> None:
        """Set `clean` to the hop before the last, less this spectrum of the last frame."""
        _take_out(irfft(removed), self._synthesis, self._mic, self._present, self._overlap, clean)
