"""The names in a run folder, and what the user chooses about storing it. A light import."""

import itertools
import time
from dataclasses import dataclass
from pathlib import Path

from rtlms.errors import UsageError
from rtlms.settings import INTERVAL_S

FORMAT_VERSION = 2

INFO = "run.json"
SUMMARY = "summary.json"
SNAPSHOT = "snapshot.npz"
IR = "ir.wav"
PATHS = "paths"
#: No part of the run, but where its page goes by default.
REPORT = "report.html"
# These five go on in numbered files.
CAPTURE = "capture.wav"
RESIDUAL = "residual.wav"
CLEAN = "clean.wav"
METRICS = "metrics.csv"
EVENTS = "events.jsonl"


def stand_in_name(name: str) -> str:
    """Where a file's content goes while another program keeps it from being replaced."""
    return name.replace(".", "_newer.")


NAMES: tuple[str, ...] = (INFO, SUMMARY, SNAPSHOT, IR, PATHS, CAPTURE, RESIDUAL, METRICS, EVENTS)
NAMES += (CLEAN, *map(stand_in_name, (SUMMARY, SNAPSHOT, IR)))

DEFAULT_PATH_INTERVAL_S = 10.0
MIN_SECONDS, MAX_SECONDS = INTERVAL_S, 1_000_000_000
MIN_CAP_BYTES = 1_000_000


@dataclass(frozen=True)
class Storage:
    """What a run folder keeps."""

    #: False stores neither the capture nor the residual.
    audio: bool = True
    #: The oldest audio, paths and rows are deleted to keep the folder under this size.
    max_bytes: int | None = None
    path_interval_s: float = DEFAULT_PATH_INTERVAL_S
    #: True runs the canceller too, and stores its output.
    clean: bool = False

    def __post_init__(self) -> None:
        if self.clean and not self.audio:
            raise UsageError(
                "--suppress writes clean.wav, but --no-audio stores no audio.\nLeave one out."
            )
        if self.max_bytes is not None and self.max_bytes < MIN_CAP_BYTES:
            raise UsageError(
                f"A cap of {self.max_bytes:,} bytes leaves no room for a run.\n"
                "Give at least 1MB, with its unit: --max-disk 500MB"
            )
        check_seconds("--path-interval", self.path_interval_s)


def check_seconds(option: str, seconds: float | None) -> None:
    """Refuse a run's duration, or an interval within it, that is out of range."""
    if seconds is not None and not MIN_SECONDS <= seconds <= MAX_SECONDS:
        raise UsageError(
            f"{option} {seconds:g} is out of range.\nGive {MIN_SECONDS} to {MAX_SECONDS:,} seconds."
        )


def part_name(name: str, number: int) -> str:
    """`capture.wav` for part 1, then `capture-0002.wav` and so on."""
    return name if number == 1 else name.replace(".", f"-{number:04}.")


def find_parts(folder: Path, name: str) -> dict[int, Path]:
    """The parts of a file that exist, by number and in order."""
    numbered = {
        int(number): path
        for path in folder.glob(name.replace(".", "-*."))
        if (number := path.stem.partition("-")[2]).isdecimal()
    }
    if (folder / name).exists():
        numbered[1] = folder / name
    return dict(sorted(numbered.items()))


def newest(folder: Path, name: str) -> Path:
    """The file that has a result's present content: its stand-in, if it could not be replaced."""
    return [folder / name, *find_parts(folder, stand_in_name(name)).values()][-1]


def new_folder_name(parent: Path = Path()) -> Path:
    """A name in `parent` that nothing has yet, made from the local time."""
    stem = time.strftime("rtlms-%Y%m%d-%H%M%S")
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(parent / name for name in names if not (parent / name).exists())


def check_free(folder: Path) -> None:
    """Refuse a folder in which a run would overwrite something."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file, but a run needs a folder.\nChoose another with -o.")
    for name in NAMES:
        if (folder / name).exists() or ("." in name and find_parts(folder, name)):
            held = "an earlier run" if name == INFO else name
            raise UsageError(
                f"{folder} already holds {held}, which is never overwritten.\n"
                "Choose another folder with -o."
            )
