"""All that is known of one microphone's path. Its size does not depend on how much was heard."""

from dataclasses import dataclass

from rtlms.arrays import Floats
from rtlms.measurement.measured.harmonics import Harmonics
from rtlms.measurement.measured.information import Information


@dataclass(frozen=True)
class Evidence:
    """Earlier takes, as the quadratic w' T w - 2 w' b that their squared error has become."""

    information: Information  # T
    target: Floats  # b, as the MDCT
    #: Seconds in which the echo sounded, and the energy of the microphone and the residual then.
    totals: Floats
    exposure: Floats  # to a talker, as `Weighting` sums it
    harmonics: Harmonics | None

    def __add__(self, other: "Evidence") -> "Evidence":
        ours, theirs = self.harmonics, other.harmonics
        return Evidence(
            self.information + other.information,
            self.target + other.target,
            self.totals + other.totals,
            self.exposure + other.exposure,
            ours + theirs if ours and theirs else ours or theirs,
        )


@dataclass(frozen=True)
class Posterior:
    """Arrays are over the path's MDCT: (windows x references, groups, frequencies)."""

    mean: Floats
    variance: Floats  # of the groups, before the data
    error: Floats  # and after
    evidence: Evidence | None = None
