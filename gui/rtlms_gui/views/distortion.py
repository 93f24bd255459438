"""The second and third harmonics that a sweep has shown."""

import math
from collections.abc import Hashable, Iterator

import numpy as np

from rtlms.analysis.response import LOWEST_HZ
from rtlms.snapshot import Distortion
from rtlms_gui import theme
from rtlms_gui.model.scene import Scene, Trace
from rtlms_gui.views.axes import FrequencyAxis
from rtlms_gui.views.cursor import Reading
from rtlms_gui.views.plot import Plot
from rtlms_gui.views.view import Legend, View, extent, nearest

HARMONICS = {"second_db": ("2nd", 1.0), "third_db": ("3rd", 0.6)}
DEPTH_DB = 70
#: Each figure is of a third of an octave, and is drawn as wide.
HALF_BAND = 2 ** (1 / 6)
NO_SWEEP = "Distortion is measured with a sweep. Choose one as the Reference, or open a recording."
HIDDEN = "Noise hides both harmonics at every frequency."


class DistortionView(View):
    title, tab, key = "Harmonic distortion", "Distortion", "H"
    tip = "Each harmonic against the tone that causes it. It is left out where noise hides it."

    def __init__(self) -> None:
        self.plot = Plot("Below the tone, dB", FrequencyAxis(""))
        super().__init__(self.plot)
        self.plot.box.setLimits(xMin=0, xMax=6, minXRange=0.01)
        self.plot.follow((math.log10(LOWEST_HZ), 4), (-DEPTH_DB, 0))

    def suits(self, scene: Scene) -> bool:
        return any(_swept(scene))

    def depends_on(self, scene: Scene) -> Hashable:
        return tuple((trace.name, trace.colour, rows) for trace, rows in _swept(scene))

    def draw(self, scene: Scene) -> Legend:
        drawn = []
        legend: Legend = []
        for trace, rows in _swept(scene):
            x = np.log10(np.outer([row.hz for row in rows], [1 / HALF_BAND, HALF_BAND])).ravel()
            for key, (name, opacity) in reversed(HARMONICS.items()):
                drawn.append(np.array([getattr(row, key) for row in rows], float).repeat(2))
                colour = theme.dimmed(trace.colour, opacity * trace.opacity).name()
                if trace.role == "other":
                    self.plot.curve(x, drawn[-1], colour)
                elif rows:
                    self.plot.curve(x, drawn[-1], colour, bold=True)
                    legend.insert(0, (f"{trace.name}, {name}", colour))
            self.follow_x((math.log10(LOWEST_HZ), math.log10(trace.snapshot.samplerate / 4)))
        if span := extent(drawn):
            self.plot.hang(span[1], DEPTH_DB)
        else:
            self.say(HIDDEN if drawn else NO_SWEEP)
        return legend

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        rows = next((rows for _, rows in _swept(self.scene) if rows), ())
        return f"{_row_at(rows, x).hz if rows else 10**x:.0f} Hz"

    def readings(self, x: float) -> Iterator[Reading]:
        for trace, rows in [*_swept(self.scene)][::-1]:
            for key, (name, opacity) in HARMONICS.items() if rows else ():
                level_db, values = getattr(_row_at(rows, x), key), ["hidden"]
                if level_db is not None:
                    values = [f"{level_db:z.1f} dB", f"{100 * 10 ** (level_db / 20):.2g}%"]
                colour = theme.dimmed(trace.colour, opacity).name()
                yield Reading(f"{trace.name}, {name}", colour, values, level_db is not None)


def _swept(scene: Scene) -> Iterator[tuple[Trace, tuple[Distortion, ...]]]:
    for trace in scene.overlaid:
        measured = trace.snapshot.mics[trace.mic - 1].measured
        if measured and measured.swept and not trace.parts:
            yield (
                trace,
                tuple(row for row in measured.distortion if row.reference == trace.reference),
            )


def _row_at(rows: tuple[Distortion, ...], x: float) -> Distortion:
    return rows[nearest(np.log10([row.hz for row in rows]), x)]
