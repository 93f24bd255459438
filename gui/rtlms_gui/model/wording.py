"""The library's messages and names in the window's terms."""

import itertools
import re
from collections.abc import Container

from rtlms.filters import registry
from rtlms.filters.catalogue import Algorithm
from rtlms.settings import Settings

#: The library's messages name command-line options. Here those are fields and commands.
FIELD_NAMES = {
    "--algorithm": "Algorithm",
    "--tail-ms": "Tail",
    "--delay-ms": "Delay",
    "--group-size": "Group size",
    "--mic-channels": "Mic channels",
    "--reference-channels": "Ref channels",
    "--output-channels": "Out channels",
    "--processed": "Processed",
    "--processed-device": "Processed",
    "--processed-channels": "Its channels",
    "--input-device": "Input",
    "--output-device": "Output",
    "--samplerate": "Rate",
    "--level-db": "Level",
    "--probe": "Reference",
    "--reference-device": "Reference",
}


def in_window_terms(message: str) -> str:
    return re.sub(
        r"(?<![^\s(])--[a-z-]+",
        lambda option: f"“{FIELD_NAMES[option[0]]}”" if option[0] in FIELD_NAMES else option[0],
        message,
    )


def describe(name: str) -> Algorithm:
    """A stored run may name an algorithm that is not loaded."""
    known = name in registry.algorithms()
    return registry.describe(name) if known else Algorithm(name, "", False, {})


def filter_names(first: Settings, second: Settings) -> tuple[str, str]:
    """Names that tell two filters apart: their algorithms, or else what is set differently."""
    titles = describe(first.algorithm).title, describe(second.algorithm).title
    if titles[0] != titles[1]:
        return titles
    one, two = ({**each.parameters, "groups of": each.group_size} for each in (first, second))

    def named(own: dict[str, float | None], other: dict[str, float | None]) -> str:
        differing = (key for key, value in own.items() if value not in (None, other.get(key)))
        return ", ".join([titles[0], *(f"{key} {own[key]:g}" for key in differing)])

    names = named(one, two), named(two, one)
    return names if names[0] != names[1] else (names[0], f"Second {names[1]}")


def unused_name(name: str, taken: Container[str]) -> str:
    numbered = (f"{name} {number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)


def path_name(mic: int, reference: int, references: int) -> str:
    return f"Mic {mic}" + f", ref {reference}" * (references > 1)
