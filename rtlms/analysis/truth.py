"""A path that is known, and how far a learned one is from it."""

from dataclasses import dataclass

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.snapshot import Snapshot


@dataclass(frozen=True)
class TruePath:
    """The path that a simulation or an example recording really has."""

    path: Floats  # (mics, references, taps), at the source's rate
    ir_offset_samples: int  # the lag of its first tap


def misalignment_db(snapshot: Snapshot, truth: TruePath, mic: int = 1) -> float:
    """The energy of a microphone's error against that of its true paths, lag for lag."""
    learned, true = snapshot.path[mic - 1].astype(float), truth.path[mic - 1].astype(float)
    shift = truth.ir_offset_samples - snapshot.ir_offset_samples
    first = max(shift, 0)
    last = max(min(shift + true.shape[-1], learned.shape[-1]), first)
    shared = np.sum(learned[:, first:last] * true[:, first - shift : last - shift])
    energy = np.sum(true**2)
    return decibels(float((np.sum(learned**2) - 2 * shared + energy) / energy))
