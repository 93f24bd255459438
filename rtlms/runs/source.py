"""A stored run as a source: the same samples, gaps and changes of settings, in the same order."""

import os
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rtlms.errors import RtlmsError
from rtlms.runs import storage
from rtlms.runs.reader import Run, load_run
from rtlms.settings import Settings
from rtlms.snapshot import Finding
from rtlms.sources.blocks import BlockReader
from rtlms.sources.files.source import FileSource, fingerprint
from rtlms.sources.source import Block, Gap, Item, Reset, Source

#: The longest gap that is handed on in one piece. A device's own are all shorter.
MAX_GAP_S = 30


class RunSource(Source):
    """`adjust` lays the user's choices over each of the stored settings."""

    needs_capture = False

    def __init__(self, run: Run, adjust: Callable[[Settings], Settings]) -> None:
        self._run = run
        self._adjust = adjust
        self._samples = open_samples(run)
        self.samplerate, self.references, self.mics = run.samplerate, run.references, run.mics
        self.processed = run.processed
        self.true_path, self.mic_channels = self._samples.true_path, self._samples.mic_channels
        # A replay that the user ended early covers only the start of its files.
        self._end = None
        if not run.info["capture"] and run.summary["complete"]:
            self._end = run.summary["frames"]
        self.frames = self._end or self._samples.frames
        self._position = self._samples.first_frame
        self._lost_until = 0

        marks = [
            event
            for event in run.events()
            if event.kind in ("gap", "settings", "reset") and not event.data.get("captured")
        ]
        self._marks = deque(sorted(marks, key=lambda event: event.sample))
        #: The settings that the first frame met.
        self.settings = adjust(run.settings)
        while self._marks and self._marks[0].sample < self._position:
            if isinstance(item := self._next_mark(), Settings):
                self.settings = item
        self._own_findings: tuple[Finding, ...] = ()
        if self._position:
            self._own_findings += (_pruned(self._position / self.samplerate),)
        if any(mark.data.get("unstored") for mark in marks):
            self._own_findings += (_UNSTORED,)

    def describe(self) -> Mapping[str, Any]:
        return {"kind": "run", "folder": str(self._run.folder.absolute())}

    def fingerprints(self) -> list[str | None]:
        return [fingerprint(self._run.folder / storage.INFO)]

    def read(self, frames: int) -> Item | None:
        while self._marks and self._marks[0].sample <= self._position:
            if item := self._next_mark():
                return item
        lost = min(self._lost_until - self._position, MAX_GAP_S * self.samplerate)
        frames = lost if lost > 0 else frames
        if self._marks:
            frames = min(frames, self._marks[0].sample - self._position)
        if self._end is not None:
            frames = min(frames, self._end - self._position)
        block = self._samples.read(frames) if frames else None
        self.findings = self._own_findings + self._samples.findings
        if block is None:
            return None
        self._position += len(block.mic)
        return Gap(len(block.mic)) if lost > 0 else block

    def close(self) -> None:
        self._samples.close()

    def _next_mark(self) -> Settings | Reset | None:
        mark = self._marks.popleft()
        if mark.kind == "gap":
            self._lost_until = max(self._lost_until, mark.sample + mark.data["frames"])
            return None
        return Reset() if mark.kind == "reset" else self._adjust(Settings(**mark.data))


class _Capture(Source):
    """The samples of a run's capture, from the oldest part that is left."""

    def __init__(self, run: Run) -> None:
        span = run.audio_span("capture")
        if not span:
            raise RtlmsError(
                f"{run.folder} has no captured audio left to replay.\n"
                "Its result can still be read with rtlms report and rtlms export."
            )
        self.first_frame, self.frames = span.start, len(span)
        self.samplerate, self.references = run.samplerate, run.references
        self.mics, self.processed = run.mics, run.processed
        source = run.info["source"]
        if source["kind"] == "device" and not (source.get("output") or source.get("reference")):
            self.mic_channels = tuple(source["mic_channels"])
        self._audio = BlockReader(run.audio("capture"), run.references + run.mics + run.processed)

    def describe(self) -> Mapping[str, Any]:
        return {"kind": "capture"}

    def read(self, frames: int) -> Block | None:
        block = self._audio.read(frames)
        if not len(block):
            return None
        return Block.from_columns(block, self.references, self.mics)


def open_samples(run: Run) -> _Capture | FileSource:
    """A run's own capture, or else whatever it was a replay of: blocks from `first_frame` on."""
    seen = set()
    while (
        not run.info["capture"] and run.info["source"]["kind"] == "run" and run.folder not in seen
    ):
        seen.add(run.folder)
        run = load_run(*_origins(run, [run.info["source"]["folder"]], storage.INFO))
    if run.info["capture"]:
        return _Capture(run)
    if run.info["source"]["kind"] == "files":
        source = run.info["source"]
        return FileSource.reopen(source | {"paths": _origins(run, source["paths"])})
    raise RtlmsError(
        f"{run.folder} was stored without audio, so it cannot be replayed.\n"
        "Its result can still be read with rtlms report and rtlms export."
    )


def _origins(run: Run, names: list[str], within: str = "") -> list[Path]:
    """Where the files or the run that `run` was made from are now, with the same content."""
    found = []
    for name, expected in zip(
        names, run.info.get("fingerprints", [None] * len(names)), strict=True
    ):
        places = [path := Path(name)]
        if expected:
            with suppress(ValueError):  # no relative path leads from one Windows drive to another
                places.append(run.folder / os.path.relpath(path, run.info["folder"]))
            places += [run.folder / os.pardir / path.name, Path(path.name)]
        same = (each for each in places if not expected or fingerprint(each / within) == expected)
        if (place := next(same, None)) is None:
            cause = "has changed since" if path.exists() else "is no longer there"
            raise RtlmsError(
                f"{run.folder} was made from {path}, which {cause}.\n"
                "Put the original back or beside the run folder, or give rtlms replay the "
                "recordings themselves."
            )
        found.append(place)
    return found


def _pruned(start_s: float) -> Finding:
    return Finding(
        "audio_pruned",
        f"The run's first {start_s:.1f} s of audio were pruned, so this replay starts there and "
        "learns the path afresh. Give a larger --max-disk to keep more.",
    )


_UNSTORED = Finding(
    "audio_unstored",
    "The disk was too slow for some of the run's audio. It counts as lost here, so the residual "
    "differs from the live one.",
)
