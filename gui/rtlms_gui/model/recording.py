"""Where runs are recorded, and the recording that is under way."""

from pathlib import Path

from PyQt5.QtCore import QObject, QStandardPaths, pyqtSignal

from rtlms.runs.storage import Storage, new_folder_name
from rtlms.worker import Worker
from rtlms_gui.model.memory import Memory


class Recording(QObject):
    saved = pyqtSignal(Path)
    #: It is over, whether it was saved or not.
    ended = pyqtSignal()

    def __init__(self, memory: Memory) -> None:
        super().__init__()
        documents = QStandardPaths.writableLocation(
            QStandardPaths.StandardLocation.DocumentsLocation
        )
        self.runs_folder = Path(memory.get("runs_folder", str(Path(documents) / "rtlms")))
        memory.keep("runs_folder", lambda: str(self.runs_folder))
        #: What recordings keep, and the folder that the command line gave for the first.
        self.storage = Storage()
        self.next_folder: Path | None = None
        #: The folder that is being written.
        self.folder: Path | None = None

    def start(self, worker: Worker) -> Path:
        """Record into a new folder, or raise `RtlmsError`."""
        folder, self.next_folder = self.next_folder or new_folder_name(self.runs_folder), None
        self.folder = worker.record(folder, self.storage).folder
        return self.folder

    def poll(self, worker: Worker | None) -> None:
        """Signal the end, once all of the folder is written."""
        if self.folder and (worker is None or worker.status.recording != self.folder):
            folder, self.folder = self.folder, None
            if worker is None or worker.recording_error is None:
                self.saved.emit(folder)
            self.ended.emit()
