"""A jump in the delay, found by looking for the known echo elsewhere in the microphone."""

from functools import lru_cache

import numpy as np

from rtlms.alignment.agreement import Agreement, compare
from rtlms.alignment.phase_transform import phase_transform
from rtlms.arrays import Floats
from rtlms.dsp.fft import irfft, rfft
from rtlms.dsp.fft_sizes import fast_size
from rtlms.dsp.work import Work


def find_jump(
    echo: Floats, mic: Floats, present: Floats, lowest: int, samplerate: int
) -> Work[tuple[float, Agreement, Agreement]]:
    """How many samples later than `echo` the microphone fits it best, how well, and how well as is.

    `echo` is longer by the span of jumps to search: it ends `lowest` frames before `mic` does.
    `present` is 0 for samples that the microphone lost, and 1 for the others.
    """
    frames, span = len(mic), len(echo) - len(mic)
    size, spectra = fast_size(len(echo)), []
    for each in echo, mic:
        even = yield from phase_transform(each[None], samplerate)
        yield size
        spectra.append(rfft(even[0], size))
    yield 1.2 * size
    lag = int(irfft(spectra[0] * spectra[1].conj(), size)[span::-1].argmax())
    yield 20 * frames
    fraction, there = _refine(echo[span - lag :][:frames] * present, mic, 3)
    return (
        lowest + lag + fraction,
        there,
        agreement_of(echo[span + lowest :][:frames] * present, mic),
    )


def agreement_of(echo: Floats, mic: Floats) -> Agreement:
    return _refine(echo, mic, 1)[1]


def _refine(echo: Floats, mic: Floats, passes: int) -> tuple[float, Agreement]:
    """The fraction of a sample that is left, and the agreement before the last pass refined it."""
    expected, heard = rfft(np.array((echo, mic)) * _hann(len(mic)))
    agreement, fraction = compare(heard, expected)[0], 0.0
    for _ in range(passes - 1):
        fraction = min(max(fraction + agreement.lateness, -1.0), 1.0)
        turns = np.exp(-1j * np.linspace(0, np.pi * fraction, len(heard))).astype(heard.dtype)
        agreement = compare(heard, expected * turns)[0]
    return min(max(fraction + agreement.lateness, -1.0), 1.0), agreement


@lru_cache(8)
def _hann(frames: int) -> Floats:
    return np.hanning(frames).astype(np.float32)
