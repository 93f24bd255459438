"""What the views against time share: the run's clock and events, lanes, and scrubbing."""

from collections.abc import Hashable

import numpy as np
from PyQt5.QtCore import pyqtSignal

from rtlms.analysis.curves import envelope
from rtlms.arrays import Floats
from rtlms.reports.audit_wording import causes_text
from rtlms.reports.wording import SILENT_DB, clock, finding_title
from rtlms.settings import INTERVAL_S
from rtlms.snapshot import Leak
from rtlms_gui import theme
from rtlms_gui.model.history import FIELDS, SOUNDINGS, History
from rtlms_gui.model.scene import Scene, Trace
from rtlms_gui.model.sound import Sound
from rtlms_gui.model.stores import Rolling
from rtlms_gui.views.annotations import Band, Mark
from rtlms_gui.views.axes import LABEL_PIXELS
from rtlms_gui.views.lanes import SOUNDING_WORDS, Lanes
from rtlms_gui.views.plot import Plot
from rtlms_gui.views.view import Legend, View, columns, zigzag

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
    handling = (
        "Click or drag to see a moment. Scroll to zoom, Shift-drag to pan, double-click to fit."
    )
    shaded = True
    #: These findings come seconds late. The lanes have their true times.
    unmarked: tuple[str, ...] = ("echo_leak", "talker_cut")

    def __init__(self, *plots: Plot, lanes: bool = False) -> None:
        self.lanes = Lanes() if lanes else None
        super().__init__(*plots, *filter(None, [self.lanes]))
        if self.lanes:
            self.body.insertWidget(1, self.lanes.widget)
        for plot in self.plots:
            plot.box.scrubs = True
            plot.clicked.connect(self.clicked)
            plot.box.setLimits(minXRange=0.002)
        self.follow_x((0, 30))

    def caveat(self, scene: Scene) -> str:
        return ""

    def table_bottom(self) -> int:
        return self.height() - 2 * LABEL_PIXELS

    def now_s(self, history: History) -> float:
        return history.end_s

    def pixel(self, time_s: float) -> float:
        """Moving on by less than a pixel would cost a redraw and show nothing."""
        left, right = self.plots[0].x_span
        return time_s * self.plots[0].pixels // (right - left)

    def draw_run(self, scene: Scene, history: History, chosen: Trace) -> Legend:
        raise NotImplementedError

    def depends_on(self, scene: Scene) -> Hashable:
        if (history := scene.history) is None:
            return None
        shown = tuple((trace.mic, trace.role, trace.name) for trace in scene.traces)
        clocks = (
            self.pixel(self.now_s(history)),
            len(history.episodes),
            scene.inspected_s,
            scene.span_s,
        )
        return history, shown, clocks, scene.audit and (scene.audit.leaks, scene.audit.cuts)

    def draw(self, scene: Scene) -> Legend:
        bands: list[Band] = []
        marks: list[Mark] = []
        legend: Legend = []
        if scene.history and scene.chosen:
            self.follow_x(scene.window(self.now_s(scene.history)))
            legend = self.draw_run(scene, scene.history, scene.chosen)
            bands, marks = self._events(scene.history, scene.chosen.mic)
            if scene.audit:
                leaks = scene.audit.leaks[-MAX_MARKS:]
                marks[:0] = [Mark(each.start_s, _leak_title(each), theme.ALARM) for each in leaks]
            if self.lanes:
                rows = scene.history.tables[scene.chosen.mic - 1].values
                self.lanes.draw(rows, scene.audit)
        if (at_s := scene.inspected_s) is not None:
            marks.insert(0, Mark(at_s, clock(at_s, 1), theme.TEXT, solid=True))
        for plot in self.plots:
            plot.bands.set(bands if self.shaded and plot is not self.lanes else [])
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
            if each.code in self.unmarked:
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
        self,
        plot: Plot,
        table: Rolling,
        name: str,
        colour: str,
        opacity: float = 1.0,
        *,
        filled: bool = False,
    ) -> Floats:
        """Draw one column of the metrics, and return the heights that are in view."""
        rows = table.values
        return self.draw_values(plot, rows[0], rows[FIELDS.index(name)], colour, opacity, filled)

    def draw_values(
        self,
        plot: Plot,
        times: Floats,
        values: Floats,
        colour: str,
        opacity: float,
        filled: bool = False,
        max_step_s: float = MAX_STEP_S,
    ) -> Floats:
        first, last = np.searchsorted(times, plot.x_span)
        times, values = (each[max(first - 1, 0) : last + 1] for each in (times, values))
        if not len(times):
            return np.empty(0)
        bins = columns(plot, times[-1] - times[0])
        if 0 < bins < len(times):
            # A pixel that holds any known value shows it.
            known = ~np.isnan(values)
            index, low, _ = envelope(np.where(known, values, np.inf), bins)
            high = envelope(np.where(known, values, -np.inf), bins)[2]
            times = times[index.astype(int)]
            times, values = (times, high) if filled else zigzag(times, low, high)
        elif len(holes := np.flatnonzero(np.diff(times) > max_step_s) + 1):
            times, values = np.insert(times, holes, times[holes]), np.insert(values, holes, np.nan)
        values = self.heights(np.where(np.isfinite(values), values, np.nan))
        plot.curve(times, values, colour, opacity, bold=opacity == 1, filled=filled)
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
        row = history.row_at(time_s, chosen.mic) if history and chosen else {}
        if self.lanes and "sounding" in row:
            texts.append(SOUNDING_WORDS[SOUNDINGS[int(row["sounding"])]])
        for leak in self.scene.audit.leaks if self.scene.audit else ():
            if leak.start_s <= time_s <= leak.end_s:
                texts.append(f"leak, {leak.erle_db:z.0f} dB removed")
        # Neither what is unknown nor silence has a number.
        known = {name: value for name, value in row.items() if value > SILENT_DB}
        return "   ".join(
            texts + [text.format(known[name]) for name, text in formats if name in known]
        )


class SoundView(TimelineView):
    """Shows the signals themselves, which a reopened run reads only for such a view."""

    def sound(self, scene: Scene, kind: str) -> Sound | None:
        """One of the chosen microphone's signals, if it has that one."""
        sound = scene.history.sounds.get(kind) if scene.history else None
        return sound if sound and scene.chosen and scene.chosen.mic <= sound.channels else None

    def now_s(self, history: History) -> float:
        return max((each.end_s for each in history.sounds.values()), default=history.end_s)

    def depends_on(self, scene: Scene) -> Hashable:
        if (history := scene.history) is None:
            return None
        ends = tuple(self.pixel(each.end_s) for each in history.sounds.values())
        return super().depends_on(scene), ends, history.no_sound


def _leak_title(leak: Leak) -> str:
    return "Leak" + f": {causes_text(vars(leak))}" * bool(leak.causes)


def names(scene: Scene, suffix: str = "") -> Legend:
    """The legend of `draw_all`."""
    shown = [
        each for each in reversed(scene.traces) if each.role in ("chosen", "compared", "other")
    ]
    return [(each.name + suffix * (each.role == "chosen"), each.colour) for each in shown]
