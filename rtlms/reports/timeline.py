"""A run over time: who sounded when, the events, the levels and the spectrograms."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rtlms.analysis.masks import Mask, runs
from rtlms.arrays import Floats
from rtlms.reports.audit_wording import leak_text, span_text
from rtlms.reports.history import History, read_history
from rtlms.reports.html import Html, note, tag
from rtlms.reports.lanes import Axis, Curve
from rtlms.reports.sounds import Pictures
from rtlms.reports.wording import SILENT_DB, clock, has_echo
from rtlms.runs.encoding import plain
from rtlms.runs.reader import Run
from rtlms.settings import INTERVAL_S
from rtlms.snapshot import Event

#: Okabe and Ito's colours, which are made for colour-blind readers.
FAR, NEAR, OURS, THEIRS, LEAK, CUT = (
    "#56b4e9",
    "#e69f00",
    "#009e73",
    "#0050a0",
    "#d55e00",
    "#cc79a7",
)
MIC = "#6b7683"
#: What is marked: a kind of event or a finding's code, with its letter and its words.
MARKED = {
    "gap": ("G", "frames lost"),
    "dropout": ("J", "the delay jumped"),
    "path_moved": ("M", "the path moved"),
    "mic_clipping": ("C", "clipping"),
    "echo_stopped": ("E", "the echo stopped"),
    "mic_silent": ("Z", "the microphone gave zeros"),
    "device_lost": ("D", "the device was lost"),
    "settings": ("S", "new settings"),
    "reset": ("R", "reset"),
}
SIGNAL_WORDS = {"mic": "Microphone", "residual": "Residual", "processed": "Processed"}
_POINTS, _LEVEL_RANGE_DB, _PICTURE_RANGE_DB = 800, 70, 75
#: A signal sounds within this of its peak. A stretch of time is marked if that share of it is.
_SOUNDING_DB, _SOUNDING_SHARE = 30, 0.3
#: Of one kind, at most so many marks fit across the page.
_MARKS = 80


class _Mark(NamedTuple):
    time_s: float
    kind: str
    mic: int | None


def timeline(run: Run, pictures: Pictures) -> Iterator[Html]:
    """Nothing for a run that has no metrics. Microphones after the first are folded away."""
    names = "reference_db", "mic_db", "residual_db", "erle_db", "delay_ms", "echo", "near"
    end_s = run.snapshot.frames / run.samplerate
    blocks = map(_with_talk, run.metric_blocks())
    history = read_history(
        blocks, [*names, *["processed_db"] * bool(run.processed)], run.mics, end_s, _POINTS
    )
    if not history:
        return
    history["time_s"] -= INTERVAL_S / 2  # a row is dated by its end
    time_s = history["time_s"][0]
    step_s = float(time_s[1] - time_s[0]) if len(time_s) > 1 else INTERVAL_S
    axis = Axis(max(float(time_s[0]) - step_s / 2, 0), max(end_s, float(time_s[-1]) + step_s / 2))
    marks = _marks(run.events(), run.samplerate, axis)
    yield tag("h2", "Timeline")
    for m in range(run.mics):
        own = {name: rows[m] for name, rows in history.items()}
        audit = plain(run.snapshot.mics[m].processed)
        lanes = [
            *_who(axis, own, step_s, has_echo(vars(run.snapshot.mics[m])), audit),
            *_events(axis, [each for each in marks if each.mic in (None, m + 1)]),
            axis.scale(),
            _levels(axis, own, audit),
            *_spectrograms(axis, pictures, m, audit, run.samplerate),
            *_filter(axis, own),
            axis.scale(),
        ]
        if run.mics == 1:
            yield tag("div", *lanes, css="timeline")
        else:
            heading = tag("summary", f"Microphone {m + 1}")
            yield tag("details", heading, *lanes, css="timeline", **{"open": ""} if m == 0 else {})
    if kinds := [MARKED[kind] for kind in MARKED if any(mark.kind == kind for mark in marks)]:
        yield note("Events: " + "; ".join(f"{letter}, {words}" for letter, words in kinds) + ".")
    residual = "The residual is what rtlms's linear filter leaves."
    shared = " The spectrograms share one scale." * (len(pictures.of) > 1)
    moved = " The processed signal is shown without its latency and gain." * bool(run.processed)
    yield note(" ".join([residual + moved + shared, *pictures.notes]))


def _with_talk(block: dict[str, Any]) -> dict[str, Any]:
    """Version 1 marked only double talk."""
    sounding, both = block["sounding"], block["double_talk"] > 0
    return block | {
        "echo": 1.0 * np.isin(sounding, ("echo", "both")),
        "near": 1.0 * (both | (sounding == "near")),
    }


def _who(
    axis: Axis, own: History, step_s: float, echoes: bool, audit: dict[str, Any] | None
) -> Iterator[Html]:
    """While an echo is searched for, all sound is marked as echo. With none, it was talk."""

    def loud(levels_db: Floats) -> Mask:
        return np.asarray(levels_db > max(np.fmax.reduce(levels_db) - _SOUNDING_DB, SILENT_DB))

    echo, near = own["echo"] >= _SOUNDING_SHARE, own["near"] >= _SOUNDING_SHARE
    lanes = [("Far end", FAR, loud(own["reference_db"]))]
    lanes += [("Echo", MIC, echo)] * (echoes and bool(echo.any()))
    lanes += [("Near end", NEAR, near if echoes else near | (echo & loud(own["mic_db"])))]
    edges = own["time_s"] - step_s / 2
    for name, colour, mask in lanes:
        yield axis.bars(
            name, colour, ((edges[a], edges[b - 1] + step_s, "") for a, b in runs(mask))
        )
    if audit:
        leaks = ((each["start_s"], each["end_s"], leak_text(each)) for each in audit["leaks"])
        cuts = ((each["start_s"], each["end_s"], span_text(each)) for each in audit["cuts"])
        yield axis.bars("Leaks", LEAK, (each for each in leaks if each[0] >= axis.start_s - step_s))
        yield axis.bars("Cuts", CUT, (each for each in cuts if each[0] >= axis.start_s - step_s))


def _marks(events: list[Event], samplerate: int, axis: Axis) -> list[_Mark]:
    gaps, marks = {each.sample for each in events if each.kind == "gap"}, {}
    for event in events:
        kind, time_s = event.data.get("code", event.kind), event.sample / samplerate
        repeated = kind == "dropout" and event.sample in gaps
        if kind in MARKED and event.data.get("active", True) and not repeated:
            mark = _Mark(time_s, kind, event.data.get("mic"))
            marks[kind, mark.mic, int(axis.percent(time_s) * _MARKS / 100)] = mark
    return [each for each in marks.values() if axis.start_s <= each.time_s <= axis.end_s]


def _events(axis: Axis, marks: list[_Mark]) -> Iterator[Html]:
    if marks:
        pins = (
            (at, MARKED[kind][0], f"{clock(at, 1)}: {MARKED[kind][1]}") for at, kind, _ in marks
        )
        yield axis.marks("Events", pins)


def _offsets(audit: dict[str, Any] | None) -> tuple[float, float]:
    """The processed signal's latency in seconds, and its gain."""
    return ((audit["latency_ms"] or 0) / 1000, audit["gain_db"] or 0) if audit else (0, 0)


