"""The views against time: levels and ERLE, the waveform, and the filter's own course."""

from collections.abc import Hashable

import numpy as np
from PyQt5.QtCore import pyqtSignal

from rtlms.analysis.curves import envelope
from rtlms.arrays import Floats
from rtlms.reports.wording import SILENT_DB, clock, finding_title
from rtlms.settings import INTERVAL_S
from rtlms.snapshot import SILENCE_DB
from rtlms_gui import theme
from rtlms_gui.model.history import FIELDS, History
from rtlms_gui.model.scene import Scene, Trace
from rtlms_gui.model.stores import Rolling
from rtlms_gui.views.annotations import Band, Mark
from rtlms_gui.views.axes import ClockAxis, DecadeAxis
from rtlms_gui.views.plot import Plot
from rtlms_gui.views.view import Legend, View, columns, extent, reduced, zigzag

EVENT_TITLES = {"gap": "Frames lost", "lock": "Echo found", "settings": "Settings changed"}
#: These are shaded for as long as they last. Other findings are marked where they begin.
SHADED = {"double_talk": theme.WARNING, "gap": theme.ALARM, "mic_clipping": theme.ALARM}
EVENT_COLOURS = SHADED | {"dropout": theme.ALARM, "path_moved": theme.GOOD}
MAX_MARKS = 150
#: Rows further apart than this are not joined by a line.
MAX_STEP_S = 2.5 * INTERVAL_S


class TimelineView(View):
    """Plots against the run's clock, with its events. A click asks for the path at that time."""

    clicked = pyqtSignal(float)

    def __init__(self, *plots: Plot) -> None:
        super().__init__(*plots)
        for plot in plots:
            plot.clicked.connect(self.clicked)
            plot.box.setLimits(minXRange=0.002)
        self.follow_x((0, 30))

    def now_s(self, history: History) -> float:
        return history.end_s

    def draw_run(self, scene: Scene, history: History, chosen: Trace) -> Legend:
        raise NotImplementedError

    def depends_on(self, scene: Scene) -> Hashable:
        if (history := scene.history) is None:
            return None
        shown = tuple((trace.mic, trace.role) for trace in scene.traces)
        # Moving on by less than a pixel would cost a redraw and show nothing.
        left, right = self.plots[0].x_span
        pixel = self.now_s(history) * self.plots[0].pixels // (right - left)
        clocks = pixel, len(history.episodes), scene.inspected_s, scene.span_s
        return history, shown, clocks, scene.compared_name

    def draw(self, scene: Scene) -> Legend:
        bands: list[Band] = []
        marks: list[Mark] = []
        legend: Legend = []
        if scene.history and scene.chosen:
            self.follow_x(scene.window(self.now_s(scene.history)))
            legend = self.draw_run(scene, scene.history, scene.chosen)
            bands, marks = self._events(scene.history, scene.chosen.mic)
        if (at_s := scene.inspected_s) is not None:
            marks.insert(0, Mark(at_s, clock(at_s, 1), theme.TEXT, solid=True))
        for plot in self.plots:
            plot.bands.set(bands)
            plot.marks.set(marks)
            marks = [Mark(mark.x, "", mark.colour, solid=mark.solid) for mark in marks]
        return legend

    def _events(self, history: History, mic: int) -> tuple[list[Band], list[Mark]]:
        left, right = self.plots[0].x_span
        bands, marks = [], []
        for each in history.episodes.copy():
            end_s = history.end_s if each.end_s is None else each.end_s
            if each.mic not in (mic, None) or each.start_s > right or end_s < left:
                continue
            colour = EVENT_COLOURS.get(each.code, theme.MUTED)
            title = EVENT_TITLES.get(each.code) or finding_title(each.code)
            if each.code in SHADED:
                bands.append(Band(each.start_s, end_s, colour, 0.13))
            # An episode that began out of view is named at the plot's edge, if it is shaded.
            at_s = max(each.start_s, left) if each.code in SHADED else each.start_s
            marks.append(Mark(at_s, title, colour))
        # The labels of the events that matter most are placed first.
        marks.sort(key=lambda mark: mark.colour == theme.MUTED)
        return bands, marks[:MAX_MARKS]

    def draw_field(
        self, plot: Plot, table: Rolling, name: str, colour: str, opacity: float = 1.0
    ) -> Floats:
        """Draw one column of the metrics, and return the heights that are in view."""
        rows = table.values
        first, last = np.searchsorted(rows[0], plot.x_span)
        times, values = rows[[0, FIELDS.index(name)], max(first - 1, 0) : last + 1]
        if not len(times):
            return np.empty(0)
        bins = columns(plot, times[-1] - times[0])
        if 0 < bins < len(times):
            # A pixel that holds any known value shows it.
            known = ~np.isnan(values)
            index, low, _ = envelope(np.where(known, values, np.inf), bins)
            high = envelope(np.where(known, values, -np.inf), bins)[2]
            times, values = zigzag(times[index.astype(int)], low, high)
        elif len(holes := np.flatnonzero(np.diff(times) > MAX_STEP_S) + 1):
            times, values = np.insert(times, holes, times[holes]), np.insert(values, holes, np.nan)
        values = self.heights(np.where(np.isfinite(values), values, np.nan))
        plot.curve(times, values, colour, opacity, bold=opacity == 1)
        return values

    def heights(self, values: Floats) -> Floats:
        return values

    def draw_all(self, plot: Plot, scene: Scene, history: History, name: str) -> list[Floats]:
        """Draw a column for every microphone that is shown, and for the second algorithm."""
        drawn = []
        for trace in scene.traces:
            if trace.role == "chosen" and scene.compared_name:
                table = history.compared_tables[trace.mic - 1]
                drawn.append(self.draw_field(plot, table, name, theme.COMPARED))
            if trace.role in ("other", "chosen"):
                table = history.tables[trace.mic - 1]
                drawn.append(self.draw_field(plot, table, name, trace.colour, trace.opacity))
        return drawn

    def values_at(self, time_s: float, *formats: tuple[str, str]) -> str:
        """The chosen microphone's row that covers this time, as text."""
        history, chosen = self.scene.history, self.scene.chosen
        texts = [clock(max(time_s, 0), 1)]
        if history and chosen:
            rows = history.tables[chosen.mic - 1].values
            index = np.searchsorted(rows[0], time_s - INTERVAL_S / 2)
            if index < rows.shape[1] and rows[0, index] - time_s < MAX_STEP_S:
                row = dict(zip(FIELDS, rows[:, index], strict=True))
                # Neither what is unknown nor silence has a number.
                texts += [text.format(row[name]) for name, text in formats if row[name] > SILENT_DB]
        return "   ".join(texts)


