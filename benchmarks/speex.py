"""The peer: SpeexDSP's linear echo canceller, called through ctypes (Debian: libspeexdsp1)."""

import ctypes
import ctypes.util
import itertools
import time
from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.signal import lfilter

from rtlms.arrays import Floats

SET_SAMPLING_RATE = 24
#: Speex takes 16-bit samples. Peaks go to this value, which leaves its residual some headroom.
PEAK = 16_000
LEAD_INS_MS = (10, 25)


@cache
def _library() -> ctypes.CDLL:
    name = ctypes.util.find_library("speexdsp")
    if name is None:
        raise SystemExit("SpeexDSP is not installed.\nOn Debian: apt-get install libspeexdsp1")
    library = ctypes.CDLL(name)
    pointer = ctypes.c_void_p
    library.speex_echo_state_init.restype = pointer
    library.speex_echo_ctl.argtypes = [pointer, ctypes.c_int, pointer]
    library.speex_echo_cancellation.argtypes = [pointer] * 4
    library.speex_echo_state_destroy.argtypes = [pointer]
    return library


def notch(signal: Floats, samplerate: int) -> Floats:
    """Apply the DC notch that Speex puts on its microphone."""
    radius = 0.9 if samplerate < 12_000 else 0.982 if samplerate < 24_000 else 0.992
    poles = [1, -2 * radius, radius**2 + 0.7 * (1 - radius) ** 2]
    return lfilter([radius, -2 * radius, radius], poles, signal)


def cancel(
    reference: Floats, mic: Floats, samplerate: int, frame: int | None = None, tail_ms: float = 256
) -> tuple[Floats, float]:
    """Return the residual of aligned signals, and the seconds that the canceller took.

    Frames are of 10 ms, as applications have them, unless `frame` says otherwise.
    """
    library, frame = _library(), frame or samplerate // 100
    state = library.speex_echo_state_init(frame, round(tail_ms * samplerate / 1000))
    library.speex_echo_ctl(state, SET_SAMPLING_RATE, ctypes.byref(ctypes.c_int(samplerate)))
    padding = (0, -len(mic) % frame)
    far, near = (
        np.pad(np.round(signal * PEAK / np.abs(signal).max()), padding).astype(np.int16)
        for signal in (reference, mic)
    )
    out = np.empty_like(near)
    near_at, far_at, out_at = near.ctypes.data, far.ctypes.data, out.ctypes.data
    start = time.perf_counter()
    for byte in range(0, near.nbytes, 2 * frame):
        library.speex_echo_cancellation(state, near_at + byte, far_at + byte, out_at + byte)
    seconds = time.perf_counter() - start
    library.speex_echo_state_destroy(state)
    return out[: len(mic)] * (np.abs(mic).max() / PEAK), seconds


def delayed(signal: Floats, samples: int, length: int) -> Floats:
    """Return `length` samples of `signal`, later by `samples` (earlier if negative)."""
    moved = np.pad(signal, (max(samples, 0), length))[max(-samples, 0) :]
    return moved[:length]


def residuals(reference: Floats, mic: Floats, samplerate: int, delay_ms: float) -> Iterator[Floats]:
    """Yield the residual for each frame size and lead-in, so that the caller can take the best."""
    frames = (256, 512) if samplerate > 24_000 else (128, 256)
    for frame, lead_in_ms in itertools.product(frames, LEAD_INS_MS):
        shift = round((delay_ms - lead_in_ms) * samplerate / 1000)
        yield cancel(delayed(reference, shift, len(mic)), mic, samplerate, frame)[0]
