"""A filter's course over a signal: its parameters, its support and its distance from the truth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel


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


@kernel(reorder=True)
def score(weights: Floats, truth: Floats, support: Floats, msd: Floats) -> None:
    """Count each microphone's taps that are not zero, and add their squared error to `msd`."""
    for mic in range(weights.shape[0]):
        count = squares = 0.0
        for reference in range(weights.shape[1]):
            for tap in range(weights.shape[2]):
                weight = weights[mic, reference, tap]
                difference = weight - truth[mic, reference, tap]
                count += weight != 0
                squares += difference * difference
        support[mic] = count
        msd[mic] += squares
