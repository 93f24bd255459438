"""A path's figures by octave, as a page shows them."""

from collections.abc import Iterable, Iterator, Mapping

from rtlms.analysis.octaves import ROOM_FIGURES, RoomFigures
from rtlms.reports.html import Html, note, table
from rtlms.reports.wording import FIGURE_WORDS, hz_label

WITHHELD = "\N{EN DASH}"


def given(key: str, figures: Iterable[RoomFigures | None]) -> list[float]:
    """The values of one figure that are not withheld."""
    values = (getattr(each, key).value for each in figures if each)
    return [value for value in values if value is not None]


def cell(key: str, value: float | None) -> str:
    return WITHHELD if value is None else FIGURE_WORDS[key][1].format(value)


def octave_table(octaves: Mapping[int, RoomFigures]) -> Iterator[Html]:
    rows = (
        [FIGURE_WORDS[key][0], *(cell(key, getattr(each, key).value) for each in octaves.values())]
        for key in ROOM_FIGURES
    )
    yield table(["Octave", *map(hz_label, octaves)], rows)
    yield from map(note, withheld_notes(octaves))


def withheld_notes(octaves: Mapping[int, RoomFigures]) -> list[str]:
    """Each reason once, after the octaves in which it withholds a figure."""
    concerned: dict[str, dict[str, None]] = {}
    for hz, figures in octaves.items():
        for key in ROOM_FIGURES:
            if reason := getattr(figures, key).reason:
                concerned.setdefault(reason, {})[hz_label(hz)] = None
    return [f"Withheld at {', '.join(labels)}. {reason}" for reason, labels in concerned.items()]
