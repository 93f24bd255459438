"""The adaptive filters: arrays in, arrays out. Each name is imported when it is first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rtlms.filters.base import AdaptiveFilter, DivergenceError
    from rtlms.filters.published.attracting import GRZA, GZA, LMS, NLMS, RZA, VPGRZA, VPGZA, ZA
    from rtlms.filters.published.thresholding import GSLMS, OLBI
    from rtlms.filters.registry import register
    from rtlms.filters.room import RoomVPGRZA
    from rtlms.filters.trace import Trace

__all__ = [
    "GRZA",
    "GSLMS",
    "GZA",
    "LMS",
    "NLMS",
    "OLBI",
    "RZA",
    "VPGRZA",
    "VPGZA",
    "ZA",
    "AdaptiveFilter",
    "DivergenceError",
    "RoomVPGRZA",
    "Trace",
    "register",
]

_MODULES = {
    "published.attracting": ("GRZA", "GZA", "LMS", "NLMS", "RZA", "VPGRZA", "VPGZA", "ZA"),
    "base": ("AdaptiveFilter", "DivergenceError"),
    "registry": ("register",),
    "room": ("RoomVPGRZA",),
    "published.thresholding": ("GSLMS", "OLBI"),
    "trace": ("Trace",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
