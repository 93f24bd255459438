"""Findings about what is left in the residual, each with its share of that."""

from rtlms.findings.board import Board
from rtlms.measurement.microphone import MicMeasurement
from rtlms.tracking.interval import INTERVAL, Interval

#: While a run goes on, no cause is named from less than so much echo.
EVIDENCE = INTERVAL.count(5)


def word_causes(board: Board, now: Interval, m: int, mic: MicMeasurement) -> str | None:
    """Returns the words for a path that keeps changing, whose finding all microphones share."""
    name, needed_ms, diagnosis = board.name(m + 1), mic.tail.needed_ms, mic.diagnose()
    enough = now.final or mic.counts["echo"] + mic.counts["both"] >= EVIDENCE
    named, shares = diagnosis.named if enough else frozenset(), diagnosis.shares

    def share(cause: str) -> str:
        part = shares.get(cause, 0) / (1 - shares.get("talker", 0) + 1e-12)
        said = f"That is {part:.0%} of what is left where the echo sounds alone. "
        return said if part >= 0.005 else ""

    lost = mic.presence.lost_share
    messages = {
        "tail_too_short": "long_tail" in named
        and f"The echo in {name} lasts longer than the tail of {now.estimate.settings.tail_ms:g} "
        f"ms. {share('long_tail')}It needs about {needed_ms:g} ms (--tail-ms {needed_ms:g}).",
        "nonlinear": "distortion" in named
        and f"The echo in {name} is distorted, which no linear filter can cancel. "
        f"{share('distortion')}Lower the playback level, and switch off limiters and effects.",
        "gain_changes": "gain_changes" in named
        and f"The echo's level in {name} keeps changing: automatic gain, a gate or a noise "
        f"suppressor is at work. {share('gain_changes')}"
        "Switch it off, or tap the microphone before it.",
        "noise_limited": "noise" in named
        and f"Background noise in {name} limits the result. {share('noise')}Raise the playback "
        "level or quieten the room.",
        "packet_loss": lost > 0
        and f"{max(lost, 0.001):.1%} of the samples of {name} arrived as runs of zeros, as lost "
        "packets do. They were not learned from, and are zeros in the residual too. Record nearer "
        "to the microphone's end of the network.",
    }
    for code, message in messages.items():
        board.state(now.stop, code, message or None, m + 1)
    changing = (
        f"The echo path to {name} keeps changing. {share('path_changes')}For a measurement, keep "
        "the loudspeaker, the microphone and the people near them still."
    )
    return changing if "path_changes" in named else None
