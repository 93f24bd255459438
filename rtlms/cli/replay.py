"""`rtlms replay`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from rtlms.cli.options import ChannelFlags, FileFlags, FilterFlags, GateFlags, StorageFlags, option
from rtlms.cli.shell import loading
from rtlms.cli.terminal import JsonOption


def command(
    recordings: Annotated[
        list[Path], Argument(metavar="REFERENCE MIC | CAPTURE | RUN_FOLDER", show_default=False)
    ],
    store: StorageFlags,
    filter: FilterFlags,
    channels: ChannelFlags,
    files: FileFlags,
    gate: GateFlags,
    processed: Annotated[
        Path | None, option("FILE", "Your own canceller's output, to audit it.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Identify the echo path in recordings.

    Give a reference file and a microphone file, or one file with the reference in channel 1 and
    microphones in the rest, or a run folder to repeat that run.
    """
    folder, storage, settings = store.folder(), store.storage(), filter.settings()
    selection = files.selection(channels)

    with loading():
        from rtlms.cli.job import run_job
        from rtlms.worker.replay import open_recording

    source, stored = open_recording(recordings, selection, filter.settings, processed)
    run_job(source, stored or settings, folder, storage, gate, json=json)
