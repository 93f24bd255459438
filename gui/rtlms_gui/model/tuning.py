"""The one owner of the filter's settings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from PyQt5.QtCore import QObject, pyqtSignal

from rtlms.errors import RtlmsError
from rtlms.filters import registry
from rtlms.filters.catalogue import BUILT_IN
from rtlms.settings import DEMO_SAMPLERATE, Settings
from rtlms_gui.model.memory import Memory
from rtlms_gui.model.wording import describe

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
        self._second: Settings | None = None
        #: The fields that the source has set, and what the user had in them.
        self._suited: Mapping[str, Any] = {}
        self._own: dict[str, Any] = {}

    @property
    def settings(self) -> Settings:
        """Those in force: the chosen ones, unless a replayed run has changed them."""
        return self._replayed or self.chosen

    @property
    def compared(self) -> Settings | None:
        """The second filter's: its own algorithm and tuning, and the rest as the first's."""
        if (second := self._second) is None:
            return None
        own = {name: getattr(second, name) for name in ("algorithm", "parameters", "group_size")}
        return replace(self.settings, **own)

    def with_algorithm(self, algorithm: str) -> Settings:
        """The settings in force, for another algorithm with its usual tuning."""
        return self._grouped(
            self.settings.with_algorithm(algorithm), self._suited.get("group_size")
        )

    def compare(self, settings: Settings | None) -> None:
        """Raises `UsageError` for a tuning that the filter would refuse."""
        if settings:
            registry.create_filter(settings, DEMO_SAMPLERATE)
        self._second = settings
        self.changed.emit()

    def suit(self, fields: Mapping[str, Any]) -> None:
        """Set fields as a source needs them, until another one gives the user's own back."""
        if fields == self._suited:
            return
        values = self._own | dict(fields)
        self._suited, self._own = fields, {name: getattr(self.chosen, name) for name in fields}
        size = values.pop("group_size", self.chosen.group_size)
        self._second = self._second and self._grouped(self._second, fields.get("group_size"))
        self.choose(self._grouped(replace(self.chosen, **values), size))

    def choose(self, settings: Settings) -> None:
        self._set(settings, None)

    def follow_replay(self, settings: Settings | None) -> None:
        """Hold a stored run's settings over the chosen ones, or with None let go of them."""
        self._set(self.chosen, settings)

    def remember(self) -> None:
        fields = vars(self.chosen) | self._own
        self._memory.put("filter", {name: fields[name] for name in REMEMBERED})

    @staticmethod
    def _grouped(settings: Settings, size: int | None) -> Settings:
        return replace(settings, group_size=size if describe(settings.algorithm).grouped else None)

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
