"""Magnitude against frequency, over phase or group delay."""

import math
from collections.abc import Hashable, Iterator

import numpy as np
from numpy.typing import NDArray
from PyQt5.QtWidgets import QWidget

from rtlms.analysis.overlay import referred
from rtlms.analysis.response import LOWEST_HZ, Response
from rtlms.arrays import Floats
from rtlms.settings import MAX_STATED_DELAY_MS
from rtlms_gui import theme
from rtlms_gui.fields import NumberField
from rtlms_gui.model.analyst import Needs
from rtlms_gui.model.scene import Analysis, Scene, Trace
from rtlms_gui.views.axes import LABEL_PIXELS, FrequencyAxis, PhaseAxis
from rtlms_gui.views.cursor import Reading
from rtlms_gui.views.curves import Curve
from rtlms_gui.views.impulse import NO_PATH
from rtlms_gui.views.plot import Plot
from rtlms_gui.views.view import Legend, View, extent, nearest
from rtlms_gui.widgets import choice

FRACTIONS = (1, 3, 6, 12, 24, 48)
DEPTH_DB = 60
UNTRUSTED_OPACITY = 0.35
LOWER_PLOTS = (
    ("Phase", "phase"),
    ("Own phase", "own"),
    ("Group delay", "delay"),
    ("No phase", "none"),
)
#: A phase that turns by more than this from one point to the next would draw a false curve.
MAX_TURN_DEG = 90
#: A stored trace sets the time reference if its peak is so many times the chosen path's.
SHARPER = 2
#: The group delay's axis fits all but this share at each end, which the notches take.
DELAY_OUTLIERS = 0.02


class Line:
    """One trace's curves, which are kept for as long as its analysis is."""

    def __init__(self, analysis: Analysis, response: Response, mode: str, zero_ms: float) -> None:
        self.trace, self.response = analysis.trace, response
        self._x = np.log10(response.hz)
        #: The phase or the group delay.
        self.lower, shown = response.phase_deg, response.phase_deg
        if mode == "delay":
            delays = analysis.group_delay_ms
            shown = self.lower = (
                np.full(len(self._x), np.nan) if delays is None else delays - zero_ms
            )
        elif mode != "own":
            # In a quotient, the reference that its parts share cancels.
            zero_ms *= self.trace.is_path
            self.lower = referred(response, zero_ms).phase_deg
            steps_hz = response.hz * (response.hz[-1] / response.hz[-2:][0] - 1)
            turns = 0.36 * steps_hz * abs(response.delay_ms - zero_ms)
            shown = np.where(turns <= MAX_TURN_DEG, self.lower, np.nan)
        unwrapped = None if mode == "delay" else np.abs(shown[1:] - shown[:-1]) <= 180
        self.upper_curves = self._curves(response.magnitude_db, None)
        self.lower_curves = self._curves(shown, unwrapped)

    def point(self, x: float) -> int:
        return nearest(self._x, x)

    def _curves(self, values: Floats, joined: NDArray[np.bool_] | None) -> list[Curve]:
        """The whole curve faded, and its trusted stretches over it.

        Of the microphones in the background, only the trusted stretches are drawn.
        """
        x, trace, behind = self._x, self.trace, self.trace.role == "other"
        trusted = np.where(self.response.trusted, values, np.nan)
        solid = Curve(x, trusted, trace.colour, trace.opacity, bold=not behind, joined=joined)
        if behind:
            return [solid]
        return [Curve(x, values, trace.colour, UNTRUSTED_OPACITY, joined=joined), solid]


