"""A filter's course over a signal: its parameters, its support and its distance from the truth."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel

if TYPE_CHECKING:
    from rtlms.filters.base import AdaptiveFilter


@dataclass(frozen=True)
class Trace:
    """A filter's course. All but `error` have a row for each of `frames`, taken after it.

    Rows have a column for each microphone where `mic` was 2-D.
    """

    error: Floats
    frames: NDArray[np.int64]  # how many frames of this call had been processed
    mu: Floats
    rho: Floats
    support: Floats  # the number of taps that are not zero
    msd: Floats | None  # the summed squared deviation from the path, if one was given


def record(
    adaptive: "AdaptiveFilter", reference: Floats, error: Floats, path: Floats | None, every: int
) -> Trace:
    """Turn the microphone in `error` into the error. `path` is (mics, references, any taps)."""
    taps, starts = adaptive.taps, np.arange(0, len(error), every)
    truth = np.zeros((adaptive.mics, adaptive.references, taps))
    course = np.zeros((4, len(starts), adaptive.mics))
    mu, rho, support, msd = course
    if path is not None:
        truth[..., : path.shape[-1]] = path[..., :taps]
        msd += np.square(path[..., taps:]).sum(axis=(1, 2))
    for row, start in enumerate(starts.tolist()):
        block = slice(start, start + every)
        error[block] = adaptive.process(reference[block], error[block])
        mu[row], rho[row] = adaptive.step_and_attraction()
        _compare(np.ascontiguousarray(adaptive.get_path()), truth, course, row)
    mu, rho, support, msd = course.reshape(4, len(starts), *error.shape[1:])
    frames = np.minimum(starts + every, len(error))
    return Trace(error, frames, mu, rho, support, None if path is None else msd)


@kernel(reorder=True, allocates=False)
def _compare(weights: Floats, truth: Floats, course: Floats, row: int) -> None:
    for mic in range(weights.shape[0]):
        count = squares = 0.0
        for reference in range(weights.shape[1]):
            for tap in range(weights.shape[2]):
                weight = weights[mic, reference, tap]
                difference = weight - truth[mic, reference, tap]
                count += weight != 0
                squares += difference * difference
        course[2, row, mic] = count
        course[3, row, mic] += squares
