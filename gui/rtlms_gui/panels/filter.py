"""The choice of algorithm and its settings."""

from collections.abc import Mapping
from dataclasses import replace

from PyQt5.QtCore import Qt, pyqtSignal
from PyQt5.QtWidgets import QLineEdit

from rtlms.errors import UsageError
from rtlms.filters import registry
from rtlms.settings import Settings
from rtlms_gui.model.tuning import Tuning
from rtlms_gui.model.wording import describe
from rtlms_gui.widgets import Card, add_field, choice, entry, form, holder, select_or_add


def _number(field: QLineEdit, unit: str = "") -> float | None:
    """What the user typed, with or without its unit. None if nothing."""
    text = field.text().strip()
    try:
        return float(text.lower().removesuffix(unit)) if text else None
    except ValueError:
        raise UsageError(
            f"{field.accessibleName()}: '{text}' is not a number.\n"
            "Type one with a point and no commas, such as 1000, 0.01 or 1e-4."
        ) from None


def _text(value: float | None, unit: str = "") -> str:
    return "" if value is None else f"{value:.12g} {unit}".strip()


class FilterPanel(Card):
    """Shows the settings of `tuning`. An edit is only a request, which may be refused."""

    edited = pyqtSignal(Settings)
    refused = pyqtSignal(str)

    def __init__(self, tuning: Tuning) -> None:
        self._tuning = tuning
        names = [(describe(name).title, name) for name in registry.algorithms()]
        self.algorithm = choice("The adaptive filter. The first needs no tuning.", names)
        for index, name in enumerate(registry.algorithms()):
            self.algorithm.setItemData(index, describe(name).summary, Qt.ItemDataRole.ToolTipRole)
        self.tail = entry("The length of the path that is modelled, in ms", "256 ms")
        self.delay = entry("Where the echo starts, in ms. Leave it empty to have it found.", "auto")
        self.group = entry("Taps in a group. Leave it empty for the filter's choice.", "auto")
        self.compared = choice(
            "Run a second algorithm, with its own defaults, on the same samples",
            [("Nothing", None), *names],
        )
        self.parameters: dict[str, QLineEdit] = {}
        self._offered: Mapping[str, str] = {}
        self._parameter_form = form()
        self._parameter_box = holder(self._parameter_form)
        common = form(
            ("Algorithm", self.algorithm),
            ("Tail", self.tail),
            ("Delay", self.delay),
            ("Group size", self.group),
        )
        compare = form(("Compare", self.compared))
        super().__init__("Filter", common, self._parameter_box, compare, spacing=5)
        self.algorithm.currentIndexChanged.connect(self._algorithm_chosen)
        for field in (self.tail, self.delay, self.group):
            field.editingFinished.connect(self.commit)
        tuning.changed.connect(self._show)
        self._show()

    def commit(self) -> None:
        """Take what is typed in the fields."""
        try:
            tail_ms, group = _number(self.tail, "ms"), _number(self.group, "taps")
            if group is not None and not group.is_integer():
                raise UsageError(f"A group cannot have {group:g} taps.\nGive a whole number.")
            values = {name: _number(field) for name, field in self.parameters.items()}
            settings = replace(
                self._tuning.settings,
                tail_ms=Settings.tail_ms if tail_ms is None else tail_ms,
                delay_ms=_number(self.delay, "ms"),
                group_size=None if group is None else int(group),
                parameters={name: value for name, value in values.items() if value is not None},
            )
        except UsageError as error:
            self.refused.emit(str(error))
        else:
            if settings != self._tuning.settings:
                self.edited.emit(settings)
        self._show()

    def _show(self) -> None:
        settings = self._tuning.settings
        algorithm = describe(settings.algorithm)
        select_or_add(self.algorithm, algorithm.title, settings.algorithm)
        self.tail.setText(_text(settings.tail_ms, "ms"))
        self.delay.setText(_text(settings.delay_ms, "ms"))
        self.group.setText(_text(settings.group_size))
        self.group.setEnabled(algorithm.grouped)
        if algorithm.parameters != self._offered:
            self._offer(algorithm.parameters)
        self._parameter_box.setVisible(bool(self.parameters))
        for name, field in self.parameters.items():
            field.setText(_text(settings.parameters.get(name)))

    def _algorithm_chosen(self) -> None:
        if (name := self.algorithm.currentData()) != self._tuning.settings.algorithm:
            self.edited.emit(self._tuning.settings.with_algorithm(name))
            self._show()

    def _offer(self, helps: Mapping[str, str]) -> None:
        for field in self.parameters.values():
            field.blockSignals(True)
        while self._parameter_form.rowCount():
            self._parameter_form.removeRow(0)
        self.parameters, self._offered = {}, helps
        for name, help in helps.items():
            tip = f"{help}\nLeave it empty for the filter's default.".strip()
            self.parameters[name] = field = entry(tip, "auto")
            field.editingFinished.connect(self.commit)
            add_field(self._parameter_form, name, field)
