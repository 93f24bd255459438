"""The line to a process that holds PortAudio for us.

PortAudio hangs for good on a device that has gone, and lists the devices only once. A process of
its own can be killed and started again, and nothing in ours can make its callback late.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from rtlms.errors import RtlmsError

#: Time for a slow machine to start Python, scan its devices and read through a probe file.
ANSWER_TIMEOUT_S = 30.0
#: Time for the process to fade out and close its stream.
CLOSE_TIMEOUT_S = 2.0
_SLICE_S = 0.1
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:]; from rtlms.sources.device.host import main; main()"
)


class Trouble(NamedTuple):
    """What a capture has met since it last said: late blocks, and two streams out of step."""

    xruns: int
    slips: int


class Link:
    """Starts `rtlms.sources.device.host` on one job. Objects go both ways through its pipes.

    The process ends when its input closes, so it never outlives ours, and never plays on alone.
    """

    def __init__(self, *job: object) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # ALSA and JACK complain there of every card they lack
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._received: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._listen, name="rtlms link", daemon=True).start()
        self.send(job)

    def opened(self) -> Any:
        """The answer to the job. If that is an error, the process is ended first."""
        try:
            return self.answer()
        except BaseException:
            self.close()
            raise

    def send(self, message: object) -> None:
        """Send, unless the process has ended; `answer` tells of that."""
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):
            self._process.stdin.write(pickle.dumps(message))
            self._process.stdin.flush()

    def answer(
        self, timeout: float = ANSWER_TIMEOUT_S, while_waiting: Callable[[], None] = lambda: None
    ) -> Any:
        """The next message. An error that the process sends is raised, and so is its silence."""
        # In slices, so that time for which we were suspended does not count against it.
        for _ in range(round(timeout / _SLICE_S)):
            try:
                message = self._received.get(timeout=_SLICE_S)
            except queue.Empty:
                while_waiting()
                continue
            if isinstance(message, RtlmsError):
                raise message
            return message
        raise RtlmsError(
            f"The sound system has not answered for {timeout:g} s.\n"
            "Check the device and its cable, or restart the sound server."
        )

    def close(self, timeout: float = CLOSE_TIMEOUT_S) -> None:
        """Let the process end, and kill it after `timeout`."""
        stdin = self._process.stdin
        assert stdin

        def hang_up() -> None:
            with contextlib.suppress(OSError):
                stdin.close()

        # On a thread, since a sender that is stuck on a full pipe would hold this up too.
        threading.Thread(target=hang_up, daemon=True).start()
        for patience in (timeout, CLOSE_TIMEOUT_S):
            try:
                self._process.wait(patience)
            except subprocess.TimeoutExpired:
                self._process.kill()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._received.put(pickle.load(pipe))
        self._received.put(
            RtlmsError(
                "The sound driver ended without a word.\n"
                "Check the device and its cable, or restart the sound server."
            )
        )
