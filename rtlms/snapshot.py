"""What the identifier hands out. All of it is immutable, so any thread may keep it.

Microphones are numbered from 1, as on the command line. What is unknown is None, never NaN.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.settings import Settings

#: Levels are dB relative to a mean square of 1. Digital silence reads as this.
SILENCE_DB = -200.0

#: The octaves of room acoustics, by their exact centres (IEC 61260-1): 63 Hz to 8 kHz.
OCTAVES_HZ = tuple(1000 * 10 ** (0.3 * n) for n in range(-4, 4))
#: The length of a cell of `Snapshot.octave_error`.
ERROR_CELL_S = 0.004

#: Who is sounding in a microphone: nobody, the echo alone, the near end alone, or both.
Sounding = Literal["nobody", "echo", "near", "both"]


@dataclass(frozen=True)
class Finding:
    """Something that the user should know, in plain words and with its remedy."""

    code: str
    message: str
    mic: int | None = None  # None when it concerns the whole stream
    #: False once it is over, as double talk is when the talker stops.
    active: bool = True


@dataclass(frozen=True)
class Event:
    """Something that happened at one frame of the stream.

    | kind       | `data`                                                          |
    |------------|-----------------------------------------------------------------|
    | `gap`      | `frames`: how many were lost from `sample` on                   |
    | `settings` | the fields of the new `Settings`                                |
    | `reset`    | nothing                                                         |
    | `lock`     | `ir_offset_samples`: the echo was found, or the path re-aligned |
    | `finding`  | `code`, `message`, `mic`, and `active`, false when it ends      |
    """

    sample: int
    kind: Literal["gap", "settings", "reset", "lock", "finding"]
    data: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Metrics:
    """One microphone over the 100 ms that end at `time_s`: a row of `metrics.csv`."""

    time_s: float
    mic: int
    reference_db: float
    mic_db: float
    residual_db: float
    erle_db: float | None  # None while the reference is silent or no echo is found
    delay_ms: float | None
    drift_ppm: float | None
    mu: float | None  # the filter's step size, in the filter's own terms
    rho: float | None  # the strength of its attraction
    double_talk: bool
    sounding: Sounding = "nobody"
    processed_db: float | None = None  # as it came, so later by its latency


@dataclass(frozen=True)
class Stretch:
    """A part of the run, and the ERLE where the echo sounded alone in it."""

    start_s: float
    end_s: float
    erle_db: float


@dataclass(frozen=True)
class Leak:
    """A stretch in which echo got through the user's canceller, on the microphone's clock."""

    start_s: float
    end_s: float
    erle_db: float  # how much of the echo it still removed
    echo_db: float  # the level of what got through
    #: What coincided: `start`, `delay_jump`, `path_moved`, `clipping`, `double_talk`, `drift`.
    causes: tuple[str, ...] = ()

    @property
    def energy(self) -> float:
        """Of what got through. The worst leak has the most."""
        return float((self.end_s - self.start_s) * 10 ** (self.echo_db / 10))


@dataclass(frozen=True)
class Cut:
    """A stretch in which the user's canceller took the near talker's words away."""

    start_s: float
    end_s: float
    loss_db: float


@dataclass(frozen=True)
class Processed:
    """The audit of the user's own canceller, from its output. Ratios are without `gain_db`."""

    latency_ms: float | None = None  # behind the microphone
    drift_ppm: float | None = None  # positive when the latency grows
    gain_db: float | None = None  # of sound that it lets pass; taken as 0 if nothing shows it
    erle_db: float | None = None  # wherever the echo sounded alone, its start included
    linear_erle_db: float | None = None  # our filter's, over the same stretches
    converged_s: float | None = None  # from the echo's first sound
    converged_erle_db: float | None = None  # from then on
    between_leaks_erle_db: float | None = None
    echo_db: float | None = None  # its level where the echo sounded alone, less its noise
    talker_loss_db: float | None = None  # in double talk
    half_duplex: bool = False
    #: The latest of each; how many there were in all; and how long they lasted.
    leaks: tuple[Leak, ...] = ()
    leak_count: int = 0
    leak_s: float = 0.0
    cuts: tuple[Cut, ...] = ()
    cut_count: int = 0
    cut_s: float = 0.0
    #: Why `latency_ms`, `gain_db`, `erle_db` or `talker_loss_db` is None, by its name.
    withheld: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Distortion:
    """The harmonics of a tone at `hz`, against that tone. None where noise hides one."""

    reference: int
    hz: float
    second_db: float | None
    third_db: float | None


@dataclass(frozen=True)
class Measured:
    """What a measured path rests on."""

    seconds: float  # of echo that it has gathered
    explained_db: float | None  # of a sweep: the microphone over what the path leaves of it
    swept: bool = False
    distortion: tuple[Distortion, ...] = ()  # from a sweep only


@dataclass(frozen=True)
class MicState:
    """One microphone's result, over the whole run so far."""

    delay_ms: float | None  # the largest tap of the echo that has the most energy
    erle_db: float | None  # where the echo sounded alone, once the filter had converged
    level_db: float  # over the last 100 ms, as are the next three
    residual_db: float
    peak_db: float
    clipping: bool
    erle_withheld: str | None = None  # why `erle_db` is None
    recent_erle_db: float | None = None  # the same, over the last seconds of the echo alone
    worst: Stretch | None = None  # the second with the least ERLE
    converged_s: float | None = None  # from the echo's first sound
    echo_db: float | None = None  # the microphone's level where the echo sounded alone
    delay_range_ms: tuple[float, float] | None = None
    echoes_ms: tuple[float, ...] = ()  # the delay of each separate echo
    #: Seconds of each kind of `Sounding`.
    sounding_s: Mapping[str, float] = field(default_factory=dict)
    #: What the residual was made of while the echo sounded, as shares that sum to 1: `noise`,
    #: `talker`, `distortion`, `gain_changes`, `path_changes`, `long_tail` and `unexplained`.
    shares: Mapping[str, float] = field(default_factory=dict)
    processed: Processed | None = None  # if this microphone has a processed signal
    measured: Measured | None = None  # None while the path is the filter's own weights


@dataclass(frozen=True)
class Coefficients:
    """The filter's weights of the moment, laid out as a snapshot's path is."""

    path: Floats
    ir_offset_samples: int
    active_groups: NDArray[np.bool_]


@dataclass(frozen=True)
class Snapshot:
    """The identifier's state after `frames` microphone frames."""

    samplerate: int
    frames: int
    settings: Settings
    #: (mics, references, taps), float32: the last steady path that had an echo, or zeros if none
    #: had. With separate echoes it is longer than the tail.
    path: Floats
    #: The lag of the path's first tap.
    ir_offset_samples: int
    #: (mics, bins): the expected squared error of the path's frequency response, on an even grid
    #: from 0 Hz to half the sample rate. Infinite where the reference has never played.
    response_error: Floats
    #: (mics, references, groups), True where a group can be told from zero.
    active_groups: NDArray[np.bool_]
    group_size: int
    drift_ppm: float | None
    dropped_frames: int
    reference_db: tuple[float, ...]  # each reference over the last 100 ms
    reference_peak_db: tuple[float, ...]
    mics: tuple[MicState, ...]
    findings: tuple[Finding, ...]
    #: A stored snapshot has none.
    coefficients: Coefficients | None = None
    #: (mics, references, octaves, cells): the expected energy of a measured path's error.
    octave_error: Floats | None = None

    def momentary(self) -> "Snapshot":
        """The same, with the filter's present coefficients in place of the result."""
        if not self.coefficients:
            return self
        return replace(self, **vars(self.coefficients), octave_error=None)
