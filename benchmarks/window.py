"""The window's frame rate, input delay and memory on a live stream.

    xvfb-run -s "-screen 0 1280x720x24" python -m benchmarks.window [live] [sizes]

Run it on an idle Linux machine. The virtual room does not wait for a late callback here, and it
and Xvfb take their share of the same cores. Each case has a process of its own.
"""

import argparse
import itertools
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PyQt5.QtCore import QEvent, QEventLoop, QObject, QPoint, QSettings, Qt, QTimer
from PyQt5.QtGui import QMouseEvent
from PyQt5.QtTest import QTest
from PyQt5.QtWidgets import QApplication

from rtlms.identifier import warm_up
from rtlms.settings import Settings
from rtlms.sources.device.setup import DeviceSetup
from rtlms.sources.simulated.synthetic import room_response
from rtlms_gui import launch
from rtlms_gui.controller import Controller
from rtlms_gui.model.memory import Memory
from scenes.virtual_room import VirtualRoom

#: Sample rate, microphones, and the tail in ms.
LIVE = (48_000, 8, 256)
SIZES = [(8000, 1, 5), (48_000, 2, 500), (48_000, 1, 2000), (16_000, 16, 256), (96_000, 1, 1000)]
#: The keys of the upper and the lower view. Distortion takes a sweep, and misalignment the demo.
VIEWS = {"white": ["15", "26", "37", "48", "05"], "sweep": ["H5"], "demo": ["19"]}
#: These show the result, which changes every ten seconds. They are made to draw it in every frame.
STILL = "30H"
#: No multiple of the frame's length, so that input meets every part of a frame.
INPUT_EVERY_S = 0.047


def wait(condition):
    loop, timer = QEventLoop(), QTimer()
    timer.timeout.connect(lambda: condition() and loop.quit())
    timer.start(10)
    loop.exec()


def memory_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def open_window(folder):
    controller = Controller(Memory(QSettings(f"{folder}/window.ini", QSettings.Format.IniFormat)))
    window = controller.window
    controller.failed.connect(lambda message: (print(message, file=sys.stderr), os._exit(1)))
    window.show()
    window.activateWindow()
    wait(window.isActiveWindow)
    warm_up()
    launch.settle()
    return controller, window


class Watch(QObject):
    """Moves the pointer, turns to each view in turn, and notes when the window paints.

    An input's delay runs from when it is due until the window has handled it and painted.
    """

    def __init__(self, window, view_s, views=VIEWS["white"]):
        super().__init__()
        self._window, self._view_s = window, view_s
        self._views, self._keys = itertools.cycle(views), ""
        self.started = self._due = self._next_view = time.perf_counter()
        self.delays, self.memory = [], []
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._input)
        self._timer.start(0)
        self._shown, self._frames = None, []
        for view in window.views.top.views:
            view.plots[0].widget.viewport().installEventFilter(self)

    def eventFilter(self, watched, event):
        """A frame is a paint of the upper plot after the window has taken a newer snapshot.

        The frequency response must also have been worked out anew for the chosen microphone. The
        lower view takes the same snapshot, and is painted whenever that moves it by a pixel.
        """
        if event.type() == QEvent.Type.Paint and (scene := self._window.scene).analysis:
            upper, lower = (each.view for each in self._window.views.panes)
            trace = scene.analysis.trace if upper.needs.response else scene.chosen
            if trace.snapshot is not self._shown:
                # Between the two keys, the views are no pair of those that are measured.
                title = None if self._keys else f"{upper.tab} over {lower.tab}"
                self._frames.append((time.perf_counter(), title))
            self._shown = trace.snapshot
            if upper.key in STILL:
                upper.invalidate()
        return False

    def _input(self):
        if self._due >= self._next_view:
            self._keys, self._next_view = next(self._views), self._next_view + self._view_s
        if self._keys:
            QTest.keyClick(self._window, self._keys[0])
            self._keys = self._keys[1:]
        else:
            # Over the lower plot, so that the pointer's own line counts as no frame.
            area = self._window.views.bottom.view.plots[0].widget.viewport()
            place, none = QPoint(100 + len(self.delays) % 400, 30), Qt.MouseButton.NoButton
            plain = Qt.KeyboardModifier.NoModifier
            move = QMouseEvent(QEvent.MouseMove, place, area.mapToGlobal(place), none, none, plain)
            QApplication.sendEvent(area, move)
        for kind in (QEvent.Type.MetaCall, QEvent.Type.UpdateRequest):
            QApplication.sendPostedEvents(None, kind)
        now = time.perf_counter()
        self.delays.append(now - self._due)
        self.memory.append(memory_mb())
        self._due += INPUT_EVERY_S
        self._timer.start(max(int(1000 * (self._due - now)) + 1, 0))

    def stop(self):
        self._timer.stop()

    def frame_rates(self):
        """Frames a second in each view."""
        steps = {}
        for (start, before), (end, title) in itertools.pairwise(self._frames):
            if title and title == before:
                steps.setdefault(title, []).append(end - start)
        return ", ".join(f"{title} {1 / np.mean(each):.1f}" for title, each in steps.items())

    def input_delay(self):
        return f"{1000 * np.median(self.delays):.0f}, {1000 * max(self.delays):.0f}"

    def memory_by_quarter(self):
        return ", ".join(f"{np.median(part):.0f}" for part in np.array_split(self.memory, 4))