def _names(scene: Scene, suffix: str = "") -> Legend:
    shown = [trace for trace in reversed(scene.traces) if trace.role in ("chosen", "other")]
    legend = [(trace.name + suffix * (trace.role == "chosen"), trace.colour) for trace in shown]
    return [*legend, (scene.compared_name, theme.COMPARED)] if scene.compared_name else legend


class LevelsView(TimelineView):
    title = "Levels and ERLE"
    tip = "What the microphone hears, what is left of it, and how much echo is removed."

    def __init__(self) -> None:
        self.levels = Plot("dBFS")
        self.erle = Plot("ERLE, dB", ClockAxis(""))
        super().__init__(self.levels, self.erle)
        self.levels.follow(y=(-90, 0))
        self.erle.follow(y=(-5, 45))

    def draw_run(self, scene: Scene, history: History, chosen: Trace) -> Legend:
        table = history.tables[chosen.mic - 1]
        levels = [self.draw_field(self.levels, table, "mic_db", theme.REFERENCE)]
        levels += self.draw_all(self.levels, scene, history, "residual_db")
        if span := extent(each[each > SILENCE_DB] for each in levels):
            # The room above the curves is for the events' labels.
            self.levels.hold((max(span[0], span[1] - 80), span[1] + 12), least=30)
        span = extent(self.draw_all(self.erle, scene, history, "erle_db"))
        self.erle.hold(span and (min(max(span[0], -20), 0), max(span[1], 10)))
        return [(f"{chosen.name} level", theme.REFERENCE), *_names(scene, " residual")]

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        levels = ("mic_db", "mic {:z.1f}"), ("residual_db", "residual {:z.1f} dBFS")
        return self.values_at(x, *levels, ("erle_db", "ERLE {:z.1f} dB"))


class WaveformView(TimelineView):
    title = "Error waveform"
    tip = "The residual over the microphone's signal. The last seconds zoom in to single samples."

    def __init__(self) -> None:
        self.plot = Plot("Amplitude", ClockAxis(""))
        super().__init__(self.plot)
        self.plot.follow(y=(-1, 1))

    def now_s(self, history: History) -> float:
        dropped, samples = history.samples.state
        return (dropped + len(samples[0])) / history.samplerate

    def draw_run(self, scene: Scene, history: History, chosen: Trace) -> Legend:
        first, step, signals = self._signals(history, chosen.mic)
        if not signals.shape[1] and history.end_s:
            self.say("Press Start to replay the audio.")
        drawn = []
        for values, colour in zip(signals, (theme.FAINT, chosen.colour), strict=True):
            x, y = zigzag(*reduced(self.plot, first, step, values))
            self.plot.curve(x, y, colour)
            drawn.append(np.abs(y))
        if span := extent(drawn):
            self.plot.hold((-span[1], span[1]))
        return [(chosen.name, theme.FAINT), ("Residual", chosen.colour)]

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        text = clock(max(x, 0), 3)
        if self.scene.history is None or self.scene.chosen is None:
            return text
        first, step, signals = self._signals(self.scene.history, self.scene.chosen.mic)
        index = round((x - first) / step)
        if not 0 <= index < signals.shape[1]:
            return text
        reach = round((plot.x_span[1] - plot.x_span[0]) / plot.pixels / step)
        reach = max(reach, step > 1 / self.scene.history.samplerate)
        near = signals[:, max(index - reach, 0) : index + reach + 1]
        mic, residual = (values[np.abs(values).argmax()] for values in near)
        return f"{text}   mic {mic:+.3g}   residual {residual:+.3g}"

    def _signals(self, history: History, mic: int) -> tuple[float, float, Floats]:
        """The first time, the step, and the microphone and residual, as finely as they are kept."""
        step = 1 / history.samplerate
        dropped, values = history.samples.state
        if dropped * step > max(self.plot.x_span[0], 0):
            step *= history.outline_step / 2
            dropped, values = history.outline.state
        return dropped * step, step, values[mic - 1 :: len(history.tables)]


class AdaptationView(TimelineView):
    title = "Adaptation"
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
        return _names(scene)

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        return self.values_at(x, ("mu", "step {:.3g}"), ("rho", "attraction {:.3g}"))
