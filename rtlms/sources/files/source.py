"""Recordings as a source. The microphone sets the rate and the length; the reference follows."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from rtlms.analysis.truth import TruePath
from rtlms.arrays import Floats
from rtlms.errors import RtlmsError, UsageError
from rtlms.settings import check_stream
from rtlms.snapshot import Finding
from rtlms.sources.blocks import BlockReader
from rtlms.sources.files.reader import AudioReader, no_samples, resampled
from rtlms.sources.files.selection import Selection
from rtlms.sources.source import Block, Source

#: `NAME_true_path.wav` beside `NAME.wav` or `NAME_mic.wav` is its known path, from lag 0.
TRUE_PATH_SUFFIX = "_true_path.wav"
#: The two files of a pair seldom end together; a difference is only worth a word past this.
_NOTABLE_SHORTFALL_S = 1.0
#: The resampler is started this long before the first sample that is wanted.
_RUN_UP_S = 0.05


class FileSource(Source):
    """A reference file and a microphone file, or one file that holds both."""

    needs_capture = False
    _ahead: Floats

    def __init__(self, paths: Sequence[Path | str], selection: Selection | None = None) -> None:
        if len(paths) not in (1, 2):
            raise UsageError(
                f"{len(paths)} files were given, but one or two can be replayed.\n"
                "Give a reference and a microphone file, or use rtlms batch for many pairs."
            )
        selection = selection or Selection()
        with ExitStack() as opened:
            self._readers = []
            for path in paths:
                self._readers.append(AudioReader(Path(path), selection))
                opened.callback(self._readers[-1].close)
            self._reference, self._mic = self._readers[0], self._readers[-1]
            references, mics = _choose_channels(self._reference, self._mic, selection)
            self._selection = replace(selection, reference_channels=references, mic_channels=mics)
            self._reference_columns = [channel - 1 for channel in references]
            self._mic_columns = [channel - 1 for channel in mics]
            self.mic_channels = mics if self._reference is self._mic else None
            self.samplerate = self._mic.samplerate
            self.references, self.mics = len(references), len(mics)
            check_stream(self.samplerate, self.references, self.mics)
            self._go_to_start()
            if selection.reference_channels is None and selection.mic_channels is None:
                self.true_path = self._load_true_path()
            self._opened = opened.pop_all()

    @classmethod
    def reopen(cls, description: Mapping[str, Any]) -> "FileSource":
        """The source that `describe` described."""
        fields = dict(description["selection"])
        for name in ("reference_channels", "mic_channels"):
            fields[name] = tuple(fields[name])
        return cls(description["paths"], Selection(**fields))

    def describe(self) -> Mapping[str, Any]:
        return {
            "kind": "files",
            "paths": [str(reader.path.absolute()) for reader in self._readers],
            "selection": asdict(self._selection),
        }

    def fingerprints(self) -> list[str | None]:
        return [fingerprint(reader.path) for reader in self._readers]

    def read(self, frames: int) -> Block | None:
        mic, self._ahead = self._ahead[:frames], self._ahead[frames:]
        if not len(self._ahead):
            mic = np.concatenate([mic, self._read_mic(frames - len(mic))])
        if not len(mic):
            return None
        if self._reference is self._mic:
            reference = mic.take(self._reference_columns, axis=1)
        else:
            reference = self._read_reference(len(mic))
        return Block(reference, mic.take(self._mic_columns, axis=1))

    def close(self) -> None:
        self._opened.close()

    def _go_to_start(self) -> None:
        start_s, end_s = self._selection.start_s, self._selection.end_s
        mic, reference = self._mic, self._reference
        start = round(start_s * self.samplerate)
        self._end = None if end_s is None else max(round(end_s * self.samplerate), start + 1)
        ends = [end for end in (self._end, mic.frames) if end is not None]
        self.frames = min(ends) - start if ends else None
        if mic.frames is None or start < mic.frames:
            mic.skip_to(start)
        # One frame is read now, so that a file with nothing to give is refused before a run begins.
        self._ahead = self._read_mic(int(mic.position == start))
        if not len(self._ahead) and not start:
            raise no_samples(mic.path)
        if not len(self._ahead):
            length = f", which is {mic.frames / mic.samplerate:.2f} s long" if mic.frames else ""
            raise UsageError(
                f"A start at {start_s:g} s is past the end of {mic.path}"
                f"{', which is cut off' if mic.cut_off else length}.\nGive an earlier --start."
            )
        if reference is mic:
            return

        # Begin at an instant on which both files have a sample, so that the delay stays exact.
        period = self.samplerate // math.gcd(self.samplerate, reference.samplerate)
        common = max(start - round(_RUN_UP_S * self.samplerate), 0) // period * period
        reference.skip_to(common * reference.samplerate // self.samplerate)
        chosen = (block.take(self._reference_columns, axis=1) for block in reference.blocks())
        blocks = resampled(chosen, reference.samplerate, self.samplerate)
        self._resampled = BlockReader(blocks, self.references)
        self._silence_frames = 0
        self._read_reference(start - common)
        if reference.samplerate != self.samplerate:
            self._tell("resampled", _resampled_message(reference.samplerate, self.samplerate))

    def _read_mic(self, frames: int) -> Floats:
        if self._end is not None:
            frames = min(frames, self._end - self._mic.position)
        block = self._mic.read(frames)
        self._tell_if_cut_off(self._mic)
        return block

    def _read_reference(self, frames: int) -> Floats:
        """Exactly `frames` frames at the microphone's rate, and silence past the file's end."""
        block = self._resampled.read(frames)
        if missing := frames - len(block):
            block = np.pad(block, ((0, missing), (0, 0)))
            self._silence_frames += missing
            reader = self._reference
            self._tell_if_cut_off(reader)
            if not reader.cut_off and self._silence_frames > _NOTABLE_SHORTFALL_S * self.samplerate:
                self._tell(
                    "reference_short",
                    f"{reader.path.name} ends at {reader.position / reader.samplerate:.2f} s, "
                    "before the microphone does, and counts as silence from there. "
                    "If sound was still playing, check that the two files belong together.",
                )
        return block

    def _tell_if_cut_off(self, reader: AudioReader) -> None:
        if reader.cut_off:
            self._tell(
                "cut_off",
                f"{reader.path.name} is cut off or damaged at "
                f"{reader.position / reader.samplerate:.2f} s, and was read as far as it goes. "
                "Copy or export it again for the rest.",
            )

    def _tell(self, code: str, message: str) -> None:
        if (finding := Finding(code, message)) not in self.findings:
            self.findings = (*self.findings, finding)

    def _load_true_path(self) -> TruePath | None:
        mic = self._mic.path
        try:
            reader = AudioReader(mic.with_name(mic.stem.removesuffix("_mic") + TRUE_PATH_SUFFIX))
        except RtlmsError:
            return None
        taps = reader.read(reader.frames or 0).T
        reader.close()
        if (reader.samplerate, len(taps)) != (self.samplerate, self.mics * self.references):
            return None
        first = int(taps.any(axis=0).argmax())
        return TruePath(taps[:, first:].reshape(self.mics, self.references, -1), first)


def fingerprint(path: Path) -> str | None:
    """The SHA-256 of a file. None if it cannot be read, or not twice, as a pipe cannot."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _choose_channels(
    reference: AudioReader, mic: AudioReader, selection: Selection
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The reference's and the microphones' channels. Those not named are the ones left over."""
    references, mics = selection.reference_channels, selection.mic_channels
    for reader, named in ((reference, references), (mic, mics)):
        for channel in named or ():
            if not 1 <= channel <= reader.channels:
                raise UsageError(
                    f"{reader.path} has no channel {channel}.\n"
                    f"Its channels are numbered from 1 to {reader.channels}."
                )
    channels = tuple(range(1, mic.channels + 1))
    if reference is not mic:
        return references or tuple(range(1, reference.channels + 1)), mics or channels
    if mic.channels == 1:
        raise UsageError(
            f"{mic.path} has 1 channel, but replay needs a reference and a microphone.\n"
            "Give two files: rtlms replay REFERENCE MIC"
        )
    references = references or tuple(c for c in channels if c not in (mics or ()))[:1]
    mics = mics or tuple(c for c in channels if c not in references)
    if not references or not mics or set(references) & set(mics):
        raise UsageError(
            f"The reference and the microphones each need channels of their own in {mic.path}.\n"
            f"Share its {mic.channels} between --reference-channels and --mic-channels."
        )
    return references, mics


def _resampled_message(old_rate: int, new_rate: int) -> str:
    message = f"The reference was resampled from {old_rate} Hz to the microphone's {new_rate} Hz."
    if old_rate < new_rate:
        message += f" The path is known only below {old_rate / 2:g} Hz."
    return message
