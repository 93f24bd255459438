"""The library's messages and names in the window's terms."""

import re

from rtlms.filters import registry
from rtlms.filters.catalogue import Algorithm

#: The library's messages name command-line options. Here those are fields and commands.
FIELD_NAMES = {
    "--algorithm": "Algorithm",
    "--tail-ms": "Tail",
    "--delay-ms": "Delay",
    "--group-size": "Group size",
    "--mic-channels": "Mic channels",
    "--reference-channels": "Ref channels",
    "--output-channels": "Out channels",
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


def path_name(mic: int, reference: int, references: int) -> str:
    return f"Mic {mic}" + f", ref {reference}" * (references > 1)
