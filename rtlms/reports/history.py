"""A run's metrics as means over equal stretches of time, in the same memory however long it is."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.snapshot import SILENCE_DB

_MAX_STRETCHES = 800
_ROW_S = 0.1
#: Levels are averaged as powers, and the others as they stand.
_LEVELS = ("mic_db", "residual_db")
_COLUMNS = (*_LEVELS, "erle_db", "delay_ms", "double_talk")


@dataclass(frozen=True)
class History:
    """All but the time are (mics, stretches). Silence, and what is unknown, are NaN."""

    time_s: Floats
    mic_db: Floats
    residual_db: Floats
    erle_db: Floats
    delay_ms: Floats
    double_talk: Floats  # the share of the stretch


def read_history(blocks: Iterable[Mapping[str, Floats]], mics: int, end_s: float) -> History | None:
    """From blocks of `metrics.csv`, none of them empty. None if there are no rows."""
    blocks = iter(blocks)
    if (first := next(blocks, None)) is None:
        return None
    start_s = first["time_s"][0]
    rows = max(round((end_s - start_s) / _ROW_S), 0) + 1
    width = -(-rows // _MAX_STRETCHES)
    stretches = -(-rows // width)
    totals, counts = np.zeros((2, len(_COLUMNS), mics * stretches))
    for block in itertools.chain([first], blocks):
        stretch = np.round((block["time_s"] - start_s) / _ROW_S) // width
        cell = ((block["mic"] - 1) * stretches + stretch.clip(0, stretches - 1)).astype(int)
        for name, total, count in zip(_COLUMNS, totals, counts, strict=True):
            values = 10 ** (block[name] / 10) if name in _LEVELS else block[name]
            known = np.isfinite(values)
            total += np.bincount(cell[known], values[known], len(total))
            count += np.bincount(cell[known], minlength=len(count))
    means = (totals / np.where(counts, counts, np.nan)).reshape(-1, mics, stretches)
    levels = decibels(means[: len(_LEVELS)])
    levels[levels < SILENCE_DB + 1] = np.nan
    time_s = start_s + _ROW_S * (width * np.arange(stretches) + (width - 1) / 2)
    return History(time_s, *levels, *means[len(_LEVELS) :])
