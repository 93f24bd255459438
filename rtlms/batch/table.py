"""A batch's results as one table, with the worst cases first."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rtlms.batch.jobs import Result, run_name
from rtlms.reports.audit_wording import removed_text, stretches_text
from rtlms.reports.html import Html, note, page, table, tag
from rtlms.reports.spreadsheet import csv_bytes
from rtlms.reports.wording import (
    FAIR_ERLE_DB,
    SHARE_WORDS,
    delay_range_text,
    erle_text,
    has_echo,
    run_texts,
    swept_db,
)
from rtlms.runs.disk import replace_or_stand_in
from rtlms.runs.storage import REPORT

CSV, HTML = "results.csv", "results.html"
#: From the worst to the best. Within each, the least ERLE comes first.
STATUSES = ("failed", "unpaired", "canceller_fault", "no_echo", "unexplained", "ok")
_CANCELLER_FAULTS = {"echo_leak", "talker_cut", "processed_unrelated"}
_AUDIT_KEYS = (
    *("erle_db", "linear_erle_db", "converged_s", "echo_db", "talker_loss_db", "half_duplex"),
    *("leak_count", "leak_s", "cut_count", "cut_s", "latency_ms", "gain_db"),
)
COLUMNS = (
    *("rank", "mic_file", "mic", "status", "erle_db", "delay_ms", "drift_ppm", "erl_db", "t20_s"),
    *("duration_s", "samplerate", "findings", "message", "reference_file", "run"),
    *("missed", "erle_withheld", "worst_erle_db", "worst_start_s", "converged_s", "echo_db"),
    *("delay_min_ms", "delay_max_ms", "echoes_ms", *(f"share_{key}" for key in SHARE_WORDS)),
    *("processed_file", *(f"processed_{key}" for key in _AUDIT_KEYS)),
)
#: The terminal's columns, and the page's. The page leaves out one that is empty throughout.
HEADINGS = ("Status", "ERLE", "Worst second", "Delay", "Drift", "File", "Findings")
AUDIT_HEADINGS = ("Your ERLE", "Leaks", "Talker loss")
PAGE_HEADINGS = (
    "Status",
    "File",
    *AUDIT_HEADINGS,
    "ERLE",
    "Worst second",
    "Delay",
    "Drift",
    "Findings",
    "Gate",
)
#: These are folded away in a last column.
_DETAILS = ("Why withheld", "Converged in", "Echo level", "Separate echoes", "What is left")

#: `COLUMNS`, and under `texts` and `audit` the figures in words.
Row = dict[str, Any]
#: Gives a sentence for each threshold that a summary misses.
Gate = Callable[[dict[str, Any]], list[str]]


def ranked_rows(results: Iterable[Result], gate: Gate = lambda _: []) -> list[Row]:
    """A row for each microphone of each pair, and one for each pair that has no result."""
    rows = [dict.fromkeys(COLUMNS) | row for result in results for row in _rows(result, gate)]

    def place(row: Row) -> tuple[object, ...]:
        erle = row["erle_db" if row["processed_leak_count"] is None else "processed_erle_db"]
        return STATUSES.index(row["status"]), erle is not None, erle or 0, name(row)

    rows.sort(key=place)
    return [row | {"rank": rank} for rank, row in enumerate(rows, 1)]


def _rows(result: Result, gate: Gate) -> Iterator[Row]:
    pair, summary = result.pair, result.summary
    files = {
        "mic_file": pair.mic and pair.mic.as_posix(),
        "reference_file": pair.reference and pair.reference.as_posix(),
        "processed_file": pair.processed and pair.processed.as_posix(),
    }
    if summary is None:
        message = str(pair.problem or result.error).replace("\n", " ")
        yield files | {"status": "unpaired" if pair.problem else "failed", "message": message}
        return
    for mic in summary["mics"]:
        findings = [each for each in summary["findings"] if each["mic"] in (None, mic["mic"])]
        figures = summary | mic["paths"][0] | mic | _flattened(mic)
        yield files | {
            **{key: _rounded(figures[key]) for key in COLUMNS if key in figures},
            "status": _judged(mic, {each["code"] for each in findings}),
            "findings": " ".join(dict.fromkeys(each["code"] for each in findings)),
            "message": " ".join(each["message"] for each in findings if each["active"]),
            "run": run_name(pair),
            "missed": " ".join(gate(summary | {"mics": [mic], "findings": findings})),
            "texts": _texts(mic, summary["drift_ppm"]) if has_echo(mic) else {},
            "audit": _audit_texts(mic["processed"]) if mic.get("processed") else {},
        }


def _judged(mic: dict[str, Any], codes: set[str]) -> str:
    if codes & _CANCELLER_FAULTS:
        return "canceller_fault"
    if "swapped" in codes:
        return "unexplained"
    if not has_echo(mic):
        return "no_echo"
    return "ok" if (mic["erle_db"] or swept_db(mic) or 0) >= FAIR_ERLE_DB else "unexplained"


def _audit_texts(audit: dict[str, Any]) -> dict[str, str]:
    erle, loss = (audit[key] for key in ("erle_db", "talker_loss_db"))
    texts = (
        "withheld" if erle is None else removed_text(erle),
        stretches_text(audit["leak_count"], audit["leak_s"], "leak"),
        "half-duplex" if audit["half_duplex"] else "" if loss is None else removed_text(loss),
    )
    return dict(zip(AUDIT_HEADINGS, texts, strict=True))


def _flattened(mic: dict[str, Any]) -> Row:
    low, high = mic["delay_range_ms"] or (None, None)
    return {
        **{f"worst_{key}": value for key, value in (mic["worst"] or {}).items()},
        **{f"share_{key}": value for key, value in mic["shares"].items()},
        **{f"processed_{key}": value for key, value in (mic.get("processed") or {}).items()},
        "delay_min_ms": low,
        "delay_max_ms": high,
        "echoes_ms": " ".join(str(_rounded(each)) for each in mic["echoes_ms"]),
    }


def _rounded(value: object) -> object:
    return round(value, 3) + 0.0 if isinstance(value, float) else value  # which makes -0.0 plain


def _texts(mic: dict[str, Any], drift_ppm: float | None) -> dict[str, str]:
    delay = "" if mic["delay_ms"] is None else f"{mic['delay_ms']:z.1f} ms"
    drift = "" if drift_ppm is None else f"{drift_ppm:+z.0f} ppm"
    texts = {"ERLE": erle_text(mic), "Delay": delay_range_text(mic) or delay, "Drift": drift}
    return texts | run_texts(mic)


def name(row: Row) -> str:
    """The row's file, with its channel if that is not the first."""
    channel = f" (mic {row['mic']})" if (row["mic"] or 1) > 1 else ""
    return f"{row['mic_file'] or row['reference_file']}{channel}"


