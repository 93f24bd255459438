"""What the command line and the window say about each built-in algorithm."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Algorithm:
    title: str
    summary: str
    grouped: bool = False  # whether it takes a group size
    #: The keys that `Settings.parameters` may have, each with a line of help.
    parameters: Mapping[str, str] = field(default_factory=dict)


_MU = {"mu": "Step size. Stable below 2 / (taps x the reference's power)."}
_RHO = {"rho": "How far each sample pulls the weights towards zero."}
_EPS = {"eps": "Weights well above this size escape the pull towards zero."}
_VARIABLE = {
    "mu_max": "The largest step size.",
    "noise_var": "Variance of the microphone's noise.",
    "input_var": "Variance of the reference.",
}
_BREGMAN = {"delta": _MU["mu"], "lam": "A tap stays zero until its summed gradient passes this."}

#: The default comes first. A class is named as its title, without hyphens and spaces.
BUILT_IN = {
    "room-vp-grza": Algorithm("Room VP-GRZA", "For real rooms and voices; needs no tuning.", True),
    "lms": Algorithm("LMS", "Least mean squares.", False, _MU),
    "nlms": Algorithm(
        "NLMS",
        "LMS with its step divided by the input's energy.",
        False,
        {"mu": "Step size, below 2.", "delta": "Added to the input's energy; slows quiet parts."},
    ),
    "za": Algorithm("ZA", "LMS that pulls every tap towards zero.", False, _MU | _RHO),
    "rza": Algorithm("RZA", "LMS that pulls small taps towards zero.", False, _MU | _RHO | _EPS),
    "gza": Algorithm("GZA", "LMS that pulls every group of taps towards zero.", True, _MU | _RHO),
    "grza": Algorithm("GRZA", "LMS that pulls small groups towards zero.", True, _MU | _RHO | _EPS),
    "vp-gza": Algorithm("VP-GZA", "GZA that chooses its step and its pull.", True, _VARIABLE),
    "vp-grza": Algorithm(
        "VP-GRZA", "GRZA that chooses its step and its pull.", True, _VARIABLE | _EPS
    ),
    "olbi": Algorithm("OLBI", "Thresholds summed gradients into exact zeros.", False, _BREGMAN),
    "gs-lms": Algorithm(
        "GS-LMS",
        "OLBI for microphones that share their active taps.",
        False,
        _BREGMAN | {"mu": "Threshold on a tap's norm across the microphones."},
    ),
}
