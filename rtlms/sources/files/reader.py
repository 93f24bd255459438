"""One audio file, decoded from front to back by libsndfile, with errors that name the cause."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from rtlms.arrays import Floats
from rtlms.errors import RtlmsError, UsageError
from rtlms.settings import MAX_SAMPLERATE, MIN_SAMPLERATE
from rtlms.sources.files.selection import HEADER_SUFFIXES, RAW_FORMATS, RAW_SUFFIXES, Selection

#: The most samples, over all channels, that are decoded at once.
_MAX_BLOCK_SAMPLES = 1 << 21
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


class _Decoder(soundfile.SoundFile):  # type: ignore[misc]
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


class AudioReader:
    """Float32 `(frames, channels)` blocks of a file, full scale being 1."""

    def __init__(self, path: Path, selection: Selection | None = None) -> None:
        self.path = path
        self.position = 0
        #: True once the end is reached, if the file should have gone on.
        self.cut_off = False
        self._ended = False
        self._samples: _Samples | None = None
        self._file = _open(path, selection or Selection())
        self._incomplete = _promises_more(self._file.extra_info)
        if self._file.format in _BYTE_ORDERS and self._file.subtype.startswith(_EXACT_SEEK):
            self._open_uncounted()
        self.samplerate: int = self._file.samplerate
        self.channels: int = self._file.channels
        #: As the file states it, or None.
        self.frames: int | None = self._file.frames if self._file.frames < _ENDLESS_FRAMES else None
        try:
            _check_samplerate(path, self.samplerate)
            if self.frames == 0:
                raise no_samples(path)
        except RtlmsError:
            self.close()
            raise

    def _open_uncounted(self) -> None:
        """A killed recorder's header counts no samples or too few, and WAV's none past 4 GiB."""
        header, size = self._file, self.path.stat().st_size
        if not self.path.is_file() or (header.frames and header.format not in _RIFF):
            return
        with self.path.open("rb") as stream, soundfile.SoundFile(stream) as samples:
            offset = stream.tell()
            samples.seek(header.frames)
            counted = stream.tell()
            rest = stream.read(_UNCLOSED_BYTES + 1)
        outgrown = size > _MAX_WAV_BYTES and header.format in ("WAV", "WAVEX")
        unclosed = len(rest) > _UNCLOSED_BYTES and (
            not header.frames or not _is_metadata(rest, size - counted)
        )
        if outgrown or unclosed:
            self._samples = _Samples(self.path, offset)
            self._incomplete = not (outgrown and header.frames)
            endian = _BYTE_ORDERS[header.format] if header.endian == "FILE" else header.endian
            layout = header.samplerate, header.channels, header.subtype, endian, "RAW"
            self._file = _Decoder(self._samples, "r", *layout)
            header.close()

    def read(self, frames: int) -> Floats:
        """Up to `frames` frames. No frames means the end."""
        wanted = 0 if self._ended else min(frames, _MAX_BLOCK_SAMPLES // self.channels)
        block = np.empty((wanted, self.channels), np.float32)
        if not wanted:
            return block
        try:
            count = len(self._file.read(out=block))
        except soundfile.LibsndfileError:
            count = min(max(self._file.tell() - self.position, 0), wanted)
            self._ended = self._incomplete = True
        self.position += count
        if count < wanted or self._ended:
            missing = (self.frames or 0) - self.position
            self._ended, self.cut_off = True, self._incomplete or missing > _LENGTH_SLACK_FRAMES
        return block[:count]

    def skip_to(self, frame: int) -> None:
        """Go forward to `frame`, or to the end if that comes first."""
        if frame < (self.frames or 0) and self._file.subtype.startswith(_EXACT_SEEK):
            try:
                self.position = self._file.seek(frame) if frame else 0
            except soundfile.LibsndfileError:  # a FLAC file that breaks off before there
                self._ended = self.cut_off = True
        while self.position < frame and len(self.read(frame - self.position)):
            pass

    def blocks(self, frames: int = 16384) -> Iterator[Floats]:
        """The rest of the file."""
        while len(block := self.read(frames)):
            yield block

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


def no_samples(path: Path) -> RtlmsError:
    return RtlmsError(
        f"{path} has an audio header, but no samples follow it.\n"
        "It is empty or was cut off: record or copy it again."
    )


def _check_samplerate(path: Path, samplerate: int) -> None:
    if not MIN_SAMPLERATE <= samplerate <= MAX_SAMPLERATE:
        raise UsageError(
            f"{path} has a sample rate of {samplerate} Hz, which is out of range.\n"
            f"Use {MIN_SAMPLERATE} to {MAX_SAMPLERATE} Hz."
        )


def _open(path: Path, selection: Selection) -> Any:
    try:
        if path.is_file() and not path.stat().st_size:
            raise RtlmsError(f"{path} is empty (0 bytes).\nRecord or copy it again.")
        if not path.is_fifo():
            path.open("rb").close()  # the system's reason is clearer than libsndfile's
    except OSError as error:
        raise RtlmsError(
            f"{path} cannot be read: {error.strerror}.\nGive the name of a readable audio file."
        ) from error
    name, suffix = native_name(path), path.suffix.lower()
    if selection.raw_samplerate is not None and suffix not in HEADER_SUFFIXES:
        _check_samplerate(path, selection.raw_samplerate)
        encoding = RAW_FORMATS[str(selection.raw_format)]
        layout = selection.raw_samplerate, selection.raw_channels, *encoding, "RAW"
        return _Decoder(name, "r", *layout)
    if suffix in RAW_SUFFIXES:
        raise UsageError(
            f"{path} is headerless, so it does not state its rate and sample format.\n"
            "Give them, for example: --raw-samplerate 16000 --raw-format s16le"
        )
    try:
        return _Decoder(name)
    except soundfile.LibsndfileError as error:
        raise RtlmsError(
            f"{path} is not audio that can be read, or its header is cut off or damaged.\n"
            "Convert it to WAV or FLAC. If it is headerless PCM, name it .pcm and give "
            "--raw-samplerate and --raw-format."
        ) from error


def _promises_more(log: str) -> bool:
    """Whether libsndfile's log of a header says that the file ends early."""
    sizes = [(int(stated), int(real)) for stated, real in _PROMISED_BYTES.findall(log)]
    if "lacks an end-of-stream bit" in log or _MENDED.search(log):
        return True
    return any(
        stated > real + _SIZE_SLACK_BYTES and round(stated / _PLACEHOLDER_SIZE, 4) not in (1, 2)
        for stated, real in sizes
    )


