"""From take to take: go on with the same path, start again with another, or wait."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from rtlms.alignment.timebase import Timebase, overlay, shifted
from rtlms.dsp.mdct import mdct
from rtlms.dsp.rows import inner
from rtlms.measurement.measured.fit import Fit
from rtlms.measurement.measured.grid import Grid
from rtlms.measurement.measured.noise import around
from rtlms.measurement.measured.posterior import Posterior
from rtlms.measurement.measured.sweeps import locate
from rtlms.measurement.measured.take import Start, Take
from rtlms.measurement.measured.timing import with_drift
from rtlms.measurement.steady_path import SHAPE_SHARE
from rtlms.tracking.interval import Estimate

#: A take counts from this long on.
LEAST_S = 0.5
#: Where tracking saw no change, a path must differ by this share. Rooms always wander a little.
UNSEEN_SHARE = 0.15
#: There is an echo if its energy is this many times the noise in one coefficient.
LEAST_ECHO = 200.0


@dataclass(frozen=True)
class Solution:
    """All microphones' paths after `frame`. They share a timebase, as they share a clock."""

    grid: Grid
    timebase: Timebase
    frame: int
    estimate: Estimate  # the filter then
    mics: tuple[Posterior | None, ...]
    lead: int  # the microphone that sets the timing
    swept: bool


def advanced(
    before: Solution | None, take: Take, make_way: Callable[[], object]
) -> Solution | None:
    """With one more take. `make_way` is called between two microphones."""
    tracked = None if take.swept else _tracked(take)
    if before:
        before = replace(before, timebase=before.timebase.moved(take.start, take.jump))
    if before and _fits_layout(before, take, tracked) and (posterior := before.mics[before.lead]):
        same = replace(take, grid=before.grid)
        fit = Fit(same, before.lead, posterior, before.timebase)
        if not _has_changed(fit, same):
            return _with_other_mics(fit, before.lead, before.mics, same, make_way) or before
    if not (start := locate(take) if take.swept else tracked):
        return before
    take, timebase, held = replace(take, grid=start.grid), start.timebase, take.held[start.lead]
    if take.swept or (held and held.estimate.drift_ppm is None and not timebase.slope):
        timebase = with_drift(take, timebase, start.lead)
    fit = Fit(take, start.lead, _seed(take, start.lead, timebase, tracked), timebase)
    return _with_other_mics(fit, start.lead, (None,) * len(take.held), take, make_way) or before


def _tracked(take: Take) -> Start | None:
    """Where the filter has the echo. Windows that touch become one, as they are one path."""
    if not (paths := [each for each in take.held if each]):
        return None
    lead = min(paths, key=lambda each: each.leak)
    estimate, taps = lead.estimate, take.grid.least_taps
    assert estimate.timebase is not None
    offsets = sorted(estimate.timebase.windows)
    windows, length = offsets, taps
    while touching := [
        b for a, b in pairwise(windows) if b - a <= Grid(lead.samplerate, length).taps
    ]:
        windows = [each for each in windows if each not in touching]
        length = max(each + taps - max(w for w in windows if w <= each) for each in offsets)
    ppm = take.estimate.drift_ppm or estimate.drift_ppm or 0.0
    timebase = estimate.timebase.moved(estimate.frame, slope=ppm / 1e6)
    return Start(Grid(lead.samplerate, length), timebase._replace(windows=tuple(windows)), lead.mic)


def _fits_layout(before: Solution, take: Take, tracked: Start | None) -> bool:
    shapes = [each.weights.shape[2] for each in (before.estimate, take.estimate)]
    posterior, windows = before.mics[before.lead], before.timebase.windows
    same = posterior is not None and len(posterior.mean) == len(take.played(0, 0)) * len(windows)
    moved = tracked and (tracked.grid, tracked.timebase.windows) != (before.grid, windows)
    return same and shapes[0] == shapes[1] and not moved


def _has_changed(fit: Fit, take: Take) -> bool:
    return fit.change() > (SHAPE_SHARE if take.suspect else UNSEEN_SHARE)


def _seed(take: Take, m: int, timebase: Timebase, tracked: Start | None = None) -> Posterior:
    """A penalty that is the same for all groups, and the filter's path if that set the timebase."""
    grid, reference = take.grid, take.played(take.start, take.stop)
    gain = float(take.heard(m)[0].var()) / (float(reference.var(axis=1).sum()) + 1e-30) + 1e-30
    shape = len(timebase.windows) * len(reference), grid.taps // grid.group, grid.group
    variance, held = np.full(shape, gain / grid.taps), take.held[m]
    if not (tracked and held and held.estimate.timebase):
        return Posterior(np.zeros_like(variance), variance, variance)
    offsets = held.estimate.timebase.windows
    path, first = overlay(
        list(zip(np.split(held.estimate.weights[m], len(offsets)), offsets, strict=True))
    )
    path = path.reshape(len(reference), -1, path.shape[1]).sum(axis=1)
    parts = [shifted(path, window - first, grid.taps) for window in timebase.windows]
    mean = mdct(np.concatenate(parts, dtype=float), grid.group)
    return Posterior(mean, variance, np.minimum(held.leak * around(mean**2, 2, 2), variance))


def _with_other_mics(
    lead_fit: Fit,
    lead: int,
    before: tuple[Posterior | None, ...],
    take: Take,
    make_way: Callable[[], object],
) -> Solution | None:
    if not (first := _finished(lead_fit)):
        return None
    mics, timebase, regressors = list(before), lead_fit.timebase, lead_fit.regressors
    for m, posterior in enumerate(before):
        if m == lead:
            mics[m] = first
            continue
        make_way()
        fit = posterior and Fit(take, m, posterior, timebase, regressors)
        if not fit or _has_changed(fit, take):
            fresh = take.swept or take.held[m]
            fit = Fit(take, m, _seed(take, m, timebase), timebase, regressors) if fresh else None
        mics[m] = (fit and _finished(fit)) or posterior
    return Solution(take.grid, timebase, take.stop, take.estimate, tuple(mics), lead, take.swept)


def _finished(fit: Fit) -> Posterior | None:
    if fit.usable_s < LEAST_S:
        return None
    fit.converge()
    posterior = fit.posterior()
    assert posterior.evidence is not None
    return posterior if inner(posterior.mean, posterior.evidence.target) > LEAST_ECHO else None
