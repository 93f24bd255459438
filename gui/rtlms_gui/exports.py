"""Saving what is on view. Each export holds what was shown when it was asked for."""

from collections.abc import Callable
from pathlib import Path

from PyQt5.QtCore import QBuffer, QIODevice, QObject, pyqtSignal

from rtlms.errors import RtlmsError
from rtlms.reports.export import write_frd, write_impulse_response
from rtlms_gui import dialogs
from rtlms_gui.display import Display
from rtlms_gui.scene import Trace


class Exports(QObject):
    saved = pyqtSignal(str)
    failed = pyqtSignal(str)

    def __init__(self, display: Display) -> None:
        super().__init__()
        self._display = display

    def impulse_response(self) -> None:
        if trace := self._display.scene.chosen:
            name = f"ir_{_stem(trace)}_{trace.snapshot.samplerate}Hz.wav"
            self._ask(
                "impulse response",
                name,
                lambda file: write_impulse_response(
                    trace.snapshot, file, trace.mic, trace.reference
                ),
            )

    def frequency_response(self) -> None:
        if trace := self._display.scene.chosen:
            fraction = self._display.frequency.smoothing.currentData()
            self._ask(
                "frequency response",
                f"response_{_stem(trace)}.frd",
                lambda file: write_frd(
                    trace.snapshot, file, trace.mic, trace.reference, fraction=fraction
                ),
            )

    def picture(self) -> None:
        buffer = QBuffer()
        buffer.open(QIODevice.OpenModeFlag.WriteOnly)
        self._display.plots.grab().save(buffer, "PNG")
        self._ask("picture", "rtlms.png", lambda file: file.write_bytes(buffer.data().data()))

    def _ask(self, what: str, name: str, write: Callable[[Path], object]) -> None:
        def save(file: Path) -> None:
            try:
                write(file)
            except RtlmsError as error:
                self.failed.emit(str(error))
            except OSError as error:
                self.failed.emit(
                    f"{file} cannot be written: {error.strerror}.\nChoose another place."
                )
            else:
                self.saved.emit(f"Saved the {what} as {file}")

        dialogs.ask_target(self._display.plots, f"Export the {what}", name, save)


def _stem(trace: Trace) -> str:
    stereo = trace.snapshot.path.shape[1] > 1
    return f"mic{trace.mic}_ref{trace.reference}" if stereo else f"mic{trace.mic}"
