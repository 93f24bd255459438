"""A solution as a snapshot gives it: the path, and its error by frequency and by time."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.fft import irfft, rfft

from rtlms.analysis.known import band_means
from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.dsp.mdct import imdct
from rtlms.measurement.measured.information import TINY, Information
from rtlms.measurement.measured.noise import around
from rtlms.measurement.measured.posterior import Posterior
from rtlms.measurement.measured.solution import Solution
from rtlms.measurement.measured.weighting import spoiled_share
from rtlms.measurement.steady_path import STEADY, HeldPath
from rtlms.snapshot import ERROR_CELL_S, OCTAVES_HZ, Measured

#: A frequency is unknown if the data decide less than this share of its response.
#: Yet it is known to be faint if even an unshrunk fit would err by under that share of the rest.
LEAST_KNOWN, FAINT_SHARE = 0.5, 0.01
#: A variance that the data decide less than this share of is a bound, and the path lies far below.
DETECTABLE = 0.25
#: Loudspeakers pass nothing below this, but the lowest group reaches from 0 Hz to above it.
INFRASOUND_HZ = 20.0


@dataclass(frozen=True)
class MeasuredPath:
    """One microphone's."""

    held: HeldPath
    response_error: Floats  # (bins,)
    #: (references, octaves, cells), from the path's first tap on.
    octave_error: Floats
    basis: Measured


def measured_paths(solution: Solution | None, bins: int) -> dict[int, MeasuredPath]:
    mics = enumerate(solution.mics if solution else ())
    return {m: _read(solution, m, each, bins) for m, each in mics if solution and each}


def _read(solution: Solution, m: int, posterior: Posterior, bins: int) -> MeasuredPath:
    grid, timebase, evidence = solution.grid, solution.timebase, posterior.evidence
    assert evidence is not None
    error, by_band, known = _error(posterior, evidence.information, bins - 1)
    spectra, edges = rfft(imdct(posterior.mean), 2 * grid.taps), np.linspace(0, 1, bins)
    powers = np.array([band_means(np.abs(each) ** 2, edges[:-1], edges[1:]) for each in spectra])
    # The penalty lets infrasound's noise through. Wiener's gain takes it out, unless it is real.
    low = edges[:-1] * grid.samplerate / 2 < INFRASOUND_HZ
    gains = np.where(low, np.maximum(1 - by_band / (powers + TINY), 0), 1)
    places = np.linspace(0, 1, spectra.shape[1])
    path = irfft(spectra * [np.interp(places, edges[:-1] + edges[1] / 2, each) for each in gains])
    known[0] *= gains
    shares = spoiled_share(evidence.exposure)
    spoiled = powers * np.interp(edges[:-1] + edges[1] / 2, np.linspace(0, 1, len(shares)), shares)
    by_band, error = by_band + spoiled, error + spoiled[:, None] / error.shape[1]
    weights = np.zeros((m + 1, len(path), grid.least_taps), np.float32)
    weights[m] = path[:, : grid.least_taps]
    drift_ppm = timebase.slope * 1e6 if timebase.slope else None
    estimate = replace(
        solution.estimate,
        frame=solution.frame,
        weights=weights,
        timebase=timebase,
        drift_ppm=drift_ppm,
    )
    seconds, mic, residual = evidence.totals.tolist()
    leak, by_window = residual / mic if mic else 1.0, (len(timebase.windows), -1, bins - 1)
    decided, prior = (each.reshape(by_window).sum(axis=0) for each in known)
    typical = (decided**2).sum() / (decided.sum() + TINY)
    noise = (grid.taps / evidence.information.levels_in(bins - 1)).mean(axis=0)
    faint = noise.reshape(by_window).sum(axis=0) < FAINT_SHARE * typical
    response, power = (each.reshape(by_window).sum(axis=0) for each in (by_band, powers))
    measured = (decided > LEAST_KNOWN * prior) & (around(power, 1, 2) > response)
    response = np.where(measured | faint, response, np.inf)
    edges = np.pad(response.mean(axis=0), 1, "edge")
    return MeasuredPath(
        held=HeldPath(estimate, m, grid.samplerate, STEADY, leak, np.zeros(0)),
        response_error=(edges[:-1] + edges[1:]) / 2,
        octave_error=_by_octave(error / (bins - 1), solution),
        basis=Measured(
            seconds=round(seconds, 1),
            explained_db=-decibels(leak) if mic and solution.swept else None,
            swept=solution.swept,
            distortion=evidence.harmonics.distortion(grid.samplerate) if evidence.harmonics else (),
        ),
    )


def _error(posterior: Posterior, information: Information, bands: int) -> tuple[Floats, ...]:
    """Each group's posterior variance v / (1 + v I) in equal bands: (references, groups, bands).

    Then the squared error of the response, (references, bands); and in two such arrays, how much of
    the variance the data decide and how much there is.
    """
    group = information.grid.group
    nearest = ((np.arange(bands) + 0.5) * group / bands).astype(int)
    variance, seen = (
        each[..., nearest]
        for each in (posterior.variance * group, posterior.variance * information.by_lag)
    )
    levels = information.levels_in(bands)
    left = np.mean(1 / (1 + seen * levels[:, :, None]), axis=0)
    known, error = 1 - left, variance * left
    detected = error * known**2 / (known**2 + DETECTABLE**2 * left)
    return error, detected.sum(axis=1), np.stack((variance * known, variance)).sum(axis=2)


def _by_octave(error: Floats, solution: Solution) -> Floats:
    """From the energy in (windows x references, groups, equal bands)."""
    grid, windows = solution.grid, np.array(solution.timebase.windows)
    edges = np.linspace(0, grid.samplerate / 2, error.shape[2] + 1)
    low, high = (
        np.clip(edges[:, None], *np.outer((0.5**0.5, 2**0.5), OCTAVES_HZ))[part]
        for part in (slice(-1), slice(1, None))
    )
    octaves = (error @ ((high - low) / edges[1])).swapaxes(1, 2)
    step, starts = ERROR_CELL_S * grid.samplerate, windows - windows.min()
    cells = np.arange(np.ceil((starts.max() + grid.least_taps) / step) + 1) * step
    total = np.zeros((len(error) // len(windows), len(OCTAVES_HZ), len(cells) - 1), np.float32)
    for start, part in zip(starts, np.split(octaves, len(windows)), strict=True):
        groups = start + grid.group * np.arange(part.shape[2] + 1)
        for row, values in zip(
            total.reshape(-1, total.shape[2]), part.reshape(-1, part.shape[2]), strict=True
        ):
            row += np.diff(np.interp(cells, groups, np.concatenate(([0], np.cumsum(values)))))
    return total