def _levels(axis: Axis, own: History, audit: dict[str, Any] | None) -> Html:
    curves = [
        Curve("reference", FAR, own["reference_db"]),
        Curve("microphone", MIC, own["mic_db"]),
        Curve("residual", OURS, own["residual_db"]),
    ]
    if audit:
        late_s, gain_db = _offsets(audit)
        curves.append(Curve("processed", THEIRS, own["processed_db"] - gain_db, -late_s))
    top = max(float(np.fmax.reduce(each.values, initial=SILENT_DB)) for each in curves)
    top = top if top > SILENT_DB else 0.0
    quiet = own["residual_db"][own["residual_db"] > SILENT_DB]
    bottom = min(top - _LEVEL_RANGE_DB, float(np.median(quiet)) - 10 if len(quiet) else top)
    leaks = audit["leaks"] if audit else ()
    shaded = [
        (e["start_s"], e["end_s"], f"{LEAK}26") for e in leaks if e["start_s"] >= axis.start_s
    ]
    return axis.curves("Levels, dBFS", own["time_s"], curves, (bottom, top + 4), shaded)


def _spectrograms(
    axis: Axis, pictures: Pictures, m: int, audit: dict[str, Any] | None, samplerate: int
) -> Iterator[Html]:
    top = None
    for name, title in SIGNAL_WORDS.items():
        if (picture := pictures.of.get(name)) and (levels := picture.levels_db(m)).size:
            late_s, gain_db = _offsets(audit if name == "processed" else None)
            top = max(float(np.quantile(levels, 0.999)), SILENT_DB + 50) if top is None else top
            shades = 1 + (levels - gain_db - top) / _PICTURE_RANGE_DB
            span_s = picture.start_s - late_s, picture.end_s - late_s
            yield axis.spectrogram(f"{title}, Hz", shades, span_s, samplerate)


def _filter(axis: Axis, own: History) -> Iterator[Html]:
    for title, values, colour, least in (
        ("Echo removed by the linear filter, dB", own["erle_db"].clip(0), OURS, 3),
        ("Delay, ms", own["delay_ms"], MIC, 1),
    ):
        if np.isfinite(values).any():
            low, high = float(np.nanmin(values)), float(np.nanmax(values))
            margin = max(0.1 * (high - low), least)
            limits = low - margin, high + margin
            yield axis.curves(title, own["time_s"], [Curve("", colour, values)], limits, low=True)
