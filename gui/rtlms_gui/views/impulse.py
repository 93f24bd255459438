"""The filter's coefficients against time."""

from collections.abc import Hashable, Iterator

import numpy as np
import pyqtgraph as pg
from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QCheckBox, QWidget

from rtlms.analysis.traces import direct_ms, single
from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.reports.wording import SILENT_DB
from rtlms_gui import theme
from rtlms_gui.fields import NumberField
from rtlms_gui.model.scene import Scene, Trace
from rtlms_gui.views.annotations import Band, Mark
from rtlms_gui.views.axes import Axis
from rtlms_gui.views.cursor import Reading
from rtlms_gui.views.plot import Plot
from rtlms_gui.views.view import Legend, View, columns, extent, reduced, zigzag
from rtlms_gui.widgets import choice, select

DEPTH_DB, LABEL_ROOM_DB = 100, 10
#: In dB, each point is the peak over this many pixels: finer, the curve is all spikes.
DB_BIN_WIDTH = 2
OPACITIES = {"other": 0.6, "truth": 0.45, "result": 0.7}
MARKED_REFLECTIONS = 3
NO_PATH = "No echo has been found so far."
#: The cursor reads the largest tap within so many pixels, so that a peak is easy to hit.
SNAP_PIXELS = 3
#: Taps that are this far apart on the screen each get a stem.
STEM_PIXELS = 8
MIN_GATE_MS = 0.1


def lags(trace: Trace) -> tuple[float, float]:
    """The lag of a trace's first tap and the step to the next, in ms."""
    step = 1000 / trace.snapshot.samplerate
    return trace.snapshot.ir_offset_samples * step, step


