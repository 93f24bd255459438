"""The controls of the demo: a simulated room, or one of the first paper's systems."""

from collections.abc import Callable, Mapping
from typing import Any

from PyQt5.QtCore import Qt, pyqtSignal
from PyQt5.QtWidgets import QCheckBox, QSlider, QWidget

from rtlms.settings import DEMO_SAMPLERATE, Settings
from rtlms.sources.simulated import paper
from rtlms.sources.simulated import source as room
from rtlms.sources.source import Source
from rtlms_gui.widgets import button, choice, column, form, holder, label, row, select_or_add

#: The places, in decimetres, that the button sends the microphone to in turn.
TOUR = (10, 20, 6, 15)
NOISE_RANGE_DB = (-100, -25)
PAPER_SETTINGS = {"tail_ms": paper.TAIL_MS, "delay_ms": 0.0, "group_size": paper.GROUP_SIZE}


def _slider(tip: str, low: int, high: int, value: int) -> QSlider:
    slider = QSlider(Qt.Orientation.Horizontal)
    slider.setRange(low, high)
    slider.setValue(value)
    slider.setPageStep(5)
    slider.setToolTip(tip)
    return slider


class DemoPage(QWidget):
    #: The room has made way for the paper's systems, or they for it. That takes a new stream.
    rebuilt = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.samplerate = DEMO_SAMPLERATE
        self._source: room.SimulatedRoom | paper.PaperSystem | None = None
        self.system = choice(
            "A living room, or one of the systems of 35 taps in Jin et al. (2018)",
            [("Room", None), *((f"Paper: {name}", name) for name in paper.SYSTEMS)],
        )
        self.signal = choice("What the simulated loudspeaker plays")
        self.mics = choice("How many microphones the room has", [(str(n), n) for n in (1, 2, 4, 8)])
        self.noise = _slider("The microphone's own noise", *NOISE_RANGE_DB, round(room.NOISE_DB))
        reach = round(10 * room.MIN_DISTANCE_M), round(10 * room.MAX_DISTANCE_M)
        self.distance = _slider("How far the microphone is from the loudspeaker", *reach, TOUR[0])
        # The microphone moves once, when the handle is let go.
        self.distance.setTracking(False)
        self._decibels, self._metres = label("", "note"), label("", "note")
        for value in (self._decibels, self._metres):
            value.setFixedWidth(40)
            value.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.move_mic = button("Move the microphone", "Put the microphone somewhere else")
        self.talker = QCheckBox("Someone is talking")
        self.talker.setToolTip("Add a voice in the room. It should stay in the residual.")
        self._note = label("", "note", wrap=True)
        noise, distance = (
            holder(row(*parts, spacing=2))
            for parts in ((self.noise, self._decibels), (self.distance, self._metres))
        )
        fields = form(("System", self.system), ("Signal", self.signal), ("Noise", noise))
        placing = form(("Mics", self.mics), ("Distance", distance))
        self._room_rows = holder(column(placing, self.move_mic, row(self.talker)))
        self.setLayout(column(fields, self._room_rows, self._note, spacing=5))
        self._in_paper = False
        self._furnish_for_system()
        self.distance.sliderMoved.connect(self._show_distance)
        self.system.currentIndexChanged.connect(self._system_chosen)
        self.move_mic.clicked.connect(self._tour)
        for changed in (
            self.distance.valueChanged,
            self.noise.valueChanged,
            self.talker.toggled,
            self.signal.currentIndexChanged,
        ):
            changed.connect(self._steer)
        self._steer()

    @property
    def suited(self) -> Mapping[str, Any]:
        """The filter's settings that go with the chosen system."""
        return PAPER_SETTINGS if self._in_paper else {}

    def furnish(self, samplerate: int, mics: int) -> None:
        self.samplerate = samplerate
        select_or_add(self.mics, str(mics), mics)

    def opener(self, settings: Settings) -> Callable[[], Source]:
        source = self._source = (
            paper.PaperSystem(self.system.currentData())
            if self._in_paper
            else room.SimulatedRoom(self.samplerate, self.mics.currentData())
        )
        self._steer()
        return lambda: source

    def set_running(self, running: bool) -> None:
        self.mics.setEnabled(not running)

    def _system_chosen(self) -> None:
        if (self.system.currentData() is not None) == self._in_paper:
            self._steer()
            return
        self._in_paper, self._source = not self._in_paper, None
        self._furnish_for_system()
        self.rebuilt.emit()

    def _furnish_for_system(self) -> None:
        self.signal.clear()
        for name in paper.INPUT_VARS if self._in_paper else room.SIGNALS:
            self.signal.addItem(name.capitalize(), name)
        self.noise.setValue(round(paper.NOISE_DB if self._in_paper else room.NOISE_DB))
        self._room_rows.setVisible(not self._in_paper)
        self._note.setText(
            "A tap is 1 ms here. Compare two filters under Misalignment, then change the system."
            if self._in_paper
            else "Move the microphone: ERLE falls, and the path is learned anew. "
            "Add a talker: the path holds."
        )

    def _tour(self) -> None:
        here = self.distance.value()
        self.distance.setValue(TOUR[(TOUR.index(here) + 1) % len(TOUR) if here in TOUR else 0])

    def _show_distance(self, decimetres: int) -> None:
        self._metres.setText(f"{decimetres / 10:.1f} m")

    def _steer(self) -> None:
        self._show_distance(self.distance.value())
        self._decibels.setText(f"{self.noise.value()} dB")
        if (source := self._source) is None:
            return
        source.noise_db = self.noise.value()
        if source.signal != self.signal.currentData():
            source.signal = self.signal.currentData()
        if isinstance(source, paper.PaperSystem):
            source.system = self.system.currentData()
        else:
            source.distance_m, source.talker = self.distance.value() / 10, self.talker.isChecked()
