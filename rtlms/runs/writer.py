"""Writes a run folder. One thread uses it at a time, and every call waits for the disk."""

import contextlib
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rtlms.arrays import Floats
from rtlms.errors import UsageError
from rtlms.runs import encoding
from rtlms.runs import storage as names
from rtlms.runs.disk import replace_file, replace_or_stand_in, sync_folder
from rtlms.runs.parts import AudioParts, Parts, Shelf, TextParts, make_room
from rtlms.runs.storage import Storage
from rtlms.runs.summary import summarize
from rtlms.settings import Settings
from rtlms.snapshot import Event, Finding, Metrics, Snapshot
from rtlms.sources.source import Block, Source

#: Under 2 GiB, which is as far as some programs read a WAV file.
MAX_PART_BYTES = 2_000_000_000
#: Under a cap, a part is this share of it, so that pruning frees a little at a time.
PARTS_IN_CAP = 20
#: The shares of a cap when all three kinds compete for it.
AUDIO_SHARE, PATHS_SHARE, ROWS_SHARE = 0.6, 0.25, 0.15
#: Kept free under a cap for `run.json`, `summary.json` and the folders themselves.
SMALL_FILES_BYTES = 100_000
#: Each result syncs the folder. If none comes for this long, the capture does not wait for it.
SYNC_S = 1.5


@dataclass
class Batch:
    """What one step adds to the capture or the results. Frames that none brings become silence."""

    #: The frames of the capture and of the residual, these included; 0 for one not concerned.
    frames_in: int
    frames_out: int
    capture: Block | None = None
    residual: Floats | None = None
    items: list[Metrics | Event] = field(default_factory=list)


