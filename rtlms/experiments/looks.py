"""One colour for each filter, in every figure of every experiment."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rtlms.experiments.outcome import Line, Outcome, Panel
from rtlms.reports.plots import COLOURS

#: Places in `COLOURS`. Filters that the papers compare are far apart.
_PLACES = {
    "room-vp-grza": 6,
    "lms": 0,
    "nlms": 5,
    "za": 10,
    "rza": 15,
    "gza": 1,
    "grza": 2,
    "vp-gza": 3,
    "vp-grza": 4,
    "olbi": 12,
    "gs-lms": 14,
}
#: For filters that are not built in, in the order in which they appear.
_SPARE = (11, 7, 13, 8, 9)
#: Lines of one colour in one figure, such as a filter's variants, differ in these.
_DASHES = ((), (4, 1.5), (1, 1.2), (6, 1.5, 1, 1.5), (2.5, 2.5), (6, 1.5, 1, 1.5, 1, 1.5))

Looks = Mapping[str, Mapping[str, Any]]


def looks(outcome: Outcome) -> dict[str, Looks]:
    """For each figure, Matplotlib's keywords for each label."""
    filters = {
        figure: {line.label: _filter(line) for line in _lines(panels)}
        for figure, panels in outcome.figures.items()
    }
    places, spare = dict(_PLACES), itertools.cycle(_SPARE)
    result: dict[str, Looks] = {}
    for figure, names in filters.items():
        drawn, labels = Counter[int](), {}
        for label, name in names.items():
            if name not in places:
                places[name] = next(spare)
            dashes = _DASHES[drawn[place := places[name]] % len(_DASHES)]
            labels[label] = {"color": COLOURS[place], "linestyle": (0, dashes)}
            drawn[place] += 1
        result[figure] = labels
    return result


def _lines(panels: Iterable[Panel]) -> Iterator[Line]:
    return (line for panel in panels for line in panel.lines if not line.theory)


def _filter(line: Line) -> str:
    """A label is a filter's title or its name, and after a comma its parameters."""
    return (line.filter or line.label).partition(",")[0].strip().lower().replace(" ", "-")
