"""Findings about the echo: whether there is one, its timing, and what disturbs or limits it."""

from collections import deque

from rtlms.findings.board import Board
from rtlms.findings.limits import GOOD_DB, LIMITS, explain
from rtlms.findings.reference import is_swapped
from rtlms.findings.signals import SignalWatch
from rtlms.measurement.measurement import PATIENCE, Measurement
from rtlms.settings import INTERVALS_A_SECOND, MAX_DELAY_MS, MIN_DELAY_MS
from rtlms.tracking.interval import BUFFER_S, INTERVAL, Interval

#: Times count while the reference is active. The weights show the delay after so long.
LEARNED = INTERVAL.count(0.3)
#: Drift is worth a finding from here on.
NOTABLE_PPM = 5.0
#: What limits the result is judged after so long on one path, and then ever less often.
FIRST_VERDICT, VERDICT_GROWTH, LATEST_VERDICT = INTERVAL.count(5), 4, INTERVAL.count(60)
#: A finished stream gets a verdict if it had so long since the last.
MIN_VERDICT = INTERVAL.count(1.5)
#: The least that a reference must be late by to be reported.
LATE_MS = 0.1


class PathWatch:
    """Updated after each interval. A new one withdraws what the last one found."""

    def __init__(
        self, frame: int, measurement: Measurement, signals: SignalWatch, board: Board
    ) -> None:
        self._measurement, self._signals, self._board = measurement, signals, board
        self._quiet = [0] * len(measurement.missing)
        #: For each microphone and recent interval: whether it was scored and undisturbed.
        self._clear = [deque[bool](maxlen=INTERVAL.count(BUFFER_S)) for _ in self._quiet]
        self._jumps = self._judged = 0
        self._waiting: list[int] = []  # for a verdict: one an interval, so that none takes long
        self._swapped, self._next_swap_test = False, 0
        stated = (*LIMITS, "no_echo", "no_reliable_delay", "reference_late", "swapped", "drift")
        board.withdraw(frame, stated)

    def update(self, now: Interval) -> None:
        self._watch_changes(now)
        if now.final:  # say what a short stream has not had the time to show
            self._watch_path(now)
            fresh = now.age - self._judged >= MIN_VERDICT
            for m in range(len(now.echoes)) if fresh else self._waiting:
                self._judge(now, m)
            return
        self._watch_talk(now)
        if self._measurement.intervals % INTERVALS_A_SECOND == 0:
            self._watch_path(now)
        due = min(max(VERDICT_GROWTH * self._judged, FIRST_VERDICT), self._judged + LATEST_VERDICT)
        if now.age >= due:
            self._judged, self._waiting = now.age, list(range(len(now.echoes)))
        if self._waiting and not (now.changing or now.disturbed):
            self._judge(now, self._waiting.pop())

    def forget_limits(self, frame: int) -> None:
        """The filter is another one now."""
        self._board.withdraw(frame, LIMITS)

    def _watch_talk(self, now: Interval) -> None:
        for m, echo in enumerate(now.echoes):
            self._clear[m].append(echo.clear)
            self._quiet[m] = 0 if echo.talk else self._quiet[m] + 1
            if echo.talk and not (now.changing or self._swapped):
                self._board.happen(
                    now.stop - 3 * (now.stop - now.start),
                    now.stop,
                    "double_talk",
                    f"Other sound reached {self._board.name(m + 1)} while the reference played "
                    "(double talk). It stays in the residual and lowers the ERLE. For the best "
                    "path, keep the room quiet.",
                    m + 1,
                )

    def _watch_changes(self, now: Interval) -> None:
        for change in now.changes:
            at = f"{change.frame / now.samplerate:.1f} s"
            if change.kind == "jump":
                self._jumps += 1
                times = "" if self._jumps == 1 else f" {self._jumps} times, last"
                self._board.happen(
                    change.frame,
                    now.stop,
                    "dropout",
                    f"The delay jumped{times} by {change.samples * 1000 / now.samplerate:+.1f} ms "
                    f"at {at}: samples were lost or repeated, or the stream was reopened. The "
                    "path was moved with it. Use larger audio buffers, and one clock both ways.",
                )
            elif change.kind == "move":
                self._board.happen(
                    change.frame,
                    now.stop,
                    "path_moved",
                    f"The echo path changed at {at} and was learned again. For a measurement, keep "
                    "the loudspeaker, the microphone and the volume as they are.",
                )
        self._judged = self._judged if now.age >= self._judged else 0
        if now.divergence:
            message = now.divergence.replace("\n", " It was started again. ")
            self._board.happen(now.stop, now.stop, "diverged", message)

    def _watch_path(self, now: Interval) -> None:
        board, found = self._board, now.estimate.found
        missing = [
            each and not self._signals.is_silent(m + 1)
            for m, each in enumerate(self._measurement.missing)
        ]
        late_ms = self._late_ms(now) if now.final or now.age >= LEARNED else 0.0
        self._watch_swap(now, late_ms > LATE_MS or all(missing))
        for m, name in enumerate(map(board.name, range(1, len(found) + 1))):
            waited = missing[m] or (found[m] and (now.final or now.age >= PATIENCE))
            tonal = (
                f"No reliable delay for {name}: the reference is too short or too close to a "
                "tone, so many delays fit alike. Play noise, speech or music for a few seconds."
            )
            none = (
                f"No echo found in {name} between {MIN_DELAY_MS:g} and {MAX_DELAY_MS:g} ms. With "
                "headphones or a working canceller that is right. Otherwise raise the volume, "
                "check the devices and channels, or give a longer delay with --delay-ms."
            )
            broad = self._measurement.broadband[m]
            board.state(
                now.stop, "no_reliable_delay", tonal if waited and not broad else None, m + 1
            )
            lacking = missing[m] and broad and not self._swapped
            board.state(now.stop, "no_echo", none if lacking else None, m + 1)
            if self._swapped:  # it was only the part that no filter can explain this way round
                board.state(now.stop, "double_talk", None, m + 1)
            for code in () if found[m] else LIMITS:
                board.state(now.stop, code, None, m + 1)
        late = (
            f"The reference comes {late_ms:.1f} ms after its own echo, which defeats a live "
            "canceller. Delay the microphone by more than that, or tap the reference earlier. "
            "Check too that the two were not given the wrong way round."
        )
        board.state(
            now.stop, "reference_late", late if late_ms > LATE_MS and not self._swapped else None
        )
        ppm = now.estimate.drift_ppm or 0.0
        drift = (
            f"The two clocks differ by {ppm:+.0f} ppm: the delay "
            f"{'grows' if ppm > 0 else 'shrinks'} by {abs(ppm) * 0.06:.2g} ms a minute. That was "
            "removed here, but defeats most cancellers. Play and record on one device, or resample."
        )
        board.state(now.stop, "drift", drift if abs(ppm) >= NOTABLE_PPM else None)

    def _late_ms(self, now: Interval) -> float:
        """How far the earliest microphone's strongest tap leads the reference."""
        delays = self._measurement.delays_ms(*self._measurement.path(now.estimate))
        return -min((each for each in delays if each is not None), default=0.0)

    def _watch_swap(self, now: Interval, suspect: bool) -> None:
        intervals = self._measurement.intervals
        if not suspect:
            self._swapped = False
        elif not self._swapped and (now.final or intervals >= max(self._next_swap_test, PATIENCE)):
            self._swapped, self._next_swap_test = is_swapped(now), VERDICT_GROWTH * intervals
        message = (
            "The reference and the microphone are the wrong way round: the reference holds the "
            "microphone's echo. Swap them: first what was played, then what was recorded."
        )
        self._board.state(now.stop, "swapped", message if self._swapped else None)

    def _judge(self, now: Interval, m: int) -> None:
        verdict: dict[str, str] = {}
        good = (self._measurement.erle_db(m) or 0.0) >= GOOD_DB
        if now.echoes[m].found and self._measurement.broadband[m] and not (self._swapped or good):
            clear = list(self._clear[m])
            found = explain(now, m, self._board.name(m + 1), clear, self._quiet[m] >= len(clear))
            # Speech shows a short tail only now and then, and it hides what else there is.
            short = self._board.is_active("tail_too_short", m + 1)
            if found is None or (short and "tail_too_short" not in found):
                return
            verdict = found
        for code in LIMITS:
            self._board.state(now.stop, code, verdict.get(code), m + 1)
