"""Findings about what is left in the residual, each with its share of that."""

from rtlms.findings.board import Board
from rtlms.measurement.microphone import MicMeasurement
from rtlms.snapshot import MicState
from rtlms.tracking.interval import INTERVAL, Interval

#: While a run goes on, no cause is named from less than so much of the echo alone.
EVIDENCE = INTERVAL.count(3)


def word_causes(
    board: Board, now: Interval, m: int, mic: MicMeasurement, state: MicState, level_steps: int
) -> None:
    """`level_steps` counts the times that the path was learned again at another level."""
    name, needed_ms = board.name(m + 1), mic.tail.needed_ms
    named = mic.diagnosis.named if now.final or mic.ledger.totals.sums.alone >= EVIDENCE else ()

    def share(cause: str) -> str:
        part = state.shares.get(cause, 0) / (1 - state.shares.get("talker", 0) + 1e-12)
        return f"That is {max(part, 0.01):.0%} of what is left where the echo sounds alone."

    gains = "gain_changes" in named or mic.presence.gated or level_steps > 2
    lost = mic.presence.lost_share
    messages = {
        "tail_too_short": "long_tail" in named
        and f"The echo in {name} lasts longer than the tail of {now.estimate.settings.tail_ms:g} "
        f"ms. {share('long_tail')} It needs about {needed_ms:g} ms (--tail-ms {needed_ms:g}).",
        "nonlinear": "distortion" in named
        and f"The echo in {name} is distorted, which no linear filter can cancel. "
        f"{share('distortion')} Lower the playback level, and switch off limiters and effects.",
        "gain_changes": gains
        and f"The echo's level in {name} keeps changing: automatic gain, a gate or a noise "
        f"suppressor is at work. {share('gain_changes') + ' ' if 'gain_changes' in named else ''}"
        "Switch it off, or tap the microphone before it.",
        "noise_limited": "noise" in named
        and f"Background noise in {name} limits the result. {share('noise')} Raise the playback "
        "level or quieten the room.",
        "packet_loss": lost > 0
        and f"{max(lost, 0.001):.1%} of the samples of {name} arrived as runs of zeros, as lost "
        "packets do. They were not learned from, and are zeros in the residual too. Record nearer "
        "to the microphone's end of the network.",
    }
    for code, message in messages.items():
        board.state(now.stop, code, message or None, m + 1)
    if "path_changes" in named and not gains:
        board.happen(
            now.stop,
            now.stop,
            "path_moved",
            f"The echo path to {name} keeps changing. {share('path_changes')} For a measurement, "
            "keep the loudspeaker, the microphone and the people near them still.",
        )