class FrequencyView(View):
    title, tab, key = "Frequency response", "Frequency", "2"
    tip = "Magnitude, and phase or group delay. They fade where they can't be trusted."
    wish = 1.7

    def __init__(self, gate: NumberField) -> None:
        self.magnitude = Plot("Magnitude, dB", FrequencyAxis(None))
        self.phase = Plot("Phase, °", FrequencyAxis(""), PhaseAxis("", "left"))
        self.delay = Plot("Delay, ms", FrequencyAxis(""))
        super().__init__(self.magnitude, self.phase, self.delay)
        self.body.setStretchFactor(self.magnitude.widget, 7)
        for plot in (self.phase, self.delay):
            self.body.setStretchFactor(plot.widget, 4)
            plot.widget.setMinimumHeight(76)
        smoothings = [(f"1/{each} oct", each) for each in FRACTIONS] + [("None", None)]
        self.smoothing = choice("Fractional-octave smoothing", smoothings, 6)
        self.below = choice(
            "Phase: of all traces from one time reference, so that they can be compared.\n"
            "Own phase: each without its own delay. Group delay: after the time reference.",
            LOWER_PLOTS,
        )
        self.gate = gate
        self.reference = NumberField(
            "Time ref",
            "The lag, in ms, that is taken out of every trace's phase and group delay.\n"
            "Leave it empty for the direct sound of the chosen path, or of a sharper stored one.",
            "auto",
            (-MAX_STATED_DELAY_MS, MAX_STATED_DELAY_MS),
        )
        self.options = {"lower_plot": self.below, "smoothing": self.smoothing}
        self.tools = [self.reference, gate]
        #: The lag that the phase and the group delay count from.
        self.reference_ms = 0.0
        self._made: dict[Analysis, Line] = {}
        self._look: object = None
        for plot in self.plots:
            plot.box.setLimits(xMin=0, xMax=6, minXRange=0.01)
        self.follow_x((math.log10(LOWEST_HZ), math.log10(24_000)))
        self.magnitude.follow(y=(-DEPTH_DB, 0))
        self.delay.follow(y=(-5, 20))
        self.below.currentIndexChanged.connect(self._arrange)
        self._arrange()

    @property
    def needs(self) -> Needs:
        return Needs(
            response=True,
            fraction=self.smoothing.currentData(),
            gate_ms=self.gate.value,
            group_delay=self.below.currentData() == "delay",
        )

    def offers(self, control: QWidget, scene: Scene) -> bool:
        if control is not self.reference:
            return True
        needed = len(scene.traces) > 1 or self.reference.value is not None
        return self.below.currentData() == "delay" or (
            self.below.currentData() == "phase" and needed
        )

    def depends_on(self, scene: Scene) -> Hashable:
        return scene.analysed, self.reference.value

    def draw(self, scene: Scene) -> Legend:
        lines = self._lay_over(scene)
        lower = self.delay if self.below.currentData() == "delay" else self.phase
        for line in lines:
            self.magnitude.drawn += line.upper_curves
            lower.drawn += line.lower_curves
        height = max(self.phase.box.height(), 4 * LABEL_PIXELS)
        edge = 180 * height / (height - 2 * LABEL_PIXELS - 2)
        self.phase.follow(y=(-edge, edge))
        if not lines:
            if not any(trace.shown.taps.any() for trace in scene.overlaid):
                self.say(NO_PATH)
            return []
        top_hz = max(line.trace.snapshot.samplerate for line in lines) / 2
        self.follow_x((math.log10(LOWEST_HZ), math.log10(top_hz)))
        trusted = extent(line.response.magnitude_db[line.response.trusted] for line in lines)
        if span := trusted or extent(line.response.magnitude_db for line in lines):
            self.magnitude.hang(span[1], DEPTH_DB)
        if lower is self.delay:
            self._fit_delays()
        legend = [(line.trace.name, line.trace.colour) for line in reversed(lines)]
        return [*legend, ("Faded: not trusted", theme.LINE)]

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        for line in self._lines:
            if line.trace.role == "chosen" or len(self._lines) == 1:
                point = line.point(x)
                values = "   ".join(self._values(line, point))
                trust = line.response.trust[point]
                return f"{line.response.hz[point]:.0f} Hz   {values}   trust {trust:.0%}"
        within = (each for each in self._lines if 10**x <= each.response.hz[-1])
        return f"{next((each.response.hz[each.point(x)] for each in within), 10**x):.0f} Hz"

    def readings(self, x: float) -> Iterator[Reading]:
        for line in reversed(self._lines):
            if 10**x <= line.trace.snapshot.samplerate / 2:
                point = line.point(x)
                values, trusted = self._values(line, point), line.response.trusted[point]
                yield Reading(line.trace.name, line.trace.colour, values, trusted)

    def _values(self, line: Line, point: int) -> list[str]:
        texts, mode = [f"{line.response.magnitude_db[point]:z.1f} dB"], self.below.currentData()
        if np.isfinite(value := line.lower[point]):
            texts.append(f"{value:+z.2f} ms" if mode == "delay" else f"{value:+z.0f}°")
        return texts

    def _arrange(self) -> None:
        mode = self.below.currentData()
        self.phase.widget.setVisible(mode in ("phase", "own"))
        self.delay.widget.setVisible(mode == "delay")
        self.magnitude.item.getAxis("bottom").setStyle(showValues=mode == "none")
        self.invalidate()

    def _lay_over(self, scene: Scene) -> list[Line]:
        found = [(each, each.response) for each in scene.analysed if each.response]
        own = [(each.trace, response) for each, response in found if each.trace.role != "combined"]
        if self.reference.value is not None:
            self.reference_ms = self.reference.value
        elif own or found:
            trace, response = max(own or [(found[0][0].trace, found[0][1])], key=_sharpness)
            self.reference_ms = response.delay_ms - trace.moved_ms
            self.reference.suggest(f"{self.reference_ms:z.2f}")
        look = self.below.currentData(), self.reference_ms
        keys = [(analysis, response, *look) for analysis, response in found]
        known = self._made if look == self._look else {}
        self._look, self._made = look, {key[0]: known.get(key[0]) or Line(*key) for key in keys}
        return self._lines

    @property
    def _lines(self) -> list[Line]:
        return [*self._made.values()]

    def _fit_delays(self) -> None:
        left, right = 10 ** np.array(self.delay.x_span)
        shown = [
            line.lower[each.trusted & (each.hz >= left) & (each.hz <= right)]
            for line in self._lines
            if (each := line.response) and line.trace.is_path
        ]
        shares = DELAY_OUTLIERS, 1 - DELAY_OUTLIERS
        self.delay.hold(extent(np.quantile(each, shares) for each in shown if len(each)), least=2)


def _sharpness(found: tuple[Trace, Response]) -> float:
    """A subwoofer's peak is low, and its time says little. A top's is the one to count from."""
    trace = found[0]
    weight = {"chosen": SHARPER, "stored": 1}.get(trace.role, 1e-9)
    return weight * float(np.abs(trace.shown.taps).max()) * trace.snapshot.samplerate
