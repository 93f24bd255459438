"""`rtlms report`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from rtlms.cli.export import ForceOption, calibrated
from rtlms.cli.options import CalibrationOption
from rtlms.cli.shell import printable
from rtlms.errors import UsageError
from rtlms.runs.storage import REPORT

if TYPE_CHECKING:
    from rtlms.snapshot import Snapshot

ROOM_REPORT = "room-report.html"
#: ISO 3382 asks for about a dozen positions in a room, and some dozens in a hall.
MAX_RESULTS = 200


def command(
    results: Annotated[
        list[Path], Argument(metavar="RUN_FOLDER | RESPONSE.wav ...", show_default=False)
    ],
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="FILE",
            help=f"[default: RUN_FOLDER/{REPORT} or {ROOM_REPORT}]",
        ),
    ] = None,
    with_audio: Annotated[
        bool, Option("--with-audio", help="Embed short clips of the worst moments.")
    ] = False,
    calibration: CalibrationOption = None,
    force: ForceOption = False,
) -> None:
    """Write a run's verdict, timeline and figures as one HTML page.

    Several runs, or impulse responses from other programs, give a room report: each position, and
    the mean and spread by octave. A page needs no other file and no network, and holds no audio
    unless that is asked for.
    """
    from rtlms.reports.export import write_new
    from rtlms.runs import load_run

    if own := len(results) == 1 and not results[0].is_file():
        from rtlms.reports.run_page import report_page

        run = load_run(results[0])
        run.snapshot = calibrated(run.snapshot, calibration)
        page, file = report_page(run, with_audio), output or results[0]
    elif with_audio:
        raise UsageError("A room report has no audio.\nLeave out --with-audio, or give one run.")
    else:
        from rtlms.reports.room_page import room_page

        named = {
            name: calibrated(_read(path), calibration) for name, path in _named(results).items()
        }
        page, file = room_page(named), output or Path()
    if file.is_dir():
        file /= REPORT if own else ROOM_REPORT
    # The report in a run's own folder is brought up to date, as a growing log needs.
    write_new({file: page}, overwrite=force or (own and output is None), private=with_audio)
    print(printable(str(file)))


def _read(path: Path) -> "Snapshot":
    from rtlms.runs import load_run
    from rtlms.sources.files.responses import read_response

    return load_run(path).snapshot if path.is_dir() else read_response(path)


def _named(results: list[Path]) -> dict[str, Path]:
    """Each once, by as little of its path as tells it apart: a page is passed on."""
    paths = {path.resolve(): path for path in results}
    if len(paths) > MAX_RESULTS:
        raise UsageError(
            f"{len(paths)} results are too many for one room.\nGive up to {MAX_RESULTS}."
        )
    depth = 1
    while max(Counter(path.parts[-depth:] for path in paths).values()) > 1:
        depth += 1
    return {"/".join(whole.parts[-depth:]): path for whole, path in paths.items()}
