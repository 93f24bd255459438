"""Opens what a user wants replayed, and replays it into a run folder."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rtlms.errors import UsageError
from rtlms.runs.reader import load_run
from rtlms.runs.source import RunSource
from rtlms.runs.storage import Storage
from rtlms.settings import Settings
from rtlms.sources.files.selection import Selection
from rtlms.sources.files.source import FileSource
from rtlms.sources.source import Source
from rtlms.worker.listener import Listener
from rtlms.worker.thread import Worker


def open_recording(
    paths: Sequence[Path],
    selection: Selection | None = None,
    adjust: Callable[[Settings], Settings] = lambda settings: settings,
    processed: Path | None = None,
) -> tuple[Source, Settings | None]:
    """The source for one file, two files or a run folder, and the settings that a run started with.

    `adjust` lays the user's choices over a run's settings, the later ones included. `processed`
    is a file with the output of the user's own canceller.
    """
    if len(paths) != 1 or not paths[0].is_dir():
        return FileSource(paths, selection, processed), None
    run = load_run(paths[0])
    if selection not in (None, Selection()):
        raise UsageError(
            f"{paths[0]} is a run folder, which is replayed whole and with its own channels.\n"
            f"To choose channels or times, replay its audio: rtlms replay {paths[0]}/capture.wav"
        )
    if processed:
        raise UsageError(
            f"{paths[0]} is a run folder, which is replayed with the signals that it had.\n"
            "Give --processed with the recordings themselves, or with the run's capture.wav."
        )
    source = RunSource(run, adjust)
    return source, source.settings


def replay(
    source: Source,
    folder: Path,
    settings: Settings,
    storage: Storage | None = None,
    listener: Listener | None = None,
) -> dict[str, Any]:
    """Identify all of `source` on this thread, store the run, and return its summary."""
    try:
        worker = Worker(source, settings, listener)
        recorder = worker.record(folder, storage)
        worker.run()
    finally:
        source.close()
    assert recorder.summary is not None
    return recorder.summary
