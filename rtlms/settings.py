"""What the user chooses, and the limits on it. Imports nothing heavy, so `--help` stays quick."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from rtlms.errors import UsageError

DEFAULT_ALGORITHM = "room-vp-grza"
DEFAULT_TAIL_MS = 256.0
DEMO_SAMPLERATE = 16_000

#: The identifier decides and reports once an interval.
INTERVALS_A_SECOND = 10
INTERVAL_S = 1 / INTERVALS_A_SECOND

MIN_SAMPLERATE, MAX_SAMPLERATE = 1_000, 384_000
MAX_MICS = 16
MAX_REFERENCES = 2
MIN_TAIL_MS, MAX_TAIL_MS = 1.0, 10_000.0
#: Taps of all paths together. It keeps the identifier's memory near a gigabyte at the most.
MAX_TOTAL_TAPS = 8_000_000
#: The delays that are searched. A delay that the user states may lie further out.
MIN_DELAY_MS, MAX_DELAY_MS = -500.0, 3000.0
MAX_STATED_DELAY_MS = 30_000.0
MAX_DRIFT_PPM = 1000.0
#: Separate echoes, each with a tail of its own.
MAX_ECHOES = 4

_FILTER_FIELDS = {"algorithm", "parameters", "group_size"}


@dataclass(frozen=True)
class Calibration:
    """A microphone's own response, at rising frequencies."""

    name: str  # of its file
    hz: tuple[float, ...]
    db: tuple[float, ...]
    degrees: tuple[float, ...]


@dataclass(frozen=True)
class Settings:
    """How to identify. Every field can change while a stream runs."""

    algorithm: str = DEFAULT_ALGORITHM
    #: The length of the path that is modelled, lead-in included.
    tail_ms: float = DEFAULT_TAIL_MS
    #: Where the echo starts. None finds it.
    delay_ms: float | None = None
    #: Taps in a group. None lets the filter choose.
    group_size: int | None = None
    #: Keywords of the filter's class, such as `mu`. Those left out are scaled to the signal.
    parameters: Mapping[str, float] = field(default_factory=dict)
    #: Keep cancelling with the present path, but learn nothing.
    frozen: bool = False
    #: Taken out of every frequency response. The path stays what the microphones heard.
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        if isinstance(stored := self.calibration, Mapping):  # as JSON holds it
            columns = (tuple(stored[key]) for key in ("hz", "db", "degrees"))
            object.__setattr__(self, "calibration", Calibration(stored["name"], *columns))
        if not MIN_TAIL_MS <= self.tail_ms <= MAX_TAIL_MS:
            raise UsageError(
                f"A tail of {self.tail_ms:g} ms is out of range.\n"
                f"Give {MIN_TAIL_MS:g} to {MAX_TAIL_MS:g} ms."
            )
        if self.delay_ms is not None and not abs(self.delay_ms) <= MAX_STATED_DELAY_MS:
            raise UsageError(
                f"A delay of {self.delay_ms:g} ms is out of range.\n"
                f"Give at most {MAX_STATED_DELAY_MS:g} ms either way, or leave it to be found."
            )
        if self.group_size is not None and self.group_size < 1:
            raise UsageError(f"A group of {self.group_size} taps is empty.\nGive 1 or more.")
        for name, value in self.parameters.items():
            if not math.isfinite(value):
                raise UsageError(f"The parameter {name} is {value}.\nGive a finite number.")

    def with_algorithm(self, algorithm: str) -> "Settings":
        """These settings for an algorithm with its own parameters and group size."""
        return replace(self, algorithm=algorithm, parameters={}, group_size=None)

    def overlaid(self, choices: Mapping[str, Any]) -> "Settings":
        """These settings with some fields chosen anew. Another algorithm inherits no tuning."""
        algorithm = choices.get("algorithm", self.algorithm)
        base = self if algorithm == self.algorithm else self.with_algorithm(algorithm)
        return replace(base, **choices)

    def choices_over(self, base: "Settings") -> dict[str, Any]:
        """The fields that differ from `base`. An algorithm and its tuning count as one choice."""
        names = {name for name, value in vars(self).items() if value != getattr(base, name)}
        if names & _FILTER_FIELDS:
            names |= _FILTER_FIELDS
        return {name: getattr(self, name) for name in names}

    def taps(self, samplerate: int) -> int:
        """The length of each path in samples."""
        return round(self.tail_ms * samplerate / 1000)

    def check_stream(self, samplerate: int, references: int, mics: int) -> None:
        """Refuse a stream that is past the limits with these settings."""
        check_stream(samplerate, references, mics)
        total = self.taps(samplerate) * references * mics
        if total > MAX_TOTAL_TAPS:
            raise UsageError(
                f"{references * mics} paths of {self.tail_ms:g} ms at {samplerate} Hz make "
                f"{total:,} taps, past the limit of {MAX_TOTAL_TAPS:,}.\n"
                "Shorten --tail-ms or choose fewer channels."
            )


def check_stream(samplerate: int, references: int = 1, mics: int = 1, processed: int = 0) -> None:
    """Refuse a stream that is past the limits with any settings."""
    if not MIN_SAMPLERATE <= samplerate <= MAX_SAMPLERATE:
        raise UsageError(
            f"A sample rate of {samplerate} Hz is out of range.\n"
            f"Use {MIN_SAMPLERATE} to {MAX_SAMPLERATE} Hz."
        )
    if not 1 <= references <= MAX_REFERENCES:
        raise UsageError(
            f"The reference has {references} channels, but 1 to {MAX_REFERENCES} can be used.\n"
            "Choose them with --reference-channels."
        )
    if not 1 <= mics <= MAX_MICS:
        raise UsageError(
            f"There are {mics} microphone channels, but 1 to {MAX_MICS} can be used.\n"
            "Choose them with --mic-channels."
        )
    if not 0 <= processed <= mics:
        raise UsageError(
            f"There are {processed} processed channels, but each belongs to one of the {mics} "
            "microphone channels.\nChoose them with --processed-channels."
        )
