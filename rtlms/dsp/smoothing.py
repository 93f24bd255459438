"""Recursive averages and floors, with their constants stated as times."""

from dataclasses import dataclass

from rtlms.dsp.jit import inlined


@dataclass(frozen=True)
class Cadence:
    """Turns a time into the constant of a recursion that runs every `step_s`."""

    step_s: float

    def count(self, seconds: float) -> int:
        return round(seconds / self.step_s)

    def rate(self, seconds: float) -> float:
        """For `y += rate (x - y)`, an average over so long."""
        return self.step_s / seconds

    def fade(self, seconds: float) -> float:
        """For `y = fade y + x`, a sum over so long."""
        return 1 - self.rate(seconds)

    def slew(self, db_per_s: float) -> float:
        """For `y *= slew`, a power that moves so fast."""
        return float(10 ** (db_per_s * self.step_s / 10))


@inlined
def track_floor(floor: float, power: float, rise: float, fall: float) -> float:
    """Follow `power` by at most these factors. With a slow rise, that is its recent minimum."""
    return min(floor * rise, max(power, floor * fall))
