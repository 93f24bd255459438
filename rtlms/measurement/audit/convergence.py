"""When another canceller has converged."""

import numpy as np

from rtlms.analysis.masks import Mask, runs
from rtlms.measurement.audit.activity import Activity
from rtlms.measurement.audit.frames import FRAME, Powers
from rtlms.measurement.audit.observer import FRAMES, Context
from rtlms.measurement.ledger import Entry, Ledger

#: A leak that begins within the first time of the echo's first sound is the canceller's start.
#: So is one within the second, if it has not yet converged.
STARTING, SLOW_START = FRAME.count(1), FRAME.count(5)
#: So much of the echo must follow without a leak to show that the start is over.
LEAST_AFTER = FRAME.count(0.4)
#: A canceller that removes this much has converged, whatever more it removes later.
ENOUGH_DB = 30.0


def find_convergence(
    context: Context, powers: Powers, activity: Activity, leaking: Mask, gain: float
) -> float | None:
    """By the rule that our own filter is held to, and no sooner than the first leaks end."""
    first = int(activity.clear_echo.argmax())
    tight = (
        max(start, first)
        for start, stop in runs(~leaking)
        if np.count_nonzero(activity.clear_echo[start:stop]) >= LEAST_AFTER
        if stop >= min(first + STARTING, len(leaking))
    )
    if (at := next(tight, None)) is None:
        return None
    alone = activity.alone & (np.arange(len(leaking)) >= at)
    mic, output = (
        (alone * each).reshape(-1, FRAMES).sum(1) for each in (powers.mic, powers.output)
    )
    ends_s, ledger = context.time_s[FRAMES - 1 :: FRAMES] + FRAME.step_s / 2, Ledger()
    left = np.maximum(output / gain, mic * 10 ** (-ENOUGH_DB / 10))
    for time_s, heard, residual in np.c_[ends_s, mic, left][mic > 0].tolist():
        ledger.add(Entry(time_s, 1, heard, residual))
    found_s = ledger.totals.converged_s
    # If it had converged by the time that the echo first sounded alone, that time says nothing.
    late = found_s is not None and found_s > context.time_s[alone.argmax()]
    return found_s if late else float(context.time_s[at]) - FRAME.step_s / 2
