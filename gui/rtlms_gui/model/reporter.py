"""Writes reports in the background."""

from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from PyQt5.QtCore import pyqtSignal

from rtlms.analysis.traces import calibrated
from rtlms.reports.export import write_new
from rtlms.runs import load_run
from rtlms.settings import Calibration, Settings
from rtlms.snapshot import Snapshot
from rtlms.sources.source import Source
from rtlms.worker import Worker
from rtlms_gui.model.background import Background

#: What gives a page's bytes with this calibration, which may take long.
Page = Callable[[Calibration | None], bytes]


class Reporter(Background):
    saved = pyqtSignal(Path)

    def __init__(self) -> None:
        super().__init__()
        self._worker: Worker | None = None
        self._closed = False

    def write(self, page: Page, calibration: Calibration | None, file: Path) -> None:
        """The user has agreed to replace the file."""

        def job() -> None:
            content = page(calibration)
            if not self._closed:
                write_new({file: content}, overwrite=True)

        self.run(job, lambda _: self.saved.emit(file))

    def of_folder(self, folder: Path) -> Page:
        def page(calibration: Calibration | None) -> bytes:
            from rtlms.reports.run_page import report_page  # Matplotlib is slow to load

            run = load_run(folder)
            run.snapshot = calibrated(run.snapshot, calibration)
            return report_page(run)

        return page

    def of_room(self, positions: Mapping[str, Snapshot]) -> Page:
        """Each position has its own calibration."""

        def page(_: Calibration | None) -> bytes:
            from rtlms.reports.room_page import room_page

            return room_page(positions)

        return page

    def of_recording(self, name: str, opener: Callable[[], Source], settings: Settings) -> Page:
        """Recordings that have no run folder are replayed into one that is then deleted."""

        def page(calibration: Calibration | None) -> bytes:
            with TemporaryDirectory(prefix="rtlms-") as parent, closing(opener()) as source:
                worker = self._worker = Worker(source, settings)
                worker.record(Path(parent, name))
                if self._closed:
                    worker.ask_to_stop()
                worker.run()
                return b"" if self._closed else self.of_folder(Path(parent, name))(calibration)

        return page

    def shut_down(self, timeout_s: float) -> bool:
        """Give up a report that is under way. False if its thread is still busy."""
        self._closed = True
        self.cancel()
        if self._worker:
            self._worker.ask_to_stop()
        return self.wait(timeout_s)
