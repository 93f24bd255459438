"""A batch's results as one table, with the worst cases first."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rtlms.batch.jobs import Result, run_name
from rtlms.reports.html import note, page, table
from rtlms.reports.spreadsheet import csv_bytes
from rtlms.runs.disk import replace_or_stand_in

CSV, HTML = "results.csv", "results.html"
#: From the worst to the best. Within `ok`, the least ERLE comes first.
STATUSES = ("failed", "unpaired", "no_echo", "ok")
COLUMNS = (
    *("rank", "mic_file", "mic", "status", "erle_db", "delay_ms", "drift_ppm", "erl_db", "t20_s"),
    *("duration_s", "samplerate", "findings", "message", "reference_file", "run"),
)

Row = dict[str, Any]


def ranked_rows(results: Iterable[Result]) -> list[Row]:
    """A row for each microphone of each pair, and one for each pair that has no result."""
    rows = [dict.fromkeys(COLUMNS) | row for result in results for row in _rows(result)]
    rows.sort(
        key=lambda row: (
            STATUSES.index(row["status"]),
            row["erle_db"] is not None,
            row["erle_db"] or 0,
            name(row),
        )
    )
    return [row | {"rank": rank} for rank, row in enumerate(rows, 1)]


def _rows(result: Result) -> Iterator[Row]:
    pair, summary = result.pair, result.summary
    files = {
        "mic_file": pair.mic and pair.mic.as_posix(),
        "reference_file": pair.reference and pair.reference.as_posix(),
    }
    if summary is None:
        message = str(pair.problem or result.error).replace("\n", " ")
        yield files | {"status": "unpaired" if pair.problem else "failed", "message": message}
        return
    for mic in summary["mics"]:
        findings = [each for each in summary["findings"] if each["mic"] in (None, mic["mic"])]
        figures = summary | mic["paths"][0] | mic
        yield files | {
            "status": "no_echo" if mic["delay_ms"] is None else "ok",
            **{
                key: _rounded(figures[key])
                for key in COLUMNS
                if key in figures.keys() - {"findings"}
            },
            "findings": " ".join(dict.fromkeys(each["code"] for each in findings)),
            "message": " ".join(each["message"] for each in findings if each["active"]),
            "run": run_name(pair),
        }


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)


def name(row: Row) -> str:
    """The row's file, with its channel if that is not the first."""
    channel = f" (mic {row['mic']})" if (row["mic"] or 1) > 1 else ""
    return f"{row['mic_file'] or row['reference_file']}{channel}"


def tally(rows: Sequence[Row]) -> str:
    counts = Counter(row["status"] for row in rows)
    return ", ".join(
        f"{counts[key]} {key.replace('_', ' ')}" for key in STATUSES[::-1] if counts[key]
    )


def cells(row: Row) -> list[str]:
    """Status, ERLE, delay, drift, file and remarks, for people."""
    forms = {"erle_db": "{:.1f} dB", "delay_ms": "{:.1f} ms", "drift_ppm": "{:+.0f} ppm"}
    figures = ["" if row[key] is None else form.format(row[key]) for key, form in forms.items()]
    remarks = row["message"] if row["findings"] is None else row["findings"].replace(" ", ", ")
    return [row["status"].replace("_", " "), *figures, name(row), remarks]


HEADINGS = ("Status", "ERLE", "Delay", "Drift", "File", "Findings")


def write_tables(rows: Sequence[Row], folder: Path, corpus: Path, left: int) -> Path:
    """`left` pairs are still to do. Returns the CSV file: a stand-in, if a spreadsheet locks it."""
    about = f"{tally(rows)}. The worst come first." + f" {left} are still to do." * bool(left)
    html = page(f"Echo paths: {corpus.name}", note(about), table(HEADINGS, map(cells, rows)))
    replace_or_stand_in(folder / HTML, html, durable=False, insist=True)
    csv = csv_bytes(COLUMNS, ([row[key] for key in COLUMNS] for row in rows))
    return replace_or_stand_in(folder / CSV, csv, durable=False, insist=True)
