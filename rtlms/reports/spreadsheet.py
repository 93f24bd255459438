"""CSV files that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Iterable, Sequence

#: A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = tuple("=+-@\t\r\n")


def csv_bytes(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """A CSV file in which text stays text for a spreadsheet."""
    text = io.StringIO()
    csv.writer(text).writerow(header)
    # Quoted, so that a spreadsheet that splits at semicolons leaves a name whole too.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
    encoding = "utf-8" if text.getvalue().isascii() else "utf-8-sig"
    return text.getvalue().encode(encoding, "backslashreplace")


def _inert(value: object) -> object:
    formula = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if formula else value
