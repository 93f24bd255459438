"""Magnitude and phase against frequency."""

import math

import numpy as np

from rtlms.analysis.response import LOWEST_HZ, Response
from rtlms.arrays import Floats
from rtlms_gui import theme
from rtlms_gui.model.analyst import Needs
from rtlms_gui.model.scene import Scene, Trace
from rtlms_gui.views.axes import FrequencyAxis, PhaseAxis
from rtlms_gui.views.impulse import NO_PATH
from rtlms_gui.views.plot import Plot
from rtlms_gui.views.view import Legend, View, extent, nearest
from rtlms_gui.widgets import choice

FRACTIONS = (1, 3, 6, 12, 24, 48)
DEPTH_DB = 60
UNTRUSTED_OPACITY = 0.35


class FrequencyView(View):
    title = "Frequency response"
    tip = "Magnitude, and phase without the delay. Both fade where they can't be trusted."

    def __init__(self) -> None:
        self.magnitude = Plot("Magnitude, dB", FrequencyAxis(None))
        self.phase = Plot("Phase, °", FrequencyAxis(""), PhaseAxis("", "left"))
        super().__init__(self.magnitude, self.phase)
        self.body.setStretchFactor(self.magnitude.widget, 3)
        self.body.setStretchFactor(self.phase.widget, 2)
        smoothings = [(f"1/{each} octave", each) for each in FRACTIONS] + [("No smoothing", None)]
        self.smoothing = choice("Fractional-octave smoothing", smoothings, 6)
        self.options = {"smoothing": self.smoothing}
        for plot in self.plots:
            plot.box.setLimits(xMin=0, xMax=6, minXRange=0.01)
        self.follow_x((math.log10(LOWEST_HZ), math.log10(24_000)))
        self.magnitude.follow(y=(-DEPTH_DB, 0))
        self.phase.follow(y=(-215, 215))

    @property
    def needs(self) -> Needs:
        return Needs(response=True, fraction=self.smoothing.currentData())

    def draw(self, scene: Scene) -> Legend:
        responses = [(each.trace, each.response) for each in scene.analysed if each.response]
        for trace, response in responses:
            self._draw(self.magnitude, trace, response, response.magnitude_db, math.inf)
            self._draw(self.phase, trace, response, response.phase_deg, 180)
        if not responses:
            if not any(trace.shown.taps.any() for trace in scene.traces):
                self.say(NO_PATH)
            return []
        top_hz = max(trace.snapshot.samplerate for trace, _ in responses) / 2
        self.follow_x((math.log10(LOWEST_HZ), math.log10(top_hz)))
        trusted = extent(each.magnitude_db[each.trusted] for _, each in responses)
        if span := trusted or extent(each.magnitude_db for _, each in responses):
            self.magnitude.hang(span[1], DEPTH_DB)
        legend = [(trace.name, trace.colour) for trace, _ in reversed(responses)]
        return [*legend, ("Faded: not trusted", theme.LINE)]

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        analysis = self.scene.analysis
        if analysis is None or (response := analysis.response) is None:
            return f"{10**x:.0f} Hz"
        point = nearest(np.log10(response.hz), x)
        return (
            f"{response.hz[point]:.0f} Hz   {response.magnitude_db[point]:.1f} dB   "
            f"{response.phase_deg[point]:+.0f}°   trust {response.trust[point]:.0%}"
        )

    @staticmethod
    def _draw(plot: Plot, trace: Trace, response: Response, values: Floats, jump: float) -> None:
        """The whole curve faded and its trusted stretches over it, both broken where it wraps.

        Of the microphones in the background, only the trusted stretches are drawn.
        """
        wraps = np.flatnonzero(np.abs(np.diff(values)) > jump) + 1
        x = np.log10(response.hz)
        x = np.insert(x, wraps, x[wraps])
        layers = [(values, UNTRUSTED_OPACITY), (np.where(response.trusted, values, np.nan), 1.0)]
        for shown, opacity in layers[trace.role == "other" :]:
            bold = opacity == 1 and trace.role != "other"
            y = np.insert(shown, wraps, np.nan)
            plot.curve(x, y, trace.colour, opacity * trace.opacity, bold=bold)
