"""Reads a run folder, also one that is still being written or whose writer was killed."""

import bisect
import json
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import soundfile
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.errors import RtlmsError
from rtlms.runs import encoding, storage
from rtlms.runs.storage import find_parts
from rtlms.settings import Settings
from rtlms.snapshot import Event, Snapshot
from rtlms.sources.files.sndfile import native_name

Audio = Literal["capture", "residual", "clean"]
_AUDIO_FILES = {"capture": storage.CAPTURE, "residual": storage.RESIDUAL, "clean": storage.CLEAN}
_HEADER_BYTES = len(encoding.wav_header(1, 1, 0))
_SOUNDING = len(encoding.METRICS_NUMBERS)  # its column
_BLOCK_BYTES = 1 << 22
#: Windows refuses to open a file in the instant in which it is replaced.
_REPLACING_S = 0.05
Content = TypeVar("Content")


class Run:
    """A run folder. Files are read when they are asked for; `docs/run-folder.md` describes them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / storage.INFO).is_file():
            cause = f"has no {storage.INFO}" if folder.is_dir() else "is no folder"
            raise RtlmsError(
                f"{folder} {cause if folder.exists() else 'does not exist'}, so it is not a run.\n"
                "Give the folder that rtlms replay or rtlms log wrote."
            )
        with _reading(folder / storage.INFO) as path:
            #: The content of `run.json`.
            self.info: dict[str, Any] = json.loads(path.read_bytes())
            version = self.info["format_version"]
            if version not in range(1, storage.FORMAT_VERSION + 1):
                raise RtlmsError(
                    f"{folder} has format version {version}, but this rtlms reads versions 1 to "
                    f"{storage.FORMAT_VERSION}.\nUpgrade rtlms."
                )
            #: False for version 1, whose ERLE covers only the last seconds that were played.
            self.has_whole_run_figures: bool = version > 1
            self.samplerate: int = self.info["samplerate"]
            #: The settings at the start; `events` has the changes.
            self.settings = Settings(**self.info["settings"])
            roles = [channel["role"] for channel in self.info["channels"]]
            self.references, self.mics = roles.count("reference"), roles.count("mic")
            #: How many of the microphones have a processed signal.
            self.processed: int = roles.count("processed")
        self._numbers = {name: column for column, name in enumerate(encoding.METRICS_NUMBERS)}
        if self.processed:
            self._numbers["processed_db"] = _SOUNDING + 1

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`."""
        return self._result(storage.SUMMARY, lambda path: dict(json.loads(path.read_bytes())))

    @cached_property
    def snapshot(self) -> Snapshot:
        """The identifier's last stored state, with the path."""
        return self._result(storage.SNAPSHOT, encoding.read_snapshot)

    def _result(self, name: str, read: Callable[[Path], Content]) -> Content:
        with _reading(storage.newest(self.folder, name)) as path, suppress(OSError):
            return read(path)
        time.sleep(_REPLACING_S)
        with _reading(storage.newest(self.folder, name)) as path:
            return read(path)

    def path_frames(self) -> list[int]:
        """The frames at which the path was stored."""
        files = (self.folder / storage.PATHS).glob("*.npz")
        return sorted(int(path.stem) for path in files if path.stem.isdecimal())

    def snapshot_at(self, time_s: float) -> Snapshot:
        """The stored state that is nearest to `time_s`."""
        frame = time_s * self.samplerate
        stored = self.path_frames()
        after = bisect.bisect(stored, frame)
        choices = [*stored[max(after - 1, 0) : after + 1], self.snapshot.frames]
        nearest = min(choices, key=lambda choice: abs(choice - frame))
        if nearest == self.snapshot.frames:
            return self.snapshot
        with _reading(self.folder / storage.PATHS / f"{nearest:012}.npz") as path:
            return encoding.read_snapshot(path)

    def metrics(self) -> dict[str, NDArray[Any]]:
        """Each column of `metrics.csv` by its name, as float64. What is unknown is NaN.

        Only `sounding` is text, which is empty in a run of version 1.
        """
        blocks = list(self.metric_blocks())
        columns = {
            name: np.hstack([[], *(each[name] for each in blocks)]) for name in self._numbers
        }
        sounding = np.hstack([np.array([], str), *(each["sounding"] for each in blocks)])
        return columns | {"sounding": sounding}

    def metric_blocks(self) -> Iterator[dict[str, NDArray[Any]]]:
        """`metrics` in blocks that are never empty, for a run that is too long to hold."""
        for part in find_parts(self.folder, storage.METRICS).values():
            with _reading(part), part.open(encoding="utf-8") as file:
                file.readline()
                while text := _whole_lines("".join(file.readlines(_BLOCK_BYTES))):
                    # Twice, because one pass fills only every other cell of an empty stretch.
                    text = text.replace(",,", ",nan,").replace(",,", ",nan,")
                    rows, columns = text.replace(",\n", ",nan\n").splitlines(), self._numbers
                    table = np.loadtxt(rows, delimiter=",", ndmin=2, usecols=[*columns.values()])
                    sounding = np.full(len(table), "")
                    if self.has_whole_run_figures:
                        sounding = np.array([row.split(",")[_SOUNDING] for row in rows])
                    yield dict(zip(columns, table.T, strict=True)) | {"sounding": sounding}

    def events(self) -> list[Event]:
        """All events, in the order in which they were written."""
        events = []
        for part in find_parts(self.folder, storage.EVENTS).values():
            with _reading(part):
                for data in map(json.loads, _whole_lines(part.read_text("utf-8")).splitlines()):
                    events.append(Event(data.pop("sample"), data.pop("kind"), data))
        return events

    def audio_span(self, kind: Audio) -> range:
        """The frames of the run that `audio` yields. They start late if old ones were pruned."""
        parts = self._audio_parts(kind)
        if not parts:
            return range(0)
        first, last = min(parts), max(parts)
        with _reading(parts[last]) as path:
            frames = soundfile.info(native_name(path)).frames
        length = self.info["part_frames"]
        return range((first - 1) * length, (last - 1) * length + frames)

    def audio(self, kind: Audio, blocksize: int = 65536) -> Iterator[Floats]:
        """Float32 blocks (frames, channels) of one kind of audio, across its parts."""
        for part in self._audio_parts(kind).values():
            with _reading(part), soundfile.SoundFile(native_name(part)) as file:
                while len(block := file.read(blocksize, "float32", always_2d=True)):
                    yield block

    def _audio_parts(self, kind: Audio) -> dict[int, Path]:
        """The newest unbroken row of parts. A kill can leave a last one without its header."""
        found = find_parts(self.folder, _AUDIO_FILES[kind])
        parts = {n: path for n, path in found.items() if path.stat().st_size > _HEADER_BYTES}
        first = max((number for number in parts if number - 1 not in parts), default=0)
        return {number: path for number, path in parts.items() if number >= first}


def load_run(folder: str | PathLike[str]) -> Run:
    """Open a run folder, or raise `RtlmsError` with the reason."""
    return Run(Path(folder))


def _whole_lines(text: str) -> str:
    """The text up to its last line end: a power cut can leave half a line, or zeros, behind it."""
    return text[: text.rfind("\n") + 1]


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except OSError as error:
        raise RtlmsError(f"{path} cannot be read: {error.strerror}.") from error
    except (
        ValueError,
        IndexError,
        KeyError,
        TypeError,
        EOFError,
        zipfile.BadZipFile,
        soundfile.SoundFileError,
    ) as error:
        raise RtlmsError(
            f"{path} is damaged, or rtlms did not write it ({error}).\n"
            "Restore it from a copy, or make the run again."
        ) from error
