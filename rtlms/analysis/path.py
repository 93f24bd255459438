"""What one learned path says about the loudspeaker and the room."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rtlms.alignment.echoes import echo_onsets
from rtlms.analysis.arrivals import Reflection, direct_sound, reflections
from rtlms.analysis.bands import Bands
from rtlms.analysis.decay import Decay
from rtlms.analysis.figure import NO_ECHO, TOO_NARROW, TOO_NOISY, Figure, withheld
from rtlms.analysis.known import KnownPath, known_path
from rtlms.analysis.octaves import (
    MIDDLE_HZ,
    RoomFigures,
    all_withheld,
    mean_figures,
    octave_figures,
    octaves_at,
    onset,
)
from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.snapshot import ERROR_CELL_S, Snapshot

#: The whole band's decay needs the three octaves from 500 Hz to 2 kHz.
ROOM_BAND_HZ = (355.0, 2800.0)
#: The direct sound is what lies within this time of its peak.
DIRECT_S = 0.0025
#: The echo return loss is given if the taps hold this share of the echo: it is then within 1 dB.
_MIN_SHARE_HELD = 0.8
#: What is kept before an echo that is cut out of a longer path.
_LEAD_S = 0.012


@dataclass(frozen=True)
class PathReading(RoomFigures):
    """The room figures are the means over the octaves at 500 Hz and 1 kHz.

    The others are for the whole of `band_hz`, the band that the reference has measured.
    """

    polarity: Figure  # -1 if the direct sound is inverted, else +1
    erl_db: Figure  # the echo return loss of a reference that is flat over the band
    drr_db: Figure
    band_hz: tuple[float, float] | None = None
    direct_ms: float | None = None  # the lag of the first strong arrival
    reflections: tuple[Reflection, ...] = ()
    decay_ms: Floats = field(default_factory=lambda: np.empty(0))  # after the direct sound
    decay_db: Floats = field(default_factory=lambda: np.empty(0))


def read_path(snapshot: Snapshot, mic: int = 1, reference: int = 1) -> PathReading:
    """Microphones and references count from 1. Of separate echoes, the strongest is read."""
    return PathReader(snapshot, mic, reference).reading


def read_octaves(snapshot: Snapshot, mic: int = 1, reference: int = 1) -> dict[int, RoomFigures]:
    """By the nominal centre of each octave from 63 Hz to 8 kHz that the sample rate holds."""
    return PathReader(snapshot, mic, reference).octaves


class PathReader:
    """For a caller that wants both of those, which share much of their work."""

    def __init__(self, snapshot: Snapshot, mic: int = 1, reference: int = 1) -> None:
        self.snapshot, self.mic, self.reference = snapshot, mic, reference

    @cached_property
    def _echo(self) -> "_Echo | str":
        return _Echo.of(self.snapshot, self.mic, self.reference)

    @cached_property
    def reading(self) -> PathReading:
        if not isinstance(echo := self._echo, str):
            return _read(echo)
        figure = withheld(echo)
        return PathReading(
            **vars(all_withheld(echo)), polarity=figure, erl_db=figure, drr_db=figure
        )

    @cached_property
    def octaves(self) -> dict[int, RoomFigures]:
        return {
            hz: all_withheld(self._echo) if isinstance(self._echo, str) else self._echo.octave(hz)
            for hz in octaves_at(self.snapshot.samplerate)
        }


def path_readers(snapshot: Snapshot) -> list[list[PathReader]]:
    """By microphone and reference."""
    mics, references, _ = snapshot.path.shape
    return [
        [PathReader(snapshot, mic + 1, reference + 1) for reference in range(references)]
        for mic in range(mics)
    ]


def _read(echo: "_Echo") -> PathReading:
    path, direct, rate, offset = echo.path, echo.direct, echo.path.samplerate, echo.offset
    start = max(round(direct.tap - DIRECT_S * rate), 0)
    band = echo.bands.whole(path, start)
    decay, before_s = Decay(band, echo.tail_too_short), (direct.tap - start) / rate
    whole = decay.share_held >= _MIN_SHARE_HELD
    reading = PathReading(
        **vars(mean_figures([echo.octave(hz) for hz in MIDDLE_HZ])),
        polarity=direct.polarity,
        erl_db=Figure(-decibels(path.gain)) if whole else withheld(decay.limit),
        drr_db=withheld(TOO_NARROW),
        band_hz=path.band_hz,
        direct_ms=1000 * (offset + direct.tap) / rate,
        reflections=reflections(path.envelope, path.noise, direct.tap, rate, offset),
    )
    if path.band_hz[0] > ROOM_BAND_HZ[0] or path.band_hz[1] < ROOM_BAND_HZ[1]:
        return reading
    time_s, level_db = decay.curve()
    drr_db = decay.ratio_db(round((before_s + DIRECT_S) / band.cell_s))
    return replace(reading, drr_db=drr_db, decay_ms=1000 * (time_s - before_s), decay_db=level_db)


class _Echo:
    def __init__(self, snapshot: Snapshot, mic: int, reference: int, path: KnownPath) -> None:
        self.path, self.offset = path, snapshot.ir_offset_samples
        self.direct = direct_sound(path.taps, path.samplerate)
        self.bands = Bands(snapshot, mic, reference)
        self._onset = onset(path.taps, self.direct.tap, path.samplerate)
        self._octaves: dict[int, RoomFigures] = {}
        self.tail_too_short = any(
            finding.code == "tail_too_short" and finding.active and finding.mic in (mic, None)
            for finding in snapshot.findings
        )

    @classmethod
    def of(cls, snapshot: Snapshot, mic: int, reference: int) -> "_Echo | str":
        """Or the reason why there is none to read."""
        if not snapshot.path[mic - 1, reference - 1].any():
            return NO_ECHO
        snapshot = _strongest_echo(snapshot, mic, reference)
        path = known_path(snapshot, mic, reference)
        return cls(snapshot, mic, reference, path) if path else TOO_NOISY

    def octave(self, hz: int) -> RoomFigures:
        if hz not in self._octaves:
            self._octaves[hz] = octave_figures(
                self.bands, hz, self._onset, self.path.samplerate, self.tail_too_short
            )
        return self._octaves[hz]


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
    first, errors = int(held[0]), snapshot.octave_error
    return replace(
        snapshot,
        path=snapshot.path[..., first : held[-1] + 1],
        ir_offset_samples=offset + first,
        octave_error=None if errors is None else errors[..., round(first / rate / ERROR_CELL_S) :],
    )
