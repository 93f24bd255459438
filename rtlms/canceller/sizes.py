"""The lengths that the canceller's parts agree on."""

from rtlms.dsp.fft_sizes import fast_size
from rtlms.dsp.smoothing import Cadence

#: The canceller works in hops of this length, and its latency is two of them.
HOPS_A_SECOND = 100
HOP = Cadence(1 / HOPS_A_SECOND)
#: Each spectrum looks back so far, which parts the harmonics of a voice.
FRAME_S = 0.032


def hop_frames(samplerate: int) -> int:
    return samplerate // HOPS_A_SECOND


def spectrum_frames(samplerate: int) -> int:
    return 2 * fast_size(round(FRAME_S * samplerate / 2))
