"""File dialogs. None of them blocks: the plots go on while one is open."""

from collections.abc import Callable
from pathlib import Path

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QFileDialog, QWidget

from rtlms.sources.files.selection import HEADER_SUFFIXES

AUDIO = f"Audio ({' '.join(f'*{each}' for each in sorted(HEADER_SUFFIXES))});;All files (*)"


def ask_files(parent: QWidget, title: str, then: Callable[[list[Path]], object]) -> None:
    dialog = _dialog(parent, title, AUDIO, then)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    dialog.setOption(QFileDialog.Option.HideNameFilterDetails)
    dialog.open()


def ask_file(parent: QWidget, title: str, kinds: str, then: Callable[[Path], object]) -> None:
    dialog = _dialog(parent, title, f"{kinds};;All files (*)", lambda paths: then(paths[0]))
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.open()


def ask_folder(parent: QWidget, title: str, then: Callable[[Path], object]) -> None:
    dialog = _dialog(parent, title, "", lambda paths: then(paths[0]))
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    dialog.open()


def ask_target(parent: QWidget, title: str, name: str, then: Callable[[Path], object]) -> None:
    """Ask where to save a file like `name`. The dialog confirms before it overwrites one."""
    suffix = Path(name).suffix[1:]
    dialog = _dialog(parent, title, f"{suffix.upper()} (*.{suffix})", lambda paths: then(paths[0]))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix)
    dialog.selectFile(name)
    dialog.open()


def _dialog(
    parent: QWidget, title: str, kinds: str, then: Callable[[list[Path]], object]
) -> QFileDialog:
    dialog = QFileDialog(parent.window(), title, "", kinds)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.accepted.connect(lambda: then([Path(name) for name in dialog.selectedFiles()]))
    return dialog
