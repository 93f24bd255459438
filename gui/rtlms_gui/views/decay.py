"""How the path's energy dies away."""

from collections.abc import Iterator

from rtlms.analysis.path import PathReading
from rtlms_gui import theme
from rtlms_gui.model.analyst import Needs
from rtlms_gui.model.scene import Scene
from rtlms_gui.views.axes import Axis, hertz_text
from rtlms_gui.views.cursor import Reading
from rtlms_gui.views.impulse import NO_PATH
from rtlms_gui.views.plot import Plot
from rtlms_gui.views.view import Legend, View, nearest


class DecayView(View):
    title, tab, key = "Decay", "Decay", "3"
    tip = "The energy that is still to come, against the time after the direct sound."

    def __init__(self) -> None:
        self.plot = Plot("Energy, dB", Axis("ms"))
        super().__init__(self.plot)
        self.plot.follow((0, 256), (-60, 4))

    @property
    def needs(self) -> Needs:
        return Needs(reading=True)

    def draw(self, scene: Scene) -> Legend:
        legend: Legend = []
        for each in scene.analysed:
            if each.reading and len(each.reading.decay_ms):
                trace, reading = each.trace, each.reading
                line = reading.decay_ms, reading.decay_db, trace.colour, trace.opacity
                self.plot.curve(*line, bold=trace.role != "other")
                legend.insert(0, (trace.name, trace.colour))
        if traces := scene.overlaid:
            self.follow_x((0, max(trace.snapshot.settings.tail_ms for trace in traces)))
        subject = self._subject()
        if not legend:
            self.say((subject and subject.drr_db.reason) or NO_PATH)
        elif subject and subject.band_hz:
            low, high = map(round, subject.band_hz)
            legend.append((f"From {hertz_text(low)} to {hertz_text(round(high, -2))}", theme.LINE))
        return legend

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        reading = self._subject()
        if reading is None or not len(reading.decay_ms) or x > reading.decay_ms[-1]:
            return f"{x:.1f} ms"
        point = nearest(reading.decay_ms, x)
        return f"{reading.decay_ms[point]:.1f} ms   {reading.decay_db[point]:.1f} dB"

    def readings(self, x: float) -> Iterator[Reading]:
        for each in reversed(self.scene.analysed):
            if (reading := each.reading) and len(reading.decay_ms) and x <= reading.decay_ms[-1]:
                level_db = reading.decay_db[nearest(reading.decay_ms, x)]
                yield Reading(each.trace.name, each.trace.colour, [f"{level_db:z.1f} dB"])

    def _subject(self) -> PathReading | None:
        subject = self.scene.subject
        analysis = self.scene.analyses.get(subject.slot) if subject else None
        return analysis.reading if analysis else None
