"""What only Windows does to a run. Run it with Windows' Python: windows.py SCRATCH"""

import _winapi
import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import soundfile

from rtlms.runs import load_run
from rtlms.runs.storage import find_parts

RTLMS = [sys.executable, "-m", "rtlms"]
LOG = ["log", "--demo", "--duration", "600", "--json", "--interval", "0.2"]
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
CTRL_BREAK_EVENT, CTRL_CLOSE_EVENT = 1, 2
FILE_SHARE_READ = 1

#: Does as Windows does to a console's programs, once a line comes on standard input: it runs the
#: handlers on a new thread and, if the console is closing, ends the process when they return.
WITH_CONSOLE_EVENT = """
import ctypes, os, sys, threading, time, _winapi, msvcrt
from rtlms.cli import main

def send(event):
    while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(0))[0]:
        time.sleep(0.05)
    kernel = ctypes.windll.kernel32
    handlers = kernel.CreateThread(None, None, kernel.CtrlRoutine, ctypes.c_void_p(event), 0, None)
    _winapi.WaitForSingleObject(handlers, _winapi.INFINITE)
    if event == 2:
        os._exit(0)

threading.Thread(target=send, args=[int(sys.argv.pop(1))], daemon=True).start()
main()
"""


@contextmanager
def logging(folder, *options, program=RTLMS):
    """A log that has begun, and must end well."""
    with subprocess.Popen([*program, *LOG, *options, "-o", folder], **PIPES) as process:
        try:
            until(process, lambda: True)
            yield process
            assert process.wait(300) == 0, process.stderr.read()
        finally:
            process.kill()
    assert load_run(folder).summary["complete"]


def until(process, condition):
    for line in process.stdout:
        if json.loads(line)["time_s"] > 0.5 and condition():
            return
    raise AssertionError(f"The log ended early: {process.stderr.read()}")


def hold(folder, name, stack, lock):
    """Open a file's newest part as most programs do or, with `lock`, let nobody write to it."""
    for _ in range(1000):
        with suppress(OSError, ValueError):  # it is being replaced just now
            number, file = max(find_parts(folder, name).items())
            if lock:
                opening = _winapi.GENERIC_READ, FILE_SHARE_READ, 0, _winapi.OPEN_EXISTING, 0, 0
                stack.callback(_winapi.CloseHandle, _winapi.CreateFile(str(file), *opening))
            else:
                stack.enter_context(file.open("rb"))
            return number
        time.sleep(0.05)
    raise AssertionError(f"{name} cannot be opened.")


def check_held_files(folder, lock):
    """A capped log outlives its oldest parts while all is held, and then its pipe is closed."""

    def parts():
        return set(find_parts(folder, "capture.wav"))

    with ExitStack() as held:
        with logging(folder, "--max-disk", "1MB", "--path-interval", "1") as process:
            for name in "summary.json", "ir.wav", "snapshot.npz", "run.json":
                hold(folder, name, held, lock)
            for name in "residual.wav", "metrics.csv", "events.jsonl":
                hold(folder, name, held, lock=False)
            part = hold(folder, "capture.wav", held, lock=False)
            until(process, lambda: min(parts() - {part}, default=0) > part + 2)
            assert part in parts()
            process.stdout.close()
        run = load_run(folder)
        told = [each for each in run.summary["findings"] if each["code"] == "file_held"]
        assert len(told) == 3 * lock, told
        suffix = "_newer" * lock
        assert json.loads((folder / f"summary{suffix}.json").read_bytes()) == run.summary
        assert run.audio_span("capture").stop == run.summary["frames"] == run.snapshot.frames
        path = soundfile.read(folder / f"ir{suffix}.wav", dtype="float32")[0]
        assert path.any()
        np.testing.assert_array_equal(path, run.snapshot.path[0, 0])
    for command in "replay", "export":
        subprocess.run([*RTLMS, command, folder, "-o", folder / command], check=True, **PIPES)


def check_console_event(folder, event):
    program = [sys.executable, "-c", WITH_CONSOLE_EVENT, str(event)]
    with logging(folder, program=program) as process:
        process.communicate(b"now\n", timeout=300)


def check_batch(folder):
    """Its processes are spawned, not forked, and a spreadsheet has the earlier table open."""
    recordings = Path(__file__).resolve().parents[1] / "recordings"
    command = [*RTLMS, "batch", recordings, "--end", "2", "--jobs", "1", "-o", folder]
    subprocess.run(command, check=True, **PIPES)
    with ExitStack() as held:
        hold(folder, "results.csv", held, lock=True)
        subprocess.run(command, check=True, **PIPES)
    assert (folder / "results_newer.csv").read_bytes() == (folder / "results.csv").read_bytes()


if __name__ == "__main__":
    scratch = Path(sys.argv[1]).resolve()
    for name, check, *arguments in [
        ("held files", check_held_files, False),
        ("locked files", check_held_files, True),
        ("Ctrl-Break", check_console_event, CTRL_BREAK_EVENT),
        ("a closed console", check_console_event, CTRL_CLOSE_EVENT),
        ("a batch", check_batch),
    ]:
        check(scratch / f"{name} é", *arguments)
        print(f"A run outlasts {name}.", flush=True)
