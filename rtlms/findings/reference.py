"""Whether the reference and the microphone were given the wrong way round."""

from rtlms.alignment.delay import find_delays
from rtlms.arrays import Floats
from rtlms.filters.room import RoomVPGRZA
from rtlms.settings import DEFAULT_TAIL_MS, MAX_DELAY_MS
from rtlms.tracking.interval import BUFFER_S, Interval

#: The signals are swapped when the other way round leaves at most this share of the residual.
SWAPPED_SHARE = 0.6
LEAD_IN_S = 0.005


def is_swapped(interval: Interval) -> bool:
    """Whether the first reference is the echo of the first microphone, over the buffer.

    A late reference leads its echo too, but a room's reverberation can only follow a sound. So the
    filter is tried both ways round, and one way explains far more.
    """
    rate, now = interval.samplerate, interval.stop
    start = max(now - round(BUFFER_S * rate), interval.mic.start)
    span, lead = round(1.05 * MAX_DELAY_MS * rate / 1000), round(LEAD_IN_S * rate)
    source, echo = interval.mic.read(start - span, now)[:1], interval.reference.read(start, now)[:1]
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
