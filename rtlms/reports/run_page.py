"""A run as one HTML page: the verdict, the findings, the figures and the plots."""

from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from rtlms.analysis.describe import describe_path
from rtlms.analysis.path import read_path
from rtlms.reports.html import Html, note, page, picture, table, tag
from rtlms.reports.plots import history_plots, path_plots
from rtlms.reports.wording import (
    FIGURE_WORDS,
    SHARE_WORDS,
    delay_text,
    erle_text,
    figure,
    figure_text,
    finding_texts,
    has_echo,
    reflection_text,
    run_texts,
    withheld_texts,
    without_talker,
)
from rtlms.runs.encoding import plain
from rtlms.runs.reader import Run
from rtlms.snapshot import Snapshot

#: With this much of the echo removed, the path is good to a tenth of its amplitude.
GOOD_ERLE_DB = 20.0
FAIR_ERLE_DB = 10.0


def report_page(run: Run) -> bytes:
    snapshot = run.snapshot
    parts = [note(_about(run)), _verdict(run), *_findings(snapshot)]
    parts += [*_whole_run(run), *_figures(snapshot)]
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


def _verdict(run: Run) -> Html:
    """It speaks of the worst microphone."""
    snapshot = run.snapshot
    codes = {finding.code for finding in snapshot.findings if finding.active}
    mics = [mic for mic in plain(snapshot.mics) if has_echo(mic)]
    if not mics or "swapped" in codes:
        why = "The findings say why." * bool(snapshot.findings)
        return tag("p", tag("b", "No echo path was identified."), why, css="verdict")
    erles = [mic["erle_db"] for mic in mics if mic["erle_db"] is not None]
    if missing := len(snapshot.mics) - len(mics):
        headline, grade = f"No echo was found in {missing} of {len(snapshot.mics)} microphones.", ""
    elif len(erles) < len(mics):
        headline, grade = "An echo was found, but how much is removed could not be measured.", ""
    elif min(erles) < FAIR_ERLE_DB and not run.has_whole_run_figures:
        headline, grade = "An echo was found, but much of the sound remained at the end.", ""
    elif min(erles) < FAIR_ERLE_DB:
        headline, grade = "An echo was found, but much of the sound remains.", ""
    elif any(mic["delay_ms"] is None for mic in mics):
        headline, grade = "An echo was found, but this reference cannot tell its path.", "fair"
    elif min(erles) < GOOD_ERLE_DB:
        headline, grade = "The echo path is identified, but some sound remains.", "fair"
    elif "tail_too_short" in codes:
        headline, grade = "The echo path is identified as far as the tail reaches.", "fair"
    else:
        headline, grade = "The echo path is well identified.", "good"
    details = " ".join(_details(mics, run.has_whole_run_figures))
    return tag("p", tag("b", headline), details, css=f"verdict {grade}")


def _details(mics: list[dict[str, Any]], whole_run: bool) -> Iterator[str]:
    if delays := sorted(mic["delay_ms"] for mic in mics if mic["delay_ms"] is not None):
        span = " to ".join(dict.fromkeys(f"{delay:z.2f}" for delay in (delays[0], delays[-1])))
        yield f"The delay is {delay_text(mics[0]) if len(mics) == 1 else f'{span} ms'}."
    if not (measured := [mic for mic in mics if mic["erle_db"] is not None]):
        return
    worst = min(measured, key=lambda mic: mic["erle_db"])
    amount = "at least " * (len(measured) > 1) + erle_text(worst)
    if not whole_run:
        yield f"In the last seconds, the filter removed {amount} of the microphone's sound."
        return
    yield f"Where the echo sounds alone, the filter removes {amount}."
    for key, share in without_talker(worst["shares"]).items():
        if worst["erle_db"] < GOOD_ERLE_DB and share > 0.5:
            yield f"What remains there is mostly {SHARE_WORDS.get(key, key)}."


def _findings(snapshot: Snapshot) -> Iterator[Html]:
    if snapshot.findings:
        texts = finding_texts([vars(finding) for finding in snapshot.findings], len(snapshot.mics))
        yield tag("h2", "Findings")
        yield tag("ul", *(tag("li", text) for text in texts))


def _whole_run(run: Run) -> Iterator[Html]:
    if not run.has_whole_run_figures:
        yield note(
            "This run was stored in format version 1, whose ERLE covers only the last seconds in "
            "which the reference played, with any talk in them. Replay it to judge the whole run."
        )
        return
    mics = plain(run.snapshot.mics)
    if not any(map(has_echo, mics)):
        return
    texts = [
        {"Delay": delay_text(mic), "Echo removed (ERLE)": erle_text(mic)} | run_texts(mic)
        for mic in mics
    ]
    yield tag("h2", "The whole run")
    if len(mics) == 1:
        yield table([], texts[0].items())
    else:
        fullest_first = sorted(texts, key=len, reverse=True)
        labels = list(dict.fromkeys(label for each in fullest_first for label in each))
        rows = (
            [str(number), *(each.get(label, "") for label in labels)]
            for number, each in enumerate(texts, 1)
        )
        yield table(["Mic", *labels], rows)
    yield note(
        "ERLE counts the stretches in which the echo sounded alone, once the filter had converged."
    )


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
                    figure(mic.delay_ms, "z.2f", "ms"),
                    erle_text(vars(mic)),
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
        f"Clock drift: {figure(snapshot.drift_ppm, '+z.1f', 'ppm')}. "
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
        ("Tail", f"{settings.tail_ms:g} ms, {settings.taps(snapshot.samplerate):,} taps"),
        ("Group size", str(snapshot.group_size)),
        ("Delay", "found" if settings.delay_ms is None else f"given as {settings.delay_ms:g} ms"),
        *((name, f"{value:g}") for name, value in settings.parameters.items()),
    ]
    yield tag("h2", "Settings")
    yield table([], rows)
