"""Take the README's picture of the window, which runs the demo for half a minute.

python scripts/screenshot.py [FILE]
"""

import argparse
import os
import tempfile
from pathlib import Path

from PyQt5.QtCore import QSettings
from PyQt5.QtTest import QTest

from rtlms_gui import launch
from rtlms_gui.controller import Controller
from rtlms_gui.model.memory import Memory

PICTURE = Path(__file__).parent.parent / "docs" / "images" / "window.png"


def run_until(controller: Controller, time_s: float) -> None:
    window = controller.window
    while (moment := controller.engine.moment) is None or moment.time_s < time_s:
        if window.banner.isVisible():
            raise SystemExit(window.banner.text.text())
        QTest.qWait(20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path, default=PICTURE)
    picture = parser.parse_args().picture
    # Drawn in memory, so that the picture is the same with any screen or with none.
    os.environ.update(QT_QPA_PLATFORM="offscreen", QT_SCALE_FACTOR="1.5", QT_FONT_DPI="96")
    _application = launch.application()
    with tempfile.TemporaryDirectory() as folder:
        store = QSettings(f"{folder}/window.ini", QSettings.Format.IniFormat)
        controller = Controller(Memory(store))
        window = controller.window
        window.resize(1280, 720)
        window.show()
        demo = window.sources.demo
        demo.mics.setCurrentText("2")
        window.welcome.demo.click()
        window.commands.decibels.trigger()
        for time_s, button in ((9, demo.talker), (13, demo.talker), (18, demo.move_mic)):
            run_until(controller, time_s)
            button.click()
        run_until(controller, 29)
        picture.parent.mkdir(parents=True, exist_ok=True)
        if not window.grab().save(str(picture)):
            raise SystemExit(f"{picture} cannot be written.")
        window.close()


if __name__ == "__main__":
    main()
