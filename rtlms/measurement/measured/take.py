"""Some seconds of audio with one path and one timebase: what is fitted at a time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rtlms.alignment.timebase import Timebase
from rtlms.arrays import Floats
from rtlms.dsp.buffer import Excerpt
from rtlms.measurement.measured.grid import Grid
from rtlms.measurement.measured.regressors import Regressors
from rtlms.measurement.steady_path import HeldPath
from rtlms.tracking.interval import Estimate


class Start(NamedTuple):
    """Where a new path is looked for, and the microphone that has its echo most clearly."""

    grid: Grid
    timebase: Timebase
    lead: int


@dataclass(frozen=True)
class Take:
    #: For a path as long as the tail, until the windows are known.
    grid: Grid
    start: int
    stop: int
    #: From this frame on it is only a look ahead, and the next take has that audio again.
    kept: int
    reference: Excerpt
    mic: Excerpt  # NaN where it must not be used
    #: The filter as it is now, and each microphone's path if one was steady since `start`.
    estimate: Estimate
    held: tuple[HeldPath | None, ...]
    swept: bool
    identical_references: bool
    #: Whether tracking saw a change just before it, and the samples by which the delay jumped.
    suspect: bool
    jump: float

    @property
    def frames(self) -> int:
        """Whole hops, the last of which may run past `stop`."""
        return -((self.start - self.stop) // self.grid.hop) * self.grid.hop

    def played(self, start: int, stop: int) -> Floats:
        """The reference as it came. Identical ones count as one."""
        return self.reference.read(start, stop)[: 1 if self.identical_references else None]

    def aligned(self, timebase: Timebase) -> Regressors:
        reference = timebase.read(
            self.played, self.start - self.grid.taps, self.start + self.frames
        )
        return Regressors(self.grid, reference - reference.mean(axis=1, keepdims=True))

    def heard(self, m: int, timebase: Timebase | None = None) -> tuple[Floats, Floats]:
        """A microphone without DC, and 1 for each frame of its cells that may be used."""
        mic = np.full(self.frames, np.nan, np.float32)
        # A reference that comes late has ended before its echo.
        first_lag = round(timebase.lag_at(self.stop)) + min(timebase.windows) if timebase else 0
        stop = max(min(self.stop, self.reference.stop + first_lag), self.start)
        mic[: stop - self.start] = self.mic.raw(self.start, stop)[m]
        there = ~np.isnan(mic)
        whole = np.pad(there.reshape(-1, self.grid.hop).all(axis=1), 1)
        np.copyto(mic, 0, where=~there)
        mic -= mic.sum() / max(int(np.count_nonzero(there)), 1)
        return np.multiply(mic, there, out=mic), (whole[:-1] & whole[1:]).astype(np.float32)
