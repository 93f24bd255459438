"""A run as one HTML page: the verdict, the findings, the figures and the plots."""

from collections.abc import Iterator
from pathlib import PureWindowsPath

from rtlms.analysis.describe import describe_path
from rtlms.analysis.path import read_path
from rtlms.reports.html import Html, note, page, picture, table, tag
from rtlms.reports.plots import history_plots, path_plots
from rtlms.reports.wording import (
    FIGURE_WORDS,
    figure,
    figure_text,
    finding_texts,
    reflection_text,
    withheld_texts,
)
from rtlms.runs.reader import Run
from rtlms.snapshot import Snapshot

#: With this much of the microphone's sound explained, the path is good to a tenth of its amplitude.
GOOD_ERLE_DB = 20.0
FAIR_ERLE_DB = 10.0


def report_page(run: Run) -> bytes:
    snapshot = run.snapshot
    parts = [note(_about(run)), _verdict(snapshot), *_findings(snapshot), *_figures(snapshot)]
    references = snapshot.path.shape[1]  # identical reference channels count as one
    for reference in range(1, references + 1):
        paths = enumerate(snapshot.path[:, reference - 1], 1)
        if readings := {m: read_path(snapshot, m, reference) for m, taps in paths if taps.any()}:
            title = "The path" + f" from reference {reference}" * (references > 1)
            plots = path_plots(snapshot, reference, readings)
            parts += [tag("h2", title), picture(plots, "Impulse, decay and frequency responses")]
    if over_time := history_plots(run):
        parts += [tag("h2", "Over time"), picture(over_time, "Levels, ERLE and delay over time")]
    return page(f"Echo path: {run.folder.resolve().name}", *parts, *_settings(snapshot))


def _about(run: Run) -> str:
    """Files go by their bare names, since a page is passed on and a full path tells too much."""
    source = run.info["source"]
    # Windows paths split at either kind of slash, so this serves a run from any system.
    names = " and ".join(PureWindowsPath(path).name for path in source.get("paths", ()))
    text = f"{run.snapshot.frames / run.samplerate:,.1f} s at {run.samplerate} Hz"
    text += f" from {names}" * bool(names) + " in the simulated room" * (
        source["kind"] == "simulated"
    )
    text += f", started {run.info['started'][:16].replace('T', ' ')} UTC."
    return text if run.summary["complete"] else f"{text} The run was cut short, or is still going."


def _verdict(snapshot: Snapshot) -> Html:
    """It speaks of the worst microphone."""
    delays = sorted(mic.delay_ms for mic in snapshot.mics if mic.delay_ms is not None)
    if not delays:
        text = tag("b", "No echo path was identified."), "The findings say why."
        return tag("p", *text, css="verdict")
    span = " to ".join(dict.fromkeys(f"{delay:.2f}" for delay in (delays[0], delays[-1])))
    detail = f"The delay is {span} ms"
    erles = [mic.erle_db for mic in snapshot.mics if mic.erle_db is not None]
    if erles:
        least = "at least " * (len(erles) > 1)
        detail += f", and the path removes {least}{min(erles):.1f} dB of the microphone's sound"
    if missing := len(snapshot.mics) - len(delays):
        headline, grade = f"No echo was found in {missing} of {len(snapshot.mics)} microphones.", ""
    elif len(erles) < len(delays):
        headline, grade = "An echo was found, but there is too little of it to judge the path.", ""
    elif min(erles) >= GOOD_ERLE_DB:
        headline, grade = "The echo path is well identified.", "good"
    elif min(erles) >= FAIR_ERLE_DB:
        headline, grade = "The echo path is identified, but some sound remains.", "fair"
    else:
        headline, grade = "An echo was found, but much of the sound remains.", ""
    return tag("p", tag("b", headline), f"{detail}.", css=f"verdict {grade}")


def _findings(snapshot: Snapshot) -> Iterator[Html]:
    if snapshot.findings:
        texts = finding_texts([vars(finding) for finding in snapshot.findings], len(snapshot.mics))
        yield tag("h2", "Findings")
        yield tag("ul", *(tag("li", text) for text in texts))


def _figures(snapshot: Snapshot) -> Iterator[Html]:
    references = snapshot.path.shape[1]
    rows, arrivals, reasons = [], [], []
    for number, mic in enumerate(snapshot.mics, 1):
        for reference in range(1, references + 1):
            name = f"{number}" + f", ref. {reference}" * (references > 1)
            path = describe_path(snapshot, number, reference)
            rows.append(
                [
                    name,
                    figure(mic.delay_ms, ".2f", "ms"),
                    figure(mic.erle_db, ".1f", "dB"),
                    *(figure_text(path, key) or "withheld" for key in FIGURE_WORDS),
                    "{}-{} Hz".format(*path["band_hz"]) if path["band_hz"] else "none",
                ]
            )
            reasons += withheld_texts(path)
            texts = [reflection_text(arrival) for arrival in path["reflections"]]
            arrivals += [[name, ", ".join(texts)]] * bool(texts)
    names = (label[0].upper() + label[1:] for label, _ in FIGURE_WORDS.values())
    yield tag("h2", "Figures")
    yield table(["Mic", "Delay", "ERLE", *names, "Band"], rows)
    yield from (note(f"Withheld: {reason}") for reason in dict.fromkeys(reasons))
    yield note(
        f"Clock drift: {figure(snapshot.drift_ppm, '+.1f', 'ppm')}. "
        f"Frames lost: {snapshot.dropped_frames:,}. "
        "The delay includes the sound card's latency, so it is no distance."
    )
    if arrivals:
        yield tag("h2", "Main reflections")
        yield table(["Mic", "After the direct sound (extra distance, level)"], arrivals)


def _settings(snapshot: Snapshot) -> Iterator[Html]:
    settings = snapshot.settings
    rows = [
        ("Algorithm", settings.algorithm),
        ("Tail", f"{settings.tail_ms:g} ms, {snapshot.path.shape[-1]:,} taps"),
        ("Group size", str(snapshot.group_size)),
        ("Delay", "found" if settings.delay_ms is None else f"given as {settings.delay_ms:g} ms"),
        *((name, f"{value:g}") for name, value in settings.parameters.items()),
    ]
    yield tag("h2", "Settings")
    yield table([], rows)
