"""The residual over the microphone's signal."""

import numpy as np

from rtlms.reports.wording import clock
from rtlms_gui import theme
from rtlms_gui.model.history import History
from rtlms_gui.model.scene import Scene, Trace
from rtlms_gui.views.axes import ClockAxis
from rtlms_gui.views.plot import Plot
from rtlms_gui.views.timeline import SoundView
from rtlms_gui.views.view import Legend, extent, reduced, zigzag


class WaveformView(SoundView):
    title, tab, key = "Error waveform", "Waveform", "6"
    tip = "The residual over the microphone's signal. The last seconds zoom in to single samples."

    def __init__(self) -> None:
        self.plot = Plot("Amplitude", ClockAxis(""))
        super().__init__(self.plot)
        self.plot.follow(y=(-1, 1))

    def draw_run(self, scene: Scene, history: History, chosen: Trace) -> Legend:
        looks = {
            "mic": ("Microphone", theme.FAINT),
            "residual": ("Residual", chosen.colour),
            "processed": ("Processed", theme.PROCESSED),
        }
        drawn, legend = [], []
        for kind, (name, colour) in looks.items():
            if sound := self.sound(scene, kind):
                x, y = zigzag(*reduced(self.plot, *sound.waveform(chosen.mic, self.plot.x_span[0])))
                self.plot.curve(x, y, colour, 0.6 if kind == "processed" else 1.0)
                drawn.append(np.abs(y))
                legend.append((name, colour))
        if span := extent(drawn):
            self.plot.hold((-span[1], span[1]))
        if not drawn:
            self.say(history.no_sound)
        return legend

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        texts, (left, right) = [clock(max(x, 0), 3)], plot.x_span
        for kind in ("mic", "residual", "processed"):
            if (sound := self.sound(self.scene, kind)) and self.scene.chosen:
                first, step, values = sound.waveform(self.scene.chosen.mic, left)
                reach = max(round((right - left) / plot.pixels / step), step > 1 / sound.samplerate)
                if 0 <= (index := round((x - first) / step)) < len(values):
                    near = values[max(index - reach, 0) : index + reach + 1]
                    texts.append(f"{kind} {near[np.abs(near).argmax()]:+.3g}")
        return "   ".join(texts)
