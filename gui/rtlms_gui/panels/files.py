"""The choice of recordings, or of a run folder."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from PyQt5.QtCore import pyqtSignal
from PyQt5.QtWidgets import QWidget

from rtlms.errors import UsageError
from rtlms.settings import Settings
from rtlms.sources.channels import channels_text
from rtlms.sources.files.selection import Selection
from rtlms.sources.source import Source
from rtlms.worker.replay import open_recording
from rtlms_gui import dialogs
from rtlms_gui.model.memory import Memory
from rtlms_gui.widgets import (
    ShortLabel,
    button,
    choice,
    column,
    entry,
    form,
    holder,
    plain_tip,
    remember,
    row,
    select,
    typed_channels,
)

#: Entries of the list for the processed signal, besides None and its file.
PICK_FILE, CHANNEL = "\0file", "\0channel"


class FilesPage(QWidget):
    #: The user has chosen a processed file, or none.
    processed_chosen = pyqtSignal()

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
        self.processed = choice(
            "Your own canceller's output, to audit it: a file, or a channel of the microphone's",
            [("None", None), ("A file…", PICK_FILE), ("A channel", CHANNEL)],
        )
        self.processed_channels = entry("The processed signal's channels, one for each mic", "auto")
        self._processed_row = holder(form(("Its channels", self.processed_channels)))
        #: The file, if that is where the processed signal is.
        self.processed_file: Path | None = None
        speeds = [("Full speed", False), ("Real time", True)]
        self.speed = choice("How fast the recording is played through the filter", speeds)
        fields = form(
            ("Reference", self.reference_name),
            ("Ref channels", self.reference_channels),
            ("Microphone", self.mic_name),
            ("Mic channels", self.mic_channels),
            ("Processed", self.processed),
        )
        buttons = row(self.open, self.open_run, self.swap, spacing=4)
        speed = form(("Speed", self.speed))
        self.setLayout(column(buttons, fields, self._processed_row, speed, spacing=5))
        self.processed.activated.connect(self._processed_picked)
        remember(memory, "files/realtime", self.speed)
        self.choose([], Selection())

    @property
    def stem(self) -> str:
        """A short name for the recording."""
        return self.paths[-1].stem.removesuffix("_mic") if self.paths else "Trace"

    def choose(
        self, paths: Sequence[Path], selection: Selection, processed: Path | None = None
    ) -> None:
        self.paths, self._given = list(paths), selection
        self.is_run = len(paths) == 1 and paths[0].is_dir()
        for field, path in ((self.reference_name, paths[:1]), (self.mic_name, paths[-1:])):
            field.setText(path[0].name if path else "none")
            field.setToolTip(plain_tip(str(path[0])) if path else "")
        self.reference_channels.setText(channels_text(selection.reference_channels))
        self.mic_channels.setText(channels_text(selection.mic_channels))
        self.processed_channels.setText(channels_text(selection.processed_channels))
        self._show_processed(processed, selection.processed_channels is not None)
        self.set_running(False)

    def swapped(self) -> tuple[list[Path], Selection, Path | None]:
        """The files the other way round. The channels were chosen for the first order."""
        selection = replace(self._given, reference_channels=None, mic_channels=None)
        return self.paths[::-1], selection, self.processed_file

    def opener(self, settings: Settings) -> Callable[[], Source]:
        """What the user has changed in a stored run's settings holds through its own changes."""
        if not self.paths:
            raise UsageError("No recording is chosen.\nPress Open, or drop files on the window.")
        paths, choices = self.paths, settings.choices_over(self.run_settings)
        selection = replace(
            self._given,
            reference_channels=typed_channels(self.reference_channels),
            mic_channels=typed_channels(self.mic_channels),
            processed_channels=typed_channels(self.processed_channels),
        )
        if self.processed.currentData() == CHANNEL and selection.processed_channels is None:
            raise UsageError("The processed signal's channel is not given.\nType its number.")
        processed = self.processed_file
        return lambda: open_recording(
            paths, selection, lambda each: each.overlaid(choices), processed
        )[0]

    def set_running(self, running: bool) -> None:
        self.swap.setEnabled(len(self.paths) == 2)
        for field in (self.reference_channels, self.mic_channels, self.processed_channels):
            field.setEnabled(not running and not self.is_run)
        self.processed.setEnabled(bool(self.paths) and not self.is_run)

    def _processed_picked(self) -> None:
        picked = self.processed.currentData()
        if picked == PICK_FILE:
            self._show_processed(self.processed_file, bool(self.processed_channels.text()))
            dialogs.ask_files(
                self, "Open your canceller's output", lambda files: self._use(files[0])
            )
        elif picked == CHANNEL:
            self._show_processed(None, True)
            self.processed_channels.setFocus()
        elif picked is None:
            self._use(None)

    def _use(self, file: Path | None) -> None:
        self.processed_channels.clear()
        self._show_processed(file, False)
        self.processed_chosen.emit()

    def _show_processed(self, file: Path | None, has_channels: bool) -> None:
        if self.processed_file:
            self.processed.removeItem(self.processed.count() - 1)
        self.processed_file = file
        if file:
            self.processed.addItem(file.name, str(file))
        select(self.processed, str(file) if file else CHANNEL if has_channels else None)
        self.processed_channels.setPlaceholderText("auto" if file else "such as 3")
        self._processed_row.setVisible(bool(file) or has_channels)
