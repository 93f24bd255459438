"""The one owner of the filter's settings."""

from typing import Any

from PyQt5.QtCore import QObject, pyqtSignal

from rtlms.errors import RtlmsError
from rtlms.filters.catalogue import BUILT_IN
from rtlms.settings import Settings
from rtlms_gui.model.memory import Memory

#: A stated delay belongs to one stream, and a frozen filter would never start to learn.
REMEMBERED = ("algorithm", "tail_ms", "group_size", "parameters")


class Tuning(QObject):
    changed = pyqtSignal()

    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self._memory = memory
        #: What the next run starts with.
        self.chosen = _remembered(memory)
        self._replayed: Settings | None = None

    @property
    def settings(self) -> Settings:
        """Those in force: the chosen ones, unless a replayed run has changed them."""
        return self._replayed or self.chosen

    def choose(self, settings: Settings) -> None:
        self._set(settings, None)

    def follow_replay(self, settings: Settings | None) -> None:
        """Hold a stored run's settings over the chosen ones, or with None let go of them."""
        self._set(self.chosen, settings)

    def remember(self) -> None:
        self._memory.put("filter", {name: getattr(self.chosen, name) for name in REMEMBERED})

    def _set(self, chosen: Settings, replayed: Settings | None) -> None:
        before, self.chosen, self._replayed = self.settings, chosen, replayed
        if self.settings != before:
            self.changed.emit()


def _remembered(memory: Memory) -> Settings:
    """The last launch's settings, if they still make sense."""
    fields: dict[str, Any] = memory.get("filter", {})
    try:
        settings = Settings(**{name: fields[name] for name in REMEMBERED})
        if {*settings.parameters} <= {*BUILT_IN[settings.algorithm].parameters}:
            return settings
    except (RtlmsError, KeyError, TypeError, AttributeError):
        pass
    return Settings()
