"""The path over time, as a picture with the lag across and the time up."""

from collections.abc import Hashable

import numpy as np
import pyqtgraph as pg
from PyQt5.QtCore import QRectF

from rtlms.arrays import Floats
from rtlms.reports.wording import SILENT_DB, clock
from rtlms.snapshot import SILENCE_DB
from rtlms_gui.model.history import Profile
from rtlms_gui.model.moments import Moment
from rtlms_gui.model.scene import Scene, Trace
from rtlms_gui.views.axes import Axis, ClockAxis
from rtlms_gui.views.impulse import NO_PATH
from rtlms_gui.views.plot import Plot
from rtlms_gui.views.shades import SHADES, shade_legend
from rtlms_gui.views.view import Legend, View
from rtlms_gui.widgets import choice

ROWS = 300


class WaterfallView(View):
    title, tab, key = "Waterfall", "Waterfall", "4"
    tip = "The path over time, the newest at the top. A moved microphone shifts the lines."

    def __init__(self) -> None:
        self.plot = Plot("Time", Axis("ms"), ClockAxis("", "left"))
        super().__init__(self.plot)
        depths = [(f"{depth} dB deep", depth) for depth in (20, 40, 60, 80)]
        self.depth_db = choice("How far below the peak the colours reach", depths, 60)
        self.depth_db.currentIndexChanged.connect(self.invalidate)
        self.options = {"depth": self.depth_db}
        self.image = self.plot.add(pg.ImageItem(axisOrder="row-major"))
        self.image.setLookupTable(SHADES)
        self._grid: Hashable = None
        self._rows: dict[Profile, Floats] = {}
        self.plot.follow((0, 256), (0, 30))

    def caveat(self, scene: Scene) -> str:
        return ""

    def depends_on(self, scene: Scene) -> Hashable:
        if scene.history is None or scene.chosen is None:
            return None
        latest_s = [entry[0] for entry in scene.history.profiles.entries[-1:]]
        return scene.history, *latest_s, scene.chosen.key, scene.span_s

    def draw(self, scene: Scene) -> Legend:
        entries = scene.history.profiles.entries if scene.history else []
        kept_s = entries[-1][0] if entries else 0
        if scene.chosen and (now_s := Moment(scene.chosen.snapshot).time_s) > kept_s:
            entries = [*entries, (now_s, Profile.of(scene.chosen.snapshot), 0)]
        if scene.chosen is None or not entries:
            self.image.hide()
            self.say(NO_PATH)
            return []
        times = np.array([entry[0] for entry in entries])
        start_s, end_s = scene.window(times[-1])
        self.plot.follow((entries[-1][1].first_ms, entries[-1][1].last_ms), (start_s, end_s))
        # Each row shows the first profile taken at or after its time.
        row_times = start_s + (np.arange(ROWS) + 0.5) * (times[-1] - start_s) / ROWS
        used, rows = np.unique(np.searchsorted(times, row_times), return_inverse=True)
        left, right = self.plot.x_span
        edges = np.linspace(left, right, self.plot.pixels + 1)
        picture = self._picture([entries[index][1] for index in used], scene.chosen, edges)
        if picture.max() <= SILENCE_DB:
            self.image.hide()
            self.say(NO_PATH)
            return []
        top, depth = 5 * np.ceil(picture.max() / 5), self.depth_db.currentData()
        shades = (np.clip(1 + (picture - top) / depth, 0, 1) * 255).astype(np.uint8)
        self.image.setImage(shades[rows], levels=None, autoLevels=False)
        self.image.setRect(QRectF(left, start_s, right - left, times[-1] - start_s))
        self.image.show()
        return [(scene.chosen.name, scene.chosen.colour), *shade_legend(top, depth)]

    def _picture(self, profiles: list[Profile], trace: Trace, edges_ms: Floats) -> Floats:
        """A row for each profile. Most are those of the frame before."""
        grid = trace.mic, trace.reference, edges_ms[0], edges_ms[-1], len(edges_ms)
        known = self._rows if grid == self._grid else {}
        self._grid = grid
        self._rows = {
            each: known[each] if each in known else _across(each, trace, edges_ms)
            for each in profiles
        }
        return np.array([self._rows[each] for each in profiles], np.float32)

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        text, scene = f"{clock(max(y, 0), 1)}   {x:.1f} ms", self.scene
        entries = scene.history.profiles.entries if scene.history else []
        profile = next((profile for time_s, profile, _ in entries if time_s >= y), None)
        if profile is None or scene.chosen is None:
            return text
        half = (plot.x_span[1] - plot.x_span[0]) / plot.box.width()
        peak_db = _across(profile, scene.chosen, np.array([x - half, x + half]))[0]
        return f"{text}   {peak_db:z.0f} dB" if peak_db > SILENT_DB else text


def _across(profile: Profile, trace: Trace, edges_ms: Floats) -> Floats:
    """A profile's peak between each pair of edges. Every bin counts in one, so none is hidden."""
    peaks = profile.peaks_db[trace.mic - 1, trace.reference - 1].astype(np.float32)
    bins = (edges_ms - profile.first_ms) * len(peaks) / (profile.last_ms - profile.first_ms)
    padded = np.concatenate([[SILENCE_DB], peaks, [SILENCE_DB]])
    starts = np.clip(np.floor(bins) + 1, 0, len(padded) - 1).astype(int)
    starts[-1] = min(starts[-1] + 1, len(padded) - 1)
    return np.maximum.reduceat(padded, starts)[:-1]
