"""Whether the reference can show a delay at all, and whether it is the reference."""

from typing import NamedTuple

import numpy as np

from rtlms.alignment.delay import find_delays
from rtlms.arrays import Floats
from rtlms.dsp.fft import irfft, rfft
from rtlms.dsp.fft_sizes import fast_size
from rtlms.dsp.stft import stft
from rtlms.filters.room import RoomVPGRZA
from rtlms.settings import DEFAULT_TAIL_MS, INTERVALS_A_SECOND, MAX_DELAY_MS, MIN_DELAY_MS
from rtlms.tracking.interval import BUFFER_S, Interval

#: A reference is more than a few tones if this many hertz lie within this share of its strongest.
MIN_BANDWIDTH_HZ, BANDWIDTH_SHARE = 200.0, 1e-4
#: It is a loop if it is this like itself at a lag of at least so long, within the range of delays.
LOOP_LIKENESS, SHORTEST_LOOP_S = 0.985, 0.05
#: A microphone that is under this share of its least later power until the echo is due, for at
#: least so long, has heard the first round of a loop.
QUIET_SHARE, QUIET_S = 0.3, 0.005
#: The signals are swapped when the other way round leaves at most this share of the residual.
SWAPPED_SHARE = 0.6
LEAD_IN_S = 0.012


class Lead(NamedTuple):
    """A microphone, counted from 0, that sounds before the first reference does."""

    mic: int
    ms: float
    swapped: bool  # it is the source of that reference, which is otherwise merely late


def _start(now: Interval) -> int:
    return max(now.stop - round(BUFFER_S * now.samplerate), now.mic.start)


def is_broadband(now: Interval, seconds: float) -> bool:
    size = now.samplerate // 16 * 2
    reference = now.reference.read(max(now.stop - round(seconds * now.samplerate), 0), now.stop)
    if reference.shape[1] < size:
        return False
    power = np.square(np.abs(stft(reference, np.blackman(size)))).sum(axis=(0, 1))
    bins = np.count_nonzero(power > BANDWIDTH_SHARE * power.max())
    return bool(bins * now.samplerate / size >= MIN_BANDWIDTH_HZ)


def is_loop(now: Interval) -> bool:
    """Whether the buffered reference repeats itself, so that delays a round apart fit alike.

    likeness(lag) = Σ x[n] x[n + lag] / sqrt(Σ x[n]² Σ x[n + lag]²), over the frames that overlap
    """
    x, rate = now.reference.read(_start(now), now.stop).sum(axis=0, dtype=float), now.samplerate
    longest = min(round((MAX_DELAY_MS - MIN_DELAY_MS) * rate / 1000), 2 * len(x) // 3)
    lags = np.arange(round(SHORTEST_LOOP_S * rate), longest)
    size, energy = fast_size(len(x) + longest), np.cumsum(x * x)
    products = irfft((spectrum := rfft(x, size)) * spectrum.conj(), size)[lags]
    scales = np.sqrt(energy[-1 - lags] * (energy[-1] - energy[lags - 1]))
    return bool((products > LOOP_LIKENESS * np.maximum(scales, 0.1 * energy[-1])).any())


def heard_first_round(now: Interval, mic: int, delay_ms: float) -> bool:
    """Whether the stream began before the echo did, and the echo began at this delay."""
    due = round(0.8 * delay_ms * now.samplerate / 1000)
    if now.mic.start > 0 or not QUIET_S * now.samplerate <= due < now.stop:
        return False
    power = np.square(now.mic.read(0, now.stop)[mic], dtype=float)
    spans = power[: len(power) // due * due].reshape(-1, due).sum(axis=1)
    return bool(len(spans) > 3 and spans[0] < QUIET_SHARE * np.quantile(spans[2:], 0.02))


def find_lead(now: Interval, leak: float) -> Lead | None:
    """The microphone that leads by most, over the buffer. `leak` is what tracking leaves as it is.

    A late reference follows its echo too, but reverberation can only follow a sound. So the filter
    is tried both ways round, and one way explains far more. A pure delay explains both alike.
    """
    start, rate = _start(now), now.samplerate
    span, late = round(1.02 * MAX_DELAY_MS * rate / 1000), now.reference.read(start, now.stop)[:1]
    sources = now.mic.read(start - span, now.stop)
    delays = [find_delays(source[None], late, 0, rate)[0] for source in sources]
    peak, m = max((each.peak if each and each.sure else 0, m) for m, each in enumerate(delays))
    if not peak:
        return None
    early, ms = sources[m, span - peak :][: late.shape[1]], peak * 1000 / rate
    forward, backward = (
        _share_left(early, late[0], rate),
        min(_share_left(late[0], early, rate), leak),
    )
    if min(forward, backward) > 0.5:
        return None
    # Past the range of delays, only a clear answer the other way speaks for a late reference.
    return Lead(m, ms, forward < backward * (SWAPPED_SHARE if ms < -MIN_DELAY_MS else 2))


def _share_left(cause: Floats, effect: Floats, samplerate: int) -> float:
    """What a fixed filter leaves of a good loud interval of `effect`: talk hides little."""
    room = RoomVPGRZA(round(DEFAULT_TAIL_MS * samplerate / 1000), samplerate=samplerate)
    lead, size = round(LEAD_IN_S * samplerate), samplerate // INTERVALS_A_SECOND
    cause, effect = cause[lead:], effect[:-lead]
    room.process(cause, effect)
    room.freeze()
    signals = np.stack((cause, effect, room.process(cause, effect)))[:, len(cause) % size :]
    sent, heard, left = np.square(signals, dtype=float).reshape(3, -1, size).sum(axis=2)
    loud = (sent > 0.1 * sent.mean()) & (heard > 0.1 * heard.mean()) if len(sent) else sent > 0
    return float(np.quantile(left[loud] / heard[loud], 0.3)) if loud.any() else 1.0
