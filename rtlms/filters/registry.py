"""Filters by name. Importing this loads no filter, so `--help` stays quick."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rtlms.errors import UsageError
from rtlms.settings import Settings

if TYPE_CHECKING:
    from rtlms.filters.base import AdaptiveFilter

#: Each algorithm's class in `rtlms.filters`.
BUILT_IN = {
    "room-vp-grza": "RoomVPGRZA",
    "lms": "LMS",
    "nlms": "NLMS",
    "za": "ZA",
    "rza": "RZA",
    "gza": "GZA",
    "grza": "GRZA",
    "vp-gza": "VPGZA",
    "vp-grza": "VPGRZA",
    "olbi": "OLBI",
    "gs-lms": "GSLMS",
}
#: Keywords that come from the stream or have a setting of their own.
_NOT_PARAMETERS = {"taps", "group_size", "samplerate", "weights", "dtype"}

_added: dict[str, "type[AdaptiveFilter]"] = {}


def algorithms() -> list[str]:
    """Every name that can be chosen, the default first."""
    return [*BUILT_IN, *_added]


def register(name: str, kind: "type[AdaptiveFilter]") -> None:
    """Make a subclass of `AdaptiveFilter` an algorithm of this process."""
    from rtlms.filters.base import AdaptiveFilter

    if name in BUILT_IN:
        raise UsageError(f"{name} is the name of a built-in algorithm.\nChoose another.")
    if not (inspect.isclass(kind) and issubclass(kind, AdaptiveFilter)) or inspect.isabstract(kind):
        raise UsageError(
            f"{name} is no filter.\n"
            "Name a subclass of rtlms.filters.AdaptiveFilter that has an `adapt` method."
        )
    _added[name] = kind


def load_algorithm(name: str) -> str:
    """Check a name that the user typed, and return it as `Settings.algorithm` wants it.

    `FILE.py:CLASS` runs that file and registers the class, so never pass a name read from a run.
    """
    file, _, class_name = name.rpartition(":")
    if name in _added:
        return name
    if not file.endswith(".py"):
        return _known(name.lower())
    path = Path(file).expanduser()
    spec = importlib.util.spec_from_file_location(f"rtlms_filter_{path.stem}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
        kind = getattr(module, class_name)
    except Exception as error:
        raise UsageError(
            f"{name} could not be loaded: {type(error).__name__}: {error}\n"
            "Check the file and the name of the class."
        ) from error
    register(name, kind)
    return name


def _known(name: str) -> str:
    if name in algorithms():
        return name
    if ".py:" in name:
        raise UsageError(
            f"The algorithm {name} is a Python file, which is run only when you name it.\n"
            "If you trust it, give it with --algorithm."
        )
    raise UsageError(
        f"There is no algorithm {name!r}.\nChoose from {', '.join(algorithms())}, or FILE.py:CLASS."
    )


def filter_class(name: str) -> "type[AdaptiveFilter]":
    """The class of a built-in or registered algorithm."""
    if _known(name) in _added:
        return _added[name]
    kind: type[AdaptiveFilter] = getattr(importlib.import_module("rtlms.filters"), BUILT_IN[name])
    return kind


def _keywords(name: str) -> dict[str, inspect.Parameter]:
    keywords = inspect.signature(filter_class(name)).parameters
    return {key: each for key, each in keywords.items() if each.kind != each.VAR_KEYWORD}


def parameters(name: str) -> list[str]:
    """The keys that `Settings.parameters` may have for an algorithm."""
    return [key for key in _keywords(name) if key not in _NOT_PARAMETERS]


def has_groups(name: str) -> bool:
    """Whether `Settings.group_size` means anything to an algorithm."""
    return "group_size" in _keywords(name)


def build_filter(
    name: str, given: Mapping[str, float], offered: Mapping[str, Any]
) -> "AdaptiveFilter":
    """Make a filter with every keyword in `given`, and those in `offered` that its class takes."""
    keywords = _keywords(name)
    if unknown := [key for key in given if key not in parameters(name)]:
        raise UsageError(
            f"{name} has no parameter {unknown[0]}.\n"
            f"It takes {', '.join(parameters(name)) or 'none'}."
        )
    chosen = {key: value for key, value in offered.items() if key in keywords and value is not None}
    chosen |= given
    for key, keyword in keywords.items():
        if key not in chosen and keyword.default is keyword.empty:
            raise UsageError(
                f"{name} needs a value for {key}.\nGive one, or a default in its class."
            )
    return filter_class(name)(**chosen)


def create_filter(settings: Settings, samplerate: int) -> "AdaptiveFilter":
    """The identifier's filter. A published one scales the parameters left out to the signal."""
    name, taps = settings.algorithm, settings.taps(samplerate)
    offered = {"taps": taps, "group_size": settings.group_size, "samplerate": samplerate}
    return build_filter(name, settings.parameters, offered)
