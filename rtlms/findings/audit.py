"""Findings about the user's own canceller."""

from rtlms.findings.board import Board
from rtlms.measurement.audit.latency import MAX_LATENCY_S, MIN_LATENCY_S
from rtlms.snapshot import Processed

#: They are about the run so far, and are withdrawn when it starts afresh.
AUDIT_CODES = "echo_leak", "talker_cut", "processed_unrelated"
#: What can coincide with a leak, the most telling first: its words, and the cure.
CAUSES = {
    "delay_jump": (
        "a jump of the delay",
        "Keep the two streams in step: enlarge the buffers, and when one drops samples, drop as "
        "many of the other.",
    ),
    "path_moved": (
        "a change of the echo path",
        "Keep the device and its volume as they are, or let a suppressor cover the relearning.",
    ),
    "clipping": ("clipping", "Lower the microphone's gain or the playback level."),
    "start": (
        "the start",
        "Keep the canceller's state between calls, or ignore the microphone until it has "
        "converged.",
    ),
    "drift": ("clock drift", "Play and record on one device, or resample the reference."),
    "double_talk": (
        "double talk",
        "It adapts to the talker, or its suppressor opens for them: slow its adaptation in double "
        "talk.",
    ),
}
#: Our filter shows that more can be removed when it does so much better.
BETTER_DB = 6.0


def word_audit(
    board: Board, rate: int, frame: int, mic: int, audit: Processed, unrelated: bool
) -> None:
    """`mic` counts from 1. A finding begins where its first stretch does."""
    leak, cut = (
        round(each[0].start_s * rate) if each else frame for each in (audit.leaks, audit.cuts)
    )
    board.state(leak, "echo_leak", _leaks(audit) if audit.leaks else None, mic)
    board.state(cut, "talker_cut", _cuts(audit) if audit.cuts else None, mic)
    message = (
        f"The processed signal holds nothing of {board.name(mic)} at any latency from "
        f"{MIN_LATENCY_S:g} to {MAX_LATENCY_S:g} s, so it is not judged. Check that it is not "
        "silent, is of this call, begins with it, and states its true sample rate."
    )
    board.state(frame, "processed_unrelated", message if unrelated else None, mic)


def _leaks(audit: Processed) -> str:
    worst = max(audit.leaks, key=lambda leak: leak.energy)
    removed = f"{worst.erle_db:.0f} dB" if worst.erle_db >= 1 else "nothing"
    often = f"{audit.leak_count} times, for {audit.leak_s:.1f} s in all. The worst was "
    said = (
        f"Echo leaked through your canceller {often * (audit.leak_count > 1)}from "
        f"{worst.start_s:.1f} to {worst.end_s:.1f} s, when it removed {removed}."
    )
    causes = [words for key, words in CAUSES.items() if key in worst.causes]
    unexplained = not set(worst.causes) - {"start", "double_talk"}
    if unexplained and audit.erle_db is not None and audit.converged_s is None:
        return (
            f"{said} It never converged. Check that it is switched on, that it gets this "
            "reference, and that the delay is within its reach."
        )
    if not causes:
        ours = (audit.linear_erle_db or 0) > (audit.erle_db or 0) + BETTER_DB
        return f"{said} Nothing in the call coincided with that. " + (
            "A linear filter does better here, so look at the canceller itself: its tail, its "
            "resets and the reference that it gets."
            if ours
            else "A linear filter does no better here, so it needs a stronger residual suppressor."
        )
    return f"{said} That came with {' and '.join(name for name, _ in causes)}. {causes[0][1]}"


def _cuts(audit: Processed) -> str:
    if audit.half_duplex:
        return (
            "Your canceller works half-duplex: while the far end plays, it shuts the near talker "
            f"out, first at {audit.cuts[0].start_s:.1f} s, so nobody can interrupt. Cancel the "
            "echo instead of muting the microphone."
        )
    longest = max(audit.cuts, key=lambda cut: cut.end_s - cut.start_s)
    often = f"{audit.cut_count} times, for {audit.cut_s:.1f} s in all. The longest was "
    return (
        f"Your canceller cut the near talker's words {often * (audit.cut_count > 1)}from "
        f"{longest.start_s:.1f} to {longest.end_s:.1f} s. Weaken its suppressor or gate, or lower "
        "the playback level so that it has less to suppress."
    )
