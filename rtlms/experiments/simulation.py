"""Seeded Monte Carlo runs of several filters on identical samples, spread over the cores."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

import numpy as np
from joblib import Parallel, cpu_count, delayed

from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.errors import UsageError
from rtlms.filters.base import AdaptiveFilter, DivergenceError, check_count
from rtlms.sources.simulated.synthetic import convolve

#: A thousand times as many as the papers average.
MAX_RUNS = 100_000
#: Enough frames for a filter to reach all of its kernels.
_WARM_UP = 2048


@dataclass(frozen=True)
class Stage:
    """A stretch of one run in which the path stands still."""

    path: Floats  # (mics, taps)
    reference: Floats  # (frames,)
    echo: Floats  # (frames, mics), as is the noise
    noise: Floats
    #: The reference before a run's first stage, which only fills the filters' delay lines.
    lead_in: Floats


def stages(
    reference: Floats,
    paths: Sequence[Floats],
    starts: Sequence[int],
    rng: np.random.Generator,
    *,
    noise_var: float = 0.0,
    snr_db: float = np.inf,
) -> list[Stage]:
    """Play a reference through each path from its start on, and add steady white noise.

    The noise has `noise_var`, or lies `snr_db` below each microphone's echo over the whole run.
    """
    spans = list(zip(starts, [*starts[1:], len(reference)], strict=True))
    echoes = [convolve(reference[:end], p)[at:] for p, (at, end) in zip(paths, spans, strict=True)]
    power = np.square(np.concatenate(echoes), dtype=float).mean(axis=0)
    deviation = np.sqrt(noise_var + power * 10 ** (-snr_db / 10), dtype=np.float32)
    reference, drawn = reference.astype(np.float32), list[Stage]()
    for path, (at, end), echo in zip(paths, spans, echoes, strict=True):
        noise = deviation * rng.standard_normal(echo.shape, np.float32)
        drawn.append(Stage(path, reference[at:end], echo, noise, reference[: 0 if drawn else at]))
    return drawn


@dataclass(frozen=True)
class Study:
    """Filters to compare, and how to draw a run for them. Each run gets fresh copies of them."""

    draw: Callable[[np.random.Generator], list[Stage]]
    filters: Mapping[str, AdaptiveFilter]
    every: int  # frames between the points of a curve
    #: What a reader needs to know about the runs, for `settings.json`.
    about: Mapping[str, object] = field(default_factory=dict)

    def describe(self) -> dict[str, object]:
        return {**self.about, "filters": {name: repr(each) for name, each in self.filters.items()}}


@dataclass(frozen=True)
class Curves:
    """One filter's course, as the mean over the runs. Powers are summed over the microphones."""

    frames: Floats
    msd: Floats
    path_energy: Floats
    echo: Floats  # the echo's energy since the last point
    echo_left: Floats  # and that of the error less the noise
    mu: Floats  # these three are the mean over the microphones
    rho: Floats
    support: Floats

    def between(self, start: float, end: float = np.inf) -> "Curves":
        """The points after frame `start`, up to and with `end`."""
        chosen = (self.frames > start) & (self.frames <= end)
        return Curves(*(values[chosen] for values in vars(self).values()))

    def frames_until(self, msd_db: float, start: int = 0) -> int | None:
        """How long after frame `start` the first point at or below an MSD comes, if one does."""
        reached = self.frames[decibels(self.msd) <= msd_db]
        return round(reached[0]) - start if reached.size else None


@dataclass(frozen=True)
class Runs:
    """How often to run, from which seed, and on how many processes. `jobs` changes no result."""

    count: int = 100
    seed: int = 0
    jobs: int | None = None  # at most one for each core, which is what None takes
    progress: Callable[[float], object] | None = None  # is told the share that is done

    def __post_init__(self) -> None:
        if check_count("The number of runs", self.count) > MAX_RUNS:
            raise UsageError(
                f"{self.count:,} runs are past the limit of {MAX_RUNS:,}.\n"
                "Give fewer, or average several experiments with different seeds."
            )
        if self.jobs is not None:
            check_count("The number of jobs", self.jobs)
        if self.seed < 0:
            raise UsageError(f"The seed is {self.seed}.\nGive 0 or more.")


def simulate(studies: Sequence[Study], runs: Runs) -> list[dict[str, Curves]]:
    """Each study's curves by label. A filter that diverges in any run is left out."""
    for study in studies:
        for adaptive in study.filters.values():  # compile here, not in each process
            mics = adaptive.weights.size // adaptive.taps
            with suppress(DivergenceError):  # it will in the runs too, and be left out there
                copy.deepcopy(adaptive).trace(
                    np.zeros(_WARM_UP), np.zeros((_WARM_UP, mics)), every=_WARM_UP
                )
    tasks = [(index, run) for run in range(runs.count) for index in range(len(studies))]
    processes = min(runs.jobs or cpu_count(), cpu_count())
    results = Parallel(processes, return_as="generator", max_nbytes=None)(
        delayed(_run)(studies[index], np.random.default_rng([runs.seed, run]))
        for index, run in tasks
    )
    sums: list[dict[str, Floats]] = [{} for _ in studies]
    with warnings.catch_warnings(), closing(results):
        warnings.filterwarnings("ignore", r"\d+ tasks ")  # joblib's note on those that Ctrl-C drops
        for done, ((index, run), result) in enumerate(zip(tasks, results, strict=True), 1):
            if run:
                result = {k: rows + result[k] for k, rows in sums[index].items() if k in result}
            sums[index] = result
            if runs.progress:
                runs.progress(done / len(tasks))
    return [{label: Curves(*rows / runs.count) for label, rows in each.items()} for each in sums]


def _run(study: Study, rng: np.random.Generator) -> dict[str, Floats]:
    drawn, result = study.draw(rng), {}
    for label, fresh in study.filters.items():
        adaptive = copy.deepcopy(fresh)
        try:
            parts = [_follow(adaptive, stage, study.every) for stage in drawn]
        except DivergenceError:
            continue
        result[label] = np.hstack(parts)
        np.cumsum(result[label][0], out=result[label][0])
    return result


def _follow(adaptive: AdaptiveFilter, stage: Stage, every: int) -> Floats:
    """The rows of `Curves` for one stage, with the frames since the last point in the first."""
    if len(stage.lead_in):
        adaptive.freeze()
        adaptive.process(stage.lead_in, np.zeros((len(stage.lead_in), len(stage.path))))
        adaptive.freeze(False)
    trace = adaptive.trace(stage.reference, stage.echo + stage.noise, stage.path, every)
    assert trace.msd is not None
    starts = np.r_[0, trace.frames[:-1]]
    energies = [
        np.add.reduceat(np.einsum("nm,nm->n", signal, signal), starts, dtype=float)
        for signal in (stage.echo, trace.error - stage.noise)
    ]
    path_energy = np.full(len(starts), np.square(stage.path, dtype=float).sum())
    means = [values.mean(axis=1) for values in (trace.mu, trace.rho, trace.support)]
    return np.array([trace.frames - starts, trace.msd.sum(axis=1), path_energy, *energies, *means])
