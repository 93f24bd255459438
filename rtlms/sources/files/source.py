"""Recordings as a source. The microphone sets the rate and the length; the reference follows."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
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
from rtlms.sources.files.roles import choose_channels
from rtlms.sources.files.selection import TRUE_PATH_SUFFIX, Selection
from rtlms.sources.source import Block, Source

#: The two files of a pair seldom end together; a difference is only worth a word past this.
_NOTABLE_SHORTFALL_S = 1.0
#: The resampler is started this long before the first sample that is wanted.
_RUN_UP_S = 0.05
#: A processed file that has ended says nothing of the canceller, whereas silence would.
_FILLERS = {"reference": 0.0, "processed": math.nan}
_AFTER_THE_END = {
    "reference": (
        "reference_short",
        "and counts as silence from there. If sound was still "
        "playing, check that the two files belong together.",
    ),
    "processed": ("processed_short", "so the canceller is judged only up to there."),
}


class _Follower:
    """Some channels of a file at the microphone's rate, and `filler` past the file's end."""

    def __init__(
        self, reader: AudioReader, columns: list[int], rate: int, start: int, filler: float
    ) -> None:
        self.reader, self._filler, self.frames_past_end = reader, filler, 0
        # Begin at an instant on which both files have a sample, so that the delay stays exact.
        period = rate // math.gcd(rate, reader.samplerate)
        common = max(start - round(_RUN_UP_S * rate), 0) // period * period
        reader.skip_to(common * reader.samplerate // rate)
        chosen = (block.take(columns, axis=1) for block in reader.blocks())
        self._blocks = BlockReader(resampled(chosen, reader.samplerate, rate), len(columns))
        self.read(start - common)

    def read(self, frames: int) -> Floats:
        block = self._blocks.read(frames)
        if missing := frames - len(block):
            self.frames_past_end += missing
            return np.pad(block, ((0, missing), (0, 0)), constant_values=self._filler)
        return block


class FileSource(Source):
    """A reference file and a microphone file, or one file that holds both.

    `processed` is a further file with the output of the user's own canceller.
    """

    needs_capture = False
    #: The frame of the run at which `read` begins.
    first_frame = 0
    _ahead: Floats

    def __init__(
        self,
        paths: Sequence[Path | str],
        selection: Selection | None = None,
        processed: Path | str | None = None,
    ) -> None:
        if len(paths) not in (1, 2):
            raise UsageError(
                f"{len(paths)} files were given, but one or two can be replayed.\n"
                "Give a reference and a microphone file, and your canceller's output with "
                "--processed FILE. For many pairs, use rtlms batch."
            )
        selection = selection or Selection()
        with ExitStack() as opened:
            self._readers = []
            for path in [*paths, processed] if processed else paths:
                self._readers.append(AudioReader(Path(path), selection))
                opened.callback(self._readers[-1].close)
            self._mic = mic = self._readers[len(paths) - 1]
            self._has_processed_file = bool(processed)
            files = {"reference": self._readers[0], "mic": mic, "processed": self._readers[-1]}
            self._selection = chosen = choose_channels(files, selection)
            self._columns = {
                role: [channel - 1 for channel in getattr(chosen, f"{role}_channels") or ()]
                for role in files
            }
            self.mic_channels = chosen.mic_channels if len(paths) == 1 else None
            self.samplerate = mic.samplerate
            self.references, self.mics, self.processed = map(len, self._columns.values())
            check_stream(self.samplerate, self.references, self.mics, self.processed)
            start = self._go_to_start()
            self._followers = {
                role: _Follower(reader, self._columns[role], self.samplerate, start, _FILLERS[role])
                for role, reader in files.items()
                if reader is not mic
            }
            for role, follower in self._followers.items():
                if (rate := follower.reader.samplerate) != self.samplerate:
                    self._tell("resampled", _resampled_message(role, rate, self.samplerate))
            if selection.reference_channels is None and selection.mic_channels is None:
                self.true_path = self._load_true_path()
            self._opened = opened.pop_all()

    @classmethod
    def reopen(cls, description: Mapping[str, Any]) -> "FileSource":
        """The source that `describe` described."""
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in description["selection"].items()
        }
        paths = list(description["paths"])
        processed = paths.pop() if description.get("processed_file") else None
        return cls(paths, Selection(**fields), processed)

    def describe(self) -> Mapping[str, Any]:
        return {
            "kind": "files",
            "paths": [str(reader.path.absolute()) for reader in self._readers],
            "processed_file": self._has_processed_file,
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
        signals = {
            role: self._follow(role, len(mic)) if role in self._followers else mic.take(columns, 1)
            for role, columns in self._columns.items()
            if columns
        }
        return Block(**signals)

    def close(self) -> None:
        self._opened.close()

    def _go_to_start(self) -> int:
        start_s, end_s, mic = self._selection.start_s, self._selection.end_s, self._mic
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
        return start

    def _read_mic(self, frames: int) -> Floats:
        if self._end is not None:
            frames = min(frames, self._end - self._mic.position)
        block = self._mic.read(frames)
        self._tell_if_cut_off(self._mic)
        return block

    def _follow(self, role: str, frames: int) -> Floats:
        follower = self._followers[role]
        block, reader = follower.read(frames), follower.reader
        if follower.frames_past_end:
            self._tell_if_cut_off(reader)
        if not reader.cut_off and follower.frames_past_end > _NOTABLE_SHORTFALL_S * self.samplerate:
            code, outcome = _AFTER_THE_END[role]
            self._tell(
                code,
                f"{reader.path.name} ends at {reader.position / reader.samplerate:.2f} s, "
                f"before the microphone does, {outcome}",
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


def _resampled_message(role: str, old_rate: int, new_rate: int) -> str:
    name = "reference" if role == "reference" else "processed signal"
    message = f"The {name} was resampled from {old_rate} Hz to the microphone's {new_rate} Hz."
    if old_rate < new_rate and role == "reference":
        message += f" The path is known only below {old_rate / 2:g} Hz."
    return message
