"""The frozen records that tracking hands out. Nothing that reads them can steer it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from rtlms.alignment.agreement import Agreement
from rtlms.alignment.timebase import Timebase
from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.buffer import Excerpt
from rtlms.dsp.jit import inlined
from rtlms.dsp.smoothing import Cadence
from rtlms.filters.base import Uncertainty
from rtlms.settings import INTERVAL_S, INTERVALS_A_SECOND, Settings

INTERVAL = Cadence(INTERVAL_S)
#: The stream is taken in steps of a quarter of an interval.
INTERVAL_STEPS = 4
STEPS_A_SECOND = INTERVAL_STEPS * INTERVALS_A_SECOND
#: The audio that is kept for searching and catching up, and that each record can read.
BUFFER_S = 8.0


@inlined
def step_start(step: int, samplerate: int) -> int:
    """The first frame of a step. Steps differ by a frame where the rate does not divide."""
    return step * samplerate // STEPS_A_SECOND


@inlined
def step_at(frame: int, samplerate: int) -> int:
    """The step that holds a frame, and so the number of whole steps before it."""
    return ((frame + 1) * STEPS_A_SECOND - 1) // samplerate


class Levels(NamedTuple):
    """One channel over one interval."""

    power: float = 0.0  # about its mean
    peak: float = 0.0
    clipped: bool = False
    missing: float = 0.0  # the share of its samples that lie in runs of zeros


class BadSamples(NamedTuple):
    """Samples of one interval that were no numbers, and the place of the first."""

    frame: int
    side: str
    channel: int
    total: int


class Score(NamedTuple):
    """One microphone over one interval, by weights from before it. Powers are without DC."""

    reference: float  # on a scale of its own
    mic: float
    echo: float  # of the estimate
    residual: float
    agreement: Agreement
    information: Floats  # the reference's power over the residual's, at each frequency


class Spectra(NamedTuple):
    """One interval behind a Hann window, (mics, bins). Their mean square is its power."""

    mic: Spectrum
    echo: Spectrum  # as `Interval.echo`, less its missing samples
    residual: Spectrum
    reference: Floats  # the power of what the filter saw, (bins,)


class EchoState(NamedTuple):
    """What tracking made of one microphone."""

    found: bool = False
    #: The reference was loud enough to judge the estimate by; and the estimate did not fit.
    loud: bool = False
    misfit: bool = False


@dataclass(frozen=True)
class Change:
    """A window was put on an echo, the delay jumped, the path moved, or a stopped echo is back."""

    kind: Literal["lock", "window", "jump", "move", "return"]
    frame: int
    samples: float = 0.0  # of a jump, or by which a lock moved a known path


class Estimate(NamedTuple):
    """The filter as it stands after `frame` microphone frames."""

    frame: int
    settings: Settings
    weights: Floats  # (mics, windows x references, taps)
    timebase: Timebase | None  # None until the first lock
    drift_ppm: float | None
    found: tuple[bool, ...]
    group_size: int
    step: Floats  # for each microphone, in the filter's own terms
    attraction: Floats

    def largest_tap(self, mic: int) -> int:
        """Its lag. Only once there is a timebase."""
        assert self.timebase
        sizes, windows = np.abs(self.weights[mic]), self.timebase.windows
        row, tap = divmod(int(sizes.argmax()), int(sizes.shape[1]))
        return (
            round(self.timebase.lag_at(self.frame))
            + windows[row * len(windows) // len(sizes)]
            + tap
        )


class Predictor(NamedTuple):
    """What it takes to predict the echo of frames that tracking has yet to see."""

    weights: Floats  # as in `Estimate`
    timebase: Timebase
    uncertainty: Uncertainty | None
    group_size: int
    lead_in: int  # the taps before the first arrival

    @property
    def first_arrival(self) -> int:
        return round(self.timebase.lag) + min(self.timebase.windows) + self.lead_in


class Interval(NamedTuple):
    """All that happened from frame `start` up to `stop`: 100 ms, or the rest of a stream."""

    samplerate: int
    start: int
    stop: int
    final: bool
    #: The signals as they came, over this interval and `BUFFER_S` before it.
    reference: Excerpt
    mic: Excerpt
    reference_levels: tuple[Levels, ...]
    mic_levels: tuple[Levels, ...]
    #: Over this interval, (channels, frames): the microphones without DC, and 0 where their samples
    #: are missing or else 1; the estimate, by weights from before it if it was scored; and what the
    #: filter saw, from the taps - 1 frames before it on.
    heard: Floats
    present: Floats
    echo: Floats
    regressors: Floats
    residual_powers: tuple[float, ...]
    spectra: Spectra | None  # None in the final record
    bad_samples: tuple[BadSamples, ...]
    #: Whether what could be heard was playing, and if it could be scored, each microphone's score.
    active: bool
    scores: tuple[Score, ...] | None
    echoes: tuple[EchoState, ...]
    estimate: Estimate
    changes: tuple[Change, ...]
    #: An echo that was heard but has no window, as the user fixed the delay or there are too many.
    other_echo_ms: float | None
    #: Whether frames are lacking in it, or in the reference under the taps.
    gap: bool
    #: Why the filter had to start again.
    divergence: str | None
    #: Scored intervals since the last lock or move, and the frame since which nothing has changed.
    age: int
    steady_since: int
    #: The residual has risen, and the cause is still open; the path is new or seems to be changing.
    disturbed: bool
    changing: bool
