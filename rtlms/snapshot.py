"""What the identifier hands out. All of it is immutable, so any thread may keep it.

Microphones are numbered from 1, as on the command line. What is unknown is None, never NaN.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.settings import Settings

#: Levels are dB relative to a mean square of 1. Digital silence reads as this.
SILENCE_DB = -200.0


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


@dataclass(frozen=True)
class MicState:
    """One microphone's result so far."""

    delay_ms: float | None  # None when no echo is found
    erle_db: float | None  # over the last seconds in which the reference was active
    level_db: float  # over the last 100 ms, as are the next three
    residual_db: float
    peak_db: float
    clipping: bool


@dataclass(frozen=True)
class Snapshot:
    """The identifier's state after `frames` microphone frames."""

    samplerate: int
    frames: int
    settings: Settings
    #: (mics, references, taps), float32. All zero for a microphone in which no echo is found.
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
