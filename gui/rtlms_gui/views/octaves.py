"""The room figures by octave: one of them for every trace, over a table of all for one trace."""

from collections.abc import Hashable, Iterator, Mapping

import numpy as np
from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QGridLayout, QLabel, QWidget

from rtlms.analysis.octaves import NOMINAL_HZ, ROOM_FIGURES, RoomFigures
from rtlms.reports.wording import FIGURE_WORDS, figure_text
from rtlms_gui.model.analyst import Needs
from rtlms_gui.model.scene import Scene, Trace
from rtlms_gui.model.wording import in_window_terms
from rtlms_gui.views.axes import OctaveAxis
from rtlms_gui.views.cursor import Reading
from rtlms_gui.views.impulse import NO_PATH
from rtlms_gui.views.plot import AXIS_WIDTH, MARGINS, Plot
from rtlms_gui.views.view import Legend, View, extent
from rtlms_gui.widgets import UNKNOWN, choice, label, plain_tip, yielding

#: By the end of a figure's key: its unit, and the least height that its axis spans.
SCALES = {"s": (", s", 0.2), "db": (", dB", 6.0), "d50": ("", 0.2)}
#: A figure's bar takes this share of its octave.
BAR = 0.7


class OctaveTable(QWidget):
    """Its columns stand under the plot's octaves. A dash's tooltip says why it is withheld."""

    def __init__(self) -> None:
        super().__init__()
        self.cells: dict[tuple[str, int], QLabel] = {}
        grid = QGridLayout(self)
        grid.setContentsMargins(MARGINS[0], 0, MARGINS[2], 6)
        grid.setSpacing(0)
        for row, key in enumerate(ROOM_FIGURES):
            name = label(FIGURE_WORDS[key][0], "heading")
            name.setFixedSize(AXIS_WIDTH, 17)
            name.setIndent(8)
            grid.addWidget(name, row, 0)
            for column, hz in enumerate(NOMINAL_HZ, 1):
                self.cells[key, hz] = cell = label(style="stripe" if row % 2 else "")
                cell.setAlignment(Qt.AlignmentFlag.AlignCenter)
                yielding(cell)
                grid.addWidget(cell, row, column)
                grid.setColumnStretch(column, 1)
        self._shown: Mapping[int, RoomFigures] | None = None

    def show_octaves(self, octaves: Mapping[int, RoomFigures]) -> None:
        if octaves == self._shown:
            return
        self._shown = octaves
        for (key, hz), cell in self.cells.items():
            figure = getattr(octaves.get(hz), key, None)
            text = figure and figure_text({key: figure.value}, key)
            cell.setText(text or UNKNOWN * bool(figure))
            cell.setEnabled(bool(text))
            cell.setToolTip(
                plain_tip(in_window_terms(figure.reason)) if figure and not text else ""
            )


class OctavesView(View):
    title, tab, key = "Room figures by octave", "Octaves", "0"
    tip = "Decay times and clarity by octave, after ISO 3382-1."
    handling = "Point at a dash to see why its figure is withheld."
    wish = 1.4

    def __init__(self) -> None:
        self.plot = Plot("", OctaveAxis(""))
        super().__init__(self.plot)
        self.figures = OctaveTable()
        self.body.addWidget(self.figures)
        names = [(FIGURE_WORDS[key][0], key) for key in ROOM_FIGURES]
        self.figure = choice("The figure that is plotted for every trace", names, "t20_s")
        self.options = {"figure": self.figure}
        self.plot.box.setMouseEnabled(x=False)
        self.plot.follow((-0.5, len(NOMINAL_HZ) - 0.5), (0, 1))

    @property
    def needs(self) -> Needs:
        return Needs(octaves=True)

    def depends_on(self, scene: Scene) -> Hashable:
        return scene.analysed, self.figure.currentData()

    def draw(self, scene: Scene) -> Legend:
        key = self.figure.currentData()
        unit, least = SCALES[key.rpartition("_")[2]]
        self.plot.set_y_title(self.figure.currentText() + unit)
        x = (np.arange(len(NOMINAL_HZ))[:, None] + [-BAR / 2, BAR / 2]).ravel()
        drawn: list[np.typing.NDArray[np.float64]] = []
        legend: Legend = []
        for trace, octaves in self._octaves():
            figures = (getattr(octaves.get(hz), key, None) for hz in NOMINAL_HZ)
            drawn.append(np.array([each and each.value for each in figures], float).repeat(2))
            line = x, drawn[-1], trace.colour, trace.opacity
            self.plot.curve(*line, bold=True, joined=np.arange(len(x)) % 2 == 0)
            self.plot.curve(x, drawn[-1], trace.colour, 0.35 * trace.opacity)
            legend.insert(0, (trace.name, trace.colour))
        span, subject = extent(drawn), scene.subject
        self.plot.hold(span, least)
        tabled = next((o for t, o in self._octaves() if subject and t.slot == subject.slot), {})
        self.figures.show_octaves(tabled)
        if span is None and (legend or not scene.overlaid):  # or else they are being worked out
            self.say((1000 in tabled and getattr(tabled[1000], key).reason) or NO_PATH)
        if subject and len(legend) > 1:
            entry = subject.name, subject.colour
            legend = [(f"{subject.name} (in the table)", subject.colour)] + [
                e for e in legend if e != entry
            ]
        return legend

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        return f"{_octave_at(x)} Hz"

    def readings(self, x: float) -> Iterator[Reading]:
        key = self.figure.currentData()
        for trace, octaves in [*self._octaves()][::-1]:
            if figure := getattr(octaves.get(_octave_at(x)), key, None):
                text = figure_text({key: figure.value}, key)
                yield Reading(trace.name, trace.colour, [text or UNKNOWN], text is not None)

    def _octaves(self) -> Iterator[tuple[Trace, Mapping[int, RoomFigures]]]:
        return ((each.trace, each.octaves) for each in self.scene.analysed if each.octaves)


def _octave_at(x: float) -> int:
    return NOMINAL_HZ[min(max(round(x), 0), len(NOMINAL_HZ) - 1)]
