"""The timing of a take: its drift, and then how late the echo comes against a path's estimate."""

from typing import NamedTuple

import numpy as np

from rtlms.alignment.drift import measure_drift
from rtlms.alignment.timebase import Timebase
from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.jit import kernel
from rtlms.dsp.work import finish
from rtlms.measurement.measured.information import TINY
from rtlms.measurement.measured.take import Take
from rtlms.tracking.aligned_filter import LEAD_IN_S
from rtlms.tracking.drift_control import DRIFT_SIGMAS


class Lateness(NamedTuple):
    frame: int  # of the take, where the two figures are independent
    samples: float
    slope: float
    chi2: float  # what correcting it takes off the weighted error


def with_drift(take: Take, timebase: Timebase, m: int) -> Timebase:
    """A level timebase at the slope that microphone `m` shows, if it surely shows one."""
    lag = round(timebase.lag + timebase.windows[0] + LEAD_IN_S * take.grid.samplerate)
    reference = take.played(take.start - lag, take.start + take.frames - lag)
    drift = finish(measure_drift(reference, take.heard(m)[0][None], take.grid.samplerate))
    sure = drift and abs(drift.value) > DRIFT_SIGMAS * drift.error
    return timebase.moved(timebase.frame, slope=drift.value) if drift and sure else timebase


@kernel(reorder=True)
def _by_frame(
    mic: Spectrum, residual: Spectrum, weights: Floats, misfit: Floats, out: Floats
) -> None:
    hop = mic.shape[1] - 1
    for t in range(len(mic)):
        late = precision = np.float32(0)
        for k in range(hop + 1):
            y, e, turn = mic[t, k] - residual[t, k], residual[t, k], np.float32(k * np.pi / hop)
            weight = turn * weights[t, k] / (np.float32(1) + weights[t, k] * misfit[t, k])
            late += weight * (y.imag * e.real - y.real * e.imag)
            precision += weight * turn * (y.real * y.real + y.imag * y.imag)
        out[0, t], out[1, t] = late / hop, precision / hop


def lateness(mic: Spectrum, residual: Spectrum, weights: Floats, misfit: Floats) -> Lateness:
    """The line τ(t), by weighted least squares on E ≈ -τ jω Y, which holds for a small τ.

    `misfit` is the power that the path's own error adds to the noise.
    """
    late, precision = sums = np.empty((2, len(mic)))
    _by_frame(mic, residual, weights, misfit, sums)
    times = (mic.shape[1] - 1) * np.arange(len(late), dtype=float)
    middle = round(times @ precision / (precision.sum() + TINY))
    basis = np.stack((np.ones_like(times), times - middle))
    pull = basis @ late
    line = pull / (basis**2 @ precision + TINY)
    return Lateness(middle, float(line[0]), float(line[1]), float(line @ pull))
