"""The controls of the simulated room."""

from collections.abc import Callable

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QCheckBox, QSlider, QWidget

from rtlms.settings import DEMO_SAMPLERATE, Settings
from rtlms.sources.simulated.source import MAX_DISTANCE_M, MIN_DISTANCE_M, SIGNALS, SimulatedRoom
from rtlms.sources.source import Source
from rtlms_gui.widgets import button, choice, column, form, label, row, select_or_add

#: The places, in decimetres, that the button sends the microphone to in turn.
TOUR = (10, 20, 6, 15)


class DemoPage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.samplerate = DEMO_SAMPLERATE
        self.room: SimulatedRoom | None = None
        self.signal = choice(
            "What the simulated loudspeaker plays", [(name.capitalize(), name) for name in SIGNALS]
        )
        self.mics = choice("How many microphones the room has", [(str(n), n) for n in (1, 2, 4, 8)])
        self.distance = QSlider(Qt.Orientation.Horizontal)
        self.distance.setRange(round(10 * MIN_DISTANCE_M), round(10 * MAX_DISTANCE_M))
        self.distance.setValue(TOUR[0])
        self.distance.setPageStep(5)
        # The microphone moves once, when the handle is let go.
        self.distance.setTracking(False)
        self.distance.setToolTip("How far the microphone is from the loudspeaker")
        self._metres = label()
        self.move_mic = button("Move the microphone", "Put the microphone somewhere else")
        self.talker = QCheckBox("Someone is talking")
        self.talker.setToolTip("Add a voice in the room. It should stay in the residual.")
        note = label(
            "Move the microphone: ERLE falls, and the path is learned anew. "
            "Add a talker: the path holds.",
            "note",
            wrap=True,
        )
        fields = form(("Signal", self.signal), ("Mics", self.mics), ("Distance", self._metres))
        self.setLayout(column(fields, self.distance, self.move_mic, row(self.talker), note))
        self.distance.sliderMoved.connect(self._show_distance)
        self.distance.valueChanged.connect(self._steer)
        self.talker.toggled.connect(self._steer)
        self.signal.currentIndexChanged.connect(self._steer)
        self.move_mic.clicked.connect(self._tour)
        self._steer()

    def furnish(self, samplerate: int, mics: int) -> None:
        self.samplerate = samplerate
        select_or_add(self.mics, str(mics), mics)

    def opener(self, settings: Settings) -> Callable[[], Source]:
        room = self.room = SimulatedRoom(self.samplerate, self.mics.currentData())
        self._steer()
        return lambda: room

    def set_running(self, running: bool) -> None:
        self.mics.setEnabled(not running)

    def _tour(self) -> None:
        here = self.distance.value()
        self.distance.setValue(TOUR[(TOUR.index(here) + 1) % len(TOUR) if here in TOUR else 0])

    def _show_distance(self, decimetres: int) -> None:
        self._metres.setText(f"{decimetres / 10:.1f} m")

    def _steer(self) -> None:
        self._show_distance(self.distance.value())
        if self.room:
            self.room.distance_m = self.distance.value() / 10
            self.room.talker = self.talker.isChecked()
            if self.room.signal != self.signal.currentData():
                self.room.signal = self.signal.currentData()
