"""The report's plots, as SVG. Each curve is reduced to about the plot's width beforehand."""

import io
from collections.abc import Mapping

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rtlms.analysis.curves import envelope, envelope_db
from rtlms.analysis.path import PathReading
from rtlms.analysis.response import LOWEST_HZ, frequency_response
from rtlms.dsp.decibels import decibels
from rtlms.reports.wording import hz_tick
from rtlms.snapshot import Snapshot

#: Okabe and Ito's colours, then Paul Tol's muted ones; both are made for colour-blind readers.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000", "#332288"),
    *("#88ccee", "#44aa99", "#117733", "#999933", "#ddcc77", "#cc6677", "#882255", "#aa4499"),
)
_GREY = "#7a8591"
_POINTS = 800
#: The linear plot shows the first arrivals: this long before and after the direct sound.
_EARLY_MS = (3, 40)
_RANGE_DB = 80
#: What the report's plots and the experiments' have in common.
BASE_STYLE = {
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
}
STYLE = BASE_STYLE | {
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
    "lines.linewidth": 1,
    "svg.hashsalt": "rtlms",  # with no date either, a run always gives the same page
}


def path_plots(snapshot: Snapshot, reference: int, readings: Mapping[int, PathReading]) -> bytes:
    """The paths from one reference to the microphones whose `readings` are given."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure((10, 8.4))
        axes = figure.subplot_mosaic("aa;bc;de")
        figure.subplots_adjust(0.085, 0.06, 0.98, 0.94, wspace=0.18, hspace=0.45)
        for mic, reading in readings.items():
            colour = COLOURS[mic - 1]
            _draw_taps(axes["a"], axes["b"], snapshot, mic, reference, reading)
            axes["c"].plot(reading.decay_ms, reading.decay_db, color=colour)
            _draw_response(axes["d"], axes["e"], snapshot, mic, reference)
        axes["a"].set(title="First arrivals", xlabel="Lag, ms", ylabel="Gain")
        top = decibels(float(np.abs(snapshot.path[:, reference - 1]).max()) ** 2) + 5
        axes["b"].set(title="The whole path", xlabel="Lag, ms", ylabel="Peak, dB")
        axes["b"].set_ylim(top - _RANGE_DB, top)
        axes["c"].set(title="Decay", xlabel="After the direct sound, ms", ylabel="Energy left, dB")
        if not any(len(reading.decay_ms) for reading in readings.values()):
            write_across(axes["c"], "Withheld")
        axes["d"].set(title="Magnitude, 1/6 octave (faint: not trusted)", ylabel="dB")
        axes["d"].set_ylim(max(axes["d"].get_ylim()[0], axes["d"].get_ylim()[1] - 60), None)
        axes["e"].set(title="Phase, without the delay", ylabel="Degrees", ylim=(-190, 190))
        axes["e"].set_yticks(range(-180, 181, 90))
        for key in "de":
            frequency_axis(axes[key], snapshot.samplerate)
        if len(snapshot.mics) > 1:
            _legend(figure, axes["a"])
        return as_svg(figure)


def frequency_axis(axes: Axes, samplerate: int) -> None:
    ticks = np.outer(10 ** np.arange(1, 6), [1, 2, 5]).ravel().tolist()
    axes.set(xscale="log", xlabel="Hz")
    axes.set_xticks(ticks, [hz_tick(hz) for hz in ticks])
    axes.minorticks_off()
    axes.set_xlim(LOWEST_HZ, samplerate / 2)


def _draw_taps(
    early: Axes, whole: Axes, snapshot: Snapshot, mic: int, reference: int, reading: PathReading
) -> None:
    taps, colour = snapshot.path[mic - 1, reference - 1], COLOURS[mic - 1]
    per_ms, offset = snapshot.samplerate / 1000, snapshot.ir_offset_samples
    direct = (
        np.abs(taps).argmax() if reading.direct_ms is None else reading.direct_ms * per_ms - offset
    )
    first = max(round(direct - _EARLY_MS[0] * per_ms), 0)
    index, low, high = envelope(taps[first : round(direct + _EARLY_MS[1] * per_ms)], 2 * _POINTS)
    lag_ms = np.repeat(offset + first + index, 2) / per_ms
    early.plot(lag_ms, np.c_[low, high].ravel(), color=colour, label=f"mic {mic}")
    if len(snapshot.mics) == 1:
        for arrival in reading.reflections:
            if arrival.after_ms < _EARLY_MS[1]:
                early.axvline(arrival.lag_ms, color=_GREY, linestyle=":", zorder=1)
    index, level_db = envelope_db(taps, _POINTS // 2)
    whole.plot((offset + index) / per_ms, level_db, color=colour)


def _draw_response(
    magnitude: Axes, phase: Axes, snapshot: Snapshot, mic: int, reference: int
) -> None:
    if response := frequency_response(snapshot, mic, reference):
        wraps = np.abs(np.diff(response.phase_deg, prepend=0)) > 180
        broken = np.where(wraps, np.nan, response.phase_deg)
        for axes, values in ((magnitude, response.magnitude_db), (phase, broken)):
            axes.plot(response.hz, values, color=COLOURS[mic - 1], alpha=0.22)
            trusted = np.where(response.trusted, values, np.nan)
            axes.plot(response.hz, trusted, color=COLOURS[mic - 1], linewidth=1.4)


def write_across(axes: Axes, text: str) -> None:
    axes.set_yticks([])
    axes.text(0.5, 0.5, text, color=_GREY, ha="center", transform=axes.transAxes)


def _legend(figure: Figure, axes: Axes) -> None:
    lines, labels = axes.get_legend_handles_labels()
    if labels:
        figure.legend(lines, labels, loc="upper right", ncols=10, columnspacing=1, handlelength=1.4)


def as_svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()