def tally(rows: Sequence[Row]) -> str:
    counts = Counter(map(_status, rows))
    order = ("ok", "missed", "canceller fault", "unexplained", "no echo", "unpaired", "failed")
    return ", ".join(f"{counts[key]} {key}" for key in order if counts[key])


def _status(row: Row) -> str:
    """For people, to whom a pair that misses the gate is not ok."""
    return "missed" if row["missed"] else str(row["status"]).replace("_", " ")


def headings(rows: Sequence[Row]) -> list[str]:
    """The terminal's."""
    audited = any(row.get("audit") for row in rows)
    return [HEADINGS[0], *AUDIT_HEADINGS * audited, *HEADINGS[1:]]


def cells(row: Row, headings: Iterable[str]) -> list[str]:
    """A row for people."""
    remarks = row["message"] if row["findings"] is None else row["findings"].replace(" ", ", ")
    texts = (
        row.get("texts", {})
        | row.get("audit", {})
        | {
            "Status": _status(row),
            "File": name(row),
            "Findings": remarks,
            "Gate": row["missed"],
        }
    )
    return [texts.get(heading) or "" for heading in headings]


def _page_cells(row: Row, headings: list[str]) -> list[str]:
    """They begin with the status and the file."""
    status, file, *rest = cells(row, headings)
    shade = {"ok": " ok", "no echo": " idle"}.get(status, "")
    if row["run"]:
        file = tag("a", file, href=quote(os.fsencode(f"{row['run']}/{REPORT}")))
    told = zip(_DETAILS, cells(row, _DETAILS), strict=True)
    lines = [note(f"{label}: {text}") for label, text in told if text]
    more = tag("details", tag("summary", "More"), *lines) if lines else ""
    return [tag("span", status, css=f"status{shade}"), file, *rest, more]


def _by_finding(rows: Sequence[Row]) -> Iterator[Html]:
    """A call counts once, however many of its microphones have the finding."""
    found = {(code, row["run"]) for row in rows for code in (row["findings"] or "").split()}
    counts, calls = (
        Counter(code for code, _ in sorted(found)),
        len({row["run"] for row in rows} - {None}),
    )
    if counts:
        yield tag("h2", "Calls by finding")
        items = (
            tag("li", tag("strong", f"{count:,} of {calls:,}"), code)
            for code, count in counts.most_common()
        )
        yield tag("ul", *items, css="counts")
        yield tag("h2", "Calls")


def write_tables(rows: Sequence[Row], folder: Path, corpus: Path, left: int) -> Path:
    """`left` pairs are still to do. Returns the CSV file: a stand-in, if a spreadsheet locks it."""
    about = f"{tally(rows)}. The worst come first." + f" {left} are still to do." * bool(left)
    used = [each for each in PAGE_HEADINGS if any(cells(row, [each])[0] for row in rows)]
    ranking = table([*used, ""], (_page_cells(row, used) for row in rows), cards=True)
    html = page(f"Echo paths: {corpus.name}", note(about), *_by_finding(rows), ranking, wide=True)
    replace_or_stand_in(folder / HTML, html, durable=False, insist=True)
    csv = csv_bytes(COLUMNS, ([row[key] for key in COLUMNS] for row in rows))
    return replace_or_stand_in(folder / CSV, csv, durable=False, insist=True)
