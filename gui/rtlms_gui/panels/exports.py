"""Saving what is on view. Each export holds what was shown when it was asked for."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PyQt5.QtCore import QBuffer, QIODevice, QObject, pyqtSignal
from PyQt5.QtWidgets import QWidget

from rtlms.analysis.traces import gated, single
from rtlms.errors import RtlmsError
from rtlms.reports.export import frd_file, impulse_response_file, path_names, write_new
from rtlms_gui import dialogs
from rtlms_gui.model.scene import Trace


class Exports(QObject):
    saved = pyqtSignal(str)
    failed = pyqtSignal(str)

    def __init__(self, plots: QWidget) -> None:
        super().__init__()
        self._plots = plots

    def impulse_response(self, trace: Trace | None) -> None:
        if trace:
            name = f"ir_{_stem(trace)}_{trace.snapshot.samplerate}Hz.wav"
            self._ask("impulse response", name, partial(impulse_response_file, *trace.path))

    def frequency_response(
        self, trace: Trace | None, fraction: float | None, gate_ms: float | None
    ) -> None:
        if trace:
            path = (gated(single(*trace.path), gate_ms), 1, 1) if gate_ms else trace.path
            name = f"response_{_stem(trace)}.frd"
            self._ask("frequency response", name, partial(frd_file, *path, fraction))

    def picture(self) -> None:
        buffer = QBuffer()
        buffer.open(QIODevice.OpenModeFlag.WriteOnly)
        self._plots.grab().save(buffer, "PNG")
        self._ask("picture", "rtlms.png", lambda: buffer.data().data())

    def _ask(self, what: str, name: str, content: Callable[[], bytes]) -> None:
        def save(file: Path) -> None:
            try:
                write_new({file: content()}, overwrite=True)  # the dialog has asked
            except RtlmsError as error:
                self.failed.emit(str(error))
            else:
                self.saved.emit(f"Saved the {what} as {file}")

        dialogs.ask_target(self._plots, f"Export the {what}", name, save)


def _stem(trace: Trace) -> str:
    return path_names(trace.snapshot)[trace.mic, trace.reference]
