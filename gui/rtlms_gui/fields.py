"""Fields in which the user types a number."""

from PyQt5.QtCore import pyqtSignal
from PyQt5.QtWidgets import QLineEdit, QWidget

from rtlms.errors import UsageError
from rtlms_gui.widgets import entry, label, row


def typed_number(field: QLineEdit, unit: str = "") -> float | None:
    """What the user typed, with or without its unit. None if nothing."""
    text = field.text().strip()
    try:
        plain = text.lower().removesuffix(unit.lower()).replace("\N{MINUS SIGN}", "-")
        return float(plain) if text else None
    except ValueError:
        raise UsageError(
            f"{field.accessibleName()}: '{text}' is not a number.\n"
            "Type one with a point and no commas, such as 1000, 0.01 or 1e-4."
        ) from None


def number_text(value: float | None, unit: str = "") -> str:
    return "" if value is None else f"{value:.12g} {unit}".strip()


class NumberField(QWidget):
    """A time in ms beside its name. Empty is None, and a bad value leaves the old one."""

    refused = pyqtSignal(str)

    def __init__(self, name: str, tip: str, empty: str, limits: tuple[float, float]) -> None:
        super().__init__()
        self.value: float | None = None
        self._limits = limits
        self.field = entry(tip, empty)
        self.field.setAccessibleName(name)
        self.field.setFixedWidth(64 if limits[0] < 0 else 54)
        self.field.editingFinished.connect(self._take)
        self.setLayout(row(label(name, "note"), self.field, spacing=4))

    def set(self, value: float | None) -> None:
        self.value = value
        self.field.setText(number_text(value, "ms"))
        self.field.setCursorPosition(0)

    def suggest(self, text: str) -> None:
        """Show, in grey, what stands in while the field is empty."""
        self.field.setPlaceholderText(text)

    def _take(self) -> None:
        low, high = self._limits
        try:
            value = typed_number(self.field, "ms")
            if value is not None and not low <= value <= high:
                raise UsageError(
                    f"{self.field.accessibleName()}: {value:g} ms is out of range.\n"
                    f"Give {low:g} to {high:g} ms, or leave it empty."
                )
        except UsageError as error:
            value = self.value
            self.refused.emit(str(error))
        self.set(value)