def live(folder, samplerate, mics, tail_ms, seconds, signal="white"):
    path = room_response(samplerate, min(0.2, tail_ms / 1000), mics=mics)
    with VirtualRoom(path, samplerate, noise_db=-80, patient=False):
        controller, window = open_window(folder)
        controller.configure(Settings(tail_ms=tail_ms))
        if signal == "demo":
            window.sources.demo.furnish(samplerate, mics)
        else:
            setup = DeviceSetup(mic_channels=(*range(1, mics + 1),), probe=signal)
            window.sources.device.show_setup(setup)
            controller.use_device()
        QTest.keyClick(window, " ")
        wait(lambda: controller.engine.moment)
        views = VIEWS[signal]
        busy_s, watch = time.process_time(), Watch(window, min(seconds / len(views), 4), views)
        wait(lambda: time.perf_counter() - watch.started > seconds)
        watch.stop()
        busy_s, worker = time.process_time() - busy_s, controller.engine.worker
        window.close()
    snapshot = worker.snapshot
    erle_db = snapshot.mics[0].erle_db
    return [
        f"{samplerate / 1000:g} kHz, {mics} x {tail_ms} ms, {signal}, {seconds:g} s",
        watch.frame_rates(),
        watch.input_delay(),
        f"{snapshot.dropped_frames}, {getattr(worker.source, 'xruns', 0)}",
        watch.memory_by_quarter(),
        f"{busy_s / seconds:.2f}",
        "none" if erle_db is None else f"{erle_db:.0f}",
    ]


def in_application(*case):
    _application = launch.application("run this under xvfb-run.")
    with tempfile.TemporaryDirectory() as folder:
        return live(folder, *case)


def table(headings, cases):
    print("\n|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|", flush=True)
    for case in cases:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            cells = pool.submit(in_application, *case).result()
        print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help="live or sizes; both by default")
    parser.add_argument("--seconds", type=float, default=60, help="of the live case")
    parser.add_argument("--case", type=int, nargs=3, action="append", help="in place of the usual")
    arguments = parser.parse_args()
    parts = arguments.parts or ["live", "sizes"]
    cases = [(*LIVE, arguments.seconds), (*LIVE, 15, "sweep"), (*LIVE, 15, "demo")] * (
        "live" in parts
    )
    cases += [(*case, 12) for case in arguments.case or SIZES] * ("sizes" in parts)
    headings = ["live", "frames a second", "input delay, ms: median, worst", "lost frames, xruns"]
    table([*headings, "memory by quarter, MB", "cores", "ERLE, dB"], cases)


if __name__ == "__main__":
    main()
