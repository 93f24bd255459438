"""Take the manual's pictures of the window. The demo's takes half a minute.

python scripts/screenshot.py [NAME ...] [-o FOLDER] [--size 1920 1080]
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from PyQt5.QtCore import QSettings
from PyQt5.QtTest import QTest

from rtlms_gui import launch
from rtlms_gui.controller import Controller
from rtlms_gui.model.memory import Memory

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT))

from scenes import loudspeakers  # noqa: E402

EXAMPLES = ROOT / "recordings"


def wait(controller: Controller, condition: Callable[[], object]) -> None:
    banner = controller.window.banner
    while not condition():
        if banner.isVisible():
            raise SystemExit(banner.text.text())
        QTest.qWait(20)
    QTest.qWait(100)


def run_until(controller: Controller, time_s: float) -> None:
    wait(controller, lambda: (now := controller.engine.moment) and now.time_s >= time_s)


def analyse(controller: Controller, *files: Path) -> None:
    controller.window.chosen.emit([*files])
    wait(controller, lambda: not controller.engine.busy)


def window(controller: Controller, _: Path) -> None:
    demo = controller.window.sources.demo
    demo.mics.setCurrentText("2")
    controller.window.welcome.demo.click()
    controller.window.commands.decibels.trigger()
    for time_s, button in ((9, demo.talker), (13, demo.talker), (18, demo.move_mic)):
        run_until(controller, time_s)
        button.click()
    run_until(controller, 28)


def align(controller: Controller, folder: Path) -> None:
    views, traces = controller.window.views, controller.window.side.traces
    for name in ("sub", "top"):
        analyse(controller, loudspeakers.record(folder, name, loudspeakers.true_path(name)))
        controller.window.commands.store.trigger()
    views.turn_to(views.frequency)
    traces.run_shown.click()
    traces.combination.setCurrentText("Sum")


def call(controller: Controller, _: Path) -> None:
    views = controller.window.views
    analyse(controller, *(EXAMPLES / f"agent_{name}.wav" for name in ("ref", "mic", "processed")))
    views.turn_to(views.spectrogram)
    views.inspected.emit(9.0)


def teach(controller: Controller, _: Path) -> None:
    views, filters = controller.window.views, controller.window.filter
    system = controller.window.sources.demo.system
    system.setCurrentText("Paper: sparse 1")
    filters.algorithm.setCurrentText("VP-GRZA")
    filters.compared.setCurrentText("GRZA")
    views.turn_to(views.misalignment)
    controller.start()
    for time_s, name in ((8, "dense"), (16, "sparse 2")):
        run_until(controller, time_s)
        system.setCurrentText(f"Paper: {name}")
    run_until(controller, 23)


PICTURES = {each.__name__: each for each in (window, align, call, teach)}


def take(prepare: Callable[[Controller, Path], None], size: list[int], picture: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        controller = Controller(
            Memory(QSettings(f"{folder}/window.ini", QSettings.Format.IniFormat))
        )
        controller.window.resize(*size)
        controller.window.show()
        prepare(controller, Path(folder))
        QTest.qWait(1000)
        picture.parent.mkdir(parents=True, exist_ok=True)
        if not controller.window.grab().save(str(picture)):
            raise SystemExit(f"{picture} cannot be written.")
        controller.window.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(PICTURES)}; all by default")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "docs" / "images")
    parser.add_argument("--size", type=int, nargs=2, help="in pixels; else 1280 x 720, enlarged")
    arguments = parser.parse_args()
    # Drawn in memory, so that the pictures are the same with any screen or with none.
    scale = "1" if arguments.size else "1.5"
    os.environ.update(QT_QPA_PLATFORM="offscreen", QT_SCALE_FACTOR=scale, QT_FONT_DPI="96")
    _application = launch.application()
    for name in arguments.names or PICTURES:
        file = "window.png" if name == "window" else f"window-{name}.png"
        take(PICTURES[name], arguments.size or [1280, 720], arguments.output / file)


if __name__ == "__main__":
    main()
