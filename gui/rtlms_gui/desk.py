"""The controller's part for what outlasts a run: stored traces, calibrations and reports."""

from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from PyQt5.QtCore import QObject, QTimer, pyqtSignal

from rtlms.analysis.traces import is_impulsive, single
from rtlms.errors import RtlmsError
from rtlms.settings import MAX_MICS, MAX_TAIL_MS
from rtlms.snapshot import Snapshot
from rtlms.sources.files.calibration import read_calibration
from rtlms.sources.files.reader import AudioReader
from rtlms.sources.files.responses import MAX_FILE_S, read_response
from rtlms_gui import dialogs
from rtlms_gui.model.reporter import Page, Reporter
from rtlms_gui.model.shelf import Shelf
from rtlms_gui.model.wording import path_name, unused_name
from rtlms_gui.window import Window


class Desk(QObject):
    failed = pyqtSignal(str)
    #: A `Calibration`, or None.
    calibration_chosen = pyqtSignal(object)

    def __init__(self, window: Window, shelf: Shelf) -> None:
        super().__init__()
        self._window, self._shelf, self._tell = window, shelf, window.status.note.setText
        self.reporter = Reporter()
        #: What makes the report of the run on view, if anything can.
        self.run_page: Page | None = None
        #: What its traces are called at first.
        self.run_name = "Trace"
        self._responses: deque[Path] = deque()
        self._opening = QTimer(self)
        self._opening.timeout.connect(self._open_next)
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
        commands.report_room.triggered.connect(self._report_room)
        commands.open_responses.triggered.connect(
            lambda: dialogs.ask_files(window, "Open impulse responses", self.open_responses)
        )
        kinds = "Calibrations (*.txt *.cal *.frd *.csv)"
        commands.calibrate.triggered.connect(
            lambda: dialogs.ask_file(window, "Open a calibration", kinds, self._calibrate)
        )
        commands.uncalibrate.triggered.connect(lambda: self.calibration_chosen.emit(None))

    def open_responses(self, files: Sequence[Path]) -> None:
        """Each channel becomes a trace. The window takes input between two files."""
        self._window.turn_to_work()
        self._responses += files
        self._opening.start(0)

    @staticmethod
    def is_response(file: Path) -> bool:
        """Whether it is a WAV file with an impulse response in every channel."""
        if file.suffix.lower() == ".wav" and file.is_file():
            with suppress(RtlmsError), closing(AudioReader(file)) as reader:
                rate = reader.samplerate
                if (reader.frames or 0) <= MAX_FILE_S * rate and reader.channels <= MAX_MICS:
                    channels = reader.read(round(MAX_TAIL_MS * rate / 1000)).T
                    return all(is_impulsive(each, rate) for each in channels)
        return False

    def _open_next(self) -> None:
        if not self._responses:
            self._opening.stop()
            return
        try:
            snapshot = read_response(file := self._responses.popleft())
            for mic in range(1, (mics := len(snapshot.mics)) + 1):
                self._shelf.add(file.stem + f" {mic}" * (mics > 1), single(snapshot, mic))
        except RtlmsError as error:
            self.failed.emit(str(error))

    def _calibrate(self, file: Path) -> None:
        try:
            self.calibration_chosen.emit(read_calibration(file))
        except RtlmsError as error:
            self.failed.emit(str(error))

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

    def _report_room(self) -> None:
        positions: dict[str, Snapshot] = {}
        for trace in sorted(self._window.scene.overlaid, key=lambda each: each.mic):
            if trace.role in ("stored", "chosen", "other") and trace.taps.any():
                positions[unused_name(trace.name, positions)] = single(*trace.path)
        if positions:
            self._ask_report(self.reporter.of_room(positions), "room.html")
        else:
            self.failed.emit("No measured path is on view.\nShow the traces of the positions.")

    def _ask_report(self, page: Page, name: str) -> None:
        def write(file: Path) -> None:
            self._tell("Writing the report…")
            self.reporter.write(page, self._window.choices.calibration, file)

        dialogs.ask_target(self._window, "Write the report", name, write)
