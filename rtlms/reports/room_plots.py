"""The plots of a room report, and of a sweep's distortion."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rtlms.analysis.octaves import NOMINAL_HZ, RoomFigures
from rtlms.analysis.path import PathReading
from rtlms.analysis.response import frequency_response
from rtlms.reports.plots import COLOURS, STYLE, as_svg, frequency_axis, write_across
from rtlms.reports.room_tables import given
from rtlms.reports.wording import FIGURE_WORDS, hz_tick
from rtlms.snapshot import Distortion, Snapshot

#: More positions than this get no legend.
_NAMED, _NAME_LENGTH = 16, 40


class Position(NamedTuple):
    name: str
    path: tuple[Snapshot, int, int]  # with its microphone and its reference
    reading: PathReading
    octaves: Mapping[int, RoomFigures]


def room_plots(positions: Sequence[Position]) -> bytes:
    with matplotlib.rc_context(STYLE | {"text.parse_math": False}):  # type: ignore[arg-type]
        figure = Figure((10, 7.2), layout="constrained")
        (times, clarity), (decay, magnitude) = figure.subplots(2, 2)
        _draw_means(times, positions, ("t30_s", "t20_s", "edt_s"))
        times.set(title="Decay time: mean and standard deviation", ylabel="s", ylim=(0, None))
        _draw_means(clarity, positions, ("c50_db", "c80_db"))
        clarity.set(title="Clarity: mean and standard deviation", ylabel="dB")
        for each, colour in zip(positions, cycle(COLOURS)):
            decay.plot(each.reading.decay_ms, each.reading.decay_db, color=colour)
            if (response := frequency_response(*each.path)) and response.trusted.any():
                level_db = np.where(response.trusted, response.magnitude_db, np.nan)
                magnitude.plot(response.hz, level_db - np.nanmedian(level_db), color=colour)
        decay.set(title="Decay", xlabel="After the direct sound, ms", ylabel="Energy left, dB")
        decay.set_ylim(max(decay.get_ylim()[0], -70), 2)
        magnitude.set(title="Magnitude about its median, 1/6 octave", ylabel="dB", ylim=(-35, 20))
        frequency_axis(magnitude, max(each.path[0].samplerate for each in positions))
        if 1 < len(positions) <= _NAMED:
            names = [each.name[-_NAME_LENGTH:] for each in positions]
            figure.legend(decay.lines, names, loc="outside lower center", ncols=3)
        return as_svg(figure)


def _draw_means(axes: Axes, positions: Sequence[Position], keys: Sequence[str]) -> None:
    drawn = False
    for shift, (key, marker, grey) in enumerate(
        zip(keys, "osD", ("0", "0.4", "0.65"), strict=False)
    ):
        points = np.full((2, len(NOMINAL_HZ)), np.nan)
        for at, hz in enumerate(NOMINAL_HZ):
            if values := given(key, (each.octaves.get(hz) for each in positions)):
                points[:, at], drawn = (np.mean(values), np.std(values, ddof=len(values) > 1)), True
        places = np.arange(len(NOMINAL_HZ)) + 0.06 * (shift - 1)
        label, (means, spreads) = FIGURE_WORDS[key][0], points
        axes.errorbar(places, means, spreads, label=label, marker=marker, ms=4, capsize=2, c=grey)
    labels = [hz_tick(hz) for hz in NOMINAL_HZ]
    axes.set_xticks(range(len(labels)), labels)
    axes.set(xlabel="Octave, Hz", xlim=(-0.5, len(labels) - 0.5))
    if drawn:
        axes.legend()
    else:
        write_across(axes, "Withheld")


def distortion_plot(curves: Mapping[int, Sequence[Distortion]], samplerate: int) -> bytes:
    """By microphone."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure((10, 3), layout="constrained")
        panes = figure.subplots(1, 2, sharey=True)
        for axes, order in zip(panes, ("second", "third"), strict=True):
            for mic, rows in curves.items():
                levels = np.array([getattr(row, f"{order}_db") for row in rows], float)
                hz = [row.hz for row in rows]
                axes.plot(hz, levels, ".-", color=COLOURS[mic - 1], label=f"mic {mic}")
            axes.set(title=f"The {order} harmonic, against the tone", ylim=(-90, 0))
            frequency_axis(axes, samplerate)
        panes[0].set_ylabel("dB")
        if len(curves) > 1:
            panes[1].legend(ncols=4)
        return as_svg(figure)
