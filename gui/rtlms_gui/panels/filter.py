"""The choice of algorithm and its settings, and of a second one to compare it with."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from PyQt5.QtCore import Qt, pyqtSignal
from PyQt5.QtWidgets import QComboBox, QFrame, QLineEdit, QWidget

from rtlms.errors import UsageError
from rtlms.filters import registry
from rtlms.settings import Settings
from rtlms_gui.fields import number_text, typed_number
from rtlms_gui.model.tuning import Tuning
from rtlms_gui.model.wording import describe
from rtlms_gui.widgets import Card, add_field, choice, entry, form, select, select_or_add


def _algorithms(tip: str, first: Iterable[tuple[str, None]] = ()) -> QComboBox:
    box = choice(tip, first)
    for name in registry.algorithms():
        box.addItem(describe(name).title, name)
        box.setItemData(box.count() - 1, describe(name).summary, Qt.ItemDataRole.ToolTipRole)
    return box


class Parameters(QWidget):
    """An algorithm's group size and parameters, as far as it has them."""

    edited = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.group = entry("Taps in a group. Leave it empty for the filter's choice.", "auto")
        self.group.editingFinished.connect(self.edited)
        self.fields: dict[str, QLineEdit] = {}
        self._offered: Mapping[str, str] = {}
        self._form = form(("Group size", self.group))
        self.setLayout(self._form)

    def typed_into(self, settings: Settings) -> Settings:
        group = typed_number(self.group, "taps")
        if group is not None and not group.is_integer():
            raise UsageError(f"A group cannot have {group:g} taps.\nGive a whole number.")
        values = {name: typed_number(field) for name, field in self.fields.items()}
        return replace(
            settings,
            group_size=None if group is None else int(group),
            parameters={name: value for name, value in values.items() if value is not None},
        )

    def show_settings(self, settings: Settings) -> None:
        algorithm = describe(settings.algorithm)
        self.group.setText(number_text(settings.group_size))
        self.group.setEnabled(algorithm.grouped)
        if algorithm.parameters != self._offered:
            self._offer(algorithm.parameters)
        for name, field in self.fields.items():
            field.setText(number_text(settings.parameters.get(name)))

    def _offer(self, helps: Mapping[str, str]) -> None:
        for field in self.fields.values():
            field.blockSignals(True)
        while self._form.rowCount() > 1:
            self._form.removeRow(1)
        self.fields, self._offered = {}, helps
        for name, help in helps.items():
            tip = f"{help}\nLeave it empty for the filter's default.".strip()
            self.fields[name] = field = entry(tip, "auto")
            field.editingFinished.connect(self.edited)
            add_field(self._form, name, field)


class FilterPanel(Card):
    """Shows the settings of `tuning`. An edit is only a request, which may be refused."""

    edited = pyqtSignal(Settings)
    #: The second filter's settings, or None.
    compared_edited = pyqtSignal(object)
    refused = pyqtSignal(str)

    def __init__(self, tuning: Tuning) -> None:
        self._tuning = tuning
        self.algorithm = _algorithms("The adaptive filter. The first needs no tuning.")
        self.tail = entry("The length of the path that is modelled, in ms", "256 ms")
        self.delay = entry("Where the echo starts, in ms. Leave it empty to have it found.", "auto")
        self.compared = _algorithms(
            "Run a second filter on the same samples, with the same tail and delay",
            [("Nothing", None)],
        )
        self.first, self.second = Parameters(), Parameters()
        common = form(("Algorithm", self.algorithm), ("Tail", self.tail), ("Delay", self.delay))
        compare = form(("Compare", self.compared))
        self._rule = QFrame()
        self._rule.setObjectName("rule")
        super().__init__("Filter", common, self.first, self._rule, compare, self.second, spacing=5)
        self.algorithm.currentIndexChanged.connect(self._algorithm_chosen)
        self.compared.currentIndexChanged.connect(self._compared_chosen)
        for signal in (self.tail.editingFinished, self.delay.editingFinished):
            signal.connect(self.commit)
        for parameters in (self.first, self.second):
            parameters.edited.connect(self.commit)
        tuning.changed.connect(self._show)
        self._show()

    def commit(self) -> None:
        """Take what is typed in the fields."""
        tuning = self._tuning
        try:
            tail_ms = typed_number(self.tail, "ms")
            settings = replace(
                self.first.typed_into(tuning.settings),
                tail_ms=Settings.tail_ms if tail_ms is None else tail_ms,
                delay_ms=typed_number(self.delay, "ms"),
            )
            compared = tuning.compared and self.second.typed_into(tuning.compared)
        except UsageError as error:
            self.refused.emit(str(error))
        else:
            if compared != tuning.compared:
                self.compared_edited.emit(compared)
            if settings != tuning.settings:
                self.edited.emit(settings)
        self._show()

    def _show(self) -> None:
        settings, compared = self._tuning.settings, self._tuning.compared
        select_or_add(self.algorithm, describe(settings.algorithm).title, settings.algorithm)
        self.tail.setText(number_text(settings.tail_ms, "ms"))
        self.delay.setText(number_text(settings.delay_ms, "ms"))
        self.first.show_settings(settings)
        select(self.compared, compared and compared.algorithm)
        for part in (self._rule, self.second):
            part.setVisible(compared is not None)
        if compared:
            self.second.show_settings(compared)

    def _algorithm_chosen(self) -> None:
        if (name := self.algorithm.currentData()) != self._tuning.settings.algorithm:
            self.edited.emit(self._tuning.with_algorithm(name))
            self._show()

    def _compared_chosen(self) -> None:
        compared = self._tuning.compared
        if (name := self.compared.currentData()) != (compared and compared.algorithm):
            self.compared_edited.emit(name and self._tuning.with_algorithm(name))
            self._show()
