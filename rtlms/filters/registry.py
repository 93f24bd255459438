"""Filters by name. Importing this loads no filter, so `--help` stays quick."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rtlms.errors import UsageError
from rtlms.filters.catalogue import BUILT_IN, Algorithm
from rtlms.settings import DEFAULT_ALGORITHM, MAX_TOTAL_TAPS, Settings

if TYPE_CHECKING:
    from rtlms.filters.base import AdaptiveFilter

#: A published filter's groups span this long unless the user says otherwise, or it is short.
DEFAULT_GROUP_MS, FEWEST_GROUPS = 2.0, 8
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
    finally:
        del sys.modules[spec.name]  # other processes can't import it, so it must travel by value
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
    class_name = BUILT_IN[name].title.replace("-", "").replace(" ", "")
    kind: type[AdaptiveFilter] = getattr(importlib.import_module("rtlms.filters"), class_name)
    return kind


def _keywords(name: str) -> dict[str, inspect.Parameter]:
    keywords = inspect.signature(filter_class(name)).parameters
    return {key: each for key, each in keywords.items() if each.kind != each.VAR_KEYWORD}


def describe(name: str) -> Algorithm:
    """An algorithm's title, summary and parameters. An added one's come from its class."""
    if _known(name) in BUILT_IN:
        return BUILT_IN[name]
    kind, keywords = _added[name], _keywords(name)
    own = {key: "" for key in keywords if key not in _NOT_PARAMETERS}
    summary = (kind.__doc__ or "").strip().partition("\n")[0]
    return Algorithm(kind.__name__, summary, "group_size" in keywords, own)


def is_published(name: str) -> bool:
    """Whether an algorithm is one of the papers', which need parameters that suit the signal."""
    return name in BUILT_IN and name != DEFAULT_ALGORITHM


def build_filter(
    name: str, given: Mapping[str, float], offered: Mapping[str, Any]
) -> "AdaptiveFilter":
    """Make a filter with every keyword in `given`, and those in `offered` that its class takes."""
    keywords, known = _keywords(name), describe(name).parameters
    if unknown := [key for key in given if key not in known]:
        raise UsageError(
            f"{name} has no parameter {unknown[0]}.\nIt takes {', '.join(known) or 'none'}."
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
    """The identifier's filter."""
    size, taps = settings.group_size, settings.taps(samplerate)
    return scaled_filter(settings.algorithm, taps, samplerate, size, settings.parameters)


def scaled_filter(
    name: str, taps: int, samplerate: int, group_size: int | None, given: Mapping[str, float]
) -> "AdaptiveFilter":
    """Make a filter. A published one scales the parameters that are not given to the signal."""
    if group_size is not None and group_size > MAX_TOTAL_TAPS:
        raise UsageError(
            f"The group size is past the limit of {MAX_TOTAL_TAPS:,} taps.\n"
            f"Give at most {taps:,}, which makes each path one group."
        )
    offered = {"taps": taps, "group_size": group_size, "samplerate": samplerate}
    if not is_published(name):
        return build_filter(name, given, offered)
    from rtlms.filters.published.scaling import LEAST, Scaled

    if group_size is None:
        usual = round(DEFAULT_GROUP_MS * samplerate / 1000)
        offered["group_size"] = min(usual, -(-taps // FEWEST_GROUPS))
    # The variable-parameter filters estimate the noise by themselves.
    automatic = BUILT_IN[name].parameters.keys() - {*given, "noise_var"}
    inner = build_filter(name, given, offered | dict.fromkeys(automatic, LEAST))
    return Scaled(inner, automatic) if automatic else inner
