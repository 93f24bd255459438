"""The user's impulse responses, signals and filters, from files and from the command line."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from rtlms.arrays import Floats
from rtlms.audio.files_reader import AudioReader, read_blocks
from rtlms.errors import RtlmsError, UsageError
from rtlms.filters.base import AdaptiveFilter
from rtlms.filters.registry import create_filter, describe, load_algorithm
from rtlms.settings import Settings

_TEXT_SUFFIXES = (".txt", ".csv", ".dat")


def own_samplerate(file: Path) -> int | None:
    """The rate of an audio file. Text has none."""
    if file.suffix.lower() in _TEXT_SUFFIXES:
        return None
    reader = AudioReader(file)
    reader.close()
    return reader.samplerate


def read_channels(file: Path, samplerate: int, max_frames: int) -> Floats:
    """(channels, frames) from audio, or from text with a column for each channel.

    Reading stops soon after `max_frames`.
    """
    if file.suffix.lower() in _TEXT_SUFFIXES:
        try:
            with file.open(encoding="utf-8-sig") as text, warnings.catch_warnings(action="ignore"):
                numbers = np.loadtxt(text, ndmin=2)
        except ValueError as error:
            raise RtlmsError(
                f"{file} is not a list of numbers: {error}\n"
                "Save it as UTF-8, one tap a line, with decimal points and spaces between channels."
            ) from error
        return numbers if len(numbers) == 1 else numbers.T
    blocks, frames = [], 0
    for block in read_blocks(file, samplerate):
        blocks.append(block)
        if (frames := frames + len(block)) > max_frames:
            break
    return np.concatenate(blocks).T if blocks else np.zeros((1, 0))


def named_filter(
    name: str, keywords: Mapping[str, float], taps: int, samplerate: int, mics: int
) -> AdaptiveFilter:
    """An algorithm as the identifier would make it. `keywords` may hold `group_size` too."""
    algorithm, parameters = load_algorithm(name), dict(keywords)
    size = parameters.pop("group_size", None)
    if size is not None and not (describe(algorithm).grouped and size.is_integer()):
        raise UsageError(
            f"{name} can't have groups of {size:g} taps.\n"
            "Give a whole number, and only to a filter that has groups."
        )
    group_size = None if size is None else int(size)
    settings = Settings(algorithm, 1000 * taps / samplerate, None, group_size, parameters)
    settings.check_stream(samplerate, 1, mics)
    return create_filter(settings, samplerate)
