"""Everything that shows a run: it turns the present moment into a scene, and hands that round."""

import time
from collections.abc import Iterator
from dataclasses import replace

from PyQt5.QtCore import QObject, Qt, pyqtSignal
from PyQt5.QtWidgets import QCheckBox, QSplitter

from rtlms.errors import RtlmsError
from rtlms.reports.wording import clock
from rtlms_gui import theme
from rtlms_gui.analyst import Analyst
from rtlms_gui.history import History, Moment
from rtlms_gui.icons import swatch
from rtlms_gui.memory import Memory
from rtlms_gui.panels.filter import describe
from rtlms_gui.panels.messages import Findings
from rtlms_gui.panels.meters import Meters
from rtlms_gui.panels.readouts import PathTable, Readouts
from rtlms_gui.scene import Scene, Trace
from rtlms_gui.views.decay import DecayView
from rtlms_gui.views.frequency import FrequencyView
from rtlms_gui.views.impulse import ImpulseView
from rtlms_gui.views.pane import Pane
from rtlms_gui.views.timeline import AdaptationView, LevelsView, WaveformView
from rtlms_gui.views.waterfall import WaterfallView
from rtlms_gui.widgets import Card, button, choice, column, holder, row, select

SPANS = (("50 ms", 0.05), ("1 s", 1), ("10 s", 10), ("30 s", 30), ("2 min", 120), ("10 min", 600))
STREAM_SPAN_S = 30
#: Numbers that change faster than this cannot be read.
NUMBERS_INTERVAL_S = 0.2


