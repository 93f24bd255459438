"""The filter's own course: its step size and attraction, and its distance from the true path."""

from collections.abc import Hashable, Iterator

import numpy as np

from rtlms.arrays import Floats
from rtlms.reports.wording import clock
from rtlms_gui import theme
from rtlms_gui.model.history import History
from rtlms_gui.model.scene import Scene, Trace
from rtlms_gui.views.axes import ClockAxis, DecadeAxis
from rtlms_gui.views.cursor import Reading
from rtlms_gui.views.plot import Plot
from rtlms_gui.views.timeline import MAX_STEP_S, TimelineView, names
from rtlms_gui.views.view import Legend, extent, nearest

NO_TRUTH = "The true path is known only in the demo, and for recordings that have one beside them."


class AdaptationView(TimelineView):
    title, tab, key = "Adaptation", "Adaptation", "7"
    tip = "The course of the step size, and of the attraction that pulls idle groups to zero."

    def __init__(self) -> None:
        self.step = Plot("Step size", left=DecadeAxis("", "left"))
        self.attraction = Plot("Attraction", ClockAxis(""), DecadeAxis("", "left"))
        super().__init__(self.step, self.attraction)
        self.step.follow(y=(-4, 0))
        self.attraction.follow(y=(-9, -5))

    def heights(self, values: Floats) -> Floats:
        return np.log10(np.where(values > 0, values, np.nan))

    def draw_run(self, scene: Scene, history: History, chosen: Trace) -> Legend:
        for plot, name in ((self.step, "mu"), (self.attraction, "rho")):
            plot.hold(extent(self.draw_all(plot, scene, history, name)), least=2)
        return names(scene)

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        return self.values_at(x, ("mu", "step {:.3g}"), ("rho", "attraction {:.3g}"))


class MisalignmentView(TimelineView):
    title, tab, key = "Misalignment", "Misalignment", "9"
    tip = "The energy of each filter's error against that of the true path. Lower is better."

    def __init__(self) -> None:
        self.plot = Plot("Misalignment, dB", ClockAxis(""))
        super().__init__(self.plot)
        self.plot.follow(y=(-50, 10))

    def suits(self, scene: Scene) -> bool:
        return scene.truth is not None

    def depends_on(self, scene: Scene) -> Hashable:
        return super().depends_on(scene), tuple(len(times) for _, times, _ in _courses(scene))

    def draw_run(self, scene: Scene, history: History, chosen: Trace) -> Legend:
        drawn: list[Floats] = []
        legend: Legend = []
        for trace, times, levels in _courses(scene):
            # A long recording's states are further apart than its rows.
            step_s = max(MAX_STEP_S, 2.5 * (times[-1] - times[-2:][0]))
            line = times, levels, trace.colour, trace.opacity
            drawn.append(self.draw_values(self.plot, *line, max_step_s=step_s))
            latest = "" if trace.role == "other" else f" {levels[-1]:z.1f} dB"
            legend.insert(0, (trace.name + latest, trace.colour))
        if span := extent(drawn):
            self.plot.hold((min(span[0], -10), max(span[1], 0) + 4))
        elif scene.truth is None:
            self.say(NO_TRUTH)
        return legend

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        own = (each.values[0] for each in self.readings(x) if each.colour != theme.COMPARED)
        return "   ".join([clock(max(x, 0), 1), *[*own][:1]])

    def readings(self, x: float) -> Iterator[Reading]:
        for trace, times, levels in [*_courses(self.scene)][::-1]:
            if times[0] - MAX_STEP_S <= x <= times[-1] + MAX_STEP_S:
                yield Reading(trace.name, trace.colour, [f"{levels[nearest(times, x)]:z.1f} dB"])


def _courses(scene: Scene) -> Iterator[tuple[Trace, Floats, Floats]]:
    """The times and the misalignments of each of the run's traces."""
    if history := scene.history:
        for trace in scene.traces:
            table = history.compared_learning if trace.role == "compared" else history.learning
            if trace.role in ("chosen", "other", "compared") and (rows := table.values).size:
                yield trace, rows[0], rows[trace.mic]
