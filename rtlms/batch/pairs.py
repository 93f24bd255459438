"""Finds the reference and microphone files that belong together, by their names."""

import os
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from rtlms.errors import RtlmsError
from rtlms.sources.files.selection import HEADER_SUFFIXES, RAW_SUFFIXES

_NAME = re.compile(r"(?:(.*)[-_. ])?(lpb|far|ref|mic)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Pair:
    """Paths from the corpus's folder. With a `problem`, one of the two is missing."""

    reference: Path | None
    mic: Path | None
    problem: str | None = None


def find_pairs(corpus: Path) -> list[Pair]:
    """Every pair in `corpus` and below, and every file that lacks its partner."""
    pairs, seen = [], set()

    def unsearchable(error: OSError) -> None:
        problem = f"cannot be searched: {error.strerror}."
        if Path(error.filename) == corpus:
            raise RtlmsError(f"{corpus} {problem}\nGive a folder of recordings.") from error
        pairs.append(Pair(None, Path(error.filename).relative_to(corpus), f"It {problem}"))

    for folder, subfolders, names in os.walk(corpus, onerror=unsearchable, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        takes: dict[str, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
        # Hidden files include the `._NAME.wav` that macOS leaves on other systems' disks.
        for name in sorted(name for name in names if not name.startswith(".")):
            file = Path(folder, name).relative_to(corpus)
            match = _NAME.fullmatch(unicodedata.normalize("NFC", file.stem))
            if match and file.suffix.lower() in HEADER_SUFFIXES | RAW_SUFFIXES:
                references, mics = takes[match[1] or ""]
                (mics if match[2].lower() == "mic" else references).append(file)
        for references, mics in takes.values():
            pairs += [_pair(references, mic) for mic in mics]
            if not mics:
                problem = "No file of this name ends in _mic."
                pairs += [Pair(reference, None, problem) for reference in references]
    if not any(pair.problem is None for pair in pairs):
        example = f" {pairs[0].mic or pairs[0].reference}: {pairs[0].problem}" if pairs else ""
        raise RtlmsError(
            f"{corpus} holds no pair of recordings.{example}\n"
            "Name each pair like call_mic.wav with call_ref.wav, call_far.wav or call_lpb.wav."
        )
    return pairs


def reference_first(files: list[Path]) -> list[Path]:
    """Files in the order that replay takes them, as far as their names tell. Otherwise as given."""

    def place(file: Path) -> int:
        match = _NAME.fullmatch(file.stem)
        return 0 if not match else 1 if match[2].lower() == "mic" else -1

    return sorted(files, key=place)


def _pair(references: list[Path], mic: Path) -> Pair:
    alike = [file for file in references if file.suffix.lower() == mic.suffix.lower()]
    match alike or references:
        case [reference]:
            return Pair(reference, mic)
        case []:
            return Pair(None, mic, "No file of this name ends in _ref, _far or _lpb.")
        case several:
            names = " or ".join(file.name for file in several)
            return Pair(None, mic, f"Its reference could be {names}. Keep one of them.")
