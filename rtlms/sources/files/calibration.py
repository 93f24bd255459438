"""Reads a microphone's calibration: rows of a frequency, a gain and perhaps a phase.

That is what miniDSP, Dayton and FRD files hold, under headings and comments of their own, and what
a spreadsheet saves. Imports nothing heavy.
"""

import csv
import math
import re
import unicodedata
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from rtlms.errors import UsageError
from rtlms.settings import Calibration

#: Vendors' files have under a thousand rows, and an analyser's export some ten thousand.
MAX_BYTES, MAX_ROWS = 20_000_000, 2000
#: No microphone strays further from its nominal gain, or a level in dB SPL from 0.
MAX_DB = 200.0

_COMMENT = re.compile(r"""\s*["']?[*#%!]|\s*//|\s*;\s*[^\W\d]""")
_NUMBER = re.compile(r"([-+]?[\d.,]*\d[.,]?(?:e[-+]?\d+)?)(k?)(?:hz|db|deg|°)?")
#: What the heading of each column says: of the frequency, the gain and the phase.
_HEADINGS = r"hz|fre[qk]|fréq", r"db|spl|gain|mag|level|resp|ampl|pegel", r"phase|deg|°"
_REMEDY = "Each row must hold a frequency in Hz, a gain in dB and perhaps a phase in degrees."


class _Row(NamedTuple):
    hz: float
    db: float
    degrees: float
    line: int


def read_calibration(path: Path) -> Calibration:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is too large for a calibration file.\n{_REMEDY}")
        text = path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.\nCheck its name.") from error
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text.\nSave the calibration as plain text or CSV.")
    rows = _rows(path, unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-"))
    if len(rows) < 2:
        raise UsageError(f"{path} holds no calibration.\n{_REMEDY}")
    rows = rows[::-1] if all(a.hz >= b.hz for a, b in pairwise(rows)) else rows
    for before, row in pairwise(rows):
        if row.hz < before.hz or (row.hz == before.hz and row.db != before.db):
            raise UsageError(
                f"Line {row.line} of {path} has {row.hz:g} Hz after {before.hz:g} Hz.\n"
                "Give each frequency once and in order, without a separator for the thousands."
            )
    hz, db, degrees, _ = zip(*_thinned([row for row in rows if row.hz]), strict=True)
    return Calibration(path.name, hz, db, degrees)


def _rows(path: Path, text: str) -> list[_Row]:
    rows: list[_Row] = []
    columns, width, scale, stray, headed = [0, 1, 2], 3, 1.0, None, False
    for number, line in enumerate(text.lower().splitlines(), 1):
        cells = [] if _COMMENT.match(line) else _cells(line)
        if not any(cells):
            continue
        hz, db, degrees = (_number(cells[at]) if at < len(cells) else None for at in columns)
        if db is not None and any(cells[width:]) and line.count(",") >= len(cells) - 1:
            db = math.nan  # decimal commas between commas
        elif db is not None and degrees is None and headed and any(cells[columns[2] :][:1]):
            db = math.nan
        if hz is not None and db is not None and not stray and 0 <= hz < 1e7 and abs(db) < MAX_DB:
            rows.append(_Row(hz * scale, db, degrees or 0.0, number))
        elif (hz is not None and (rows or db is not None)) or (
            (stray or headed) and db is not None
        ):
            number, line = stray or (number, line)
            raise UsageError(f"Line {number} of {path} reads '{line.strip()[:60]}'.\n{_REMEDY}")
        elif named := _named_columns(cells):
            columns, width, headed = named, len(cells), True
            scale = 1000.0 if "khz" in cells[named[0]] else 1.0
        elif rows:
            stray = stray or (number, line)  # a footer, unless more rows follow
    return rows


def _cells(line: str) -> list[str]:
    """A comma parts the cells unless something else does, and is then a decimal comma."""
    spaced = re.search(r"""[\d."](?: ?(?:k?hz|db))? +["+-]?[\d.]""", line)
    if separator := next((each for each in "\t;|" if each in line.strip()), None):
        cells = next(
            csv.reader([line.strip(" ") if separator == "\t" else line], delimiter=separator)
        )
    elif "," in line and not (spaced and '"' not in line):
        cells = next(csv.reader([line], skipinitialspace=True))
    else:
        cells = re.split(r" +(?![(\[ ]|k?hz\b|db\b)", line.strip())
    return [cell.strip(" '\"") for cell in cells if cell or separator != "\t"]


def _number(cell: str) -> float | None:
    if not (match := _NUMBER.fullmatch(re.sub(r"[ ']", "", cell))):
        return None
    *whole, last = re.split(r"[.,]", match[1])
    if len(set(re.findall(r"[.,]", match[1]))) == 1 < len(whole):
        return None  # the same mark twice is no decimal mark
    return float(f"{''.join(whole)}.{last}" if whole else last) * (1000 if match[2] else 1)


def _named_columns(cells: list[str]) -> list[int] | None:
    """From a row of headings. A column that it lacks lies past its end."""
    found = [
        next((at for at, cell in enumerate(cells) if re.search(words, cell)), len(cells))
        for words in _HEADINGS
    ]
    return found if found[0] != found[1] and max(found[:2]) < len(cells) else None


def _thinned(rows: list[_Row]) -> list[_Row]:
    """Evenly on a logarithmic axis, as a run stores its calibration with every path."""
    if len(rows) <= MAX_ROWS:
        return rows
    step = math.log(rows[-1].hz / rows[0].hz) / MAX_ROWS or 1.0
    return list({round(math.log(row.hz) / step): row for row in rows}.values())
