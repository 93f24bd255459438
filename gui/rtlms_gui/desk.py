"""The controller's part for what outlasts a run: stored traces and reports."""

from pathlib import Path

from PyQt5.QtCore import QObject, pyqtSignal

from rtlms.analysis.traces import single
from rtlms.errors import RtlmsError
from rtlms_gui import dialogs
from rtlms_gui.model.reporter import Page, Reporter
from rtlms_gui.model.shelf import Shelf
from rtlms_gui.model.wording import path_name
from rtlms_gui.window import Window


class Desk(QObject):
    failed = pyqtSignal(str)

    def __init__(self, window: Window, shelf: Shelf) -> None:
        super().__init__()
        self._window, self._shelf, self._tell = window, shelf, window.status.note.setText
        self.reporter = Reporter()
        #: What makes the report of the run on view, if anything can.
        self.run_page: Page | None = None
        #: What its traces are called at first.
        self.run_name = "Trace"
        for failed in (shelf.failed, self.reporter.failed):
            failed.connect(self.failed)
        shelf.changed.connect(self._show_state)
        self.reporter.failed.connect(window.status.note.clear)
        self.reporter.saved.connect(lambda file: self._tell(f"Saved the report as {file}"))
        commands = window.commands
        commands.store.triggered.connect(self._store)
        commands.clear.triggered.connect(self._clear)
        commands.undo.triggered.connect(shelf.undo)
        commands.report_run.triggered.connect(self._report_run)

    def _show_state(self) -> None:
        self._window.commands.clear.setEnabled(bool(self._shelf.stored))
        self._window.commands.undo.setEnabled(bool(self._shelf.removed))

    def _store(self) -> None:
        if (trace := self._window.scene.chosen) is None:
            return
        mics, references, _ = trace.snapshot.path.shape
        place = f" {path_name(trace.mic, trace.reference, references)}" * (mics * references > 1)
        try:
            self._shelf.add(self.run_name + place, single(*trace.path))
        except RtlmsError as error:
            self.failed.emit(str(error))

    def _clear(self) -> None:
        self._shelf.remove()
        self._tell("The traces are removed. Ctrl+Z brings them back.")

    def _report_run(self) -> None:
        if self.run_page:
            self._ask_report(self.run_page, "report.html")
        else:
            self.failed.emit(
                "A run's report is made from its recordings or its folder, and there are none.\n"
                "Open recordings or a run, or press Record."
            )

    def _ask_report(self, page: Page, name: str) -> None:
        def write(file: Path) -> None:
            self._tell("Writing the report…")
            self.reporter.write(page, file)

        dialogs.ask_target(self._window, "Write the report", name, write)
