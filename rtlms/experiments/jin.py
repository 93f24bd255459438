"""The experiments of Jin, Chen, Richard and Chen (2018): three systems of 35 taps in turn."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.experiments.model import predict_msd
from rtlms.experiments.outcome import Line, Outcome, Panel, Table
from rtlms.experiments.simulation import Curves, Runs, Stage, Study, simulate, stages
from rtlms.filters import GRZA, GZA, LMS, VPGRZA, VPGZA, AdaptiveFilter, RoomVPGRZA
from rtlms.filters.published import recursion
from rtlms.sources.simulated.paper import (
    GROUP_SIZE,
    INPUT_VARS,
    MIXTURE_OFFSET,
    MIXTURE_VAR,
    NOISE_VAR,
    POLE,
    SYSTEMS,
    TAPS,
    coloured,
)

EPS, FRAMES = 0.1, 8000
# The paper leaves these open.
MU, RHO = 0.01, 1e-4
#: A system's result is the mean over this many samples at its end.
SETTLED = 500
#: The speed of convergence is the time to this MSD, which every filter reaches.
FAST_DB = -15.0
EVERY = 50

_ENDS = FRAMES * np.arange(1, len(SYSTEMS) + 1)
_BOUND = "least squares told the support"


class StepOnly(VPGZA):
    """The variable step with no attraction, which shows what `rho` adds and what it costs."""

    _sweep = recursion.PLAIN


def _draw(kind: str, rng: np.random.Generator) -> list[Stage]:
    frames = TAPS + _ENDS[-1]  # the first regressor is already full, as the model assumes
    reference = rng.normal(size=frames) if kind == "white" else coloured(rng, frames)
    paths = [path[None] for path in SYSTEMS.values()]
    return stages(reference, paths, (TAPS + _ENDS - FRAMES).tolist(), rng, noise_var=NOISE_VAR)


def study(kind: str) -> Study:
    """The comparison with `white` or `coloured` input."""
    variable = TAPS, GROUP_SIZE, MU, NOISE_VAR, INPUT_VARS[kind]
    filters: dict[str, AdaptiveFilter] = {
        "LMS": LMS(TAPS, MU),
        "GZA": GZA(TAPS, GROUP_SIZE, MU, RHO),
        "GRZA": GRZA(TAPS, GROUP_SIZE, MU, RHO, EPS),
        "VP-GZA": VPGZA(*variable),
        "VP-GRZA": VPGRZA(*variable, EPS),
        "VP, rho = 0": StepOnly(*variable),
        "Room VP-GRZA": RoomVPGRZA(TAPS, GROUP_SIZE),
    }
    about = {
        "systems": {name: path.tolist() for name, path in SYSTEMS.items()},
        "frames_each": FRAMES,
        "noise_var": NOISE_VAR,
        "input_var": INPUT_VARS[kind],
    }
    if kind == "coloured":
        about |= {"pole": POLE, "a": MIXTURE_OFFSET, "sigma_v_squared": MIXTURE_VAR}
    return Study(partial(_draw, kind), filters, EVERY, about)


def run(runs: Runs) -> Outcome:
    """The learning curves, the course of the parameters, and the model beside the simulation."""
    studies = {kind: study(kind) for kind in INPUT_VARS}
    results = dict(zip(studies, simulate(list(studies.values()), runs), strict=True))
    outcome = Outcome(settings={kind: each.describe() for kind, each in studies.items()})
    learning, parameters = [], []
    for kind, curves in results.items():
        title = f"{kind.capitalize()} input"
        lines = [Line(label, each.frames, decibels(each.msd)) for label, each in curves.items()]
        rows: dict[str, Sequence[float | None]]
        rows = {label: settled(each.frames, each.msd) for label, each in curves.items()}
        if kind == "white":
            active = np.count_nonzero(list(SYSTEMS.values()), axis=1)
            rows[_BOUND] = decibels(NOISE_VAR * active / FRAMES).tolist()
        learning.append(Panel(title, "frame", "msd_db", lines))
        outcome.tables.append(
            Table(f"{title}: MSD in dB over each system's last {SETTLED} samples", [*SYSTEMS], rows)
        )
        rows = {label: _samples_until(each) for label, each in curves.items()}
        outcome.tables.append(Table(f"{title}: samples to reach {FAST_DB:g} dB", [*SYSTEMS], rows))
        variable = [(label, curves[label]) for label in ("VP-GZA", "VP-GRZA")]
        parameters += [
            Panel(title, "frame", "mu", [Line(n, c.frames, c.mu) for n, c in variable]),
            Panel(title, "frame", "lambda", [Line(n, c.frames, c.rho / c.mu) for n, c in variable]),
        ]
    outcome.figures = {"jin-msd": learning, "jin-parameters": parameters}
    _add_model(outcome, results["white"])
    return outcome


def settled(frames: Floats, msd: Floats) -> list[float]:
    """The MSD in dB at the end of each system."""
    return [decibels(msd[(frames > end - SETTLED) & (frames <= end)].mean()) for end in _ENDS]


def _samples_until(curves: Curves) -> list[float | None]:
    starts = range(0, _ENDS[-1], FRAMES)
    return [curves.between(at, at + FRAMES).frames_until(FAST_DB, at) for at in starts]


def _add_model(outcome: Outcome, white: dict[str, Curves]) -> None:
    panels, rows = [], {}
    common = partial(predict_msd, list(SYSTEMS.values()), FRAMES, mu=MU, noise_var=NOISE_VAR)
    for label, rho, eps in ("LMS", 0.0, None), ("GZA", RHO, None), ("GRZA", RHO, EPS):
        frames, simulated = white[label].frames, white[label].msd
        model = common(rho=rho, group_size=GROUP_SIZE, eps=eps)[frames.astype(int) - 1]
        lines = [
            Line(label, frames, decibels(simulated)),
            Line("model", frames, decibels(model), theory=True),
        ]
        panels.append(Panel(label, "frame", "msd_db", lines))
        gap = decibels(model / simulated)
        ends = np.subtract(settled(frames, model), settled(frames, simulated))
        rows[label] = [*ends, np.sqrt(np.mean(gap**2)), gap[np.argmax(np.abs(gap))]]
    outcome.figures["jin-model"] = panels
    title = "White input: the transient model less the simulation, in dB"
    outcome.tables.append(Table(title, [*SYSTEMS, "whole curve, RMS", "worst point"], rows))
