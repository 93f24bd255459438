"""Powers as levels."""

import math
from typing import overload

import numpy as np

from rtlms.arrays import Floats
from rtlms.snapshot import SILENCE_DB

_SILENCE = 10 ** (SILENCE_DB / 10)


@overload
def decibels(power: float) -> float: ...
@overload
def decibels(power: Floats) -> Floats: ...
def decibels(power: Floats | float) -> Floats | float:
    """10 log10 of a power or of a ratio of powers. Zero reads as `SILENCE_DB`."""
    if isinstance(power, np.ndarray):
        return np.asarray(10 * np.log10(np.maximum(power, _SILENCE)))
    return 10 * math.log10(power) if power > _SILENCE else SILENCE_DB
