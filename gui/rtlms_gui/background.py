"""Slow calls, kept off the window's thread."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from PyQt5.QtCore import QObject, Qt, pyqtSignal

from rtlms.errors import RtlmsError

T = TypeVar("T")


class Background(QObject):
    """Runs each job on a thread of its own, and delivers the outcome on the window's."""

    _delivered = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self._threads: list[threading.Thread] = []
        self._delivered.connect(self._deliver, Qt.ConnectionType.QueuedConnection)  # type: ignore[call-arg]

    @property
    def busy(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def wait(self, timeout_s: float) -> bool:
        """False if a job is still running after this long."""
        deadline = time.monotonic() + timeout_s
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        return not self.busy

    def run(
        self, job: Callable[[], T], done: Callable[[T], object], failed: Callable[[str], object]
    ) -> None:
        def work() -> None:
            try:
                result = job()
            except Exception as error:
                message = explain(error)
                self._delivered.emit(lambda: failed(message))
            else:
                self._delivered.emit(lambda: done(result))

        thread = threading.Thread(target=work, name="rtlms window job", daemon=True)
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()

    def _deliver(self, call: Callable[[], object]) -> None:
        call()


def explain(error: BaseException) -> str:
    return str(error) if isinstance(error, RtlmsError) else f"Unexpected error in rtlms: {error!r}"
