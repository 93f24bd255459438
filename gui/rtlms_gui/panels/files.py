"""The choice of recordings, or of a run folder."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from PyQt5.QtWidgets import QWidget

from rtlms.errors import UsageError
from rtlms.settings import Settings
from rtlms.sources.channels import channels_text, parse_channels
from rtlms.sources.files.selection import Selection
from rtlms.sources.source import Source
from rtlms.worker.replay import open_recording
from rtlms_gui.memory import Memory
from rtlms_gui.widgets import ShortLabel, button, choice, column, entry, form, plain_tip, row


class FilesPage(QWidget):
    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self.paths: list[Path] = []
        self.is_run = False
        #: What the command line said. The fields have the last word on the channels.
        self.given = Selection()
        self.open = button("Open…", "Open one file with both signals, or a pair of files")
        self.open_run = button("Run…", "Open a run folder")
        self.swap = button("Swap", "Exchange the reference and the microphone file")
        self.reference_name, self.mic_name = ShortLabel(), ShortLabel()
        self.reference_channels = entry("The reference's channels, such as 1 or 1,2", "auto")
        self.mic_channels = entry("The microphones' channels, such as 2,3 or 1-4", "auto")
        speeds = [("Full speed", False), ("Real time", True)]
        self.speed = choice("How fast the recording is played through the filter", speeds)
        fields = form(
            ("Reference", self.reference_name),
            ("Ref channels", self.reference_channels),
            ("Microphone", self.mic_name),
            ("Mic channels", self.mic_channels),
            ("Speed", self.speed),
        )
        self.setLayout(column(row(self.open, self.open_run, self.swap, spacing=4), fields))
        memory.keep("files/realtime", self.speed)
        self.choose([], Selection())

    def choose(self, paths: Sequence[Path], selection: Selection) -> None:
        self.paths, self.given = list(paths), selection
        self.is_run = len(paths) == 1 and paths[0].is_dir()
        for field, path in ((self.reference_name, paths[:1]), (self.mic_name, paths[-1:])):
            field.setText(path[0].name if path else "none")
            field.setToolTip(plain_tip(str(path[0])) if path else "")
        self.reference_channels.setText(channels_text(selection.reference_channels))
        self.mic_channels.setText(channels_text(selection.mic_channels))
        self.set_running(False)

    def selection(self) -> Selection:
        """What the fields say, or `UsageError`."""
        return replace(
            self.given,
            reference_channels=parse_channels(self.reference_channels.text().strip() or None),
            mic_channels=parse_channels(self.mic_channels.text().strip() or None),
        )

    def opener(self, adjust: Callable[[Settings], Settings]) -> Callable[[], Source]:
        if not self.paths:
            raise UsageError("No recording is chosen.\nPress Open, or drop files on the window.")
        paths, selection = self.paths, self.selection()
        return lambda: open_recording(paths, selection, adjust)[0]

    def set_running(self, running: bool) -> None:
        self.swap.setEnabled(len(self.paths) == 2)
        for field in (self.reference_channels, self.mic_channels):
            field.setEnabled(not running and not self.is_run)
