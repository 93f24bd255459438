"""One audio file, decoded from front to back, with errors that name the cause.

The suffix chooses the decoder. FFmpeg cannot be the only one: it misreads big-endian WAV files,
drops the end of some others, and takes no more than 64 channels.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soxr

from rtlms.arrays import Floats
from rtlms.errors import RtlmsError, UsageError
from rtlms.settings import MAX_SAMPLERATE, MIN_SAMPLERATE
from rtlms.sources.files.decoder import Decoder
from rtlms.sources.files.selection import (
    CONTAINER_SUFFIXES,
    HEADER_SUFFIXES,
    RAW_FORMATS,
    RAW_SUFFIXES,
    TELEPHONE_SUFFIXES,
    Selection,
)
from rtlms.sources.files.sndfile import SndfileDecoder

#: The most samples, over all channels, that are decoded at once.
_MAX_BLOCK_SAMPLES = 1 << 21


class AudioReader:
    """Float32 `(frames, channels)` blocks of a file, full scale being 1."""

    def __init__(self, path: Path, selection: Selection | None = None) -> None:
        self.path, self.position, self._ended = path, 0, False
        self._decoder = decoder = _open(path, selection or Selection())
        self.samplerate, self.channels = decoder.samplerate, decoder.channels
        #: As the file states it, or None.
        self.frames = decoder.frames
        try:
            _check_samplerate(path, self.samplerate)
            if self.frames == 0:
                raise no_samples(path)
        except RtlmsError:
            self.close()
            raise

    @property
    def cut_off(self) -> bool:
        """True once the end is reached, if the file should have gone on."""
        return self._ended and self._decoder.incomplete

    def read(self, frames: int) -> Floats:
        """Up to `frames` frames. No frames means the end."""
        wanted = 0 if self._ended else min(frames, _MAX_BLOCK_SAMPLES // self.channels)
        if not wanted:
            return np.empty((0, self.channels), np.float32)
        block = self._decoder.read(wanted)
        self.position, self._ended = self.position + len(block), len(block) < wanted
        return block

    def skip_to(self, frame: int) -> None:
        """Go forward to `frame`, or to the end if that comes first."""
        if self._decoder.seek(frame):
            self.position = frame
        while self.position < frame and len(self.read(frame - self.position)):
            pass

    def blocks(self, frames: int = 16384) -> Iterator[Floats]:
        """The rest of the file."""
        while len(block := self.read(frames)):
            yield block

    def close(self) -> None:
        self._decoder.close()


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


def _open(path: Path, selection: Selection) -> Decoder:
    try:
        if path.is_file() and not path.stat().st_size:
            raise RtlmsError(f"{path} is empty (0 bytes).\nRecord or copy it again.")
        if not path.is_fifo():
            path.open("rb").close()  # the system's reason is clearer than a decoder's
    except OSError as error:
        raise RtlmsError(
            f"{path} cannot be read: {error.strerror}.\nGive the name of a readable audio file."
        ) from error
    suffix = path.suffix.lower()
    if suffix in CONTAINER_SUFFIXES:
        from rtlms.sources.files.container import ContainerDecoder  # FFmpeg takes a while to load

        return ContainerDecoder(path)
    if selection.raw_samplerate is not None and suffix not in HEADER_SUFFIXES:
        _check_samplerate(path, selection.raw_samplerate)
        encoding = RAW_FORMATS[str(selection.raw_format)]
        return SndfileDecoder(path, (selection.raw_samplerate, selection.raw_channels, *encoding))
    if suffix in TELEPHONE_SUFFIXES:
        rate, encoding = TELEPHONE_SUFFIXES[suffix]
        return SndfileDecoder(path, (rate, 1, *encoding))
    if suffix in RAW_SUFFIXES:
        raise UsageError(
            f"{path} is headerless, so it does not state its rate and sample format.\n"
            "Give them, for example: --raw-samplerate 16000 --raw-format s16le"
        )
    return SndfileDecoder(path)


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
