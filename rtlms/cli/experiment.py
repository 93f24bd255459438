"""`rtlms experiment`: the papers' experiments, and the user's own comparison."""

import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from rtlms.cli.options import option, parse_parameter
from rtlms.cli.shell import as_command, new_app, printable
from rtlms.cli.terminal import StatusLine, bar
from rtlms.errors import RtlmsError, UsageError
from rtlms.reports.wording import COMPILING
from rtlms.runs.storage import new_folder_name
from rtlms.settings import DEFAULT_ALGORITHM, MAX_TAIL_MS, Settings

if TYPE_CHECKING:
    from rtlms.arrays import Floats
    from rtlms.experiments.outcome import Outcome
    from rtlms.experiments.simulation import Runs

PAPER_RUNS, OWN_RUNS = 100, 10
DEFAULT_FILTERS = ["nlms", "grza", "vp-grza", DEFAULT_ALGORITHM]
TEXT_SAMPLERATE = 16_000

app = new_app("Rerun the papers' experiments, or compare filters on your own signals.")


@dataclass(frozen=True)
class RunFlags:
    output: Annotated[
        Path | None,
        option("DIR", "A new or empty folder. [default: rtlms-DATE-TIME]", "-o", "--output"),
    ] = None
    runs: Annotated[
        int | None, option("N", f"Runs to average. [default: {PAPER_RUNS}; compare {OWN_RUNS}]")
    ] = None
    seed: Annotated[int, option("N", "Another seed draws other runs. [default: 0]")] = 0
    jobs: Annotated[int | None, option("N", "Processes. [default: one for each core]")] = None

    def conduct(
        self, words: list[object], usual_runs: int, experiment: Callable[["Runs"], "Outcome"]
    ) -> None:
        """Run, save and print. `words` are the arguments that repeat it, less these flags."""
        from importlib.metadata import version

        from rtlms.dsp.jit import on_compile
        from rtlms.experiments.output import save
        from rtlms.experiments.simulation import Runs

        folder, status = self.output or new_folder_name(), StatusLine()
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise UsageError(
                f"{folder} is in use, and is never overwritten.\nChoose another with -o."
            )
        count = usual_runs if self.runs is None else self.runs
        progress = (lambda share: status.show(bar(share))) if status.visible else None
        runs, is_new = Runs(count, self.seed, self.jobs, progress), not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)  # a folder that can't be made should fail now
        try:
            with on_compile(lambda: status.say(COMPILING)):
                outcome = experiment(runs)
        except BaseException:
            if is_new:
                folder.rmdir()
            raise
        finally:
            status.clear()
        words = ["rtlms", "experiment", *words, "--runs", count, "--seed", self.seed]
        provenance = {
            "command": shlex.join(map(str, words)),
            "versions": {name: version(name) for name in ("rtlms", "numpy")},
            "runs": count,
            "seed": self.seed,
        }
        save(outcome, folder, provenance)
        texts = [table.text() for table in outcome.tables if table.rows]
        print(printable("\n\n".join([*texts, f"Figures, CSV files and settings are in {folder}"])))
        if outcome.diverged:
            sys.stdout.flush()
            raise RtlmsError(
                f"Diverged, and so left out: {'; '.join(outcome.diverged)}.\nLower the step size."
            )


@app.command("jin")
@as_command
def jin(flags: RunFlags) -> None:
    """VP-GRZA on three systems, and the transient model (Jin and others, 2018)."""
    from rtlms.experiments.jin import run

    flags.conduct(["jin"], PAPER_RUNS, run)


@app.command("yu")
@as_command
def yu(
    flags: RunFlags,
    figure: Annotated[
        list[int] | None, option("N", "Only this figure, 3 to 6. May be repeated. [default: all]")
    ] = None,
) -> None:
    """GS-LMS on ten channels (Yu, Wei and Zheng, 2015)."""
    from rtlms.experiments.yu import FIGURES, run

    figures = figure or FIGURES
    words = ["yu", *(f"--figure={number}" for number in figures)]
    flags.conduct([*words], PAPER_RUNS, lambda runs: run(runs, figures))


@app.command("compare")
@as_command
def compare(
    path: Annotated[
        Path, Argument(help="The impulse response: audio, or text with one tap a line.")
    ],
    filter: Annotated[
        list[str] | None,
        option(
            "NAME[,KEY=VALUE...]",
            "An algorithm or FILE.py:CLASS, as in grza,rho=1e-6,group_size=8. May be repeated. "
            f"[default: {' '.join(DEFAULT_FILTERS)}]",
        ),
    ] = None,
    signal: Annotated[
        str, option("KIND", "white, coloured, speech, music or a mono file. [default: white]")
    ] = "white",
    snr_db: Annotated[float, option("DB", "The echo over the noise. [default: 30]")] = 30.0,
    seconds: Annotated[float, option("S", "The length of a run. [default: 10]")] = 10.0,
    then: Annotated[Path | None, option("FILE", "The path changes to this one.")] = None,
    change_s: Annotated[float | None, option("S", "When it changes. [default: halfway]")] = None,
    taps: Annotated[int | None, option("N", "The filters' length. [default: the path's]")] = None,
    samplerate: Annotated[
        int | None, option("HZ", f"[default: the path's, or {TEXT_SAMPLERATE} for text]")
    ] = None,
    flags: RunFlags = RunFlags(),
) -> None:
    """Any filters on your own path, signal and noise, on identical samples."""
    from rtlms.experiments import comparison
    from rtlms.experiments.inputs import named_filter, own_samplerate, read_channels

    rate = (own_samplerate(path) or TEXT_SAMPLERATE) if samplerate is None else samplerate
    Settings().check_stream(rate, 1, 1)
    longest = round(MAX_TAIL_MS * rate / 1000)
    paths = [read_channels(file, rate, longest) for file in (path, then) if file]
    if max(each.shape[1] for each in paths) > longest:
        raise UsageError(f"A path is longer than {MAX_TAIL_MS:g} ms.\nGive an impulse response.")
    paths = [comparison.checked(each, "path", 2) for each in paths]
    taps = max(each.shape[1] for each in paths) if taps is None else taps
    source: str | Floats = signal
    if signal not in comparison.SIGNALS:
        if not Path(signal).exists():
            raise UsageError(
                f"There is no signal or file {signal}.\n"
                f"Give {', '.join(comparison.SIGNALS)} or an audio file."
            )
        source, *others = read_channels(Path(signal), rate, comparison.MAX_SAMPLES)
        if others:
            raise UsageError(f"{signal} has {len(others) + 1} channels.\nGive a mono file.")
        signal = str(Path(signal).absolute())
    filters = {}
    for text in filter or DEFAULT_FILTERS:
        name, *keywords = re.split(r"\s*,\s*(?=\w+\s*=)", text.strip())
        parameters = dict(map(parse_parameter, keywords))
        filters[text] = named_filter(name, parameters, taps, rate, len(paths[0]))
    given = {
        "signal": signal,
        "snr-db": snr_db,
        "seconds": seconds,
        "taps": taps,
        "samplerate": rate,
    }
    given |= {"then": then and then.absolute(), "change-s": change_s}
    words = [f"--{name}={value}" for name, value in given.items() if value is not None]
    flags.conduct(
        ["compare", path.absolute(), *(f"--filter={text}" for text in filters), *words],
        OWN_RUNS,
        lambda runs: comparison.compare(
            filters,
            paths[0],
            signal=source,
            samplerate=rate,
            seconds=seconds,
            snr_db=snr_db,
            then=paths[1] if then else None,
            change_s=change_s,
            runs=runs,
        ),
    )