class ImpulseView(View):
    title, tab, key = "Impulse response", "Impulse", "1"
    tip = (
        "The filter's coefficients or, once the run has ended, its result. "
        "Shading shows the groups that can be told from zero."
    )

    def __init__(self, gate: NumberField) -> None:
        self.plot = Plot("Amplitude", Axis("ms"))
        super().__init__(self.plot)
        self.scale = choice("Coefficients as they are, or in dB", [("Linear", False), ("dB", True)])
        self.scale.currentIndexChanged.connect(self._rescale)
        self.truth = QCheckBox("True path")
        self.truth.setToolTip("Draw the true path where it is known: in the demo and the examples")
        self.truth.setChecked(True)
        self.truth.toggled.connect(self.invalidate)
        self.result = QCheckBox("Result")
        self.result.setToolTip("Draw the last steady path, which the figures and exports are about")
        self.result.toggled.connect(self.invalidate)
        self.options = {"result": self.result, "truth": self.truth, "scale": self.scale}
        self.gate, self.tools, self._direct_ms = gate, [gate], 0.0
        pens = {"pen": pg.mkPen(theme.ACCENT), "hoverPen": pg.mkPen(theme.TEXT, width=2)}
        self.gate_edge = self.plot.add(pg.InfiniteLine(movable=True, **pens), z=60)
        self.gate_edge.setCursor(Qt.CursorShape.SizeHorCursor)
        self.gate_edge.sigDragged.connect(self._drag_gate)
        self.gate_edge.hide()
        self.plot.follow((0, 256), (-1, 1))

    @property
    def in_db(self) -> bool:
        return bool(self.scale.currentData())

    def switch_scale(self) -> None:
        select(self.scale, not self.in_db)

    def offers(self, control: QWidget, scene: Scene) -> bool:
        if control is self.gate:
            return self.gate.value is not None
        return control is not self.truth or scene.truth is not None

    def depends_on(self, scene: Scene) -> Hashable:
        keys = tuple(trace.key for trace in scene.overlaid)
        return keys, id(scene.truth), scene.analysed, self.gate.value

    def draw(self, scene: Scene) -> Legend:
        chosen = scene.chosen if scene.run_shown else None
        paths = [trace.shown for trace in scene.overlaid if trace.is_path]
        # A sum would hide its parts.
        traces = [each for each in sorted(paths, key=lambda t: not t.parts) if each.taps.any()]
        legend = [(trace.name, trace.colour) for trace in reversed(paths)]
        self.result.setEnabled(chosen is not None and chosen.shown is not chosen)
        overlaid = self.result.isEnabled() and self.result.isChecked()
        results = [chosen] if chosen and overlaid and chosen.taps.any() else []
        starts = [(*lags(trace), len(trace.taps)) for trace in traces + results]
        if starts:
            ends = [first + step * length for first, step, length in starts]
            self.follow_x((min(first for first, _, _ in starts), max(ends)))
        else:
            self.say(NO_PATH)
        drawn = [
            self._draw_taps(*lags(trace), trace.taps, trace.colour, trace.role) for trace in traces
        ]
        for trace in results:
            drawn.append(self._draw_taps(*lags(trace), trace.taps, theme.RESULT, "result"))
            legend.append(("Result", theme.RESULT))
        if chosen and scene.truth and starts and self.truth.isChecked():
            step = lags(chosen)[1]
            taps = scene.truth.path[chosen.mic - 1, chosen.reference - 1]
            first = scene.truth.ir_offset_samples * step
            drawn.append(self._draw_taps(first, step, taps, theme.TRUTH, "truth"))
            legend.append(("True path", theme.TRUTH))
        if span := extent(drawn):
            if self.in_db:
                self.plot.hang(span[1] + LABEL_ROOM_DB, DEPTH_DB + LABEL_ROOM_DB)
            else:
                self.plot.hold((min(span[0], 0), max(span[1], 0)))
        found = chosen.shown if chosen and chosen.shown in traces else None
        groups = self._active_groups(found) if found else []
        self.plot.bands.set(groups + self._gated(scene.subject))
        marked = results[0] if results else found
        self.plot.marks.set(self._marks(marked, scene) if marked else [])
        return [*legend, ("Active groups", theme.SHADE)] if groups else legend

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        subject = self.scene.subject
        return "   ".join((subject and self._values(subject.shown, x)) or [f"{x:.2f} ms"])

    def readings(self, x: float) -> Iterator[Reading]:
        for trace in reversed(self.scene.overlaid):
            if trace.is_path and (values := self._values(trace.shown, x)):
                yield Reading(trace.name, trace.colour, values)

    def _values(self, trace: Trace, lag_ms: float) -> list[str]:
        if (tap := self._peak_near(trace, lag_ms, SNAP_PIXELS)) is None:
            return []
        first, step = lags(trace)
        value = float(trace.taps[tap])
        texts, level_db = [f"{first + tap * step:z.2f} ms", f"{value:+z.3g}"], decibels(value**2)
        return [*texts, f"{level_db:z.1f} dB"] if level_db > SILENT_DB else texts

    def _gated(self, trace: Trace | None) -> list[Band]:
        """Put the gate's edge on this path, and shade what it lets through."""
        gate_ms = self.gate.value if trace and trace.shown.taps.any() else None
        self.gate_edge.setVisible(gate_ms is not None)
        if trace is None or gate_ms is None:
            return []
        self._direct_ms = direct_ms(single(*trace.shown.path))
        if not self.gate_edge.moving:
            self.gate_edge.setPos(self._direct_ms + gate_ms)
        return [Band(self._direct_ms, self._direct_ms + gate_ms, theme.ACCENT, 0.14)]

    def _drag_gate(self) -> None:
        self.gate.set(max(round(self.gate_edge.value() - self._direct_ms, 1), MIN_GATE_MS))

    def _rescale(self) -> None:
        self.plot.set_y_title("Level, dB" if self.in_db else "Amplitude")
        self.plot.follow(y=(-DEPTH_DB, 0) if self.in_db else (-1, 1))
        self.invalidate()

    def _draw_taps(self, first: float, step: float, taps: Floats, colour: str, role: str) -> Floats:
        """Draw one path and return its heights."""
        pixels = DB_BIN_WIDTH * self.devicePixelRatioF() if self.in_db else 1
        x, low, high = reduced(self.plot, first, step, taps, pixels)
        opacity = OPACITIES.get(role, 1.0)
        if not len(x):
            return x
        if self.in_db:
            peaks_db = decibels(np.square(np.maximum(-low, high), dtype=float))
            self.plot.curve(x, peaks_db, colour, opacity, filled=role == "chosen")
            return peaks_db
        if role in ("truth", "result") and (low != high).any():
            # Only an outline, which leaves the learned path beneath it visible.
            self.plot.curve(x, low, colour, opacity)
            self.plot.curve(x, high, colour, opacity)
        else:
            self.plot.curve(*zigzag(x, low, high), colour, opacity)
        if role == "chosen" and columns(self.plot, step) >= STEM_PIXELS:
            stems = np.repeat(x, 2), np.column_stack([np.zeros_like(high), high]).ravel()
            self.plot.curve(*stems, colour, bold=True, joined=np.arange(2 * len(x)) % 2 == 0)
        return np.concatenate([low, high])

    def _active_groups(self, trace: Trace) -> list[Band]:
        first, step = lags(trace)
        first, step = first - step / 2, step * trace.snapshot.group_size
        active = trace.snapshot.active_groups[trace.mic - 1, trace.reference - 1]
        x, _, lit = reduced(self.plot, first + step / 2, step, active.astype(np.float32))
        if not len(x):
            return []
        half = (x[-1] - x[0]) / (len(x) - 1) / 2 if len(x) > 1 else step / 2
        edges = np.flatnonzero(np.diff(lit, prepend=0, append=0)).reshape(-1, 2)
        return [Band(x[on] - half, x[off - 1] + half, theme.SHADE, 0.16) for on, off in edges]

    def _marks(self, trace: Trace, scene: Scene) -> list[Mark]:
        """Rings on each echo's largest tap and on the strongest reflections."""
        found = scene.reading.reflections if scene.reading else ()
        strongest = sorted(found, key=lambda each: -each.level_db)[:MARKED_REFLECTIONS]
        # From the right, so that stacked labels leave each other's lines clear.
        texts = [
            (each.lag_ms, f"+{each.after_ms:.1f} ms · {each.extra_m:.2f} m", theme.MUTED)
            for each in sorted(strongest, key=lambda each: -each.lag_ms)
        ]
        mic = trace.snapshot.mics[trace.mic - 1]
        if (delay_ms := mic.delay_ms) is not None:
            others = sorted(mic.echoes_ms, key=lambda each: abs(each - delay_ms))[1:]
            texts[:0] = [(each, f"Echo {each:z.2f} ms", theme.TEXT) for each in others]
            texts.insert(0, (delay_ms, f"Delay {delay_ms:z.2f} ms", theme.TEXT))
        marks = []
        for lag_ms, text, colour in texts:
            if (tap := self._peak_near(trace, lag_ms, 0)) is not None:
                value = float(trace.taps[tap])
                height = decibels(value**2) if self.in_db else value
                marks.append(Mark(lag_ms, text, colour, height, below=not self.in_db and value < 0))
        return marks

    def _peak_near(self, trace: Trace, lag_ms: float, pixels: int) -> int | None:
        first, step = lags(trace)
        left, right = self.plot.x_span
        centre = round((lag_ms - first) / step)
        if not 0 <= centre < len(trace.taps):
            return None
        reach = int(pixels * (right - left) / self.plot.box.width() / step) if pixels else 1
        start = max(centre - reach, 0)
        return start + int(np.abs(trace.taps[start : centre + reach + 1]).argmax())
