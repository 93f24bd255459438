"""The user's impulse responses, signals and filters, from files and from the command line."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from rtlms.arrays import Floats
from rtlms.errors import UsageError
from rtlms.experiments.text import read_numbers
from rtlms.filters.base import AdaptiveFilter, check_count
from rtlms.filters.registry import describe, load_algorithm, scaled_filter
from rtlms.settings import MAX_TOTAL_TAPS
from rtlms.sources.files.reader import AudioReader, read_blocks

_TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".dat")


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
        return read_numbers(file)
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
    if check_count("The number of taps", taps) * mics > MAX_TOTAL_TAPS:
        raise UsageError(
            f"{mics} x {taps:,} taps are past the limit of {MAX_TOTAL_TAPS:,}.\nGive fewer --taps."
        )
    return scaled_filter(
        algorithm, taps, samplerate, None if size is None else int(size), parameters
    )
