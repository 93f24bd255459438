"""All microphones' paths as one array, with their errors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtlms.alignment.timebase import overlay
from rtlms.arrays import Floats
from rtlms.measurement.measured.result import MeasuredPath
from rtlms.measurement.steady_path import HeldPath
from rtlms.settings import INTERVALS_A_SECOND
from rtlms.snapshot import ERROR_CELL_S, OCTAVES_HZ

#: A least-squares fit would have this share of the error that an adaptive filter has.
EFFICIENCY = 0.5

#: A microphone's measured path, the filter's, or none.
Result = MeasuredPath | HeldPath | None


def held_of(result: Result) -> HeldPath | None:
    return result.held if isinstance(result, MeasuredPath) else result


class Paths(NamedTuple):
    """As a `Snapshot` has them."""

    path: Floats
    ir_offset_samples: int
    response_error: Floats
    octave_error: Floats | None


def laid_out(paths: Sequence[Result], references: int, taps: int, bins: int) -> Paths:
    """`references` is 1 if they are identical. `taps` is the length if no microphone has a path."""
    parts, error = [], np.full((len(paths), bins), np.inf)
    for m, each in enumerate(paths):
        if held := held_of(each):
            path, lag = held.taps
            parts.append((np.zeros((len(paths), references, path.shape[1]), np.float32), lag))
            parts[-1][0][m] = path if len(path) == references else path.sum(axis=0) / references
            error[m] = each.response_error if isinstance(each, MeasuredPath) else _error(held)
    path, first = overlay(parts or [(np.zeros((len(paths), references, taps), np.float32), 0)])
    octaves = None
    for m, each in enumerate(paths):
        if isinstance(each, MeasuredPath):
            cell = ERROR_CELL_S * each.held.samplerate
            if octaves is None:
                shape = *path.shape[:2], len(OCTAVES_HZ), int(np.ceil(path.shape[2] / cell))
                octaves = np.zeros(shape, np.float32)
            place = octaves[m, :, :, round((each.held.taps[1] - first) / cell) :]
            own = each.octave_error[:references, :, : place.shape[2]]
            place[..., : own.shape[2]] = own
    for array in path, error, *([] if octaves is None else [octaves]):
        array.flags.writeable = False
    return Paths(path, first, error, octaves)


def _error(held: HeldPath) -> Floats:
    """Of the filter's own weights, from how much reference and residual each frequency has had."""
    information, frames = (
        np.pad(held.information[2:-2], 2, "edge"),
        held.samplerate // INTERVALS_A_SECOND,
    )
    taps = held.estimate.weights[held.mic].size // len(held.taps[0])
    with np.errstate(divide="ignore", over="ignore"):
        return np.asarray(taps / (EFFICIENCY * frames * information))
