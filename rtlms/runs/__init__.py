"""The run folder's stored format: writing it and reading it."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rtlms.runs.reader import Run, load_run

__all__ = ["Run", "load_run"]


def __getattr__(name: str) -> Any:
    """Import the reader, and NumPy with it, on first use."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from rtlms.runs import reader

    return getattr(reader, name)
