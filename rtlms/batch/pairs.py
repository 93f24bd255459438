"""Finds the files that belong to one call, by their names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from rtlms.errors import RtlmsError
from rtlms.runs import storage
from rtlms.sources.files.selection import AUDIO_SUFFIXES, TRUE_PATH_SUFFIX, Selection

REFERENCE_WORDS = "ref", "far", "lpb"
PROCESSED_WORDS = "processed", "proc", "aec", "enh", "enhanced"
_SEPARATORS = "-_. "

#: One folder's files, by their name and then by the word that ends it.
Takes = dict[str, dict[str, list[Path]]]


@dataclass(frozen=True)
class Pair:
    """Paths from the corpus's folder. They are the same for a file that holds both signals.

    With a `problem`, the call cannot be replayed.
    """

    reference: Path | None
    mic: Path | None
    problem: str | None = None
    processed: Path | None = None


def find_pairs(
    corpus: Path, processed: str | None = None, selection: Selection | None = None
) -> list[Pair]:
    """Every call in `corpus` and below, and every file that lacks its partner.

    `processed` is the word that ends the names of the canceller's outputs, or a folder that has
    them under the microphones' names. Every call then needs one.
    """
    pairs, seen, finder = [], set(), _Finder(corpus, processed, selection)

    def unsearchable(error: OSError) -> None:
        problem = f"cannot be searched: {error.strerror}."
        if Path(error.filename) == corpus:
            raise RtlmsError(f"{corpus} {problem}\nGive a folder of recordings.") from error
        pairs.append(Pair(None, Path(error.filename).relative_to(corpus), f"It {problem}"))

    for folder, subfolders, names in os.walk(corpus, onerror=unsearchable, followlinks=True):
        if (real := os.path.realpath(folder)) in seen or Path(real) == finder.outputs:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        pairs += finder.pairs([Path(folder, name).relative_to(corpus) for name in sorted(names)])
    if not any(pair.problem is None for pair in pairs):
        example = f" {pairs[0].mic or pairs[0].reference}: {pairs[0].problem}" if pairs else ""
        raise RtlmsError(
            f"{corpus} holds no pair of recordings.{example}\n"
            "Name each pair like call_mic.wav with call_ref.wav, or call-in.wav with call-out.wav, "
            "or give stereo files."
        )
    return pairs


def split_processed(files: list[Path]) -> tuple[list[Path], Path | None]:
    """Files in the order that replay takes them, and the processed one, as far as names tell.

    Otherwise they stay as given, and the third of three is the processed one.
    """
    words = {file: _split(file, PROCESSED_WORDS)[1] for file in files}
    has_reference = any(word in REFERENCE_WORDS for word in words.values())
    places = dict.fromkeys(REFERENCE_WORDS, -1) | dict.fromkeys(PROCESSED_WORDS, 2)
    places |= {"mic": 1, "in": 1, "out": 2 if has_reference else -1}
    ordered = sorted(files, key=lambda file: places.get(words[file], 0))
    if len(files) == 3 or (len(files) == 2 and words[ordered[1]] in PROCESSED_WORDS):
        return ordered[:-1], ordered[-1]
    return ordered, None


def _stem(file: Path) -> str:
    return unicodedata.normalize("NFC", file.stem)


def _split(file: Path, processed: tuple[str, ...]) -> tuple[str, str]:
    """The call's name, and the word for the file's role, which is empty if it has none."""
    words = "|".join(map(re.escape, (*processed, *REFERENCE_WORDS, "mic", "in", "out")))
    pattern = rf"(?:(.*?)[{_SEPARATORS}])??({words})"
    match = re.fullmatch(pattern, _stem(file), re.IGNORECASE | re.DOTALL)
    return (match[1] or "", match[2].lower()) if match else (_stem(file), "")


def _is_audio(file: Path) -> bool:
    """Hidden files include the `._NAME.wav` that macOS leaves on other systems' disks."""
    ours = file.name.startswith(".") or file.name.endswith(TRUE_PATH_SUFFIX)
    return file.suffix.lower() in AUDIO_SUFFIXES and not ours


def _choose(files: list[Path], mic: Path, role: str) -> tuple[Path | None, str | None]:
    """The one file for a role, which is of the microphone's format if several are; or why not."""
    alike = [file for file in files if file.suffix.lower() == mic.suffix.lower()] or files
    if len(alike) > 1:
        names = " or ".join(file.name for file in alike)
        return None, f"Its {role} could be {names}. Keep one of them."
    return next(iter(alike), None), None


