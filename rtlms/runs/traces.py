"""The window's stored traces: a folder with two files for each. `docs/window.md` has the format."""

import json
import math
import re
import time
import zipfile
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path

from rtlms.analysis.traces import adjusted
from rtlms.errors import RtlmsError
from rtlms.runs.encoding import json_document, read_snapshot, snapshot_file
from rtlms.snapshot import Snapshot

FORMAT_VERSION = 1
MAX_DELAY_MS, MAX_GAIN_DB = 5000.0, 100.0


@dataclass(frozen=True, eq=False)
class StoredTrace:
    """A measured path, which is never changed, and what the user has set for it."""

    measured: Snapshot  # with one path
    name: str
    colour: str
    visible: bool = True
    delay_ms: float = 0.0
    gain_db: float = 0.0
    inverted: bool = False
    #: Whether it takes part in the sum, the difference or the average.
    combined: bool = True
    #: Of its files. These sort in the order in which the traces were stored.
    stem: str = field(default_factory=lambda: str(time.time_ns()))

    @cached_property
    def snapshot(self) -> Snapshot:
        """The path with its delay, gain and polarity."""
        gain = 10 ** (self.gain_db / 20) * (-1 if self.inverted else 1)
        if (self.delay_ms, gain) == (0, 1):
            return self.measured
        return adjusted(self.measured, self.delay_ms, gain)


_SET = {
    each.name: each.type for each in fields(StoredTrace) if each.name not in ("measured", "stem")
}


def save_trace(folder: Path, trace: StoredTrace) -> None:
    """Each file is replaced whole, and the one that makes it a trace comes last."""
    settings, path = (folder / f"{trace.stem}.{kind}" for kind in ("json", "npz"))
    values = {"format_version": FORMAT_VERSION} | {name: getattr(trace, name) for name in _SET}
    contents = {} if path.exists() else {path: snapshot_file(trace.measured)}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file, content in (contents | {settings: json_document(values)}).items():
            (draft := file.with_suffix(".new")).write_bytes(content)
            draft.replace(file)
    except OSError as error:
        raise RtlmsError(
            f"The trace {trace.name} cannot be saved in {folder}: {error.strerror}.\n"
            "It lasts only until the window closes."
        ) from error


def delete_trace(folder: Path, trace: StoredTrace) -> None:
    try:
        for kind in ("json", "npz"):
            (folder / f"{trace.stem}.{kind}").unlink(missing_ok=True)
    except OSError as error:
        raise RtlmsError(
            f"The trace {trace.name} cannot be deleted from {folder}: {error.strerror}."
        ) from error


def trace_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.json"))


def load_trace(file: Path) -> StoredTrace:
    """The trace of one of `trace_files`, or `RtlmsError`."""
    try:
        values = json.loads(file.read_bytes())
        if (version := values["format_version"]) > FORMAT_VERSION:
            raise RtlmsError(
                f"The trace {file} has format version {version}, but this rtlms reads only "
                f"version {FORMAT_VERSION}.\nUpgrade rtlms."
            )
        chosen = {name: _checked(name, values[name]) for name in _SET if name in values}
        measured = read_snapshot(file.with_suffix(".npz"))
        return StoredTrace(measured, stem=file.stem, **chosen)  # type: ignore[arg-type]
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise RtlmsError(
            f"The trace {file} is damaged ({error}).\nRestore it from a copy, or delete it."
        ) from error


def _checked(name: str, value: object) -> object:
    limit = {"delay_ms": MAX_DELAY_MS, "gain_db": MAX_GAIN_DB}.get(name, math.inf)
    match value:
        case bool():
            valid = _SET[name] is bool
        case int() | float():
            valid = _SET[name] is float and abs(value) <= limit
        case str():
            valid = name == "name" or (
                name == "colour" and bool(re.fullmatch("#[0-9a-fA-F]{6}", value))
            )
        case _:
            valid = False
    if not valid:
        raise ValueError(f"{name} cannot be {value!r}")
    return value
