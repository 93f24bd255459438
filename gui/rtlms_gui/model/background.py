"""Slow calls, kept off the window's thread."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from PyQt5.QtCore import QObject, Qt, pyqtSignal

from rtlms.errors import RtlmsError

T = TypeVar("T")
U = TypeVar("U")


def _ignore(_: object) -> None:
    pass


class Background(QObject):
    """Runs each job on a thread of its own, and hands the latest one's outcome to the window's."""

    failed = pyqtSignal(str)
    _delivered = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self._threads: list[threading.Thread] = []
        #: The job whose outcome is awaited.
        self.pending: object = None
        self._delivered.connect(self._deliver, Qt.ConnectionType.QueuedConnection)  # type: ignore[call-arg]

    def wait(self, timeout_s: float) -> bool:
        """False if a job is still running after this long."""
        deadline = time.monotonic() + timeout_s
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        return not any(thread.is_alive() for thread in self._threads)

    def cancel(self) -> None:
        self.pending = None

    def run(
        self,
        job: Callable[[], T],
        done: Callable[[T], object] = _ignore,
        discard: Callable[[T], object] = _ignore,
    ) -> None:
        """The result goes to `done`, or to `discard` if the job was cancelled or overtaken."""
        self.pending = job

        def finish(take: Callable[[U], object], drop: Callable[[U], object], outcome: U) -> None:
            if self.pending is job:
                self.pending = None
                take(outcome)
            else:
                drop(outcome)

        def work() -> None:
            try:
                result = job()
            except Exception as error:
                self._delivered.emit(partial(finish, self.failed.emit, _ignore, explain(error)))
            else:
                if self.pending is job:
                    self._delivered.emit(partial(finish, done, discard, result))
                else:
                    discard(result)  # here, since the window may be closing

        thread = threading.Thread(target=work, name="rtlms window job", daemon=True)
        self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        thread.start()

    def _deliver(self, call: Callable[[], object]) -> None:
        call()


def explain(error: BaseException) -> str:
    return str(error) if isinstance(error, RtlmsError) else f"Unexpected error in rtlms: {error!r}"
