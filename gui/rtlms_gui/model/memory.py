"""What the window remembers from one launch to the next."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from PyQt5.QtCore import QSettings

T = TypeVar("T")


class Memory:
    """Values in the user's settings file. One that is missing or damaged reads as its default."""

    def __init__(self, store: QSettings | None = None) -> None:
        self._store = store or QSettings(
            QSettings.Format.IniFormat, QSettings.Scope.UserScope, "rtlms", "window"
        )
        self._kept: dict[str, Callable[[], object]] = {}

    @property
    def folder(self) -> Path:
        """Where the settings file is."""
        return Path(self._store.fileName()).parent

    def get(self, name: str, default: T) -> T:
        with suppress(TypeError, ValueError):
            value = json.loads(self._store.value(name))
            if type(value) is type(default):
                return value
        return default

    def put(self, name: str, value: object) -> None:
        self._store.setValue(name, json.dumps(value))

    def keep(
        self, name: str, read: Callable[[], object], restore: Callable[[Any], object] | None = None
    ) -> None:
        """Store what `read` gives at each `save`, and hand what was stored to `restore` now."""
        self._kept[name] = read
        if restore:
            with suppress(TypeError, ValueError, AttributeError, OverflowError):
                restore(json.loads(self._store.value(name)))

    def save(self) -> None:
        for name, read in self._kept.items():
            self.put(name, read())
        self._store.sync()
