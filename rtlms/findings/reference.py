"""Whether the reference is fit to be one."""

import numpy as np
from scipy.fft import rfft

from rtlms.alignment.delay import find_delays
from rtlms.arrays import Floats
from rtlms.filters.room import RoomVPGRZA
from rtlms.settings import DEFAULT_TAIL_MS, MAX_DELAY_MS
from rtlms.tracking.canceller import BUFFER_S, Canceller

#: A reference can show a delay if this many hertz lie within this share of its strongest.
MIN_BANDWIDTH_HZ, BANDWIDTH_SHARE = 400.0, 1e-4
#: The signals are swapped when the other way round leaves at most this share of the residual.
SWAPPED_SHARE = 0.6
LEAD_IN_S = 0.005


def is_broadband(reference: Floats, samplerate: int) -> bool:
    """Whether (channels, frames) is more than a few tones."""
    size = samplerate // 8
    frames = reference[:, reference.shape[1] % size :].reshape(-1, size)
    power = np.square(np.abs(rfft(frames * np.blackman(size)))).sum(axis=0)
    bins = np.count_nonzero(power > BANDWIDTH_SHARE * power.max())
    return bool(bins * samplerate / size >= MIN_BANDWIDTH_HZ)


def is_swapped(c: Canceller) -> bool:
    """Whether the first reference is the echo of the first microphone, over the buffer.

    A late reference leads its echo too, but a room's reverberation can only follow a sound. So the
    filter is tried both ways round, and one way explains far more.
    """
    start, rate = max(c.now - round(BUFFER_S * c.samplerate), c.mic.history.start), c.samplerate
    span, lead = round(1.05 * MAX_DELAY_MS * rate / 1000), round(LEAD_IN_S * rate)
    source, echo = c.mic.read(start - span, c.now)[:1], c.reference.read(start, c.now, c.known)[:1]
    if (delay := find_delays(source, echo, 0, rate)[0]) is None:
        return False
    early, late = source[0, span - delay.first_arrival :][: echo.shape[1]], echo[0]

    def share_left(cause: Floats, effect: Floats) -> float:
        room = RoomVPGRZA(round(DEFAULT_TAIL_MS * rate / 1000), samplerate=rate)
        cause, effect, half = cause[lead:], effect[:-lead], len(effect) // 2
        room.process(cause[:half], effect[:half])
        left, effect = room.process(cause[half:], effect[half:]), effect[half:]
        return float(left @ left) / (float(effect @ effect) + 1e-60)

    return share_left(early, late) < SWAPPED_SHARE * share_left(late, early)
