"""The user's own comparison: any filters on their path, signal and noise, on identical samples."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.errors import UsageError
from rtlms.experiments.outcome import Line, Outcome, Panel, Table
from rtlms.experiments.simulation import Curves, Runs, Stage, Study, simulate, stages
from rtlms.filters.base import AdaptiveFilter
from rtlms.settings import MAX_MICS, MAX_SAMPLERATE, MIN_SAMPLERATE
from rtlms.sources.simulated import synthetic
from rtlms.sources.simulated.paper import coloured

SIGNALS = ("white", "coloured", "speech", "music")
#: Filters are fed, and their curves noted, in blocks as long as the identifier's.
BLOCK_S = 0.025
#: Samples of all microphones in one run. Each process then holds up to about 3 GB.
MAX_SAMPLES = 50_000_000
#: Echo reduction is drawn over this many blocks, since speech leaves single ones empty.
_SMOOTHING_BLOCKS = 10


def compare(
    filters: Mapping[str, AdaptiveFilter],
    path: ArrayLike,
    *,
    signal: str | ArrayLike = "white",
    samplerate: int = 16_000,
    seconds: float = 10.0,
    snr_db: float = 30.0,
    then: ArrayLike | None = None,
    change_s: float | None = None,
    runs: Runs = Runs(10),  # noqa: B008 (it is frozen)
) -> Outcome:
    """Run copies of `filters` on the echo of a signal, with white noise `snr_db` below it.

    `path` is (taps,) or (mics, taps), and becomes `then` at `change_s`, by default halfway.
    `signal` is one of `SIGNALS`, drawn anew for each run, or samples, which repeat to fill it.
    """
    paths = [checked(each, "path", 2) for each in (path, then) if each is not None]
    if isinstance(signal, str) and signal not in SIGNALS:
        raise UsageError(f"There is no signal {signal!r}.\nChoose from {', '.join(SIGNALS)}.")
    source = signal if isinstance(signal, str) else checked(signal, "signal", 1)
    if change_s is not None and then is None:
        raise UsageError("There is a time for a change, but no second path.\nGive it with --then.")
    change_s = seconds / 2 if change_s is None else change_s
    _check_scene([len(each) for each in paths], samplerate, seconds, change_s, snr_db)
    frames, starts = round(seconds * samplerate), [0, round(change_s * samplerate)][: len(paths)]
    about = {"samplerate": samplerate, "frames": frames, "starts": starts, "snr_db": snr_db}
    if not isinstance(source, str):
        source = checked(source[:frames], "signal", 1)
    draw = partial(_draw, source, samplerate, frames, paths, starts, snr_db)
    study = Study(draw, filters, round(BLOCK_S * samplerate), about)
    (curves,) = simulate([study], runs)

    misalignment, reduction = [], []
    for label, each in curves.items():
        time_s = each.frames / samplerate
        misalignment.append(Line(label, time_s, decibels(each.msd / each.path_energy)))
        firsts = np.arange(0, len(time_s), _SMOOTHING_BLOCKS)
        echo, left = np.add.reduceat([each.echo, each.echo_left], firsts, axis=1)
        heard = echo > 1e-6 * echo.mean()
        ends_s = np.maximum.reduceat(time_s, firsts)
        reduction.append(Line(label, ends_s[heard], (decibels(echo) - decibels(left))[heard]))
    panels = [
        Panel("Distance from the true path", "time_s", "misalignment_db", misalignment),
        Panel("Echo removed", "time_s", "echo_reduction_db", reduction),
    ]
    spans = zip(starts, [*starts[1:], frames], strict=True)
    return Outcome(
        {"compare": panels},
        [_table(curves, start, end, samplerate) for start, end in spans],
        study.describe(),
        [label for label in filters if label not in curves],
    )


def checked(values: ArrayLike, name: str, dimensions: int) -> Floats:
    """A path or a signal as float64, unless there is nothing to learn from it."""
    array = np.array(values, float, ndmin=dimensions)
    if array.ndim > dimensions:
        raise UsageError(f"The {name} is {array.shape}.\nGive it at most {dimensions} axes.")
    if not np.isfinite(array).all() or not array.any():
        raise UsageError(f"The {name} is silent or not finite.\nGive another.")
    return array


def _check_scene(
    mics: list[int], samplerate: int, seconds: float, change_s: float, snr_db: float
) -> None:
    if len(set(mics)) > 1 or mics[0] > MAX_MICS:
        raise UsageError(
            f"The paths have {' and '.join(map(str, mics))} channels.\n"
            f"Give each the same number, at most {MAX_MICS}."
        )
    if not MIN_SAMPLERATE <= samplerate <= MAX_SAMPLERATE:
        raise UsageError(
            f"The rate is {samplerate} Hz.\nGive {MIN_SAMPLERATE} to {MAX_SAMPLERATE} Hz."
        )
    longest = MAX_SAMPLES / (samplerate * mics[0])
    if not 2 * BLOCK_S <= seconds <= longest:
        raise UsageError(
            f"A run of {seconds:g} s is out of range.\nGive {2 * BLOCK_S:g} to {longest:.0f} s."
        )
    if not BLOCK_S <= change_s <= seconds - BLOCK_S:
        raise UsageError(
            f"A change at {change_s:g} s lies outside the run.\nGive a time within {seconds:g} s."
        )
    if not -100 <= snr_db <= 200:
        raise UsageError(f"The noise is {snr_db:g} dB below the echo.\nGive -100 to 200 dB.")


def _draw(
    signal: str | Floats,
    samplerate: int,
    frames: int,
    paths: list[Floats],
    starts: list[int],
    snr_db: float,
    rng: np.random.Generator,
) -> list[Stage]:
    if not isinstance(signal, str):
        reference = signal
    elif signal in ("white", "coloured"):
        reference = rng.normal(size=frames) if signal == "white" else coloured(rng, frames)
    else:
        make = synthetic.speech if signal == "speech" else synthetic.music
        reference = make(samplerate, frames / samplerate, seed=int(rng.integers(2**31)))
    return stages(np.resize(reference, frames), paths, starts, rng, snr_db=snr_db)


def _table(curves: Mapping[str, Curves], start: int, end: int, samplerate: int) -> Table:
    rows = {}
    for label, each in curves.items():
        whole, late = each.between(start, end), each.between(end - (end - start) / 4, end)
        rows[label] = [
            decibels(whole.msd[-1] / whole.path_energy[-1]),
            *(
                decibels(part.echo.sum()) - decibels(part.echo_left.sum())
                if part.echo.sum() > 1e-6 * each.echo.mean()
                else None
                for part in (whole, late)
            ),
        ]
    title = f"From {start / samplerate:g} to {end / samplerate:g} s, in dB"
    return Table(title, ["misalignment at the end", "echo reduction", "in the last quarter"], rows)
