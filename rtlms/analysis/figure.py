"""A number that is either supported by the data or withheld, with the reason."""

from dataclasses import dataclass

NO_ECHO = "No echo was found."
TOO_NOISY = "Noise hides too much of the path. Measure for longer, louder or in a quieter room."
TAIL_TOO_SHORT = "The sound has not died away by the end of the tail. Lengthen --tail-ms."
TOO_NARROW = "The reference leaves too much of the band unmeasured. Play noise or a sweep."
TOO_DRY = "The direct sound dominates, and leaves too little reverberation to measure."
NO_OCTAVE = "Room figures are for the octaves from 63 Hz to 8 kHz that the sample rate holds."
NO_WIDE_BAND = "The path passes too narrow a band for its direct sound to show a polarity."
NO_CLEAR_SIGN = "The direct sound swings about equally far both ways."


@dataclass(frozen=True)
class Figure:
    value: float | None
    reason: str | None = None  # why `value` is None


def withheld(reason: str) -> Figure:
    return Figure(None, reason)
