"""The frozen records that tracking hands out. Nothing that reads them can steer it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from rtlms.alignment.agreement import Agreement
from rtlms.alignment.timebase import Timebase
from rtlms.arrays import Floats
from rtlms.dsp.buffer import Excerpt
from rtlms.dsp.smoothing import Cadence
from rtlms.settings import INTERVAL_S, Settings

INTERVAL = Cadence(INTERVAL_S)
#: The audio that is kept for searching and catching up, and that each record can read.
BUFFER_S = 8.0


class Levels(NamedTuple):
    """One channel over one interval."""

    power: float = 0.0  # about its mean
    peak: float = 0.0
    clipped: bool = False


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


class EchoState(NamedTuple):
    """What tracking made of one microphone."""

    found: bool = False
    talk: bool = False  # someone has lately been talking over the echo
    clear: bool = False  # it was scored, and nothing else was nearly as loud as the echo
    floor: float = 0.0  # the residual's least power


@dataclass(frozen=True)
class Change:
    """The window was put on the echo, the delay jumped, or the path moved."""

    kind: Literal["lock", "jump", "move"]
    frame: int
    samples: float = 0.0  # of a jump, or by which a lock moved a known path


@dataclass(frozen=True)
class Estimate:
    """The filter as it stands after `frame` microphone frames."""

    frame: int
    settings: Settings
    weights: Floats  # (mics, references, taps)
    timebase: Timebase | None  # None until the first lock
    drift_ppm: float | None
    found: tuple[bool, ...]
    group_size: int
    step: Floats  # for each microphone, in the filter's own terms
    attraction: Floats
    models_error: bool


@dataclass(frozen=True)
class Interval:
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
    residual_powers: tuple[float, ...]
    bad_samples: tuple[BadSamples, ...]
    #: Whether what could be heard was playing, and if it could be scored, each microphone's score.
    active: bool
    scores: tuple[Score, ...] | None
    echoes: tuple[EchoState, ...]
    estimate: Estimate
    changes: tuple[Change, ...]
    #: Why the filter had to start again.
    divergence: str | None
    #: Scored intervals since the last lock or move, and the frame since which nothing has changed.
    age: int
    steady_since: int
    #: The residual has risen, and the cause is still open; the path is new or seems to be changing.
    disturbed: bool
    changing: bool
