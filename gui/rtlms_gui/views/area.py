"""All the views: those of the path above, and those against time below."""

from PyQt5.QtCore import Qt, pyqtSignal
from PyQt5.QtWidgets import QSplitter

from rtlms.reports.wording import clock
from rtlms_gui.model.memory import Memory
from rtlms_gui.model.scene import Scene
from rtlms_gui.views.decay import DecayView
from rtlms_gui.views.frequency import FrequencyView
from rtlms_gui.views.impulse import ImpulseView
from rtlms_gui.views.pane import Pane
from rtlms_gui.views.timeline import AdaptationView, LevelsView, WaveformView
from rtlms_gui.views.waterfall import WaterfallView
from rtlms_gui.widgets import button, choice, remember, select

SPANS = (("50 ms", 0.05), ("1 s", 1), ("10 s", 10), ("30 s", 30), ("2 min", 120), ("10 min", 600))
STREAM_SPAN_S = 30


class ViewArea(QSplitter):
    #: The time that the user clicked, or None to go back to the present.
    inspected = pyqtSignal(object)

    def __init__(self, memory: Memory) -> None:
        super().__init__(Qt.Orientation.Vertical)
        self.span = choice(
            "How much time the timeline and the waterfall show",
            [*((f"Last {name}", span_s) for name, span_s in SPANS), ("Whole run", None)],
            STREAM_SPAN_S,
        )
        self._finite = False
        self.back = button("", "Leave the clicked moment and show the latest path (Esc)")
        self.back.setObjectName("primary")
        self.back.hide()

        self.impulse, self.frequency = ImpulseView(), FrequencyView()
        self.decay, self.waterfall = DecayView(), WaterfallView()
        self.levels, self.waveform, self.adaptation = LevelsView(), WaveformView(), AdaptationView()
        upper = [self.impulse, self.frequency, self.decay, self.waterfall]
        self.top = Pane("upper", upper, [], memory)
        timelines = (self.levels, self.waveform, self.adaptation)
        self.bottom = Pane("lower", [*timelines], [self.back, self.span], memory)
        for pane, stretch in ((self.top, 4), (self.bottom, 3)):
            self.addWidget(pane)
            self.setStretchFactor(self.count() - 1, stretch)
        self.setSizes([320, 240])
        self.setChildrenCollapsible(False)
        remember(memory, "layout/plots", self)

        for view in timelines:
            view.clicked.connect(self.inspected.emit)
        self.back.clicked.connect(lambda: self.inspected.emit(None))
        self.span.currentIndexChanged.connect(self.bottom.fit)

    def begin(self, finite: bool) -> None:
        """Get ready for another run. One with an end is shown whole."""
        if finite != self._finite:
            self._finite = finite
            select(self.span, None if finite else STREAM_SPAN_S)
        self.fit()

    def fit(self) -> None:
        self.top.fit()
        self.bottom.fit()

    def show_scene(self, scene: Scene) -> None:
        self.back.setVisible(scene.inspected_s is not None)
        if scene.inspected_s is not None:
            self.back.setText(f"At {clock(scene.inspected_s, 1)} · back to latest")
        if self.isVisible():
            self.top.view.show_scene(scene)
            self.bottom.view.show_scene(scene)
