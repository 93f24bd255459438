"""Findings about the echo: whether there is one, its timing, and what happened to it."""

from collections.abc import Sequence

from rtlms.dsp.decibels import decibels
from rtlms.findings.board import Board
from rtlms.findings.causes import word_causes
from rtlms.measurement.measurement import Measurement
from rtlms.measurement.steady_path import STEADY, Difference
from rtlms.settings import INTERVALS_A_SECOND, MAX_DELAY_MS, MIN_DELAY_MS
from rtlms.snapshot import MicState
from rtlms.tracking.interval import Interval

#: Drift is worth a finding from here on, and a late reference from there.
NOTABLE_PPM, LATE_MS = 5.0, 0.1
#: A path has surely moved if the old one lacks this share of it.
SURELY_MOVED = 0.7
#: A talker is likely with this much of the power that the echo usually leaves, and sure with that.
LIKELY_TALK, SURELY_TALK = 0.3, 5.0
#: Findings that are about the run so far. They are withdrawn when it starts afresh.
STANDING = (
    *("no_echo", "no_reliable_delay", "reference_late", "swapped", "drift", "second_echo"),
    *("tail_too_short", "nonlinear", "noise_limited", "gain_changes", "packet_loss"),
)
#: With the signals the wrong way round, these describe nothing real.
MOOT = (*(set(STANDING) - {"swapped"}), "double_talk", "path_moved", "echo_stopped", "mic_silent")


def _size(change: Difference) -> float:
    return change.amount if change.kind == "move" else 0.0


