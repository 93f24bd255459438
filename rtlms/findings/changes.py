"""Findings about what happened during a run: jumps, moves, talk and a stopped echo."""

from rtlms.findings.board import Board
from rtlms.measurement.diagnosis import Diagnosis
from rtlms.measurement.measurement import Measurement
from rtlms.measurement.steady_path import FARTHEST_MOVE_S, Difference
from rtlms.tracking.interval import Interval

#: A filter that chases a gain or distortion loses its shape somewhat, though nothing moves. Beside
#: those, the old path must lack this share of the new one.
SURELY_MOVED = {"gain_changes": 0.7, "distortion": 0.35}
#: A jump is at least so many samples.
LEAST_JUMP = 0.75


def _size(change: Difference) -> float:
    return change.amount if change.kind == "move" else 0.0


class ChangeWatch:
    """Updated after each interval."""

    def __init__(self, run: Measurement, board: Board) -> None:
        self._run, self._board, self._jumps = run, board, 0
        #: For each microphone: its largest move and its latest, and whether those were told.
        self._moves: list[list[Difference]] = [[] for _ in run.mics]
        self._told, self._wanders = [False] * len(run.mics), False

    def update(self, now: Interval) -> None:
        jumps = [(each.frame, each.samples) for each in now.changes if each.kind == "jump"]
        for m, mic in enumerate(self._run.mics):
            for change in mic.path.differences:
                far = abs(change.amount) >= FARTHEST_MOVE_S * now.samplerate
                if change.kind == "jump" and (far or len(self._run.mics) == 1):
                    jumps = jumps or [(change.frame, change.amount)]
                elif change.kind != "level" or mic.level_steps == 1:
                    # Tracking follows a jump that all microphones share. One's own is a move.
                    moved = Difference("move", change.frame) if change.kind == "jump" else change
                    self._moves[m] = [*sorted(self._moves[m], key=_size)[-1:], moved]
                    self._told[m] = False
            if self._moves[m] or mic.hindsight.double_talk is not None or now.final:
                diagnosis = mic.diagnose()
                self._word_moves(now, m, diagnosis)
                self._word_talk(now, m, diagnosis)
            self._word_stop(now, m)
        for frame, samples in jumps:
            if abs(samples) >= LEAST_JUMP and not self._run.looped:
                self._word_jump(now, frame, samples * 1000 / now.samplerate)

    def word_wandering(self, now: Interval, message: str | None) -> None:
        """Say that the path keeps changing, or take that back."""
        if message:
            self._board.happen(now.stop, now.stop, "path_moved", message)
        elif self._wanders:
            self._board.state(now.stop, "path_moved", None)
            self._told = [False] * len(self._told)  # single moves are told again
        self._wanders = bool(message)

    def _word_jump(self, now: Interval, frame: int, ms: float) -> None:
        self._jumps += 1
        times = "" if self._jumps == 1 else f" {self._jumps} times, last"
        self._board.happen(
            frame,
            now.stop,
            "dropout",
            f"The delay jumped{times} by {ms:+.{1 if abs(ms) >= 0.1 else 3}f} ms at "
            f"{frame / now.samplerate:.1f} s: samples were lost or repeated, or the stream was "
            "reopened. The path was moved with it. Use larger audio buffers, and one clock for "
            "both ways.",
        )

    def _word_moves(self, now: Interval, m: int, diagnosis: Diagnosis) -> None:
        least = max((SURELY_MOVED.get(cause, 0.0) for cause in diagnosis.named), default=0.0)
        moves = [each for each in self._moves[m] if _size(each) >= least]
        told, self._told[m] = self._told[m], bool(moves)
        if moves and not told:
            kind, frame, amount = moves[-1]
            what = "path changed" if kind == "move" else f"changed by {amount:+.0f} dB"
            self._board.happen(
                frame,
                now.stop,
                "path_moved",
                f"The echo {what} at {frame / now.samplerate:.1f} s and was learned again. For a "
                "measurement, keep the loudspeaker, the microphone and the volume as they are.",
            )
        elif told and not (any(self._told) or self._wanders):
            self._board.state(now.stop, "path_moved", None)

    def _word_talk(self, now: Interval, m: int, diagnosis: Diagnosis) -> None:
        hindsight, board = self._run.mics[m].hindsight, self._board
        if "talker" not in diagnosis.named:
            board.state(now.stop, "double_talk", None, m + 1)
        elif hindsight.double_talk is not None:
            board.happen(
                hindsight.double_talk,
                now.stop,
                "double_talk",
                f"Other sound reached {board.name(m + 1)} while the echo sounded (double talk). It "
                "stays in the residual, and those stretches are left out of the ERLE.",
                m + 1,
            )

    def _word_stop(self, now: Interval, m: int) -> None:
        presence, board, rate = self._run.mics[m].presence, self._board, now.samplerate
        if presence.stopped_at is None:
            board.state(now.stop, "echo_stopped", None, m + 1)
        elif presence.back_at in (None, now.start):
            until = f"until {presence.back_at / rate:.1f} s, " if presence.back_at else ""
            board.happen(
                presence.stopped_at,
                now.stop,
                "echo_stopped",
                f"The echo in {board.name(m + 1)} stopped at {presence.stopped_at / rate:.1f} s, "
                f"{until}while the reference went on: the loudspeaker was muted or unplugged, or "
                "the sound was logged but never played. The result leaves that time out.",
                m + 1,
            )
