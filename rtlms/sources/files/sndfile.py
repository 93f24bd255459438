"""Audio files, decoded by libsndfile, and read whole even where their header counts too little."""

import io
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from rtlms.arrays import Floats
from rtlms.errors import RtlmsError

#: Encodings in which a seek lands on the very samples that reading on would give.
_EXACT_SEEK = ("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW")
#: A stated length past this means "unknown", as a FLAC stream's does.
_ENDLESS_FRAMES = 1 << 48
#: How libsndfile's log notes that a header promises more bytes than the file has.
_PROMISED_BYTES = re.compile(r" : (\d+) \(should be (\d+)\)")
#: Writers often miscount a header's own few bytes.
_SIZE_SLACK_BYTES = 64
#: A program that writes to a pipe states a size near 2 or 4 GiB, for want of the real one.
_PLACEHOLDER_SIZE = 1 << 31
#: An MP3 file's stated length can be an estimate, off by a few of its frames.
_LENGTH_SLACK_FRAMES = 4 * 1152
#: A file that goes on for this long past what its header counts was never closed.
_UNCLOSED_BYTES = 4096
_MAX_WAV_BYTES = (1 << 32) + 8
#: How libsndfile's log notes a WAV or Wave64 file that was never closed, and that it reads whole.
_MENDED = re.compile(r"wasn't closed properly|riff : 0 \(")
#: The formats whose samples follow the header in one piece, each with its usual byte order.
_BYTE_ORDERS = dict.fromkeys(["WAV", "WAVEX", "RF64", "W64"], "LITTLE")
_BYTE_ORDERS |= dict.fromkeys(["AIFF", "CAF", "AU"], "BIG")
_RIFF = ("WAV", "WAVEX", "RF64")


class _Stream(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Say no, or soundfile seeks after every read, which damages MP3's next frames."""
        return False


class _Samples(io.FileIO):
    """The bytes of a file from `offset` on."""

    def __init__(self, path: Path, offset: int) -> None:
        super().__init__(path)
        self._offset = offset
        self.seek(0)

    def seek(self, position: int, whence: int = os.SEEK_SET, /) -> int:
        shift = self._offset if whence == os.SEEK_SET else 0
        return super().seek(position + shift, whence) - self._offset

    def tell(self) -> int:
        return super().tell() - self._offset


class SndfileDecoder:
    """A `Decoder`. `layout` is a headerless file's rate, channels, subtype and byte order."""

    def __init__(self, path: Path, layout: tuple[Any, ...] = ()) -> None:
        try:
            self._file = _Stream(native_name(path), "r", *layout, *["RAW"] * bool(layout))
        except soundfile.LibsndfileError as error:
            raise RtlmsError(
                f"{path} is not audio that can be read, or its header is cut off or damaged.\n"
                "If it is WebM or M4A, give it that suffix. If it is headerless PCM, name it .pcm "
                "and give --raw-samplerate and --raw-format."
            ) from error
        self._samples: _Samples | None = None
        self._position, self._broken = 0, False
        self.incomplete = _promises_more(self._file.extra_info)
        if self._file.format in _BYTE_ORDERS and self._file.subtype.startswith(_EXACT_SEEK):
            self._open_uncounted(path)
        self.samplerate: int = self._file.samplerate
        self.channels: int = self._file.channels
        self.frames: int | None = self._file.frames if self._file.frames < _ENDLESS_FRAMES else None

    def _open_uncounted(self, path: Path) -> None:
        """A killed recorder's header counts no samples or too few, and WAV's none past 4 GiB."""
        header, size = self._file, path.stat().st_size
        if not path.is_file() or (header.frames and header.format not in _RIFF):
            return
        with path.open("rb") as stream, soundfile.SoundFile(stream) as samples:
            offset = stream.tell()
            samples.seek(header.frames)
            counted = stream.tell()
            rest = stream.read(_UNCLOSED_BYTES + 1)
        outgrown = size > _MAX_WAV_BYTES and header.format in ("WAV", "WAVEX")
        unclosed = len(rest) > _UNCLOSED_BYTES and (
            not header.frames or not _is_metadata(rest, size - counted)
        )
        if outgrown or unclosed:
            self._samples = _Samples(path, offset)
            self.incomplete = not (outgrown and header.frames)
            endian = _BYTE_ORDERS[header.format] if header.endian == "FILE" else header.endian
            layout = header.samplerate, header.channels, header.subtype, endian, "RAW"
            self._file = _Stream(self._samples, "r", *layout)
            header.close()

    def read(self, frames: int) -> Floats:
        block = np.empty((frames, self.channels), np.float32)
        try:
            count = 0 if self._broken else len(self._file.read(out=block))
        except soundfile.LibsndfileError:
            count = min(max(self._file.tell() - self._position, 0), frames)
            self._broken = self.incomplete = True
        self._position += count
        if count < frames:
            self.incomplete |= (self.frames or 0) - self._position > _LENGTH_SLACK_FRAMES
        return block[:count]

    def seek(self, frame: int) -> bool:
        if not (0 < frame < (self.frames or 0) and self._file.subtype.startswith(_EXACT_SEEK)):
            return False
        try:
            self._position = self._file.seek(frame)
        except soundfile.LibsndfileError:  # a FLAC file that breaks off before there
            self._broken = self.incomplete = True
        return not self._broken

    def close(self) -> None:
        self._file.close()
        if self._samples:
            self._samples.close()


def _is_metadata(start: bytes, size: int) -> bool:
    """Whether the `size` bytes after a WAV file's samples are a chunk, a tag or padding."""
    start = start.lstrip(b"\0")
    if re.match(rb"[ -~]{4}", start):
        size -= min(int.from_bytes(start[4:8], order) for order in ("little", "big"))
        if size >= 0:
            return True
    return not start or start.startswith((b"ID3", b"TAG", b"APETAGEX"))


def native_name(path: Path) -> str | bytes:
    """A name for libsndfile. On POSIX it is bytes, which need not be valid text."""
    return str(path) if os.name == "nt" else os.fsencode(path)


def _promises_more(log: str) -> bool:
    """Whether libsndfile's log of a header says that the file ends early."""
    sizes = [(int(stated), int(real)) for stated, real in _PROMISED_BYTES.findall(log)]
    if "lacks an end-of-stream bit" in log or _MENDED.search(log):
        return True
    return any(
        stated > real + _SIZE_SLACK_BYTES and round(stated / _PLACEHOLDER_SIZE, 4) not in (1, 2)
        for stated, real in sizes
    )