class RunWriter:
    """The folder opens after every call. A live run's is also synced, against a power cut."""

    def __init__(
        self, folder: Path, source: Source, settings: Settings, storage: Storage, capture: bool
    ) -> None:
        self.folder = folder
        self.storage = storage
        self._durable, self._audited = source.live, source.processed > 0
        self._result_bytes = 0
        self._synced = time.monotonic()
        self._shelves = [Shelf(AUDIO_SHARE), Shelf(PATHS_SHARE), Shelf(ROWS_SHARE)]
        # Without a cap nothing is pruned, and no list of files grows for days.
        audio, paths, rows = (shelf if storage.max_bytes else None for shelf in self._shelves)
        self._paths = paths
        part_bytes = MAX_PART_BYTES
        if storage.max_bytes:
            part_bytes = min(part_bytes, storage.max_bytes // PARTS_IN_CAP)
            _check_cap(storage.max_bytes, source, settings)
        capture = capture and storage.audio
        channels = source.mics + capture * (source.references + source.processed)
        part_frames = part_bytes // (4 * channels)

        names.check_free(folder)
        info = _info(source, settings, storage) | {"capture": capture, "part_frames": part_frames}
        if not capture and (fingerprints := source.fingerprints()):
            info |= {"fingerprints": fingerprints, "folder": folder.absolute()}
        self._made_folder = not folder.exists()
        (folder / names.PATHS).mkdir(parents=True)  # fails if another run has just taken the folder
        self._open: list[Parts] = []
        try:
            replace_file(folder / names.INFO, encoding.json_document(info), self._durable)
            self._events = self._text(names.EVENTS, "", part_bytes, rows)
            header = encoding.metrics_header(self._audited)
            self._metrics = self._text(names.METRICS, header, part_bytes, rows)
            self._capture = self._residual = self._clean = None
            layout = (source.samplerate, part_frames, audio)
            if capture:
                self._capture = self._audio(names.CAPTURE, channels, *layout)
            if storage.audio:
                self._residual = self._audio(names.RESIDUAL, source.mics, *layout)
            if storage.clean:
                self._clean = self._audio(names.CLEAN, source.mics, *layout)
        except OSError:
            self.discard()
            raise

    def _text(self, name: str, header: str, part_bytes: int, shelf: Shelf | None) -> TextParts:
        parts = TextParts(self.folder / name, header, part_bytes, shelf, self._durable)
        self._open.append(parts)
        return parts

    def _audio(
        self, name: str, channels: int, samplerate: int, part_frames: int, shelf: Shelf | None
    ) -> AudioParts:
        path = self.folder / name
        parts = AudioParts(path, samplerate, channels, part_frames, shelf, self._durable)
        self._open.append(parts)
        return parts

    def append(self, batch: Batch) -> None:
        # Events go first: audio stored without its gaps would replay wrongly.
        if events := [item for item in batch.items if isinstance(item, Event)]:
            lines = ({"sample": each.sample, "kind": each.kind, **each.data} for each in events)
            self._events.write("".join(map(encoding.json_line, lines)))
        if rows := [item for item in batch.items if isinstance(item, Metrics)]:
            self._metrics.write("".join(encoding.metrics_line(row, self._audited) for row in rows))
        if self._capture:
            frames = batch.capture.columns() if batch.capture else None
            _extend(self._capture, frames, batch.frames_in)
        if self._residual:
            _extend(self._residual, batch.residual, batch.frames_out)
        self._prune()
        if time.monotonic() - self._synced > SYNC_S:
            self._sync()

    def append_clean(self, start: int, clean: Floats) -> None:
        if self._clean:
            _extend(self._clean, clean, start + len(clean))
            self._prune()

    def store_path(self, snapshot: Snapshot) -> None:
        path = self.folder / names.PATHS / f"{snapshot.frames:012}.npz"
        data = encoding.snapshot_file(snapshot)
        if self._paths:
            self._paths.add(path, len(data))
        replace_file(path, data, self._durable)
        self._prune()

    def store_result(self, snapshot: Snapshot, complete: bool, last: bool = True) -> dict[str, Any]:
        """Bring the result up to date, and return its summary."""
        summary = summarize(snapshot, complete)
        files = {
            names.SNAPSHOT: encoding.snapshot_file(snapshot),
            names.IR: encoding.ir_file(snapshot),
            names.SUMMARY: encoding.json_document(summary),
        }
        self._result_bytes = sum(map(len, files.values()))
        self._prune()
        for shelf in self._shelves:
            shelf.delete_released()
        self._sync()
        stored = {name: self._replace(name, data, last) for name, data in files.items()}
        if last and (held := [_held(*each) for each in stored.items() if each[0] != each[1]]):
            summary["findings"] += encoding.plain(held)
            self._replace(names.SUMMARY, encoding.json_document(summary), last)
        if self._durable:
            sync_folder(self.folder)
        return summary

    def _replace(self, name: str, data: bytes, last: bool) -> str:
        return replace_or_stand_in(self.folder / name, data, self._durable, last).name

    def _sync(self) -> None:
        self._synced = time.monotonic()
        for parts in self._open:
            parts.sync()

    def _prune(self) -> None:
        if self.storage.max_bytes:
            # The result counts twice, since it is written beside the one that it replaces.
            fixed = SMALL_FILES_BYTES + 2 * self._result_bytes
            growing = sum(parts.size for parts in self._open)
            make_room(self._shelves, self.storage.max_bytes - fixed - growing)

    def close(self) -> None:
        for parts in self._open:
            parts.close()

    def discard(self) -> None:
        """Remove a run that never got a frame, so that its folder can be used again."""
        self.close()
        with contextlib.suppress(OSError):
            (self.folder / names.PATHS).rmdir()
            for name in names.NAMES:
                (self.folder / name).unlink(missing_ok=True)
            if self._made_folder:
                self.folder.rmdir()


def _extend(parts: AudioParts, block: Floats | None, total: int) -> None:
    parts.pad_to(total - (0 if block is None else len(block)))
    if block is not None:
        parts.write(block)


def _held(name: str, stand_in: str) -> Finding:
    return Finding(
        "file_held",
        f"Another program has locked {name}, so the final one is stored as {stand_in}. rtlms reads "
        f"that one. For other programs, close {name} and move {stand_in} over it.",
    )


def _check_cap(max_bytes: int, source: Source, settings: Settings) -> None:
    """A cap must hold the result, its draft and a stored path, with room left to prune."""
    needed = 10 * 4 * settings.taps(source.samplerate) * source.mics * source.references
    if max_bytes < needed:
        raise UsageError(
            f"A cap of {max_bytes / 1e6:g} MB is too small for paths of this size.\n"
            f"Give --max-disk {needed // 1_000_000 + 1}MB or more."
        )


def _info(source: Source, settings: Settings, storage: Storage) -> dict[str, Any]:
    roles = [
        ("reference", source.references),
        ("mic", source.mics),
        ("processed", source.processed),
    ]
    return {
        "format_version": names.FORMAT_VERSION,
        "started": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "samplerate": source.samplerate,
        "channels": [
            {"role": role, "number": number + 1} for role, count in roles for number in range(count)
        ],
        "settings": settings,
        "source": source.describe(),
        "storage": storage,
    }