class _Finder:
    def __init__(self, corpus: Path, processed: str | None, selection: Selection | None) -> None:
        self._corpus, self._selection, self._asked = corpus, selection, processed is not None
        self._words: tuple[str, ...] = PROCESSED_WORDS
        self.outputs = Path(processed).resolve() if processed and Path(processed).is_dir() else None
        self._listed: dict[Path, dict[str, list[Path]]] = {}
        if processed is not None and not self.outputs:
            word = Path(processed).stem if _is_audio(Path(f"a{processed}")) else processed
            self._words = (word.lstrip(f"*{_SEPARATORS}").lower(),)

    def pairs(self, files: list[Path]) -> list[Pair]:
        """Of one folder's files."""
        takes: Takes = defaultdict(lambda: defaultdict(list))
        for file in filter(_is_audio, files):
            name, word = _split(file, self._words)
            takes[name][word].append(file)
        named = [pair for name in list(takes) for pair in self._named(name, takes)]
        if not any(file.name == storage.INFO for file in files):
            named += self._whole_calls(takes, beside_pairs=bool(named))
        return named

    def _named(self, name: str, takes: Takes) -> Iterator[Pair]:
        """Asterisk's `-out` went to the caller, and `-in` came back with its echo."""
        take = takes[name]
        references = [file for word in REFERENCE_WORDS for file in take[word]]
        mics, outs = take["mic"], take["out"] * ("out" not in self._words)
        if not mics and take["in"] and (references or outs):
            mics, references, outs = take["in"], references or outs, outs * bool(references)
        elif not (mics or references):  # the word may be a part of a stereo call's name
            take[""] += take["in"] + outs
        for mic in mics:
            reference, problem = _choose(sorted(references), mic, "reference")
            if reference:
                yield self._with_processed(Pair(reference, mic), takes, name, outs)
            else:
                yield Pair(None, mic, problem or "No file of this name ends in _ref, _far or _lpb.")
        if not mics:
            yield from (
                Pair(each, None, "No file of this name ends in _mic.") for each in references
            )

    def _whole_calls(self, takes: Takes, beside_pairs: bool) -> list[Pair]:
        """Files with no role in their name. Among pairs alone, mono ones are passed over."""
        paired = {name for name, take in takes.items() if take["mic"]}
        channels = {
            file: self._channels(file)
            for name, take in takes.items()
            for file in take[""]
            if re.sub(f"[{_SEPARATORS}][^{_SEPARATORS}]*$", "", name) not in paired
        }
        if beside_pairs and not any((count or 0) > 1 for count in channels.values()):
            channels = {file: n for file, n in channels.items() if _split(file, ())[1]}
        return [
            Pair(None, file, "It has one channel, and no partner by its name.")
            if count == 1
            else self._with_processed(Pair(file, file), takes, _stem(file), [])
            for file, count in channels.items()
        ]

    def _channels(self, file: Path) -> int | None:
        """None if it cannot be read, which its replay will explain."""
        from rtlms.sources.files.reader import AudioReader

        if not (self._corpus / file).is_file():  # a pipe would wait
            return None
        try:
            reader = AudioReader(self._corpus / file, self._selection)
        except RtlmsError:
            return None
        reader.close()
        return reader.channels

    def _with_processed(self, pair: Pair, takes: Takes, name: str, outs: list[Path]) -> Pair:
        assert pair.mic
        if self.outputs:
            found, where = self._output_of(self.outputs, pair.mic), f"is in {self.outputs.name}"
        else:
            own = [takes[each] for each in dict.fromkeys((name, _stem(pair.mic))) if each in takes]
            found = [file for take in own for word in self._words for file in take.get(word, ())]
            found, where = found or outs * (not self._asked), f"ends in _{self._words[0]}"
        processed, problem = _choose(found, pair.mic, "processed signal")
        if self._asked and not found:
            problem = f"No file of this name {where}."
        return replace(pair, processed=processed, problem=problem)

    def _output_of(self, outputs: Path, mic: Path) -> list[Path]:
        if mic.parent not in self._listed:
            listed = self._listed[mic.parent] = defaultdict(list)
            for file in filter(_is_audio, sorted((outputs / mic.parent).glob("*"))):
                listed[_stem(file)].append(file)
        return self._listed[mic.parent][_stem(mic)]