class EchoWatch:
    """Updated after each interval. A new one withdraws what the last one found."""

    def __init__(
        self, frame: int, run: Measurement, board: Board, mic_channels: Sequence[int] | None
    ) -> None:
        self._run, self._board, self._channels = run, board, mic_channels
        self._jumps = self._intervals = 0
        #: For each microphone: its largest move and its latest, and whether those were told.
        self._moves: list[list[Difference]] = [[] for _ in run.mics]
        self._told, self._level_steps = [False] * len(run.mics), [0] * len(run.mics)
        board.withdraw(frame, STANDING)

    def update(self, now: Interval) -> None:
        board, lead, self._intervals = self._board, self._run.lead, self._intervals + 1
        if now.divergence:
            message = now.divergence.replace("\n", " It was started again. ")
            board.happen(now.stop, now.stop, "diverged", message)
        if lead and lead.swapped:
            board.withdraw(now.stop, MOOT)
            board.state(now.stop, "swapped", self._swap_advice(lead.mic))
            return
        self._word_changes(now)
        if now.final or self._intervals % INTERVALS_A_SECOND == 0:
            states = [self._run.state(m) for m in range(len(self._run.mics))]
            self._word_timing(now, states)
            for m, state in enumerate(states):
                self._word_echoes(now, m, state)
                word_causes(board, now, m, self._run.mics[m], state, self._level_steps[m])
        for m in range(len(self._run.mics)):
            self._word_events(now, m)

    def _swap_advice(self, m: int) -> str:
        if self._channels:
            return (
                f"The channels are the wrong way round: channel {self._channels[m]} is the "
                "reference, and the one that was taken for it holds its echo. Give "
                f"--reference-channels {self._channels[m]}."
            )
        return (
            f"The reference and {self._board.name(m + 1)} are the wrong way round: the reference "
            "holds its echo. Swap them: first what was played, then what was recorded."
        )

    def _word_changes(self, now: Interval) -> None:
        """Those of timing, which all microphones share."""
        jumps = [(each.frame, each.samples) for each in now.changes if each.kind == "jump"]
        for mic in self._run.mics:
            found = [(e.frame, e.amount) for e in mic.path.differences if e.kind == "jump"]
            jumps = jumps or found
        for frame, samples in jumps:
            if abs(samples) < 0.75 or self._run.looped:
                continue
            self._jumps += 1
            times, ms = (
                f" {self._jumps} times, last" * (self._jumps > 1),
                samples * 1000 / now.samplerate,
            )
            self._board.happen(
                frame,
                now.stop,
                "dropout",
                f"The delay jumped{times} by {ms:+.{1 if abs(ms) >= 0.1 else 3}f} ms at "
                f"{frame / now.samplerate:.1f} s: samples were lost or repeated, or the stream was "
                "reopened. The path was moved with it. Use larger audio buffers, and one clock for "
                "both ways.",
            )

    def _word_events(self, now: Interval, m: int) -> None:
        board, mic, name = self._board, self._run.mics[m], self._board.name(m + 1)
        # A filter that chases a gain or distortion loses its shape somewhat, though nothing moves.
        chasing = any(board.is_active(code, m + 1) for code in ("gain_changes", "nonlinear"))
        for change in mic.path.differences:
            self._level_steps[m] += change.kind == "level"
            if change.kind == "move" or (change.kind == "level" and self._level_steps[m] == 1):
                self._moves[m] = [*sorted(self._moves[m], key=_size)[-1:], change]
                self._told[m] = False
        moves = [each for each in self._moves[m] if not chasing or _size(each) > SURELY_MOVED]
        if moves and not self._told[m]:
            kind, frame, amount = moves[-1]
            what = "path changed" if kind == "move" else f"changed by {amount:+.0f} dB"
            board.happen(
                frame,
                now.stop,
                "path_moved",
                f"The echo {what} at {frame / now.samplerate:.1f} s and was learned again. For a "
                "measurement, keep the loudspeaker, the microphone and the volume as they are.",
            )
        elif self._told[m] and not moves and "path_changes" not in mic.diagnosis.named:
            board.state(now.stop, "path_moved", None)
        self._told[m] = bool(moves)
        # Those, clipping and a long tail also leave bursts that look like a faint talker.
        bursty = (
            chasing
            or bool(mic.ledger.totals.sums.clipping)
            or board.is_active("tail_too_short", m + 1)
        )
        sums, least = (
            mic.ledger.totals.sums,
            SURELY_TALK * (1 + 3 * mic.presence.gated) if bursty else LIKELY_TALK,
        )
        if mic.loudest_talk * sums.alone <= least * sums.residual and (sums.alone or bursty):
            board.state(now.stop, "double_talk", None, m + 1)
        elif mic.double_talk is not None:
            board.happen(
                mic.double_talk,
                now.stop,
                "double_talk",
                f"Other sound reached {name} while the echo sounded (double talk). It stays in the "
                "residual, and those stretches are left out of the ERLE.",
                m + 1,
            )
        stopped_at, back_at = mic.presence.stopped_at, mic.presence.back_at
        if stopped_at is None:
            board.state(now.stop, "echo_stopped", None, m + 1)
        elif back_at in (None, now.start):
            until = f"until {back_at / now.samplerate:.1f} s, " if back_at else ""
            board.happen(
                stopped_at,
                now.stop,
                "echo_stopped",
                f"The echo in {name} stopped at {stopped_at / now.samplerate:.1f} s, {until}while "
                "the reference went on: the loudspeaker was muted or unplugged, or the sound was "
                "logged but never played. The result leaves that time out.",
                m + 1,
            )

    def _word_timing(self, now: Interval, states: list[MicState]) -> None:
        run, delays = self._run, [each.delay_ms for each in states if each.delay_ms is not None]
        learned = now.final or now.age >= STEADY
        late_ms = -min(delays) if delays and learned else run.lead.ms if run.lead else 0.0
        late = (
            f"The reference comes {late_ms:.1f} ms after its own echo, which defeats a live "
            "canceller. Delay the microphone by more than that, or tap the reference earlier."
        )
        if learned or not delays:
            self._board.state(now.stop, "reference_late", late if late_ms > LATE_MS else None)
        ppm = run.drift_ppm(now.estimate) or 0.0
        drift = (
            f"The two clocks differ by {ppm:+.0f} ppm: the delay "
            f"{'grows' if ppm > 0 else 'shrinks'} by {abs(ppm) * 0.06:.2g} ms a minute. That was "
            "removed here, but defeats most cancellers. Play and record on one device, or resample."
        )
        self._board.state(
            now.stop,
            "drift",
            drift if abs(ppm) >= max(NOTABLE_PPM, 2 * run.drift_scatter_ppm) else None,
        )

    def _word_echoes(self, now: Interval, m: int, state: MicState) -> None:
        run, board, name = self._run, self._board, self._board.name(m + 1)
        held = run.mics[m].path.held
        silent = board.is_active("reference_silent") or board.is_active("mic_silent", m + 1)
        judged = run.waited and (held is not None or not silent)
        alike = (
            f"No reliable delay for {name}: the reference "
            f"{'repeats itself' if run.looped else 'is too short or too close to a tone'}, so many "
            "delays fit alike. Play noise, speech or music that does not repeat for a few seconds."
        )
        board.state(
            now.stop, "no_reliable_delay", alike if judged and not run.shows_delay else None, m + 1
        )
        other_ms = None if now.other_echo is None else now.other_echo * 1000 / now.samplerate
        none = (
            f"No echo found in {name} between {MIN_DELAY_MS:g} and {MAX_DELAY_MS:g} ms. With "
            "headphones or a working canceller that is right. Otherwise raise the volume, check "
            "the devices and channels, or give a longer delay with --delay-ms."
        )
        if other_ms is not None:
            none = (
                f"No echo found in {name} at the delay that was given, but there is one at "
                f"{other_ms:.0f} ms. Leave --delay-ms out."
            )
        lacking = judged and run.shows_delay and not (held or run.lead)
        board.state(now.stop, "no_echo", none if lacking else None, m + 1)
        message = None
        if held and len(state.echoes_ms) > 1 and held.age >= STEADY:
            loudest = max(energy for _, energy in held.echoes)
            listed = ", ".join(
                f"{ms:.0f} ms" + (f" ({db} dB)" if (db := round(decibels(e / loudest))) else "")
                for ms, e in held.echoes
            )
            message = f"{name.capitalize()} has separate echoes at {listed}, and all are cancelled."
        elif held and other_ms is not None:
            message = (
                f"{name.capitalize()} has another echo at {other_ms:.0f} ms, which is not "
                "cancelled here. Leave --delay-ms out, or choose fewer channels."
            )
        cause = (
            " A second loudspeaker, crosstalk or a loop in the mixer does that, and defeats most "
            "cancellers."
        )
        board.state(now.stop, "second_echo", message and message + cause, m + 1)
