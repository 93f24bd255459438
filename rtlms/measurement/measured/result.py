"""A solution as a snapshot gives it: each path, its error and what it rests on."""

from dataclasses import dataclass

import numpy as np

from rtlms.analysis.known import band_means
from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.dsp.fft import irfft, rfft
from rtlms.dsp.mdct import imdct
from rtlms.measurement.measured.information import TINY
from rtlms.measurement.measured.posterior import Posterior
from rtlms.measurement.measured.solution import Solution
from rtlms.measurement.measured.stated_error import StatedError
from rtlms.measurement.steady_path import STEADY, HeldPath
from rtlms.snapshot import Measured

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
    spectra, edges = rfft(imdct(posterior.mean), 2 * grid.taps), np.linspace(0, 1, bins)
    power = np.array([band_means(np.abs(each) ** 2, edges[:-1], edges[1:]) for each in spectra])
    error = StatedError(posterior, evidence, power)

    # The penalty lets infrasound's noise through. Wiener's gain takes it out, unless it is real.
    centres, places = edges[:-1] + edges[1] / 2, np.linspace(0, 1, spectra.shape[1])
    low = centres * grid.samplerate / 2 < INFRASOUND_HZ
    gains = np.where(low, np.maximum(1 - error.by_band / (power + TINY), 0), 1)
    path = irfft(spectra * [np.interp(places, centres, each) for each in gains])

    weights = np.zeros((m + 1, len(path), grid.least_taps), np.float32)
    weights[m] = path[:, : grid.least_taps]
    estimate = solution.estimate._replace(
        frame=solution.frame,
        weights=weights,
        timebase=timebase,
        drift_ppm=timebase.slope * 1e6 or None,
    )
    seconds, mic, residual = evidence.totals.tolist()
    leak = residual / mic if mic else 1.0
    return MeasuredPath(
        held=HeldPath(estimate, m, grid.samplerate, STEADY, leak, np.zeros(0)),
        response_error=error.of_response(len(timebase.windows), gains),
        octave_error=error.by_octave(timebase.windows),
        basis=Measured(
            seconds=round(seconds, 1),
            explained_db=-decibels(leak) if mic and solution.swept else None,
            swept=solution.swept,
            distortion=evidence.harmonics.distortion(grid.samplerate) if evidence.harmonics else (),
        ),
    )
