"""`rtlms batch`."""

import signal
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from rtlms.batch import table
from rtlms.batch.jobs import RUNS, Job, Recipe, Result
from rtlms.batch.pairs import find_pairs
from rtlms.cli.options import ChannelFlags, FileFlags, FilterFlags, GateFlags
from rtlms.cli.shell import THRESHOLD_MISSED, printable, say
from rtlms.cli.terminal import StatusLine, bar
from rtlms.errors import RtlmsError, UsageError
from rtlms.reports.wording import clock, counted

#: The terminal shows this many of the worst rows.
_SHOWN = 10


def command(
    folder: Annotated[Path, Argument(metavar="FOLDER", show_default=False)],
    filter: FilterFlags,
    channels: ChannelFlags,
    files: FileFlags,
    gate: GateFlags,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="[default: rtlms-batch-FOLDER]")
    ] = None,
    jobs: Annotated[
        int | None,
        Option("-j", "--jobs", metavar="N", min=1, help="Cores to use. [default: all]"),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")
    ] = None,
    processed: Annotated[
        str | None,
        Option(
            metavar="WORD|DIR",
            help="Your canceller's outputs: NAME_WORD, or the microphones' names in DIR. "
            "[default: NAME_processed, if there is one]",
        ),
    ] = None,
    residuals: Annotated[
        bool, Option("--residuals", help="Store each pair's residual.wav too.")
    ] = False,
) -> None:
    """Replay every pair in a folder, and rank them.

    NAME_mic goes with NAME_ref, NAME_far or NAME_lpb, in FOLDER and below, and NAME-in with
    NAME-out. A stereo file is a call by itself. The same command again goes on where it stopped.
    The exit status is 1 if any pair failed, or else 3 if any missed a threshold.
    """
    from rtlms.batch import pools

    corpus = folder.resolve()
    output = output or Path(f"rtlms-batch-{corpus.name}")
    recipe = Recipe(
        corpus, output.resolve(), filter.settings(), files.selection(channels), residuals, processed
    )
    results, todo = _plan(recipe, folder)
    if done := sum(result.summary is not None for result in results):
        say(f"{counted(done, 'pair')} already done, {len(todo):,} to go.")
    total = len(results) + len(todo)
    try:
        if todo:
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            if scheduler:
                coming = pools.on_cluster(todo, scheduler, say)
            else:
                coming = pools.on_this_machine(todo, jobs, say)
            with closing(coming):
                results.extend(_with_progress(coming, len(todo)))
    except KeyboardInterrupt:
        pass
    rows, left = table.ranked_rows(results, gate.misses), total - len(results)
    file = table.write_tables(rows, output, corpus, left)
    if left:
        raise RtlmsError(f"Stopped with {counted(left, 'pair')} to go.\nRun it again to go on.")
    print(printable(_result_text(rows, file)))
    missed = [f"{table.name(row)}: {row['missed']}" for row in rows if row["missed"]]
    if missed:
        more = [f"... and {len(missed) - _SHOWN:,} more in the table"] * (len(missed) > _SHOWN)
        say("\n".join([*missed[:_SHOWN], *more]))
    if failed := sum(row["status"] == "failed" for row in rows):
        raise RtlmsError(f"{counted(failed, 'pair')} failed. The table says why.")
    if missed:
        raise Exit(THRESHOLD_MISSED)


def _plan(recipe: Recipe, folder: Path) -> tuple[list[Result], list[Job]]:
    """What is settled already, and the jobs that are left."""
    results, todo = [], []
    for pair in find_pairs(folder, recipe.processed, recipe.selection):
        job = Job(recipe, pair)
        if result := Result(pair) if pair.problem else job.earlier_result():
            results.append(result)
        else:
            todo.append(job)
    if not (recipe.output / RUNS).exists():
        for name in (table.CSV, table.HTML):
            if (recipe.output / name).exists():
                raise UsageError(
                    f"{recipe.output} holds a {name} that is not from a batch.\n"
                    "Choose another folder with -o."
                )
        (recipe.output / RUNS).mkdir(parents=True)
    # The largest go first, so that no core is left alone with one at the end.
    return results, sorted(todo, key=lambda job: -sum(size for size, _ in job.stamp()))


def _with_progress(results: Iterator[Result], total: int) -> Iterator[Result]:
    line, started = StatusLine(), time.monotonic()
    try:
        if line.visible:
            line.show(f"{bar(0)}  0 of {total:,}")
        for count, result in enumerate(results, 1):
            yield result
            if line.visible:
                left_s = int((time.monotonic() - started) / count * (total - count))
                line.show(f"{bar(count / total)}  {count:,} of {total:,}  {clock(left_s)} left")
            else:
                say(f"{count} of {total}: {result.pair.mic}" + " failed" * bool(result.error))
    finally:
        line.clear()


def _result_text(rows: list[table.Row], file: Path) -> str:
    headings = table.headings(rows)
    shown = [headings, *(table.cells(row, headings) for row in rows[:_SHOWN])]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in shown]
    more = [f"... and {len(rows) - _SHOWN:,} better ones"] * (len(rows) > _SHOWN)
    where = f"{table.tally(rows)}. The table is {file}, and {table.HTML} beside it."
    return "\n".join([*lines, *more, "", where])
