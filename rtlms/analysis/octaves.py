"""The room figures of ISO 3382-1, by octave."""

from dataclasses import dataclass, fields

import numpy as np

from rtlms.analysis.bands import DELAY, HALF_OCTAVE, Bands, width_hz
from rtlms.analysis.decay import Decay
from rtlms.analysis.figure import TOO_DRY, TOO_NARROW, Figure, withheld
from rtlms.arrays import Floats
from rtlms.snapshot import OCTAVES_HZ

NOMINAL_HZ = (63, 125, 250, 500, 1000, 2000, 4000, 8000)
#: The single figures are the means over these two.
MIDDLE_HZ = (500, 1000)
#: The levels between which each time is fitted, and the least product of it and the bandwidth. The
#: octave filter alone rings for three quarters of that.
TIMES = {"edt_s": (-0.1, -10.1, 20.0), "t20_s": (-5, -25, 33.0), "t30_s": (-5, -35, 35.0)}
#: The response starts where it first comes within 20 dB of its peak, at most so long before the
#: direct sound peaks.
_ONSET_SHARE, _ONSET_S = 0.01, 0.005


@dataclass(frozen=True)
class RoomFigures:
    edt_s: Figure
    t20_s: Figure
    t30_s: Figure
    c50_db: Figure
    c80_db: Figure
    d50: Figure  # the share of the energy in the first 50 ms


ROOM_FIGURES = tuple(each.name for each in fields(RoomFigures))


def all_withheld(reason: str) -> RoomFigures:
    return RoomFigures(*[withheld(reason)] * len(ROOM_FIGURES))


def octaves_at(samplerate: int) -> list[int]:
    """Those that lie wholly below half the rate."""
    pairs = zip(NOMINAL_HZ, OCTAVES_HZ, strict=True)
    return [nominal for nominal, hz in pairs if hz * HALF_OCTAVE < samplerate / 2]


def onset(taps: Floats, direct_tap: float, samplerate: int) -> int:
    first = max(round(direct_tap - _ONSET_S * samplerate), 0)
    return first + int(np.argmax(taps[first:] ** 2 >= _ONSET_SHARE * np.max(taps**2)))


def octave_figures(
    bands: Bands, hz: int, start: int, samplerate: int, tail_too_short: bool
) -> RoomFigures:
    """For the octave at this nominal centre, of a response that starts at the tap `start`."""
    octave = NOMINAL_HZ.index(hz)
    if hz not in octaves_at(samplerate) or not (band := bands.octave(octave, start)):
        return all_withheld(TOO_NARROW)
    decay, width = Decay(band, tail_too_short), width_hz(octave)
    times = {
        key: decay.time_s(top, bottom, periods / width)
        for key, (top, bottom, periods) in TIMES.items()
    }
    dry = times["t30_s"].reason == TOO_DRY  # no longer measurement would find a late part

    def clarity(split_s: float) -> Figure:
        """The parts are filtered apart, so that the filter's delay moves no energy (annex A)."""
        energies = bands.parted(octave, start + round(split_s * samplerate))
        ratio = decay.ratio_db(round((split_s + DELAY / width) / band.cell_s), energies)
        return withheld(TOO_DRY) if dry and ratio.value is None else ratio

    c50 = clarity(0.05)
    return RoomFigures(
        **times,
        c50_db=c50,
        c80_db=clarity(0.08),
        d50=c50 if c50.value is None else Figure(1 / (1 + 10 ** (-c50.value / 10))),
    )


def mean_figures(several: list[RoomFigures]) -> RoomFigures:
    """A figure that one of them withholds is withheld."""

    def mean(key: str) -> Figure:
        figures: list[Figure] = [getattr(each, key) for each in several]
        lacking = next((each for each in figures if each.value is None), None)
        return lacking or Figure(sum(each.value or 0 for each in figures) / len(figures))

    return RoomFigures(*map(mean, ROOM_FIGURES))
