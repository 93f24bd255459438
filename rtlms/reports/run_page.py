"""A run as one HTML page: the verdict, the timeline and the findings, and then the figures."""

from collections.abc import Iterator
from pathlib import PureWindowsPath

from rtlms.analysis.describe import describe_path
from rtlms.analysis.path import PathReader, path_readers
from rtlms.reports.audit_wording import audit_texts, causes_text, removed_text, span_text
from rtlms.reports.html import Html, data_address, note, page, picture, table, tag
from rtlms.reports.room_tables import octave_table
from rtlms.reports.sounds import Pictures, read_clips, read_pictures, worst_moments
from rtlms.reports.timeline import SIGNAL_WORDS, timeline
from rtlms.reports.verdict import judge
from rtlms.reports.wording import (
    FIGURE_WORDS,
    delay_text,
    erle_text,
    figure,
    figure_text,
    finding_texts,
    has_echo,
    reflection_text,
    run_texts,
    withheld_texts,
)
from rtlms.runs.encoding import plain
from rtlms.runs.reader import Run
from rtlms.snapshot import Snapshot

#: So many leaks are listed, and as many cuts.
_LISTED = 30


def report_page(run: Run, with_audio: bool = False) -> bytes:
    """`with_audio` adds clips of the worst moments."""
    parts, paths = _call(run, read_pictures(run), with_audio), path_readers(run.snapshot)
    return _page(run, *parts, *_figures(run.snapshot, paths), *_path_plots(run.snapshot, paths))


def quick_page(run: Run, pictures: Pictures) -> bytes:
    """Without the path's plots, which take longer to draw than a short call takes to replay."""
    more = note("For plots of the path too, run rtlms report on the folder that holds this page.")
    figures = _figures(run.snapshot, path_readers(run.snapshot))
    return _page(run, *_call(run, pictures, with_audio=False), *figures, more)


def _page(run: Run, *parts: Html) -> bytes:
    kind = "Echo audit" if run.processed else "Echo path"
    return page(f"{kind}: {run.folder.resolve().name}", *parts, *_settings(run.snapshot))


def _call(run: Run, pictures: Pictures, with_audio: bool) -> Iterator[Html]:
    snapshot = run.snapshot
    grade, headline, details = judge(snapshot, run.has_whole_run_figures)
    yield note(_about(run))
    yield tag("p", tag("b", headline), details, css=f"verdict {grade}")
    yield from timeline(run, pictures)
    yield from _findings(snapshot)
    yield from _clips(run) if with_audio else ()
    yield from _audits(snapshot)
    yield from _whole_run(run)


def _path_plots(snapshot: Snapshot, paths: list[list[PathReader]]) -> Iterator[Html]:
    from rtlms.reports.plots import path_plots  # Matplotlib is slow to load

    references = snapshot.path.shape[1]  # identical reference channels count as one
    for reference in range(1, references + 1):
        mics = enumerate(snapshot.path[:, reference - 1], 1)
        if readings := {m: paths[m - 1][reference - 1].reading for m, taps in mics if taps.any()}:
            yield tag("h2", "The path" + f" from reference {reference}" * (references > 1))
            plots = path_plots(snapshot, reference, readings)
            yield picture(plots, "Impulse, decay and frequency responses")
            yield from _distortion(snapshot, reference)
            for mic in readings:
                octaves = paths[mic - 1][reference - 1].octaves
                if any(each.edt_s.value or each.t20_s.value for each in octaves.values()):
                    yield tag("h2", "By octave" + f", microphone {mic}" * (len(snapshot.mics) > 1))
                    yield from octave_table(octaves)


def _distortion(snapshot: Snapshot, reference: int) -> Iterator[Html]:
    from rtlms.reports.room_plots import distortion_plot

    curves = {
        number: [row for row in mic.measured.distortion if row.reference == reference]
        for number, mic in enumerate(snapshot.mics, 1)
        if mic.measured and mic.measured.distortion
    }
    if curves:
        yield tag("h2", "Harmonic distortion")
        yield picture(distortion_plot(curves, snapshot.samplerate), "Distortion against frequency")
        yield note("A harmonic is left out where noise hides it. -40 dB is 1%.")