class Display(QObject):
    """The window places `plots` in its middle and `side` at its right."""

    failed = pyqtSignal(str)

    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self.scene = Scene()
        self.stored: list[Trace] = []
        self._stored_count = 0
        self._inspected: Moment | None = None
        self._analyst = Analyst()
        self._numbers_due = 0.0
        self._shape = (0, 0)

        self.path_choice = choice("The path that the read-outs, marks and exports are about")
        self.overlay = QCheckBox("Show all")
        self.overlay.setToolTip("Draw the other microphones behind the chosen one")
        self.overlay.setChecked(True)
        memory.keep("views/overlay", self.overlay)
        self.span = choice(
            "How much time the timeline and the waterfall show",
            [*((f"Last {name}", span_s) for name, span_s in SPANS), ("Whole run", None)],
            STREAM_SPAN_S,
        )
        self.back = button("", "Leave the clicked moment and show the latest path (Esc)")
        self.back.setObjectName("primary")
        self.back.hide()

        self.impulse, self.frequency = ImpulseView(), FrequencyView()
        self.decay, self.waterfall = DecayView(), WaterfallView()
        self.levels, self.waveform, self.adaptation = LevelsView(), WaveformView(), AdaptationView()
        upper = [self.impulse, self.frequency, self.decay, self.waterfall]
        self.upper = Pane("upper", upper, [], memory)
        timelines = (self.levels, self.waveform, self.adaptation)
        self.lower = Pane("lower", [*timelines], [self.back, self.span], memory)
        splitter = QSplitter(Qt.Orientation.Vertical)
        for pane, stretch in ((self.upper, 4), (self.lower, 3)):
            splitter.addWidget(pane)
            splitter.setStretchFactor(splitter.count() - 1, stretch)
        splitter.setSizes([320, 240])
        splitter.setChildrenCollapsible(False)
        memory.keep("layout/plots", splitter)
        self.readouts = Readouts()
        middle = column(self.readouts, splitter, spacing=2)
        middle.setStretch(1, 1)
        self.plots = holder(middle)

        self.meters, self.path_table, self.findings = Meters(), PathTable(), Findings()
        levels = Card("Levels")
        levels.body.addWidget(self.meters)
        self._choices = holder(row(self.path_choice, None, self.overlay))
        self._choices.hide()
        levels.body.addWidget(self._choices)
        side = column(levels, self.path_table, self.findings)
        side.setStretch(2, 1)
        self.side = holder(side)

        for view in timelines:
            view.clicked.connect(self.inspect)
        self.back.clicked.connect(lambda: self.inspect(None))
        self.span.currentIndexChanged.connect(self._fit_timelines)
        self.meters.mic_chosen.connect(lambda mic: select(self.path_choice, [mic, self.path[1]]))

    @property
    def path(self) -> tuple[int, int]:
        """The chosen microphone and reference."""
        mic, reference = self.path_choice.currentData() or (1, 1)
        return mic, reference

    def next_path(self) -> None:
        count = max(self.path_choice.count(), 1)
        self.path_choice.setCurrentIndex((self.path_choice.currentIndex() + 1) % count)

    def inspect(self, time_s: float | None) -> None:
        """Show the path as it was at this time, or with None the latest."""
        history, self._inspected = self.scene.history, None
        if history and time_s is not None:
            try:
                self._inspected = history.moment_at(time_s)
            except RtlmsError as error:
                self.failed.emit(str(error))
        self.back.setVisible(self._inspected is not None)
        if self._inspected:
            self.back.setText(f"At {clock(self._inspected.time_s, 1)} · back to latest")

    def store(self) -> None:
        """Keep the chosen trace on the plots. Beyond the last colour, the oldest makes way."""
        if (chosen := self.scene.chosen) is None:
            return
        colour = theme.STORED[self._stored_count % len(theme.STORED)]
        self._stored_count += 1
        name = f"Stored {self._stored_count}"
        kept = replace(chosen, name=name, colour=colour, role="stored")
        self.stored = [*self.stored, kept][-len(theme.STORED) :]

    def clear_stored(self) -> None:
        self.stored, self._stored_count = [], 0

    def fit(self) -> None:
        for view in self.upper.views:
            view.fit()
        self._fit_timelines()

    def show_moment(self, history: History | None, latest: Moment | None, idle: str) -> None:
        if history is not self.scene.history:
            self._begin(history)
        moment = self._inspected or latest
        if moment and history:
            self._offer_paths(*moment.snapshot.path.shape[:2])
            self.meters.show_levels(moment.snapshot, history.clips)
        traces = (*self.stored, *self._traces(moment)) if moment else ()
        truth = moment.truth if moment else None
        self._analyst.ask(traces, truth, self.upper.view.needs)
        rival = latest.rival if latest else None
        self.scene = Scene(
            history,
            traces,
            truth,
            self._analyst.results,
            self._inspected.time_s if self._inspected else None,
            describe(rival.settings.algorithm).title if rival else None,
            self.span.currentData(),
            "" if moment else idle,
        )
        if self.plots.isVisible():
            self.upper.view.show_scene(self.scene)
            self.lower.view.show_scene(self.scene)
        if time.monotonic() >= self._numbers_due:
            self._numbers_due = time.monotonic() + NUMBERS_INTERVAL_S
            self.readouts.show_scene(self.scene)
            self.path_table.show_scene(self.scene)
            self.findings.show_findings(moment.snapshot.findings if moment else ())

    def _begin(self, history: History | None) -> None:
        before = self.scene.history
        self.inspect(None)
        self._analyst.clear()
        self.meters.clear()
        self._numbers_due = 0.0
        finite = bool(history and history.duration_s)
        if finite != bool(before and before.duration_s):
            select(self.span, None if finite else STREAM_SPAN_S)
        self.fit()

    def _fit_timelines(self) -> None:
        for view in self.lower.views:
            view.fit()

    def _offer_paths(self, mics: int, references: int) -> None:
        if (mics, references) == self._shape:
            return
        self._shape = mics, references
        self.path_choice.clear()
        for mic in range(1, mics + 1):
            for reference in range(1, references + 1):
                name = self._name(mic, reference)
                self.path_choice.addItem(swatch(theme.mic_colour(mic)), name, [mic, reference])
        self._choices.setVisible(mics * references > 1)
        self.overlay.setVisible(mics > 1)

    def _name(self, mic: int, reference: int) -> str:
        return f"Mic {mic}" + f", ref {reference}" * (self._shape[1] > 1)

    def _traces(self, moment: Moment) -> Iterator[Trace]:
        (chosen, reference), snapshot = self.path, moment.snapshot
        others = range(len(snapshot.mics), 0, -1) if self.overlay.isChecked() else range(0)
        for mic in others:
            if mic != chosen:
                name = self._name(mic, reference)
                yield Trace(name, theme.mic_colour(mic), "other", snapshot, mic, reference)
        if moment.rival:
            name = describe(moment.rival.settings.algorithm).title
            yield Trace(name, theme.RIVAL, "rival", moment.rival, chosen, reference)
        name = self._name(chosen, reference)
        yield Trace(name, theme.mic_colour(chosen), "chosen", snapshot, chosen, reference)
