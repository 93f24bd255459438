"""The choice of recordings, or of a run folder."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from PyQt5.QtWidgets import QWidget

from rtlms.errors import UsageError
from rtlms.settings import Settings
from rtlms.sources.channels import channels_text
from rtlms.sources.files.selection import Selection
from rtlms.sources.source import Source
from rtlms.worker.replay import open_recording
from rtlms_gui.model.memory import Memory
from rtlms_gui.widgets import (
    ShortLabel,
    button,
    choice,
    column,
    entry,
    form,
    plain_tip,
    remember,
    row,
    typed_channels,
)


class FilesPage(QWidget):
    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self.paths: list[Path] = []
        self.is_run = False
        #: Those that the open run folder started with.
        self.run_settings = Settings()
        #: What the command line said. The fields have the last word on the channels.
        self._given = Selection()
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
        remember(memory, "files/realtime", self.speed)
        self.choose([], Selection())

    @property
    def stem(self) -> str:
        """A short name for the recording."""
        return self.paths[-1].stem.removesuffix("_mic") if self.paths else "Trace"

    def choose(self, paths: Sequence[Path], selection: Selection) -> None:
        self.paths, self._given = list(paths), selection
        self.is_run = len(paths) == 1 and paths[0].is_dir()
        for field, path in ((self.reference_name, paths[:1]), (self.mic_name, paths[-1:])):
            field.setText(path[0].name if path else "none")
            field.setToolTip(plain_tip(str(path[0])) if path else "")
        self.reference_channels.setText(channels_text(selection.reference_channels))
        self.mic_channels.setText(channels_text(selection.mic_channels))
        self.set_running(False)

    def swapped(self) -> tuple[list[Path], Selection]:
        """The files the other way round. The channels were chosen for the first order."""
        return self.paths[::-1], replace(self._given, reference_channels=None, mic_channels=None)

    def opener(self, settings: Settings) -> Callable[[], Source]:
        """What the user has changed in a stored run's settings holds through its own changes."""
        if not self.paths:
            raise UsageError("No recording is chosen.\nPress Open, or drop files on the window.")
        paths, choices = self.paths, settings.choices_over(self.run_settings)
        selection = replace(
            self._given,
            reference_channels=typed_channels(self.reference_channels),
            mic_channels=typed_channels(self.mic_channels),
        )
        return lambda: open_recording(paths, selection, lambda each: each.overlaid(choices))[0]

    def set_running(self, running: bool) -> None:
        self.swap.setEnabled(len(self.paths) == 2)
        for field in (self.reference_channels, self.mic_channels):
            field.setEnabled(not running and not self.is_run)
