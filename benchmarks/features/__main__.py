"""Each feature through the library, the command and the window, on a small and a large input.

    xvfb-run -s "-screen 0 1280x720x24" python -m benchmarks.features [--only NAME ...]

Run it on an idle Linux machine. A large input is ten times the usual size, and is timed once. A
small one is the best of two. Only the command's times include start-up. What runs in real time is
in `benchmarks.live` and `benchmarks.window`.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.command import rtlms
from benchmarks.features import inputs
from benchmarks.features import interfaces as use
from rtlms_gui import launch

START_UP = "start-up"


class Feature(NamedTuple):
    title: str
    make: Callable
    small: float
    large: float
    unit: str
    library: Callable | None = None
    command: Callable | None = None
    window: Callable | None = None


CALL = use.identify, use.replay, use.show
ROOM = [partial(each, room=True) for each in CALL]
RUN, SEATS = (inputs.audited_run, 5, 600, "s"), (inputs.responses, 1, 60, "positions")
LOG, ARRAY = (inputs.log, 0.1, 24, "h"), (inputs.array_run, 1, 16, "microphones")
CORPUS = inputs.corpus, 2, 50, "calls"
FEATURES = {
    "call": Feature("A call's result, findings and gate", inputs.call, 5, 600, "s", *CALL),
    "echoes": Feature("Two echoes, with drift", inputs.two_echoes, 5, 600, "s", *CALL),
    "audit": Feature("An audit", inputs.audited_call, 5, 600, "s", *CALL),
    "codecs": Feature("`.webm` and `.m4a`, 48 kHz", inputs.compressed_call, 5, 300, "s", *CALL),
    "array": Feature("8 microphones, 48 kHz", inputs.array, 2, 20, "s", *CALL),
    "noise": Feature("A room from noise", inputs.noise, 3, 100, "s", *ROOM),
    "sweep": Feature("A room from sweeps", inputs.sweeps, 1, 20, "sweeps", *ROOM),
    "octaves": Feature("Figures by octave", *SEATS, use.read_figures, window=use.show_octaves),
    "room-report": Feature("A room report", *SEATS, None, use.report, use.save_room_report),
    "report": Feature("An audit's report", *RUN, None, use.report_with_audio, use.save_report),
    "log-report": Feature("A log's report", *LOG, None, use.report, use.save_report),
    "array-report": Feature("An array's report", *ARRAY, None, use.report, use.save_report),
    "export": Feature("Exports", *ARRAY, None, use.export, use.save_path),
    "reopen": Feature("Opening a log", *LOG, use.read_run, window=use.reopen),
    "click": Feature("A moment late in a stored audit", *RUN, window=use.click_late),
    "batch": Feature("A batch", *CORPUS, command=use.batch),
    "one-core": Feature("A batch on one core", *CORPUS, command=use.batch_on_one_core),
}


def _print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def time_start_up(new_folder):
    files = inputs.call(new_folder(), 1)

    def replay(**environment):
        return rtlms("replay", *files, "-o", new_folder(), **environment)

    print("| start-up | s |\n|---|---:|")
    _print_row("`rtlms --help`", f"{median(rtlms('--help') for _ in range(7)):.2f}")
    _print_row("`rtlms replay` of one second", f"{median(replay() for _ in range(7)):.2f}")
    _print_row("The same, compiling", f"{replay(NUMBA_CACHE_DIR=str(new_folder())):.1f}")
    print()


def time_features(features, new_folder):
    made = cache(lambda make, size: make(new_folder(), size))

    def seconds(feature, interface):
        if interface is None:
            return ""
        small, large = (made(feature.make, size) for size in (feature.small, feature.large))
        best = min(interface(small, new_folder()) for _ in range(2))
        return f"{best:.2f}, {interface(large, new_folder()):.2f}"

    _print_row("feature", "small, large", "library, s", "command, s", "window, s", "stall, ms")
    print("|---|---|---:|---:|---:|---:|")
    for each in features:
        times = [seconds(each, way) for way in (each.library, each.command, each.window)]
        stall = f"{1000 * use.stalls_s[-1]:.0f}" if each.window else ""
        _print_row(each.title, f"{each.small:g}, {each.large:g} {each.unit}", *times, stall)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    names = [START_UP, *FEATURES]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    chosen = parser.parse_args().only
    with tempfile.TemporaryDirectory() as parent:

        def new_folder():
            return Path(tempfile.mkdtemp(dir=parent))

        if START_UP in chosen:
            time_start_up(new_folder)
        if features := [each for name, each in FEATURES.items() if name in chosen]:
            _application = launch.application("run this under xvfb-run.")
            time_features(features, new_folder)


if __name__ == "__main__":
    main()
