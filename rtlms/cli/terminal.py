"""What a run looks like in the terminal: the status line and the result."""

import shutil
import sys
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from rtlms.cli.shell import printable, say, write_aside
from rtlms.reports.audit_wording import audit_texts, leak_text
from rtlms.reports.wording import (
    counted,
    delay_text,
    erle_text,
    finding_texts,
    has_echo,
    path_lines,
    run_texts,
)

JsonOption = Annotated[
    bool,
    Option("--json", help="Print JSON lines on standard output, and all else on standard error."),
]

_BAR_WIDTH = 24
_MAX_WIDTH = 100
#: Of more microphones than this, only the decay is shown. The rest is in `summary.json`.
_MICS_IN_FULL = 4
_LEAKS_SHOWN = 8


def bar(share: float) -> str:
    share = min(share, 1)
    return f"[{'#' * round(share * _BAR_WIDTH):-<{_BAR_WIDTH}}] {share:4.0%}"


class StatusLine:
    """One line on standard error that is redrawn in place. In a pipe or a log it stays away."""

    def __init__(self) -> None:
        self.visible = sys.stderr.isatty()
        self._length = 0

    def show(self, text: str) -> None:
        text = text[: shutil.get_terminal_size().columns - 1]
        write_aside(f"\r{text:{self._length}}")
        self._length = len(text)

    def clear(self) -> None:
        if self._length:
            self.show("")
            write_aside("\r")

    def say(self, message: str) -> None:
        self.clear()
        say(message)


def result_text(summary: Mapping[str, Any], folder: Path) -> str:
    """The run's figures and findings, for a person."""
    mics = summary["mics"]
    lines = [
        f"{summary['duration_s']:.1f} s at {summary['samplerate']} Hz, "
        f"{counted(len(mics), 'microphone')}"
    ]
    rows = [row for mic in mics for row in _mic_rows(mic, len(mics))]
    if summary["drift_ppm"] is not None:
        rows.append(("Clock drift", f"{summary['drift_ppm']:+z.1f} ppm"))
    if lost := summary["dropped_frames"]:
        rows.append(("Lost", f"{counted(lost, 'frame')} ({lost / summary['samplerate']:.2f} s)"))
    lines += _aligned(rows)
    for mic in (each for each in mics if each.get("processed")):
        lines += ["", "Your canceller" + f", on microphone {mic['mic']}" * (len(mics) > 1)]
        lines += _aligned(_audit_rows(mic["processed"]))
    if summary["findings"]:
        lines += ["", "Findings"]
        lines += [_wrap(text, "  - ") for text in finding_texts(summary["findings"], len(mics))]
    return printable("\n".join([*lines, "", f"The run is in {folder}"]))


def _aligned(rows: list[tuple[str, str]]) -> list[str]:
    width = max(len(label) for label, _ in rows)
    return [_wrap(text, f"  {label:{width}}  ") for label, text in rows]


def _audit_rows(audit: Mapping[str, Any]) -> list[tuple[str, str]]:
    rows, leaks = [], audit["leaks"][:_LEAKS_SHOWN]
    for label, text in audit_texts(audit).items():
        rows.append((label, text))
        if label == "Leaks":
            rows += [("", leak_text(leak)) for leak in leaks]
            rows += [("", "... and more in summary.json")] * (audit["leak_count"] > len(leaks))
    return rows


def _mic_rows(mic: Mapping[str, Any], mics: int) -> list[tuple[str, str]]:
    delay, erle = delay_text(mic), erle_text(mic)
    rows, indent = [("Delay", delay), ("Echo removed (ERLE)", erle)], ""
    if mics > 1:
        rows, indent = [(f"Microphone {mic['mic']}", f"delay {delay}, ERLE {erle}")], "  "
    if mics <= _MICS_IN_FULL:
        rows += [(indent + label, text) for label, text in run_texts(mic).items()]
    for path in mic["paths"] if has_echo(mic) else []:
        lines = [line for line in path_lines(path) if mics <= _MICS_IN_FULL or line[0] == "Room"]
        if lines and len(mic["paths"]) > 1:
            lines = [(f"  {label}", text) for label, text in lines]
            lines.insert(0, (f"From reference {path['reference']}", ""))
        rows += [(indent + label, text) for label, text in lines]
    return rows


def _wrap(text: str, first: str) -> str:
    """Folded for a terminal. A pipe gets whole lines, so that a search finds a phrase."""
    if not text or not sys.stdout.isatty():
        return (first + text).rstrip()
    width = max(min(shutil.get_terminal_size().columns, _MAX_WIDTH), len(first) + 20)
    return textwrap.fill(
        text,
        width,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_on_hyphens=False,
    )
