"""What the window remembers from one launch to the next."""

import json
from contextlib import suppress
from typing import Any, TypeVar

from PyQt5.QtCore import QByteArray, QSettings
from PyQt5.QtWidgets import (
    QAction,
    QCheckBox,
    QComboBox,
    QLineEdit,
    QMainWindow,
    QSplitter,
    QTabBar,
)

from rtlms_gui.widgets import select

T = TypeVar("T")


class Memory:
    """Values in the user's settings file. One that is missing or damaged reads as its default."""

    def __init__(self, store: QSettings | None = None) -> None:
        self._store = store or QSettings(
            QSettings.Format.IniFormat, QSettings.Scope.UserScope, "rtlms", "window"
        )
        self._kept: dict[str, object] = {}

    def get(self, name: str, default: T) -> T:
        with suppress(TypeError, ValueError):
            value = json.loads(self._store.value(name))
            if type(value) is type(default):
                return value
        return default

    def put(self, name: str, value: object) -> None:
        self._store.setValue(name, json.dumps(value))

    def keep(self, name: str, control: object) -> None:
        """Restore a control now, and store its state at each `save`."""
        self._kept[name] = control
        with suppress(TypeError, ValueError, AttributeError, OverflowError):
            _restore(control, json.loads(self._store.value(name)))

    def save(self) -> None:
        for name, control in self._kept.items():
            self.put(name, _state(control))
        self._store.sync()


def _state(control: object) -> object:
    match control:
        case QComboBox():
            return control.currentData()
        case QTabBar():
            return control.currentIndex()
        case QCheckBox() | QAction():
            return control.isChecked()
        case QLineEdit():
            return control.text()
        case QSplitter():
            return control.saveState().toHex().data().decode()
        case QMainWindow():
            return control.saveGeometry().toHex().data().decode()
    raise NotImplementedError(type(control))


def _restore(control: object, state: Any) -> None:
    match control:
        case QComboBox():
            select(control, state)
        case QTabBar():
            control.setCurrentIndex(state)
        case QCheckBox() | QAction():
            control.setChecked(state)
        case QLineEdit():
            control.setText(state)
        case QSplitter():
            control.restoreState(QByteArray.fromHex(state.encode()))
        case QMainWindow():
            control.restoreGeometry(QByteArray.fromHex(state.encode()))
