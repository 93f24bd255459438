"""An impulse response or a signal that was typed, or saved by a spreadsheet or a script."""

import re
from pathlib import Path

import numpy as np

from rtlms.arrays import Floats
from rtlms.errors import RtlmsError

#: Remarks, though not a spreadsheet's #DIV/0! or #N/A. REW's header has * and //.
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*|^\s*[%*].*|.*//.*")
_HEADING = re.compile(r"[\s,;]*(?!(nan|inf|n/?a)\b)[^\W\d]", re.IGNORECASE)


def read_numbers(file: Path) -> Floats:
    """(channels, frames) from a column for each channel, or from a single row.

    Headings above the numbers are passed over, and so are columns that count lags or time.
    """
    try:
        lines = file.read_text("utf-8-sig").splitlines()
    except UnicodeError:
        raise RtlmsError(f"{file} is not UTF-8 text.\nSave it as UTF-8.") from None
    rows: dict[int, str] = {}
    for number, line in enumerate(lines, 1):
        line = _COMMENT.sub("", line.replace('"', "")).replace("\N{MINUS SIGN}", "-").strip()
        if line.strip(",; \t") and (rows or not _HEADING.match(line)):
            rows[number] = line
    text = "\n".join(rows.values())
    if "." not in text and re.search(r"\d,\d", text) and not re.search("[;\t]", text):
        if len(rows) > 1 or text.count(",") == 1:
            raise RtlmsError(
                f"The commas in {file} could be decimal commas, or part the channels.\n"
                "Use decimal points, or semicolons between the channels."
            )
    elif "." not in text:
        rows = {number: re.sub(r"(\d),(\d)", r"\1.\2", line) for number, line in rows.items()}
    table: list[list[float]] = []
    for number, line in rows.items():
        try:
            table.append([float(cell) for cell in re.findall(r"[^\s,;]+", line)])
            fits = len(table[-1]) == len(table[0])
        except ValueError:
            fits = False
        if not fits:
            raise RtlmsError(
                f"Line {number} of {file} is {line[:40]!r}.\n"
                "Give one tap a line, with a number for each channel."
            )
    columns = np.array(table, ndmin=2) if len(table) < 2 else np.array(table).T
    channels = [not _counts_up(column) for column in columns]
    return columns[channels] if any(channels) else columns[-1:]


def _counts_up(column: Floats) -> bool:
    steps = np.diff(np.nan_to_num(column, posinf=0, neginf=0))
    return len(steps) > 2 and bool(steps[0] > 0 and np.allclose(steps, steps[0], 0.1, 0))
