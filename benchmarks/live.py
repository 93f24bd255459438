"""`rtlms log` on a real PortAudio stream.

    python -m benchmarks.live [--case MICS TAIL_MS SECONDS]

Run it on an idle machine. The virtual room does not wait for a late callback here, and its own
convolution takes its share of the same cores.
"""

import argparse
import filecmp
import resource
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.command import rtlms
from rtlms.runs import load_run
from rtlms.sources.simulated.synthetic import room_response
from scenes.pulse_server import PulseServer
from scenes.virtual_room import VirtualRoom

RATE = 48_000
RTLMS = Path(sys.executable).with_name("rtlms")
#: Microphones, the tail in ms, and seconds. The last is more than two cores can do.
CASES = [(1, 256, 12), (8, 256, 12), (1, 2000, 12), (4, 2000, 12), (8, 2000, 25)]


def log(seconds, *arguments):
    """Run `rtlms log`, and stop it if it is late. Returns the cores used, and when it warned."""
    command = [RTLMS, "log", "--duration", seconds, *arguments]
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), **pipes) as process:
        timer = threading.Timer(seconds + 5, process.terminate)
        timer.start()
        warned = [time.perf_counter() - started for line in process.stderr if "keep up" in line]
    timer.cancel()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cores = (sum(after[:2]) - sum(before[:2])) / (time.perf_counter() - started)
    return cores, min(warned, default=None)


def live(folder, mics, tail_ms, seconds):
    with VirtualRoom(room_response(RATE, mics=mics), RATE, noise_db=-80, patient=False) as room:
        options = ["--mic-channels", f"1-{mics}", "--tail-ms", tail_ms]
        load = log(seconds, "-o", folder, *options)
    error_db = room.misalignment_db(load_run(folder).snapshot.path)
    print_row(f"{mics} x {tail_ms} ms", folder, *load, f"{error_db:.1f}")


def system(folder, seconds=12):
    """Another program plays, and PulseAudio's monitor is the reference."""
    with PulseServer(RATE, crossed=True) as server:
        server.play(np.random.default_rng(0).normal(0, 0.05, ((seconds + 5) * RATE, 2)))
        load = log(seconds, "-o", folder, "--reference-device", "system")
    print_row("1 x 256 ms, the system's stereo output", folder, *load, "")


def print_row(title, folder, cores, warned_s, error):
    run = load_run(folder)
    xruns = any(finding["code"] == "xrun" for finding in run.summary["findings"])
    same = "not tried"
    if warned_s is None:
        rtlms("replay", folder, "-o", again := folder / "again")
        same = filecmp.cmp(folder / "residual.wav", again / "residual.wav", shallow=False)
    cells = [
        title,
        f"{cores:.2f}",
        run.summary["dropped_frames"],
        "yes" if xruns else "no",
        "no" if warned_s is None else f"{warned_s:.1f} s after the launch",
        error,
        {True: "yes", False: "no"}.get(same, same),
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--case", type=int, nargs=3, action="append", metavar=("MICS", "TAIL_MS", "SECONDS")
    )
    arguments = parser.parse_args()
    print(
        "| microphones and tail | cores used | frames lost | xruns | told to reduce "
        "| error of the path, dB | replay is identical |\n" + "|---" * 7 + "|"
    )
    with tempfile.TemporaryDirectory() as name:
        for number, case in enumerate(arguments.case or CASES):
            live(Path(name, f"live-{number}"), *case)
        if not arguments.case:
            system(Path(name, "system"))


if __name__ == "__main__":
    main()
