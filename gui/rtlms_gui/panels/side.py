"""The column at the right: the meters, the choice of path, its figures, findings and traces."""

from PyQt5.QtWidgets import QCheckBox, QWidget

from rtlms.snapshot import Snapshot
from rtlms_gui import theme
from rtlms_gui.icons import swatch
from rtlms_gui.model.memory import Memory
from rtlms_gui.model.scene import Scene
from rtlms_gui.model.shelf import Shelf
from rtlms_gui.model.wording import path_name
from rtlms_gui.panels.audit import AuditTable
from rtlms_gui.panels.messages import Findings
from rtlms_gui.panels.meters import Meters
from rtlms_gui.panels.readouts import PathTable
from rtlms_gui.panels.traces import TracePanel
from rtlms_gui.widgets import Card, TabbedCard, choice, column, holder, remember, row, select


class SidePanel(QWidget):
    def __init__(self, memory: Memory, shelf: Shelf) -> None:
        super().__init__()
        self.path_choice = choice("The path that the read-outs, marks and exports are about")
        self.overlay = QCheckBox("Show all")
        self.overlay.setToolTip("Draw the other microphones behind the chosen one")
        self.overlay.setChecked(True)
        remember(memory, "views/overlay", self.overlay)
        self._choices = holder(row(self.path_choice, None, self.overlay))
        self._choices.hide()
        self._shape = (0, 0)
        self.meters, self.path_table, self.findings = Meters(), PathTable(), Findings()
        levels = Card("Levels", self.meters, self._choices)
        self._shelf, self.traces = shelf, TracePanel(shelf, memory)
        self.audit = AuditTable()
        self.figures = TabbedCard(
            ("Path", "What the measured path says", self.path_table),
            ("Your canceller", "The audit of the processed signal, over the whole run", self.audit),
        )
        self.lists = TabbedCard(
            ("Findings", "What rtlms has noticed", self.findings),
            ("Traces", "The stored traces", self.traces),
        )
        self.setLayout(column(levels, self.figures, self.lists, grows=self.lists))
        self._stored = 0
        shelf.changed.connect(self._offer_traces)
        self._offer_traces()
        self.setMinimumWidth(220)
        self.meters.mic_chosen.connect(lambda mic: select(self.path_choice, [mic, self.path[1]]))

    @property
    def path(self) -> tuple[int, int]:
        """The chosen microphone and reference."""
        mic, reference = self.path_choice.currentData() or (1, 1)
        return mic, reference

    def show_scene(self, scene: Scene) -> None:
        self.path_table.show_scene(scene)
        self.figures.offer_second(scene.audit is not None)
        if scene.audit:
            self.audit.show_audit(scene.audit)
        findings = scene.chosen.snapshot.findings if scene.chosen else ()
        self.findings.show_findings(findings)
        # Their tab counts those that hold, since the traces may cover them.
        active, tabs = sum(each.active for each in findings), self.lists.tabs
        if (title := "FINDINGS" + f" ({active})" * bool(active)) != tabs.tabText(0):
            tabs.setTabText(0, title)

    def next_path(self) -> None:
        count = max(self.path_choice.count(), 1)
        self.path_choice.setCurrentIndex((self.path_choice.currentIndex() + 1) % count)

    def offer_paths(self, snapshot: Snapshot) -> None:
        mics, references, _ = snapshot.path.shape
        if (mics, references) == self._shape:
            return
        self._shape = mics, references
        self.path_choice.clear()
        for mic in range(1, mics + 1):
            for reference in range(1, references + 1):
                name = path_name(mic, reference, references)
                self.path_choice.addItem(swatch(theme.mic_colour(mic)), name, [mic, reference])
        self._choices.setVisible(mics * references > 1)
        self.overlay.setVisible(mics > 1)

    def _offer_traces(self) -> None:
        """Their list appears with the first of them, and comes forward with each new one."""
        before, self._stored = self._stored, len(self._shelf.stored)
        self.lists.offer_second(self._stored > 0)
        if self._stored > before:
            self.lists.tabs.setCurrentIndex(1)
