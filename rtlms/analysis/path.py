"""What one learned path says about the loudspeaker and the room."""

from dataclasses import dataclass, field, replace

import numpy as np

from rtlms.alignment.echoes import echo_onsets
from rtlms.analysis.arrivals import Reflection, direct_sound, reflections
from rtlms.analysis.band import known_path
from rtlms.analysis.decay import decay
from rtlms.analysis.figure import NO_ECHO, TOO_NARROW, TOO_NOISY, Figure, withheld
from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.snapshot import Snapshot

#: Room figures need the three octaves from 500 Hz to 2 kHz, by which rooms are compared.
ROOM_BAND_HZ = (355.0, 2800.0)
#: The echo return loss is given if the taps hold this share of the echo: it is then within 1 dB.
_MIN_SHARE_HELD = 0.8
#: What is kept before an echo that is cut out of a longer path.
_LEAD_S = 0.01


@dataclass(frozen=True)
class PathReading:
    """Every figure is for the whole of `band_hz`, the band that the reference has measured."""

    polarity: Figure  # -1 if the direct sound is inverted, else +1
    erl_db: Figure  # the echo return loss of a reference that is flat over the band
    edt_s: Figure
    t20_s: Figure
    c50_db: Figure
    drr_db: Figure
    band_hz: tuple[float, float] | None = None
    direct_ms: float | None = None  # the lag of the first strong arrival
    reflections: tuple[Reflection, ...] = ()
    decay_ms: Floats = field(default_factory=lambda: np.empty(0))  # after the direct sound
    decay_db: Floats = field(default_factory=lambda: np.empty(0))


def read_path(snapshot: Snapshot, mic: int = 1, reference: int = 1) -> PathReading:
    """Microphones and references count from 1. Of separate echoes, the strongest is read."""
    if not snapshot.path[mic - 1, reference - 1].any():
        return _nothing(NO_ECHO)
    snapshot = _strongest_echo(snapshot, mic, reference)
    path = known_path(snapshot, mic, reference)
    if path is None:
        return _nothing(TOO_NOISY)
    samplerate, offset = snapshot.samplerate, snapshot.ir_offset_samples
    direct = direct_sound(path.taps, samplerate)
    tail_too_short = any(
        finding.code == "tail_too_short" and finding.active and finding.mic in (mic, None)
        for finding in snapshot.findings
    )
    room = decay(path, direct.tap, tail_too_short)
    whole = room.share_held >= _MIN_SHARE_HELD
    reading = replace(
        _nothing(TOO_NARROW),
        polarity=direct.polarity,
        erl_db=Figure(-decibels(path.gain)) if whole else withheld(room.limit),
        band_hz=path.band_hz,
        direct_ms=1000 * (offset + direct.tap) / samplerate,
        reflections=reflections(path.envelope, path.noise, direct.tap, samplerate, offset),
    )
    if path.band_hz[0] > ROOM_BAND_HZ[0] or path.band_hz[1] < ROOM_BAND_HZ[1]:
        return reading
    return replace(
        reading,
        edt_s=room.edt_s,
        t20_s=room.t20_s,
        c50_db=room.c50_db,
        drr_db=room.drr_db,
        decay_ms=room.time_ms,
        decay_db=room.level_db,
    )


def _strongest_echo(snapshot: Snapshot, mic: int, reference: int) -> Snapshot:
    """A path that is longer than the tail, cut to that echo: the gaps would pass for a decay."""
    taps, rate = snapshot.path[mic - 1, reference - 1], snapshot.samplerate
    if len(taps) <= snapshot.settings.taps(rate) or not snapshot.mics[mic - 1].echoes_ms:
        return snapshot
    offset, state = snapshot.ir_offset_samples, snapshot.mics[mic - 1]
    peak = round((state.delay_ms or 0) * rate / 1000) - offset
    onsets, lead = np.array(echo_onsets(taps[None], rate), int), round(_LEAD_S * rate)
    start = max(int(onsets[onsets <= peak].max(initial=0)) - lead, 0)
    stop = int(onsets[onsets > peak].min(initial=len(taps)))
    if not len(held := start + np.flatnonzero(taps[start:stop])):
        return snapshot
    path = snapshot.path[..., held[0] : held[-1] + 1]
    return replace(snapshot, path=path, ir_offset_samples=offset + int(held[0]))


def _nothing(reason: str) -> PathReading:
    figure = withheld(reason)
    return PathReading(figure, figure, figure, figure, figure, figure)
