"""All the views: those of the path above, and those against time below."""

from PyQt5.QtCore import Qt, pyqtSignal
from PyQt5.QtGui import QShowEvent
from PyQt5.QtWidgets import QSplitter

from rtlms.reports.wording import clock
from rtlms.settings import MAX_TAIL_MS
from rtlms_gui.fields import NumberField
from rtlms_gui.model.memory import Memory
from rtlms_gui.model.scene import Scene
from rtlms_gui.views.adaptation import AdaptationView, MisalignmentView
from rtlms_gui.views.decay import DecayView
from rtlms_gui.views.distortion import DistortionView
from rtlms_gui.views.frequency import FrequencyView
from rtlms_gui.views.impulse import MIN_GATE_MS, ImpulseView
from rtlms_gui.views.levels import LevelsView
from rtlms_gui.views.octaves import OctavesView
from rtlms_gui.views.pane import Pane
from rtlms_gui.views.spectrogram import SpectrogramView
from rtlms_gui.views.view import View
from rtlms_gui.views.waterfall import WaterfallView
from rtlms_gui.views.waveform import WaveformView
from rtlms_gui.widgets import button, choice, remember, select

SPANS = (("50 ms", 0.05), ("1 s", 1), ("10 s", 10), ("30 s", 30), ("2 min", 120), ("10 min", 600))
STREAM_SPAN_S = 30
#: The upper pane's height against the lower one's, for views whose wishes are equal.
HEIGHTS = 1.3
#: The timeline wants this much more with a processed signal.
AUDIT_WISH = 1.4
#: Sizes beyond any screen's are shared out in proportion.
SCALE = 10_000


class ViewArea(QSplitter):
    #: The time that the user clicked, or None to go back to the present.
    inspected = pyqtSignal(object)
    refused = pyqtSignal(str)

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
        self.gate = NumberField(
            "Gate",
            "Leave out of the frequency response what comes this many ms after the direct sound,\n"
            "such as the walls' reflections. Its edge can be dragged on the impulse response.",
            "off",
            (MIN_GATE_MS, MAX_TAIL_MS),
        )

        self.impulse, self.frequency = ImpulseView(self.gate), FrequencyView(self.gate)
        self.decay, self.waterfall = DecayView(), WaterfallView()
        self.levels, self.waveform, self.adaptation = LevelsView(), WaveformView(), AdaptationView()
        self.spectrogram, self.misalignment = SpectrogramView(), MisalignmentView()
        self.octaves, self.distortion = OctavesView(), DistortionView()
        # The shown view is remembered by its place, so new ones come last.
        upper = (
            self.impulse,
            self.frequency,
            self.decay,
            self.waterfall,
            self.octaves,
            self.distortion,
        )
        lower = self.levels, self.waveform, self.adaptation, self.spectrogram, self.misalignment
        self.top = Pane("upper", upper, [], memory)
        self.bottom = Pane("lower", lower, [self.back, self.span], memory)
        self.panes = self.top, self.bottom
        #: The pane that has all the room, if one has.
        self.alone: Pane | None = None
        for pane in self.panes:
            self.addWidget(pane)
            pane.tabs.currentChanged.connect(self._share)
        self.setChildrenCollapsible(False)
        self.splitterMoved.connect(self._note_border)
        self._audited = False
        #: In place of `HEIGHTS`. Without it, the panes' remembered sizes say what it is.
        self._ratio = memory.get("layout/heights", 0.0)
        memory.keep("layout/heights", lambda: self._ratio)
        if not 1 / SCALE < self._ratio < SCALE:
            self._ratio = 0.0
            self._share()
            remember(memory, "layout/plots", self)

        for view in lower:
            view.clicked.connect(self.inspected.emit)
        for field in (self.gate, self.frequency.reference):
            field.refused.connect(self.refused)
        self.back.clicked.connect(lambda: self.inspected.emit(None))
        self.span.currentIndexChanged.connect(self.bottom.fit)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if not self._ratio:
            self._note_border()
        self._share()

    def begin(self, finite: bool) -> None:
        """Get ready for another run. One with an end is shown whole."""
        if finite != self._finite:
            self._finite = finite
            select(self.span, None if finite else STREAM_SPAN_S)
        self.fit()

    def fit(self) -> None:
        for pane in self.panes:
            pane.fit()

    def turn_to(self, view: View) -> None:
        pane = self.top if view in self.top.views else self.bottom
        pane.turn_to(view)
        if self.alone:
            self._show_alone(pane)

    def fill(self, wanted: bool) -> None:
        """Give all the room to the lower pane if the pointer is there, or else to the upper."""
        self._show_alone(
            (self.bottom if self.bottom.underMouse() else self.top) if wanted else None
        )

    def show_scene(self, scene: Scene) -> None:
        if self._audited != (scene.audit is not None):
            self._audited = not self._audited
            self._share()
        self.back.setVisible(scene.inspected_s is not None)
        if scene.inspected_s is not None:
            self.back.setText(f"At {clock(scene.inspected_s, 1)} · back")
        for pane in self.panes:
            pane.show_scene(scene)

    def _show_alone(self, alone: Pane | None) -> None:
        self.alone = alone
        for pane in self.panes:
            pane.setVisible(alone in (pane, None))
        self._share()

    def _share(self) -> None:
        """Divide the height as the views on show wish."""
        self.setSizes([round(SCALE * (self._ratio or HEIGHTS) * self._wishes), SCALE])

    def _note_border(self) -> None:
        """Where the user has put it, now or in an earlier launch, holds for other views too."""
        upper, lower = self.sizes()
        if upper and lower:
            self._ratio = upper / lower / self._wishes

    @property
    def _wishes(self) -> float:
        return self.top.view.wish / self.bottom.view.wish / (AUDIT_WISH if self._audited else 1)
