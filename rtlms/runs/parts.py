"""Files that grow while a run lasts: whole after every write, and cut into numbered parts."""

import os
from collections import deque
from collections.abc import Sequence
from io import FileIO
from pathlib import Path

import numpy as np

from rtlms.arrays import Floats
from rtlms.runs.disk import delete, sync, write_all
from rtlms.runs.encoding import wav_header
from rtlms.runs.storage import part_name

OWNER_ONLY = 0o600
ORDINARY = 0o666


class Shelf:
    """The finished files of one kind, oldest first, and the share of a cap that they may fill."""

    def __init__(self, share: float) -> None:
        self.share = share
        self.size = 0
        self._files: deque[tuple[Path, int]] = deque()
        self._held: list[Path] = []

    def add(self, path: Path, size: int) -> None:
        self._files.append((path, size))
        self.size += size

    def delete_oldest(self) -> None:
        """One that another program holds stops counting, so that no newer one goes for it."""
        path, size = self._files.popleft()
        self.size -= size
        if not delete(path):
            self._held.append(path)

    def delete_released(self) -> None:
        self._held = [path for path in self._held if not delete(path)]


def make_room(shelves: Sequence[Shelf], room: int) -> None:
    """Delete old files, from whichever kind is furthest over its share, until the rest fit."""
    while sum(shelf.size for shelf in shelves) > max(room, 0):
        max(shelves, key=lambda shelf: shelf.size / shelf.share).delete_oldest()


class Parts:
    """The part of a numbered file that is being written."""

    def __init__(self, path: Path, mode: int, shelf: Shelf | None, durable: bool) -> None:
        self._path = path
        self._mode = mode
        self._shelf = shelf
        self._durable = durable
        self._number = 1
        self._file = self._create()
        self.size = 0

    @property
    def _name(self) -> Path:
        return self._path.with_name(part_name(self._path.name, self._number))

    def _create(self) -> FileIO:
        return FileIO(self._name, "x", opener=lambda name, flags: os.open(name, flags, self._mode))

    def _next_part(self) -> None:
        self.sync()
        self._file.close()
        if self._shelf:
            self._shelf.add(self._name, self.size)
        self._number += 1
        self._file = self._create()
        self.size = 0

    def sync(self) -> None:
        if self._durable:
            sync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


class TextParts(Parts):
    """Lines of text. Every part starts with `header`."""

    def __init__(
        self, path: Path, header: str, part_bytes: int, shelf: Shelf | None, durable: bool
    ) -> None:
        super().__init__(path, ORDINARY, shelf, durable)
        self._header = header
        self._part_bytes = part_bytes
        self.write(header)

    def write(self, lines: str) -> None:
        if self.size >= self._part_bytes:
            self._next_part()
            lines = self._header + lines
        data = lines.encode()
        try:
            write_all(self._file, data)
        except OSError:
            self._file.truncate(self.size)  # half a line would trip other programs
            raise
        self.size += len(data)


class AudioParts(Parts):
    """Float32 WAV files of `part_frames` each, which only their owner may read."""

    def __init__(
        self,
        path: Path,
        samplerate: int,
        channels: int,
        part_frames: int,
        shelf: Shelf | None,
        durable: bool,
    ) -> None:
        super().__init__(path, OWNER_ONLY, shelf, durable)
        self._samplerate = samplerate
        self._channels = channels
        self._part_frames = part_frames
        self._set_length(0)
        self.frames = 0

    def _set_length(self, frames: int) -> None:
        header = wav_header(self._samplerate, self._channels, frames)
        self._file.seek(0)
        write_all(self._file, header)
        self._frames_in_part = frames
        self.size = len(header) + 4 * self._channels * frames

    def _room(self, frames: int) -> int:
        """How many of `frames` the present part takes, after starting another if it is full."""
        if self._frames_in_part == self._part_frames:
            self._next_part()
            self._set_length(0)
        return min(frames, self._part_frames - self._frames_in_part)

    def write(self, block: Floats) -> None:
        while len(block):
            count = self._room(len(block))
            self._file.seek(self.size)
            write_all(self._file, np.ascontiguousarray(block[:count], "<f4").data)
            self._grow(count)
            block = block[count:]

    def pad_to(self, frames: int) -> None:
        """Add silence up to a total of `frames`. Most file systems spend no space on it."""
        while self.frames < frames:
            count = self._room(frames - self.frames)
            self._file.truncate(self.size + 4 * self._channels * count)
            self._grow(count)

    def _grow(self, frames: int) -> None:
        self._set_length(self._frames_in_part + frames)
        self.frames += frames
