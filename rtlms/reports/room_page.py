"""Several positions in one room as an HTML page, with the mean and the spread of each octave."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean, stdev

from rtlms.analysis.octaves import MIDDLE_HZ, ROOM_FIGURES, RoomFigures
from rtlms.analysis.path import PathReader
from rtlms.reports.html import Html, note, page, picture, table, tag
from rtlms.reports.room_plots import Position, room_plots
from rtlms.reports.room_tables import WITHHELD, cell, given, withheld_notes
from rtlms.reports.wording import FIGURE_WORDS, counted, hz_label
from rtlms.snapshot import Snapshot


def room_page(results: Mapping[str, Snapshot]) -> bytes:
    """Each path of each result, by name, is a position."""
    positions = list(_positions(results))
    singles: dict[str, RoomFigures] = {each.name: each.reading for each in positions}
    parts = [_verdict(list(singles.values()))]
    parts += [picture(room_plots(positions), "Decay times, clarity and responses")]
    parts += [
        tag("h2", "The positions"),
        note(f"The means of {MIDDLE_HZ[0]} and {MIDDLE_HZ[1]} Hz."),
    ]
    columns = [(key, list(singles.values())) for key in ROOM_FIGURES]
    parts += [_table(list(singles), [FIGURE_WORDS[key][0] for key in ROOM_FIGURES], columns)]
    octaves = sorted({hz for each in positions for hz in each.octaves})
    for key in ROOM_FIGURES:
        by_octave = [(key, [each.octaves.get(hz) for each in positions]) for hz in octaves]
        parts += [tag("h2", f"{FIGURE_WORDS[key][0]} by octave")]
        parts += [_table(list(singles), list(map(hz_label, octaves)), by_octave)]
    parts += [tag("h2", "Notes"), *_notes(positions)]
    return page(f"Room: {counted(len(positions), 'position')}", *parts)


def _positions(results: Mapping[str, Snapshot]) -> Iterator[Position]:
    for name, snapshot in results.items():
        mics, references, _ = snapshot.path.shape
        for mic in range(1, mics + 1):
            for reference in range(1, references + 1):
                label = (
                    name + f", mic {mic}" * (mics > 1) + f", ref. {reference}" * (references > 1)
                )
                path = snapshot, mic, reference
                reader = PathReader(*path)
                yield Position(label, path, reader.reading, reader.octaves)


def _verdict(singles: list[RoomFigures]) -> Html:
    """By T30 where as many positions give it."""
    key = max(("t30_s", "t20_s"), key=lambda key: len(given(key, singles)))
    if not (values := given(key, singles)):
        headline = tag("b", "No position supports a reverberation time.")
        return tag("p", headline, "The notes say why.", css="verdict poor")
    spread = f", with a standard deviation of {stdev(values):.2f} s" if len(values) > 1 else ""
    details = (
        f"That is {FIGURE_WORDS[key][0]} at mid frequencies, over {len(values)} of "
        f"{counted(len(singles), 'position')}{spread}."
    )
    headline = tag("b", f"The reverberation time is {fmean(values):.2f} s.")
    return tag(
        "p", headline, details, css=f"verdict {'good' if len(values) == len(singles) else 'fair'}"
    )


def _table(
    names: list[str],
    headings: list[str],
    columns: Sequence[tuple[str, Sequence[RoomFigures | None]]],
) -> Html:
    rows = [[name] for name in names]
    if len(names) > 1:
        rows += [[tag("b", "Mean")], ["Standard deviation"], ["Positions"]]
    for key, figures in columns:
        values = given(key, figures)
        cells = [cell(key, getattr(each, key).value) if each else WITHHELD for each in figures]
        cells += [tag("b", cell(key, fmean(values) if values else None))]
        cells += [cell(key, stdev(values) if len(values) > 1 else None), str(len(values))]
        for row, text in zip(rows, cells, strict=False):
            row.append(text)
    return table(["Position", *headings], rows)


def _notes(positions: list[Position]) -> Iterator[Html]:
    yield note(
        "The figures are those of ISO 3382-1. A dash marks one that the measurement does not "
        "support. A mean leaves those positions out."
    )
    for each in positions:
        if calibration := each.path[0].settings.calibration:
            yield note(f"{each.name}: the response is calibrated by {calibration.name}.")
        yield from (note(f"{each.name}: {text}") for text in withheld_notes(each.octaves))
