"""Writes reports in the background."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from PyQt5.QtCore import pyqtSignal

from rtlms.reports.export import write_new
from rtlms.runs import load_run
from rtlms.settings import Settings
from rtlms.sources.source import Source
from rtlms.worker import Worker
from rtlms_gui.model.background import Background

#: What gives a page's bytes, which may take long.
Page = Callable[[], bytes]


class Reporter(Background):
    saved = pyqtSignal(Path)

    def __init__(self) -> None:
        super().__init__()
        self._worker: Worker | None = None
        self._closed = False

    def write(self, page: Page, file: Path) -> None:
        """The user has agreed to replace the file."""

        def job() -> None:
            content = page()
            if not self._closed:
                write_new({file: content}, overwrite=True)

        self.run(job, lambda _: self.saved.emit(file))

    def of_folder(self, folder: Path) -> Page:
        def page() -> bytes:
            from rtlms.reports.run_page import report_page  # Matplotlib is slow to load

            return report_page(load_run(folder))

        return page

    def of_recording(self, name: str, opener: Callable[[], Source], settings: Settings) -> Page:
        """Recordings that have no run folder are replayed into one that is then deleted."""

        def page() -> bytes:
            with TemporaryDirectory(prefix="rtlms-") as parent, closing(opener()) as source:
                worker = self._worker = Worker(source, settings)
                worker.record(Path(parent, name))
                if self._closed:
                    worker.ask_to_stop()
                worker.run()
                return b"" if self._closed else self.of_folder(Path(parent, name))()

        return page

    def shut_down(self, timeout_s: float) -> bool:
        """Give up a report that is under way. False if its thread is still busy."""
        self._closed = True
        self.cancel()
        if self._worker:
            self._worker.ask_to_stop()
        return self.wait(timeout_s)
