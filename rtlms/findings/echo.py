"""Findings about the echo: whether there is one, whether there are several, and its timing."""

from collections.abc import Sequence

from rtlms.dsp.decibels import decibels
from rtlms.findings.board import Board
from rtlms.findings.causes import word_causes
from rtlms.findings.changes import ChangeWatch
from rtlms.measurement.measurement import Measurement
from rtlms.measurement.steady_path import STEADY
from rtlms.settings import INTERVALS_A_SECOND, MAX_DELAY_MS, MIN_DELAY_MS
from rtlms.snapshot import MicState
from rtlms.tracking.interval import Interval

#: Drift is worth a finding from here on, and a late reference from there.
NOTABLE_PPM, LATE_MS = 5.0, 0.1
#: Findings that are about the run so far. They are withdrawn when it starts afresh.
STANDING = (
    *("no_echo", "no_reliable_delay", "reference_late", "swapped", "drift", "second_echo"),
    *("tail_too_short", "nonlinear", "noise_limited", "gain_changes", "packet_loss"),
)
#: With the signals the wrong way round, these describe nothing real.
MOOT = (*(set(STANDING) - {"swapped"}), "double_talk", "path_moved", "echo_stopped", "mic_silent")


class EchoWatch:
    """Updated after each interval. A new one withdraws what the last one found."""

    def __init__(
        self, frame: int, run: Measurement, board: Board, mic_channels: Sequence[int] | None
    ) -> None:
        self._run, self._board, self._channels = run, board, mic_channels
        self._changes, self._intervals = ChangeWatch(run, board), 0
        board.withdraw(frame, STANDING)

    def update(self, now: Interval) -> None:
        board, lead, self._intervals = self._board, self._run.lead, self._intervals + 1
        if now.divergence:
            message = now.divergence.replace("\n", " It was started again. ")
            board.happen(now.stop, now.stop, "diverged", message)
        if self._run.swept:
            self._word_sweep(now)
            return
        if lead and lead.swapped:
            board.withdraw(now.stop, MOOT)
            board.state(now.stop, "swapped", self._swap_advice(lead.mic))
            return
        if now.final or self._intervals % INTERVALS_A_SECOND == 0:
            states = [self._run.state(m) for m in range(len(self._run.mics))]
            self._word_timing(now, states)
            for m, state in enumerate(states):
                self._word_absence(now, m)
                self._word_echoes(now, m, state)
            wandering = [word_causes(board, now, *each) for each in enumerate(self._run.mics)]
            self._changes.word_wandering(now, next(filter(None, wandering), None))
        self._changes.update(now)

    def _word_sweep(self, now: Interval) -> None:
        """The filter cannot follow one, so only the measured path is heard, at the end."""
        self._board.withdraw(now.stop, (*MOOT, "dropout"))
        if now.final:
            self._word_timing(now, [self._run.state(m) for m in range(len(self._run.mics))])
            for m in range(len(self._run.mics)):
                self._word_absence(now, m)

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
        notable = abs(ppm) >= max(NOTABLE_PPM, 2 * run.drift_scatter_ppm)
        self._board.state(now.stop, "drift", drift if notable else None)

    def _word_absence(self, now: Interval, m: int) -> None:
        run, board, name = self._run, self._board, self._board.name(m + 1)
        held = run.held(m)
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
        none = (
            f"No echo found in {name} between {MIN_DELAY_MS:g} and {MAX_DELAY_MS:g} ms. With "
            "headphones or a working canceller that is right. Otherwise raise the volume, check "
            "the devices and channels, or give a longer delay with --delay-ms."
        )
        if now.other_echo_ms is not None:
            none = (
                f"No echo found in {name} at the delay that was given, but there is one at "
                f"{now.other_echo_ms:.0f} ms. Leave --delay-ms out."
            )
        lacking = judged and run.shows_delay and not (held or run.lead)
        board.state(now.stop, "no_echo", none if lacking else None, m + 1)

    def _word_echoes(self, now: Interval, m: int, state: MicState) -> None:
        board, held, message = self._board, self._run.held(m), None
        name = board.name(m + 1)
        if held and len(state.echoes_ms) > 1 and held.age >= STEADY:
            loudest = max(energy for _, energy in held.echoes)
            listed = ", ".join(
                f"{ms:.0f} ms" + (f" ({db} dB)" if (db := round(decibels(e / loudest))) else "")
                for ms, e in held.echoes
            )
            message = f"{name.capitalize()} has separate echoes at {listed}, and all are cancelled."
        elif held and now.other_echo_ms is not None:
            message = (
                f"{name.capitalize()} has another echo at {now.other_echo_ms:.0f} ms, which is not "
                "cancelled here. Leave --delay-ms out, or choose fewer channels."
            )
        cause = (
            " A second loudspeaker, crosstalk or a loop in the mixer does that, and defeats most "
            "cancellers."
        )
        board.state(now.stop, "second_echo", message and message + cause, m + 1)
