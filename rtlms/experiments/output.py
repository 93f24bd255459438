"""An experiment's folder: figures, tidy CSV files, and the settings that repeat it."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rtlms.experiments.looks import Looks, looks
from rtlms.experiments.outcome import QUANTITIES, Outcome, Panel
from rtlms.reports.plots import BASE_STYLE
from rtlms.reports.spreadsheet import csv_bytes

_STYLE = BASE_STYLE | {"grid.alpha": 0.25}
#: A line with no more points than this gets a mark on each.
_FEW_POINTS = 20


def save(outcome: Outcome, folder: Path, provenance: Mapping[str, object]) -> None:
    """Write `curves.csv`, `summary.csv`, `settings.json` and a PNG file for each figure."""
    folder.mkdir(parents=True, exist_ok=True)
    settings = {**provenance, **outcome.settings, "diverged": outcome.diverged}
    (folder / "settings.json").write_text(json.dumps(settings, indent=2) + "\n")
    points = (
        (name, panel.title, line.label, panel.x, x, panel.y, float(f"{y:.6g}"))
        for name, panels in outcome.figures.items()
        for panel in panels
        for line in panel.lines
        for x, y in zip(line.x.tolist(), line.y.tolist(), strict=True)
    )
    columns = "figure", "panel", "filter", "x_name", "x", "quantity", "value"
    (folder / "curves.csv").write_bytes(csv_bytes(columns, points))
    cells = (
        (table.title, label, column, None if value is None else round(float(value), 3))
        for table in outcome.tables
        for label, values in table.rows.items()
        for column, value in zip(table.columns, values, strict=True)
    )
    (folder / "summary.csv").write_bytes(csv_bytes(("table", "filter", "column", "value"), cells))
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        for name, labels in looks(outcome).items():
            _figure(outcome.figures[name], labels).savefig(folder / f"{name}.png", dpi=110)


def _figure(panels: Sequence[Panel], labels: Looks) -> Figure:
    across = 2 if len(panels) == 4 else len(panels)
    down = -(-len(panels) // across)
    figure = Figure(figsize=(3 + 4 * across, 0.6 + 3.6 * down), layout="constrained")
    legend: dict[str, Line2D] = {}
    for number, panel in enumerate(panels, 1):
        legend |= _draw(figure.add_subplot(down, across, number), panel, labels)
    # A row holds about 14 letters an inch, and a line's sample is as wide as 8.
    widest = 8 + max(map(len, legend), default=0)
    columns = max(1, int(14 * figure.get_figwidth() / widest))
    box = figure.legend(legend.values(), legend, loc="outside lower center", ncols=columns)
    box.set_frame_on(False)
    for text in box.get_texts():
        text.set_parse_math(False)  # a label is the user's text
    return figure


def _draw(axes: Axes, panel: Panel, labels: Looks) -> dict[str, Line2D]:
    drawn = {}
    for line in panel.lines:
        if line.theory:
            (artist,) = axes.plot(line.x, line.y, "k--", linewidth=0.9, zorder=3)
        else:
            marker = "o" if len(line.x) <= _FEW_POINTS else ""
            (artist,) = axes.plot(line.x, line.y, marker=marker, ms=4, **labels[line.label])
        drawn[line.label] = artist
    axes.set(title=panel.title, xlabel=QUANTITIES[panel.x], ylabel=QUANTITIES[panel.y])
    if panel.y in ("mu", "lambda"):
        axes.set_yscale("log", nonpositive="mask")
    return drawn
