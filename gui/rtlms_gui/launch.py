"""Qt's start and end, which left to themselves abort without a screen and on any exception."""

import gc
import os
import signal
import sys
import traceback
from types import TracebackType
from typing import TYPE_CHECKING

from PyQt5.QtCore import QMessageLogContext, Qt, QTimer, QtMsgType, qInstallMessageHandler
from PyQt5.QtWidgets import QApplication

from rtlms.cli.shell import FAILED, before_console_closes, say, stop_signals
from rtlms_gui import style
from rtlms_gui.model.background import explain

if TYPE_CHECKING:
    from rtlms_gui.controller import Controller

XCB_PACKAGES = (
    "libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libx11-xcb1 libxkbcommon-x11-0 libxcb-icccm4 "
    "libxcb-image0 libxcb-keysyms1 libxcb-randr0 libxcb-render-util0 libxcb-shape0 libxcb-sync1 "
    "libxcb-xfixes0 libxcb-xinerama0 libxcb-xkb1"
)


def application(alternative: str = "") -> QApplication:
    """The styled application. Where Qt finds no screen, this says why and ends the process."""
    warnings: list[str] = []

    def listen(kind: QtMsgType, _context: QMessageLogContext, message: str | None) -> None:
        warnings.append(message or "")
        if kind == QtMsgType.QtFatalMsg:
            say(f"{_no_screen(warnings)}\nWithout a screen, {alternative}")
            os._exit(FAILED)  # Qt aborts as soon as this returns

    QApplication.setAttribute(Qt.ApplicationAttribute.AA_EnableHighDpiScaling)
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_UseHighDpiPixmaps)
    QApplication.setHighDpiScaleFactorRoundingPolicy(
        Qt.HighDpiScaleFactorRoundingPolicy.PassThrough
    )
    qInstallMessageHandler(listen)
    result = QApplication(["rtlms"])
    qInstallMessageHandler(None)
    style.apply(result)
    return result


def _no_screen(warnings: list[str]) -> str:
    display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if sys.platform != "linux" or os.environ.get("QT_QPA_PLATFORM", "xcb") != "xcb":
        return f"The window cannot open. Qt says: {warnings[0]}"
    if not display:
        return "The window cannot open, because there is no screen: DISPLAY is not set."
    if any("could not connect" in warning for warning in warnings):
        return f"The window cannot open, because the screen {display} does not answer."
    return (
        "The window cannot open, because system libraries that Qt needs are missing.\n"
        f"On Debian or Ubuntu: sudo apt install {XCB_PACKAGES}"
    )


def settle() -> None:
    """Set the interpreter up for a window that shares it with a busy worker."""
    # A full collection of all that is loaded by now would hold up every thread for several frames.
    gc.freeze()
    # Painting gives the lock up hundreds of times a frame, and each time waits this long for it.
    sys.setswitchinterval(0.0002)


def run(application: QApplication, controller: "Controller") -> None:
    """Run until the window is closed. The signals that stop a log close it as the user would."""
    window, seen = controller.window, set[str]()

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        if (message := explain(error)) not in seen:
            seen.add(message)
            traceback.print_exception(error)
            window.banner.say(message)

    sys.excepthook = report
    # What goes wrong while closing comes too late for the banner.
    controller.failed.connect(lambda message: None if window.isVisible() else say(message))
    for number in stop_signals():
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.close))
    settle()
    with before_console_closes(lambda: (worker := controller.engine.worker) and worker.stop()):
        application.exec()
    window.close()
    if not controller.ended_cleanly:
        os._exit(0)  # the interpreter's own exit can crash under a thread that is still compiling
