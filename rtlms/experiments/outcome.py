"""What an experiment found: the lines of its figures, and its tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rtlms.arrays import Floats

#: Each quantity's name in the CSV, and its title on an axis.
QUANTITIES = {
    "frame": "Sample",
    "time_s": "Time, s",
    "threshold": "Threshold",
    "active_taps": "Active taps of 100",
    "msd_db": "MSD, dB",
    "misalignment_db": "MSD over the path's energy, dB",
    "echo_reduction_db": "Echo reduction, dB",
    "support": "Non-zero taps a channel",
    "mu": "Step size μ",
    "lambda": "Regularisation λ",
}


@dataclass(frozen=True)
class Line:
    label: str
    x: Floats
    y: Floats
    #: A prediction or a bound. It is drawn dashed and dark, over the rest.
    theory: bool = False
    #: The filter whose colour it has, where the label does not begin with its name.
    filter: str | None = None


@dataclass(frozen=True)
class Panel:
    title: str
    x: str  # keys of `QUANTITIES`
    y: str
    lines: Sequence[Line]


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:z,.1f}"


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    #: None stands for a figure that there is not, such as a level that was never reached.
    rows: Mapping[str, Sequence[float | None]]

    def text(self) -> str:
        cells = [["", *self.columns]] + [
            [label, *map(_cell, values)] for label, values in self.rows.items()
        ]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in cells
        ]
        return "\n".join([self.title, *lines])


@dataclass
class Outcome:
    figures: dict[str, Sequence[Panel]] = field(default_factory=dict)  # by the stem of their file
    tables: list[Table] = field(default_factory=list)
    settings: dict[str, object] = field(default_factory=dict)
    #: The filters that diverged in some run, and so have no curves.
    diverged: list[str] = field(default_factory=list)
