"""`rtlms report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from rtlms.cli.export import ForceOption, RunArgument
from rtlms.cli.shell import printable
from rtlms.runs.storage import REPORT


def command(
    run_folder: RunArgument,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help=f"[default: RUN_FOLDER/{REPORT}]"),
    ] = None,
    with_audio: Annotated[
        bool, Option("--with-audio", help="Embed short clips of the worst moments.")
    ] = False,
    force: ForceOption = False,
) -> None:
    """Write a run's verdict, timeline and figures as one HTML page.

    The page needs no other file and no network, and holds no audio unless that is asked for.
    """
    from rtlms.reports.export import write_new
    from rtlms.reports.run_page import report_page
    from rtlms.runs import load_run

    page = report_page(load_run(run_folder), with_audio)
    file = output or run_folder
    if file.is_dir():
        file /= REPORT
    # The report in a run's own folder is brought up to date, as a growing log needs.
    write_new({file: page}, overwrite=force or output is None, private=with_audio)
    print(printable(str(file)))
