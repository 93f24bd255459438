"""Sharing a run's residual among its causes. What no evidence picks out stays unexplained."""

from dataclasses import dataclass, field

from rtlms.measurement.ledger import Entry, erle_db
from rtlms.tracking.interval import INTERVAL

#: The residual needs a cause from this share of the microphone on, if so many intervals show it.
MATTERS, LEAST_EXAMINED, LEAST_VOTES = 1e-3, 6, 3
#: Distortion must explain this share of that residual, or that share of the mean interval's.
#: Nothing mimics its harmonics but clipping, beside which so many times as much is needed.
DISTORTION, BENT, BESIDE_CLIPPING = 0.08, 0.04, 5.0
#: A changing gain and a changing path must each come to this much against that residual, and show
#: in that share of the intervals. Each mimics the other, and needs more beside it or distortion.
GAIN, GAIN_BESIDE, GAIN_MOSTLY = (0.1, 0.4), (0.36, 0.4), (0.1, 0.52)
OUTDATED, OUTDATED_BESIDE = (0.1, 0.09), (0.3, 0.25)
#: Noise and a tail must each be this share of the microphone, and that share of the residual.
NOISE, TAIL = (3e-3, 0.15), (5e-4, 0.04)
#: Clipping counts as distortion from this share of the residual on.
LEAST_CLIPPING = 0.02
#: A talker must have this many times the power that the echo usually leaves: with nothing else
#: wrong, beside a cause that leaves bursts of its own, and behind a gate.
TALK, TALK_AMONG_BURSTS, TALK_BEHIND_GATE = 0.3, 1.5, 5.0
#: Less of the echo alone than this, between talk, is likely to be talk that was missed.
LEAST_BETWEEN_TALK = INTERVAL.count(0.6)


@dataclass(frozen=True)
class Diagnosis:
    erle_db: float | None = None
    shares: dict[str, float] = field(default_factory=dict)
    #: The keys of `shares` that matter, and that the evidence picks out.
    named: frozenset[str] = frozenset()


def diagnose(
    sums: Entry, tail: float, loudest_talk: float, gated: bool, stepping: bool
) -> Diagnosis:
    """`tail` is the share of the microphone's power that outlasts the taps.

    `gated` and `stepping` say that the level was seen to dip, and to settle anew again and again.
    """
    unsteady = gated or stepping
    named = _name_echo_causes(sums, tail, unsteady)
    bursts = bool(sums.clipping or named - {"path_changes"})
    least = TALK_BEHIND_GATE if gated else TALK_AMONG_BURSTS if bursts else TALK
    if loudest_talk and loudest_talk * (sums.alone or not bursts) > least * sums.residual:
        named.add("talker")
    elif bursts:  # what passed for a talker was those
        mic, residual = sums.mic + sums.talk_mic, sums.residual + sums.talker + sums.talk_noise
        sums = sums._replace(
            mic=mic, residual=residual, noise=sums.noise + sums.talk_noise, talker=0
        )
    if not sums.residual or ("talker" in named and sums.alone < LEAST_BETWEEN_TALK):
        erle = None if sums.residual else erle_db(sums.mic, 0.0)
        return Diagnosis(erle, named=frozenset(named))
    parts = _share_out(sums, tail, named, unsteady)
    if parts["noise"] > max(NOISE[0] * sums.mic, NOISE[1] * sums.residual):
        named.add("noise")
    shares = {cause: power / (sums.residual + sums.talker) for cause, power in parts.items()}
    return Diagnosis(erle_db(sums.mic, sums.residual), shares, frozenset(named))


def _name_echo_causes(sums: Entry, tail: float, unsteady: bool) -> set[str]:
    count, excess = sums.examined, sums.excess
    long = tail * sums.mic > max(TAIL[0] * sums.mic, TAIL[1] * (sums.residual - sums.upheaval))
    shown = {"long_tail": long, "gain_changes": unsteady}

    def passes(power: float, votes: float, least: tuple[float, float]) -> bool:
        return power > least[0] * excess and votes > max(least[1] * count, LEAST_VOTES)

    if count >= LEAST_EXAMINED and excess > MATTERS * sums.examined_mic:
        bent = max(sums.distortion / excess / DISTORTION, sums.bent / count / BENT)
        shown["distortion"] = sums.bent > 0 and bent > (BESIDE_CLIPPING if sums.clipping else 1)
        gain, outdated = (sums.gain, sums.gain_votes), (sums.outdated, sums.outdated_votes)
        shown["gain_changes"] |= passes(
            *gain, GAIN_BESIDE if passes(*outdated, OUTDATED) else GAIN
        ) or passes(*gain, GAIN_MOSTLY)
        beside = shown["gain_changes"] or shown["distortion"]
        shown["path_changes"] = (
            passes(*outdated, OUTDATED_BESIDE if beside else OUTDATED) and not unsteady
        )
    return {cause for cause, sure in shown.items() if sure}


def _share_out(sums: Entry, tail: float, named: set[str], unsteady: bool) -> dict[str, float]:
    """Each cause takes its part of what is still left, the surest first."""
    left, parts = sums.residual, dict[str, float]()

    def take(cause: str, power: float) -> None:
        nonlocal left
        parts[cause] = parts.get(cause, 0.0) + (taken := min(max(power, 0.0), left))
        left -= taken

    take("noise", (sums.noise - sums.steady) * (not unsteady))  # a gate leaves no floor to measure
    take("distortion", sums.clipping)
    take("path_changes", sums.upheaval * ("gain_changes" not in named))
    scale = left / (sums.excess or 1.0)  # from the intervals that were examined to all
    take("long_tail", tail * sums.mic)
    take("distortion", scale * sums.distortion * ("distortion" in named))
    take("gain_changes", left if unsteady else scale * sums.gain * ("gain_changes" in named))
    take("path_changes", left * ("path_changes" in named))
    # Under a steady reference, a tail or distortion leaves as steady a rest as noise does.
    if not (named & {"long_tail", "distortion"} or sums.clipping > LEAST_CLIPPING * sums.residual):
        take("noise", sums.steady - 2 * parts["gain_changes"])
    return parts | {"talker": sums.talker, "unexplained": left}
