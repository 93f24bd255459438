"""The experiments of Yu, Wei and Zheng (2015): ten channels that share their active taps."""

from collections.abc import Collection, Mapping
from functools import partial

import numpy as np

from rtlms.dsp.decibels import decibels
from rtlms.errors import UsageError
from rtlms.experiments.outcome import Line, Outcome, Panel, Table
from rtlms.experiments.simulation import Curves, Runs, Stage, Study, simulate, stages
from rtlms.filters import GSLMS, LMS, OLBI, RZA, ZA, AdaptiveFilter

FIGURES = (3, 4, 5, 6)
CHANNELS, SNR_DB, LAM, MU = 10, 15.0, 0.5, 1.4
TAPS, ACTIVE, DELTA = 500, 80, 8e-4  # figures 3 to 5
SHORT_TAPS, SHORT_DELTA = 100, 8e-3  # figure 6

# The paper leaves these open.
FRAMES, SHORT_FRAMES = 40_000, 10_000
THRESHOLDS = np.arange(11) / 5
SPARSITIES = np.arange(10, 101, 10)
#: ZA and RZA get the best of these at each sparsity.
RHOS, EPS = (1e-4, 3e-4, 1e-3, 3e-3), 0.1
#: The steady state is the mean over this last part of a run.
SETTLED = 0.05

Results = Mapping[str, Mapping[str, Curves]]


def _draw(taps: int, active: int, frames: int, rng: np.random.Generator) -> list[Stage]:
    path = np.zeros((CHANNELS, taps))
    path[:, rng.choice(taps, active, replace=False)] = rng.normal(size=(CHANNELS, active))
    return stages(rng.normal(size=frames), [path], [0], rng, snr_db=SNR_DB)


def study(
    filters: Mapping[str, AdaptiveFilter], active: int = ACTIVE, frames: int = FRAMES
) -> Study:
    """Filters of one length on random paths with `active` rows."""
    (taps,) = {each.taps for each in filters.values()}
    about = {"channels": CHANNELS, "active_taps": active, "frames": frames, "snr_db": SNR_DB}
    return Study(partial(_draw, taps, active, frames), filters, frames // 200, about)


def _gs_label(mu: float) -> str:
    return f"GS-LMS, mu {mu:g}"


def _studies(figures: Collection[int]) -> dict[str, Study]:
    studies = {}
    if 3 in figures:
        # With `mu` 0, GS-LMS is OLBI, which is quicker.
        studies["lam"] = study({f"{t:g}": OLBI(TAPS, DELTA, t) for t in THRESHOLDS})
        studies["mu"] = study({f"{t:g}": GSLMS(TAPS, DELTA, 0, t) for t in THRESHOLDS})
    rivals: dict[str, AdaptiveFilter] = {}
    if 5 in figures:
        rivals = {"LMS": LMS(TAPS, DELTA), "OLBI": OLBI(TAPS, DELTA, LAM)}
        rivals[_gs_label(MU)] = GSLMS(TAPS, DELTA, LAM, MU)
    if 4 in figures:
        rivals |= {_gs_label(mu): GSLMS(TAPS, DELTA, LAM, mu) for mu in (0.6, MU, 2)}
    if rivals:
        studies["convergence"] = study(rivals)
    if 6 in figures:
        short = SHORT_TAPS, SHORT_DELTA
        filters = {
            "LMS": LMS(*short),
            **{f"ZA {rho:g}": ZA(*short, rho) for rho in RHOS},
            **{f"RZA {rho:g}": RZA(*short, rho, EPS) for rho in RHOS},
            "OLBI": OLBI(*short, LAM),
            "GS-LMS": GSLMS(*short, LAM, MU),
        }
        studies |= {f"{k} active": study(filters, k, SHORT_FRAMES) for k in SPARSITIES.tolist()}
    return studies


def run(runs: Runs, figures: Collection[int] = FIGURES) -> Outcome:
    """The paper's figures 3 to 6, or some of them."""
    if unknown := set(figures) - set(FIGURES):
        raise UsageError(f"The paper has no experiment in figure {min(unknown)}.\nGive 3 to 6.")
    studies = _studies(figures)
    results = dict(zip(studies, simulate(list(studies.values()), runs), strict=True))
    outcome = Outcome(settings={name: each.describe() for name, each in studies.items()})
    if 3 in figures:
        _add_thresholds(outcome, results)
    if 4 in figures:
        _add_convergence(outcome, 4, [_gs_label(mu) for mu in (0.6, MU, 2)], results)
    if 5 in figures:
        _add_convergence(outcome, 5, ["LMS", "OLBI", _gs_label(MU)], results)
    if 6 in figures:
        _add_sparsities(outcome, results)
    return outcome


def settled(curves: Curves) -> tuple[float, float]:
    """The steady state's MSD in dB, and its support."""
    end = curves.between((1 - SETTLED) * curves.frames[-1])
    return decibels(end.msd.mean()), float(end.support.mean())


def _msd_and_support(x: str, msd: list[Line], support: list[Line]) -> list[Panel]:
    truth = Line("true support", msd[0].x[[0, -1]], np.full(2, float(ACTIVE)), theory=True)
    return [Panel("(a)", x, "msd_db", msd), Panel("(b)", x, "support", [*support, truth])]


def _add_thresholds(outcome: Outcome, results: Results) -> None:
    msd, support = [], []
    rows: dict[str, list[float]] = {}
    for name, label, kind in ("mu", "mu, with lam 0", "GS-LMS"), ("lam", "lam, with mu 0", "OLBI"):
        levels, counts = np.transpose([settled(each) for each in results[name].values()])
        msd.append(Line(label, THRESHOLDS, levels, filter=kind))
        support.append(Line(label, THRESHOLDS, counts, filter=kind))
        rows |= {f"{name}: MSD, dB": levels.tolist(), f"{name}: support": counts.tolist()}
    outcome.figures["yu-3"] = _msd_and_support("threshold", msd, support)
    title = "Figure 3: the steady state against one threshold, with the other at 0"
    outcome.tables.append(Table(title, [*results["mu"]], rows))


def _add_convergence(outcome: Outcome, figure: int, labels: list[str], results: Results) -> None:
    curves = {label: results["convergence"][label] for label in labels}
    outcome.figures[f"yu-{figure}"] = _msd_and_support(
        "frame",
        [Line(label, each.frames, decibels(each.msd)) for label, each in curves.items()],
        [Line(label, each.frames, each.support) for label, each in curves.items()],
    )
    rows = {
        label: [*settled(each), *(each.frames_until(level) for level in (15, 10, 3))]
        for label, each in curves.items()
    }
    columns = "MSD, dB", "support", "to 15 dB", "to 10 dB", "to 3 dB"
    title = f"Figure {figure}: the steady state, and samples to reach an MSD"
    outcome.tables.append(Table(title, columns, rows))


def _add_sparsities(outcome: Outcome, results: Results) -> None:
    rows = {
        name: [
            min(
                settled(c)[0]
                for label, c in results[f"{k} active"].items()
                if label.split()[0] == name
            )
            for k in SPARSITIES
        ]
        for name in ("LMS", "OLBI", "GS-LMS", "ZA", "RZA")
    }
    lines = [Line(name, SPARSITIES.astype(float), np.array(row)) for name, row in rows.items()]
    outcome.figures["yu-6"] = [Panel("Steady state", "active_taps", "msd_db", lines)]
    title = "Figure 6: the steady MSD in dB against the active taps of 100"
    outcome.tables.append(Table(title, [str(k) for k in SPARSITIES], rows))