def resampled(blocks: Iterable[Floats], old_rate: int, new_rate: int) -> Iterator[Floats]:
    """The same sound at another rate, with no shift in time.

    A sample that is not finite stays one sample; the resampler would smear it over thousands.
    """
    if old_rate == new_rate:
        yield from blocks
        return
    stream, taken, given = None, 0, 0
    bad = np.empty((0, 2), int)  # output frame and channel

    def marked(block: Floats) -> Floats:
        nonlocal bad, given
        due = bad[:, 0] < given + len(block)
        block[bad[due, 0] - given, bad[due, 1]] = np.nan
        bad, given = bad[~due], given + len(block)
        return block

    for block in blocks:
        stream = stream or soxr.ResampleStream(old_rate, new_rate, block.shape[1])
        finite = np.isfinite(block)
        if not finite.all():
            frame, channel = np.nonzero(~finite)
            bad = np.vstack([bad, np.c_[(taken + frame) * new_rate // old_rate, channel]])
            block = np.where(finite, block, 0)
        taken += len(block)
        yield marked(stream.resample_chunk(np.ascontiguousarray(block)))
    if stream:
        yield marked(stream.resample_chunk(np.empty_like(block[:0], order="C"), last=True))


def read_blocks(path: Path, samplerate: int) -> Iterator[Floats]:
    """A whole file at `samplerate`, as `(frames, channels)` blocks that are never empty."""
    reader = AudioReader(path)
    try:
        yield from filter(len, resampled(reader.blocks(), reader.samplerate, samplerate))
    finally:
        reader.close()
