"""The signals' levels and the ERLE against time, under the lanes of who is sounding."""

from collections.abc import Iterator

from PyQt5.QtGui import QResizeEvent

from rtlms.reports.wording import SILENT_DB
from rtlms.snapshot import SILENCE_DB
from rtlms_gui import theme
from rtlms_gui.model.history import History
from rtlms_gui.model.scene import Scene, Trace
from rtlms_gui.views.axes import ClockAxis
from rtlms_gui.views.cursor import Reading
from rtlms_gui.views.plot import Plot
from rtlms_gui.views.timeline import TimelineView, names
from rtlms_gui.views.view import Legend, extent

DEPTH_DB, LABEL_ROOM_DB = 80, 14
#: In less height than this for both plots, the ERLE makes way for the levels.
MIN_PIXELS = 125


class LevelsView(TimelineView):
    title, tab, key = "Levels and ERLE", "Levels and ERLE", "5"
    tip = "Who is sounding, the level of each signal, and how much echo is removed."

    def __init__(self) -> None:
        self.levels = Plot("dBFS", ClockAxis(None))
        self.erle = Plot("ERLE, dB", ClockAxis(""))
        super().__init__(self.levels, self.erle, lanes=True)
        self.erle.widget.setMinimumHeight(1)
        self.levels.follow(y=(-90, 0))
        self.erle.follow(y=(-5, 45))

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        assert self.lanes
        both = self.height() - self.legend.geometry().bottom() - self.lanes.widget.height()
        self.erle.widget.setVisible(both >= MIN_PIXELS)
        self.levels.item.getAxis("bottom").setStyle(showValues=both < MIN_PIXELS)

    def draw_run(self, scene: Scene, history: History, chosen: Trace) -> Legend:
        plot, table = self.levels, history.tables[chosen.mic - 1]
        levels = [
            self.draw_field(plot, table, "reference_db", theme.SHADE, 0.6, filled=True),
            self.draw_field(plot, table, "mic_db", theme.REFERENCE),
            *self.draw_all(plot, scene, history, "residual_db"),
        ]
        legend = [("Reference", theme.SHADE), ("Microphone", theme.REFERENCE)]
        legend += names(scene, " residual")
        if scene.audit:
            levels.append(self.draw_field(plot, table, "processed_db", theme.PROCESSED))
            legend.append(("Processed", theme.PROCESSED))
        if span := extent(each[each > SILENCE_DB] for each in levels):
            # The room above the curves is for the events' labels.
            plot.hold((max(span[0], span[1] - DEPTH_DB), span[1] + LABEL_ROOM_DB), least=30)
        span = extent(self.draw_all(self.erle, scene, history, "erle_db"))
        self.erle.hold(span and (min(max(span[0], -20), 0), max(span[1], 10)))
        return legend

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        return self.values_at(x, ("erle_db", "ERLE {:z.1f} dB"))

    def readings(self, x: float) -> Iterator[Reading]:
        scene = self.scene
        if scene.history is None or scene.chosen is None:
            return
        row = scene.history.row_at(x, scene.chosen.mic)
        signals = [
            ("Reference", theme.SHADE, row.get("reference_db")),
            ("Microphone", theme.REFERENCE, row.get("mic_db")),
            ("Residual", scene.chosen.colour, row.get("residual_db")),
            ("Processed", theme.PROCESSED, row.get("processed_db")),
        ]
        for name, colour, level_db in signals:
            if level_db is not None:
                yield Reading(
                    name, colour, [f"{level_db:z.1f} dBFS" if level_db > SILENT_DB else "silent"]
                )
