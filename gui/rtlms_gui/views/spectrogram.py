"""Spectrograms of the microphone, the residual and the user's processed signal, on one scale."""

import math
from collections.abc import Iterator

import numpy as np
import pyqtgraph as pg
from PyQt5.QtCore import QRectF

from rtlms.analysis.spectrogram import BANDS, hertz, mel
from rtlms.arrays import Floats
from rtlms_gui import theme
from rtlms_gui.model.history import History
from rtlms_gui.model.scene import Scene, Trace
from rtlms_gui.model.sound import FLOOR_DB, STEP_DB, Sound
from rtlms_gui.views.axes import ClockAxis, MelAxis
from rtlms_gui.views.cursor import Reading
from rtlms_gui.views.plot import Plot
from rtlms_gui.views.shades import SHADES, shade_legend
from rtlms_gui.views.timeline import SoundView
from rtlms_gui.views.view import Legend, columns

SIGNALS = {"mic": "Mic", "residual": "Residual", "processed": "Processed"}
DEPTH_DB = 80


class SpectrogramView(SoundView):
    title, tab, key = "Spectrogram", "Spectrogram", "8"
    tip = "What the microphone hears and what is left of it, against time and pitch."
    wish = 1.5
    #: Shading would falsify the colours.
    shaded = False
    unmarked = (*SoundView.unmarked, "double_talk")

    def __init__(self) -> None:
        self.pictures = {
            kind: Plot(name, ClockAxis(None), MelAxis("", "left")) for kind, name in SIGNALS.items()
        }
        super().__init__(*self.pictures.values(), lanes=True)
        self.images = {
            kind: plot.add(pg.ImageItem(axisOrder="row-major"), z=-100)
            for kind, plot in self.pictures.items()
        }
        for plot in self.pictures.values():
            plot.follow(y=(0, float(mel(8000.0))))
            for side in ("left", "bottom"):
                plot.item.getAxis(side).setGrid(False)
        self._top_db = -math.inf
        self._pitch = 0.0
        self._arrange(False)

    def draw_run(self, scene: Scene, history: History, chosen: Trace) -> Legend:
        self._arrange(scene.audit is not None)
        top = float(mel(history.samplerate / 2))
        parts = {
            kind: part
            for kind in SIGNALS
            if (sound := self.sound(scene, kind)) and (part := self._visible(sound, chosen.mic))
        }
        for kind, image in self.images.items():
            image.setVisible(kind in parts)
            self.pictures[kind].follow(y=(0, top))
        if "mic" not in parts:
            self.say(history.no_sound)
        if not parts:
            return []
        peak_db = FLOOR_DB + STEP_DB * max(int(codes.max()) for _, _, codes in parts.values())
        if not 0 <= self._top_db - peak_db <= 20:
            self._top_db = 10 * math.ceil(peak_db / 10)
        share = 1 + (FLOOR_DB + STEP_DB * np.arange(256) - self._top_db) / DEPTH_DB
        table = SHADES[(255 * share.clip(0, 1)).astype(int)]
        for kind, (start_s, end_s, codes) in parts.items():
            self.images[kind].setImage(codes, lut=table, levels=None, autoLevels=False)
            self.images[kind].setRect(QRectF(start_s, 0, end_s - start_s, top))
        return shade_legend(self._top_db, DEPTH_DB)

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        self._pitch = math.nan if plot is self.lanes else y
        pitch = [] if plot is self.lanes else [f"{hertz(y):.0f} Hz"]
        return "   ".join([self.values_at(x), *pitch])

    def readings(self, x: float) -> Iterator[Reading]:
        for kind, name in SIGNALS.items():
            if (sound := self.sound(self.scene, kind)) and (chosen := self.scene.chosen):
                first_s, step_s, codes = sound.spectrogram(chosen.mic)
                band, column = (
                    BANDS * self._pitch / mel(sound.samplerate / 2),
                    (x - first_s) / step_s,
                )
                if 0 <= band < BANDS and 0 <= column < codes.shape[1]:
                    level_db = FLOOR_DB + STEP_DB * codes[int(band), int(column)]
                    yield Reading(name, theme.MUTED, [f"{level_db:.0f} dB"])

    def _arrange(self, processed: bool) -> None:
        """The lowest picture has the clock."""
        if self.pictures["processed"].widget.isHidden() == processed:
            self.pictures["processed"].widget.setVisible(processed)
            for kind, plot in self.pictures.items():
                lowest = kind == ("processed" if processed else "residual")
                plot.item.getAxis("bottom").setStyle(showValues=lowest)
                self.body.setStretchFactor(plot.widget, 12 if lowest else 10)

    def _visible(self, sound: Sound, mic: int) -> tuple[float, float, Floats] | None:
        """The start, the end and the columns in view. A pixel shows the loudest under it."""
        plot = self.plots[0]
        first_s, step_s, codes = sound.spectrogram(mic)
        left, right = ((edge - first_s) / step_s for edge in plot.x_span)
        start, stop = max(math.floor(left), 0), min(math.ceil(right), codes.shape[1])
        if start >= stop:
            return None
        # Whole runs that start at fixed columns, so that the picture does not shimmer as it moves.
        run = max((stop - start) // max(columns(plot, (stop - start) * step_s), 1), 1)
        start -= (start + round(first_s / step_s)) % run if start >= run else 0
        stop -= (stop - start) % run
        picture = codes[:, start:stop].reshape(BANDS, -1, run)
        peaks = (
            picture.max(axis=2) if run > 16 else np.maximum.reduce([*np.moveaxis(picture, 2, 0)])
        )
        return first_s + start * step_s, first_s + stop * step_s, peaks
