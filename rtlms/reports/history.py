"""A run's metrics as curves over time, for the report and the window."""

import itertools
from collections.abc import Iterable, Mapping

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.settings import INTERVAL_S

#: Levels are averaged as powers, and the others as they stand.
_LEVELS = ("reference_db", "mic_db", "residual_db", "processed_db")

#: Columns of `metrics.csv` by name, as (mics, stretches). What is unknown is NaN.
History = dict[str, Floats]


def read_history(
    blocks: Iterable[Mapping[str, Floats]],
    names: Iterable[str],
    mics: int,
    end_s: float,
    max_stretches: int | None = None,
) -> History:
    """The means of some columns over equal stretches of time, and `time_s` at their middles.

    The blocks are those of `Run.metric_blocks`. With `max_stretches`, a run of any length takes the
    same memory; without, each row is a stretch. A run that has no rows gives an empty history.
    """
    blocks = iter(blocks)
    if (first := next(blocks, None)) is None:
        return {}
    start_s = first["time_s"][0]
    rows = max(round((end_s - start_s) / INTERVAL_S), 0) + 1
    width = -(-rows // (max_stretches or rows))
    stretches = -(-rows // width)
    sums = {name: np.zeros((2, mics, stretches)) for name in names}
    for block in itertools.chain([first], blocks):
        stretch = np.round((block["time_s"] - start_s) / INTERVAL_S) // width
        places = np.array([block["mic"] - 1, stretch.clip(0, stretches - 1)], int)
        cells = np.ravel_multi_index(tuple(places), (mics, stretches))  # quicker for `add.at`
        for name, (total, count) in sums.items():
            values = 10 ** (block[name] / 10) if name in _LEVELS else block[name]
            known = np.isfinite(values)
            np.add.at(total.ravel(), cells[known], values[known])
            np.add.at(count.ravel(), cells[known], 1.0)
    time_s = start_s + INTERVAL_S * (width * np.arange(stretches) + (width - 1) / 2)
    history: History = {"time_s": np.tile(time_s, (mics, 1))}
    for name, (total, count) in sums.items():
        mean = total / np.where(count, count, np.nan)
        history[name] = decibels(mean) if name in _LEVELS else mean
    return history
