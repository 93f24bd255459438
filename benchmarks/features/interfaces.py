"""What a user does in the library, on the command line and in the window.

Each takes the input's files and an empty folder, and returns the seconds that the user waits.
"""

import functools
import sys
import time
from contextlib import closing

from PyQt5.QtCore import QTimer
from PyQt5.QtTest import QTest
from PyQt5.QtWidgets import QFileDialog

from benchmarks.command import rtlms
from benchmarks.features import inputs
from benchmarks.window import open_window, wait
from rtlms.analysis.path import read_octaves, read_path
from rtlms.identifier import Identifier
from rtlms.runs import load_run
from rtlms.settings import Settings
from rtlms.sources.files.calibration import read_calibration
from rtlms.sources.files.responses import read_response
from rtlms.sources.files.source import FileSource

ROOM_TAIL_MS, BLOCK = 1000, 4096
#: For each use of the window so far, the longest time in which it took no input.
stalls_s = []


def timed(use):
    @functools.wraps(use)
    def seconds(*arguments, **options):
        started = time.perf_counter()
        use(*arguments, **options)
        return time.perf_counter() - started

    return seconds


def _settings(folder, room):
    if not room:
        return Settings()
    return Settings(tail_ms=ROOM_TAIL_MS, calibration=read_calibration(inputs.calibration(folder)))


def _processed(files):
    return files[2] if len(files) > 2 else None


# The library.


@timed
def identify(files, folder, room=False):
    with closing(FileSource(files[:2], None, _processed(files))) as source:
        identifier = Identifier(
            source.samplerate, _settings(folder, room), mics=source.mics, processed=source.processed
        )
        while block := source.read(BLOCK):
            identifier.process(block.reference, block.mic, block.processed)
    identifier.flush()
    snapshot = identifier.snapshot()
    if room:
        read_path(snapshot), read_octaves(snapshot)


@timed
def read_figures(files, _):
    for snapshot in map(read_response, files):
        read_path(snapshot), read_octaves(snapshot)


@timed
def read_run(files, _):
    load_run(files[0]).metrics()


# The command.


def replay(files, folder, room=False):
    options = ["--tail-ms", ROOM_TAIL_MS, "--calibration", inputs.calibration(folder)] * room
    options += ["--processed", _processed(files)] * bool(_processed(files))
    return rtlms("replay", *files[:2], *options, "--min-erle", 20, "-o", folder / "run")


def report(files, folder, *options):
    return rtlms("report", *files, *options, "-o", folder / "page.html")


def report_with_audio(files, folder):
    return report(files, folder, "--with-audio")


def export(files, folder):
    return rtlms("export", *files, "-o", folder)


def batch(files, folder, *options):
    return rtlms("batch", *files, *options, "-o", folder)


def batch_on_one_core(files, folder):
    return batch(files, folder, "--jobs", 1)


# The window.


def in_window(use):
    """`use` is a generator. Its time counts from its `yield` on."""

    @functools.wraps(use)
    def seconds(files, folder, **options):
        interval_s = sys.getswitchinterval()
        controller, window = open_window(folder)
        next(steps := use(controller, files, folder, **options))
        beats, timer = [time.perf_counter()], QTimer()
        timer.timeout.connect(lambda: beats.append(time.perf_counter()))
        timer.start(10)
        next(steps, None)
        beats.append(time.perf_counter())
        timer.stop()
        window.close()
        window.deleteLater()
        controller.deleteLater()
        sys.setswitchinterval(interval_s)
        stalls_s.append(max(map(float.__sub__, beats[1:], beats)))
        return beats[-1] - beats[0]

    return seconds


def _open_run(controller, files):
    engine, window = controller.engine, controller.window
    controller.open(files)
    wait(lambda: not engine.opening and window.scene.history is engine.history)


def _save(window, command, file):
    command.trigger()
    [dialog] = [each for each in window.findChildren(QFileDialog) if each.isVisible()]
    dialog.selectFile(str(file))
    dialog.accept()
    wait(file.exists)


@in_window
def show(controller, files, folder, room=False):
    controller.configure(_settings(folder, room))
    yield
    controller.open(files[:2], processed=_processed(files))
    wait(lambda: controller.window.scene.whole_run)


@in_window
def reopen(controller, files, _):
    yield
    _open_run(controller, files)


@in_window
def click_late(controller, files, _):
    """Until the very state of that moment is shown. The nearest stored path is, at once."""
    _open_run(controller, files)
    yield
    window = controller.window
    window.views.inspected.emit(0.89 * window.scene.history.end_s)  # between two stored paths
    wait(lambda: window.scene.inspected_s and not window.scene.caveat)


@in_window
def save_report(controller, files, folder):
    _open_run(controller, files)
    yield
    _save(controller.window, controller.window.commands.report_run, folder / "page.html")


@in_window
def save_path(controller, files, folder):
    _open_run(controller, files)
    yield
    window = controller.window
    _save(window, window.commands.export_path, folder / "path.wav")
    _save(window, window.commands.export_response, folder / "response.frd")


@in_window
def show_octaves(controller, files, _):
    yield
    window = controller.window
    window.chosen.emit(files)
    QTest.keyClick(window, "0")
    wait(lambda: sum(bool(each.octaves) for each in window.scene.analyses.values()) == len(files))


@in_window
def save_room_report(controller, files, folder):
    window = controller.window
    window.chosen.emit(files)
    wait(lambda: len(window.scene.analyses) == len(files))
    yield
    _save(window, window.commands.report_room, folder / "room.html")
