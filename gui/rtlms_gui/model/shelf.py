"""The stored traces, which are saved at every change, and what is made of them together."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PyQt5.QtCore import QObject, pyqtSignal

from rtlms.analysis.traces import adjusted, summed
from rtlms.errors import RtlmsError, UsageError
from rtlms.runs.traces import StoredTrace, delete_trace, load_trace, save_trace, trace_files
from rtlms.snapshot import Snapshot
from rtlms_gui import theme
from rtlms_gui.model.scene import Combination, Trace
from rtlms_gui.model.wording import unused_name

MAX_TRACES = 64


class Shelf(QObject):
    changed = pyqtSignal()
    failed = pyqtSignal(str)

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self.stored: list[StoredTrace] = []
        #: What each removal took, so that it can be undone.
        self.removed: list[list[StoredTrace]] = []
        self.combination: Combination | None = None
        #: What the views draw, and why the combination is not among it.
        self.traces: tuple[Trace, ...] = ()
        self.hindrance = ""

    def load(self) -> None:
        """Take up what earlier launches stored. What cannot be read is told of and left alone."""
        for file in trace_files(self._folder):
            try:
                self.stored.append(load_trace(file))
            except RtlmsError as error:
                self.failed.emit(str(error))
        self._renew()

    def add(self, name: str, measured: Snapshot) -> None:
        if len(self.stored) >= MAX_TRACES:
            raise UsageError(f"{MAX_TRACES} traces are stored, which is the limit.\nRemove some.")
        name = unused_name(name, {each.name for each in self.stored})
        colour = min(theme.STORED, key=Counter(each.colour for each in self.stored).__getitem__)
        # One that comes after a sum or a difference is on view is there to be compared with it.
        joins = self.combination in (None, "average") or sum(t.combined for t in self.stored) < 2
        self._put([StoredTrace(measured, name, colour, combined=joins)])

    def change(self, stem: str, **values: Any) -> None:
        self._put([replace(each, **values) for each in self.stored if each.stem == stem])

    def remove(self, stem: str | None = None) -> None:
        """Remove one trace, or all."""
        self.removed.append([each for each in self.stored if stem in (each.stem, None)])
        self.stored = [each for each in self.stored if each not in self.removed[-1]]
        self._on_disk(delete_trace, self.removed[-1])

    def undo(self) -> None:
        self._put(self.removed.pop())

    def combine(self, combination: Combination | None) -> None:
        self.combination = combination
        self._renew()

    def _put(self, traces: Sequence[StoredTrace]) -> None:
        by_stem = {each.stem: each for each in (*self.stored, *traces)}
        self.stored = [by_stem[stem] for stem in sorted(by_stem)]
        self._on_disk(save_trace, traces)

    def _on_disk(
        self, act: Callable[[Path, StoredTrace], None], traces: Sequence[StoredTrace]
    ) -> None:
        try:
            for trace in traces:
                act(self._folder, trace)
        except RtlmsError as error:
            self.failed.emit(str(error))
        self._renew()

    def _renew(self) -> None:
        traces = [
            Trace(
                each.stem, each.name, each.colour, "stored", each.snapshot, moved_ms=each.delay_ms
            )
            for each in self.stored
            if each.visible
        ]
        self.hindrance = ""
        try:
            if self.combination and self.stored:
                traces.append(_combined(self.combination, [t for t in self.stored if t.combined]))
        except UsageError as error:
            self.hindrance = str(error)
        self.traces = tuple(traces)
        self.changed.emit()


def _combined(how: Combination, stored: Sequence[StoredTrace]) -> Trace:
    pair = how in ("difference", "ratio")
    if len(stored) < 2 or (pair and len(stored) > 2):
        raise UsageError(f"Mark {'exactly' if pair else 'at least'} two traces with Σ.")
    names, parts = [each.name for each in stored], [each.snapshot for each in stored]
    if how == "difference":
        parts[1] = adjusted(parts[1], gain=-1)
    sign = {"sum": " + ", "difference": " \N{MINUS SIGN} ", "ratio": " / "}.get(how)
    name = sign.join(names) if sign and len(names) == 2 else f"{how.capitalize()} of {len(names)}"
    path = summed(parts) if how in ("sum", "difference") else parts[0]
    return Trace("combined", name, theme.COMBINED, "combined", path, how=how, parts=tuple(parts))