def _about(run: Run) -> str:
    """Files go by their bare names, since a page is passed on and a full path tells too much."""
    source = run.info["source"]
    # Windows paths split at either kind of slash, so this serves a run from any system.
    files = [PureWindowsPath(path).name for path in source.get("paths", ())]
    names = " and ".join(filter(None, [", ".join(files[:-1]), *files[-1:]]))
    text = f"{run.snapshot.frames / run.samplerate:,.1f} s at {run.samplerate} Hz"
    text += f" from {names}" * bool(names) + " in the simulated room" * (
        source["kind"] == "simulated"
    )
    text += f", started {run.info['started'][:16].replace('T', ' ')} UTC."
    return text if run.summary["complete"] else f"{text} The run was cut short, or is still going."


def _clips(run: Run) -> Iterator[Html]:
    moments = worst_moments(run.snapshot)
    yield tag("h2", "Listen")
    yield note("The clips of one moment share one gain." if moments else "No moment stands out.")
    for moment, clips in zip(moments, read_clips(run, moments), strict=True):
        whose = f", microphone {moment.mic + 1}" * (run.mics > 1)
        yield tag("p", tag("b", f"{moment.what}, {span_text(moment._asdict())}{whose}"))
        players = [
            tag(
                "div",
                note(words),
                tag("audio", controls="", src=data_address("audio/wav", clips[name])),
            )
            for name, words in SIGNAL_WORDS.items()
            if name in clips
        ]
        yield tag("div", *players, css="clips") if players else note("Its audio was pruned.")


def _audits(snapshot: Snapshot) -> Iterator[Html]:
    for number, mic in enumerate(snapshot.mics, 1):
        if not mic.processed:
            continue
        audit = plain(mic.processed)
        yield tag("h2", "Your canceller" + f", on microphone {number}" * (len(snapshot.mics) > 1))
        yield table([], audit_texts(audit).items())
        leaks = sorted(mic.processed.leaks, key=lambda leak: -leak.energy)[:_LISTED]
        cuts = sorted(mic.processed.cuts, key=lambda cut: cut.start_s - cut.end_s)[:_LISTED]
        if leaks:
            rows = (
                [
                    span_text(e),
                    f"{e['erle_db']:z.0f} dB",
                    f"{e['echo_db']:z.0f} dBFS",
                    causes_text(e),
                ]
                for e in plain(sorted(leaks, key=lambda leak: leak.start_s))
            )
            yield tag("h3", "Leaks" + f": the worst {_LISTED}" * (audit["leak_count"] > _LISTED))
            yield table(["When", "Removed", "Level", "Coincided with"], rows)
        if cuts:
            listed = plain(sorted(cuts, key=lambda cut: cut.start_s))
            yield tag("h3", "Cuts" + f": the longest {_LISTED}" * (audit["cut_count"] > _LISTED))
            yield table(
                ["When", "Loss"], ([span_text(e), removed_text(e["loss_db"])] for e in listed)
            )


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
    yield tag("h2", "The echo, and rtlms's linear filter" if run.processed else "The whole run")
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


def _figures(snapshot: Snapshot, paths: list[list[PathReader]]) -> Iterator[Html]:
    references = snapshot.path.shape[1]
    rows, arrivals, reasons = [], [], []
    for number, mic in enumerate(snapshot.mics, 1):
        for reference in range(1, references + 1):
            name = f"{number}" + f", ref. {reference}" * (references > 1)
            path = describe_path(paths[number - 1][reference - 1])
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
    header, room = ["Mic", "Delay", "ERLE", *names, "Band"], slice(5, -1)
    yield table(header[:5] + header[-1:], (row[:5] + row[-1:] for row in rows))
    yield table(["Mic", *header[room]], ([row[0], *row[room]] for row in rows))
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
        *([("Calibration", settings.calibration.name)] if settings.calibration else []),
        *((name, f"{value:g}") for name, value in settings.parameters.items()),
    ]
    yield tag("h2", "Settings")
    yield table([], rows)
