"""The list of stored traces, with what can be set for each and made of them together."""

from functools import partial

from PyQt5.QtCore import QLocale, Qt
from PyQt5.QtGui import QWheelEvent
from PyQt5.QtWidgets import QCheckBox, QDoubleSpinBox, QToolButton, QWidget

from rtlms.runs.traces import MAX_DELAY_MS, MAX_GAIN_DB, StoredTrace
from rtlms_gui.icons import icon
from rtlms_gui.model.memory import Memory
from rtlms_gui.model.shelf import Shelf
from rtlms_gui.widgets import (
    choice,
    column,
    entry,
    form,
    holder,
    label,
    remember,
    row,
    scrolled,
    yielding,
)

COMBINATIONS = (
    ("Nothing", None, ""),
    ("Sum", "sum", "What the microphone would hear of them together"),
    ("Difference", "difference", "The first path less the second, sample for sample"),
    ("Difference in dB", "ratio", "The first's level and phase less the second's"),
    ("Average", "average", "Their mean power, as over a room's positions. It has no phase."),
)


class Spin(QDoubleSpinBox):
    """Steps with the arrow keys, and with the wheel once it has been clicked."""

    def __init__(self, tip: str, unit: str, limit: float, decimals: int, step: float) -> None:
        super().__init__()
        self.setToolTip(f"{tip}\nType it, or step it with the arrow keys or the wheel.")
        locale = QLocale.c()
        locale.setNumberOptions(QLocale.NumberOption.RejectGroupSeparator)
        self.setLocale(locale)
        self.setSuffix(f" {unit}")
        self.setDecimals(decimals)
        self.setRange(-limit, limit)
        self.setSingleStep(step)
        self.setKeyboardTracking(False)
        self.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        self.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        if field := self.lineEdit():
            field.returnPressed.connect(self.clearFocus)
        yielding(self)

    def validate(self, text: str | None, position: int):  # type: ignore[no-untyped-def]
        """Either decimal mark will do: a comma that was dropped would turn 1,5 into 15."""
        return super().validate((text or "").replace(",", "."), position)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.hasFocus():
            super().wheelEvent(event)
        else:
            event.ignore()


def _small_button(text: str, tip: str, *, toggle: bool = True) -> QToolButton:
    result = QToolButton()
    result.setObjectName("small")
    result.setText(text)
    result.setToolTip(tip)
    result.setCheckable(toggle)
    result.setFixedSize(22, 22)
    return result


class TraceRow(QWidget):
    def __init__(self, shelf: Shelf, trace: StoredTrace) -> None:
        super().__init__()
        self.shown = QCheckBox()
        self.shown.setToolTip("Show this trace")
        self.shown.setStyleSheet(
            f"::indicator {{ border-color: {trace.colour}; }}"
            f"::indicator:checked {{ background: {trace.colour}; }}"
        )
        self.name = entry("The trace's name", "Name")
        self.name.setObjectName("name")
        self.remove = _small_button("", "Remove this trace. Ctrl+Z brings it back.", toggle=False)
        self.remove.setIcon(icon("clear"))
        self.delay = Spin("Delay this trace.", "ms", MAX_DELAY_MS, 2, 0.1)
        self.gain = Spin("Make this trace louder.", "dB", MAX_GAIN_DB, 1, 0.5)
        self.inverted = _small_button("Ø", "Invert this trace")
        self.combined = _small_button("Σ", "Take this trace into the sum, difference or average")
        settings = row(self.delay, self.gain, self.inverted, self.combined, spacing=3)
        for field, stretch in ((self.delay, 8), (self.gain, 7)):
            settings.setStretchFactor(field, stretch)
        settings.setContentsMargins(20, 0, 0, 0)
        self.setLayout(
            column(row(self.shown, self.name, self.remove, spacing=0), settings, spacing=1)
        )
        self._trace = trace
        self.show_trace(trace)

        def change(name: str, value: object) -> None:
            if value != getattr(self._trace, name):
                shelf.change(trace.stem, **{name: value})

        for name, changed in (
            ("visible", self.shown.clicked),
            ("delay_ms", self.delay.valueChanged),
            ("gain_db", self.gain.valueChanged),
            ("inverted", self.inverted.clicked),
            ("combined", self.combined.clicked),
        ):
            changed.connect(partial(change, name))
        self.name.editingFinished.connect(
            lambda: change("name", self.name.text().strip() or self._trace.name)
        )
        self.remove.clicked.connect(lambda: shelf.remove(trace.stem))

    def show_trace(self, trace: StoredTrace) -> None:
        self._trace = trace
        self.shown.setChecked(trace.visible)
        self.name.setText(trace.name)
        self.name.setCursorPosition(0)
        self.delay.setValue(trace.delay_ms)
        self.gain.setValue(trace.gain_db)
        self.inverted.setChecked(trace.inverted)
        self.combined.setChecked(trace.combined)


class TracePanel(QWidget):
    def __init__(self, shelf: Shelf, memory: Memory) -> None:
        super().__init__()
        self._shelf = shelf
        self.rows: dict[str, TraceRow] = {}
        self.run_shown = QCheckBox("The run's own path")
        self.run_shown.setToolTip("Show it beside the stored traces. A new run shows it again.")
        self.run_shown.setChecked(True)
        self.combination = choice(
            "Draw one more trace, made of those that are marked Σ",
            [(name, how) for name, how, _ in COMBINATIONS],
        )
        for index, (_, _, tip) in enumerate(COMBINATIONS):
            self.combination.setItemData(index, tip, Qt.ItemDataRole.ToolTipRole)
        self.hindrance = label("", "warning", wrap=True)
        self._list = column(spacing=7)
        self._area = scrolled(holder(column(self._list, None)))
        parts = form(("Combine", self.combination)), self.hindrance, self.run_shown, self._area
        self.setLayout(column(*parts, grows=self._area))
        shelf.changed.connect(self._show)
        self.combination.currentIndexChanged.connect(
            lambda: shelf.combine(self.combination.currentData())
        )
        remember(memory, "traces/combination", self.combination)
        self._show()

    def _show(self) -> None:
        stored = {each.stem: each for each in self._shelf.stored}
        for stem in self.rows.keys() - stored.keys():
            self._list.removeWidget(gone := self.rows.pop(stem))
            gone.hide()
            gone.deleteLater()
        for index, (stem, trace) in enumerate(stored.items()):
            if stem in self.rows:
                self.rows[stem].show_trace(trace)
            else:
                self.rows[stem] = TraceRow(self._shelf, trace)
                self._list.insertWidget(index, self.rows[stem])
        self.hindrance.setText(self._shelf.hindrance)
        self.hindrance.setVisible(bool(self._shelf.hindrance))
