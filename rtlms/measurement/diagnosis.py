"""Sharing a run's residual among its causes. What no evidence picks out stays unexplained."""

from dataclasses import dataclass, field

from rtlms.measurement.ledger import Entry

#: The residual needs a cause from this share of the microphone on, if so many intervals show it.
MATTERS, LEAST_EXAMINED = 1e-3, 6
#: Each cause must explain this much against that residual, and show in that share of the intervals.
#: Nothing else mimics distortion's harmonics, but a path that changes is partly a change of gain.
DISTORTION, GAIN, OUTDATED = (-1.0, 0.05), (0.1, 0.42), (0.25, 0.2)
#: While the path changes, the gain must therefore explain this much.
CHANGING_GAIN = 0.4
#: Noise and a tail must be this share of the residual.
LEAST_SHARE = 0.15
#: Noise matters from this share of the microphone, and a tail from that.
NOISE_MATTERS, TAIL_MATTERS = 3e-3, 5e-4


@dataclass(frozen=True)
class Diagnosis:
    shares: dict[str, float] = field(default_factory=dict)
    #: The keys of `shares` that matter, and that the evidence picks out.
    named: frozenset[str] = frozenset()


def diagnose(sums: Entry, tail_share: float) -> Diagnosis:
    """`tail_share` is the share of the microphone's power that outlasts the taps."""
    if not sums.residual:
        return Diagnosis()

    def shows(power: float, votes: float, least: tuple[float, float]) -> bool:
        often = sums.examined >= LEAST_EXAMINED and votes >= least[1] * sums.examined
        return (
            often and sums.excess > MATTERS * sums.examined_mic and power > least[0] * sums.excess
        )

    named = {
        "distortion": shows(sums.distortion, sums.bent / (4 if sums.clipping else 1), DISTORTION),
        "gain_changes": shows(sums.gain, sums.gain_votes, GAIN),
        "path_changes": shows(sums.outdated, sums.outdated_votes, OUTDATED),
        "long_tail": tail_share
        > max(TAIL_MATTERS, LEAST_SHARE / 4 * (sums.residual - sums.upheaval) / sums.mic),
    }
    named["gain_changes"] &= not named["path_changes"] or sums.gain > CHANGING_GAIN * sums.excess
    left, parts = sums.residual, dict[str, float]()

    def take(cause: str, power: float) -> None:
        nonlocal left
        parts[cause] = parts.get(cause, 0.0) + (taken := min(max(power, 0.0), left))
        left -= taken

    take("noise", sums.noise - sums.steady)
    take("distortion", sums.clipping)
    take("path_changes", sums.upheaval * (not named["gain_changes"]))
    beyond_noise = left / (sums.excess or 1.0)
    take("long_tail", tail_share * sums.mic)
    take("distortion", beyond_noise * sums.distortion * named["distortion"])
    take("gain_changes", beyond_noise * sums.gain * named["gain_changes"])
    take("path_changes", left * named["path_changes"])
    if not (
        named["long_tail"] or named["distortion"]
    ):  # those leave as steady a rest as noise does
        take("noise", sums.steady - 2 * parts["gain_changes"])
    parts |= {"talker": sums.talker, "unexplained": left}
    named["noise"] = parts["noise"] > max(NOISE_MATTERS * sums.mic, LEAST_SHARE * sums.residual)
    shares = {cause: power / (sums.residual + sums.talker) for cause, power in parts.items()}
    return Diagnosis(shares, frozenset(cause for cause, sure in named.items() if sure))
