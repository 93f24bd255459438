"""The adaptive filters: arrays in, arrays out. Each name is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rtlms.filters.base import AdaptiveFilter, DivergenceError, Trace
    from rtlms.filters.registry import register

__all__ = ["AdaptiveFilter", "DivergenceError", "Trace", "register"]

_MODULES = {
    "base": ("AdaptiveFilter", "DivergenceError", "Trace"),
    "registry": ("register",),
    "room": ("RoomVPGRZA",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
