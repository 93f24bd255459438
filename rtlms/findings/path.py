"""Findings about the echo: whether there is one, its timing, and what disturbs or limits it."""

from collections import deque

import numpy as np

from rtlms.findings.board import Board
from rtlms.findings.limits import GOOD_DB, LIMITS, explain
from rtlms.findings.reference import is_broadband, is_swapped
from rtlms.findings.signals import SignalWatch
from rtlms.settings import MAX_DELAY_MS, MIN_DELAY_MS
from rtlms.tracking.canceller import BUFFER_S, Canceller
from rtlms.tracking.scoring import Scorer
from rtlms.tracking.tracker import Tracker

#: Counts are of intervals in which the reference was active. No echo is reported after this many.
PATIENCE = 30
#: The weights show the delay after this many.
LEARNED = 3
#: Drift is worth a finding from here on.
NOTABLE_PPM = 5.0
#: What limits the result is judged after so many of one path, and then ever less often.
FIRST_VERDICT, VERDICT_GROWTH, LATEST_VERDICT = 50, 4, 600
#: A finished stream gets a verdict if it had this many since the last.
MIN_VERDICT = 15
#: The least that a reference must be late by to be reported.
LATE_MS = 0.1


class PathWatch:
    """Updated after each interval. A new one withdraws what the last one found."""

    def __init__(
        self,
        canceller: Canceller,
        tracker: Tracker,
        scorer: Scorer,
        signals: SignalWatch,
        board: Board,
    ) -> None:
        self._canceller, self._tracker, self._rate = canceller, tracker, canceller.samplerate
        self._erle_db, self._signals, self._board = scorer.erle_db, signals, board
        mics = len(tracker.echoes)
        #: Whether each microphone's path is known over enough frequencies to have a delay.
        self.broadband = [False] * mics
        self._unheard, self._quiet = [0] * mics, [0] * mics
        #: For each microphone and recent interval: whether it was scored and undisturbed.
        self._clear = [deque[bool](maxlen=round(10 * BUFFER_S)) for _ in range(mics)]
        self._intervals = self._jumps = self._judged = 0
        self._waiting: list[int] = []  # for a verdict: one an interval, so that none takes long
        self._swapped, self._next_swap_test = False, 0
        stated = (*LIMITS, "no_echo", "no_reliable_delay", "reference_late", "swapped", "drift")
        board.withdraw(canceller.now, stated)

    def update(self, active: bool) -> None:
        c, tracker = self._canceller, self._tracker
        self._intervals += 1
        self._watch_changes()
        for m, echo in enumerate(tracker.echoes):
            self._unheard[m] = 0 if echo.found else self._unheard[m] + active
            self._clear[m].append(echo.clear)
            self._quiet[m] = 0 if echo.talk else self._quiet[m] + 1
            if echo.talk and not (tracker.changing or self._swapped):
                self._board.happen(
                    c.now - 3 * self._rate // 10,
                    c.now,
                    "double_talk",
                    f"Other sound reached {self._board.name(m + 1)} while the reference played "
                    "(double talk). It stays in the residual and lowers the ERLE. For the best "
                    "path, keep the room quiet.",
                    m + 1,
                )
        new = any(found > broad for found, broad in zip(tracker.found, self.broadband, strict=True))
        if self._intervals % 10 == 0 or (new and tracker.age < PATIENCE):
            self._watch_path(finished=False)
        due = min(max(VERDICT_GROWTH * self._judged, FIRST_VERDICT), self._judged + LATEST_VERDICT)
        if tracker.age >= due:
            self._judged, self._waiting = tracker.age, list(range(len(tracker.echoes)))
        if self._waiting and not (tracker.changing or tracker.in_doubt):
            self._judge(self._waiting.pop())

    def forget_limits(self) -> None:
        """The filter is another one now."""
        self._board.withdraw(self._canceller.now, LIMITS)

    def finish(self) -> None:
        """Say what a short stream has not had the time to show."""
        self._watch_changes()
        self._watch_path(finished=True)
        fresh = self._tracker.age - self._judged >= MIN_VERDICT
        for m in range(len(self.broadband)) if fresh else self._waiting:
            self._judge(m)

    def _watch_changes(self) -> None:
        c = self._canceller
        for change in self._tracker.changes:
            at = f"{change.frame / self._rate:.1f} s"
            if change.kind == "jump":
                self._jumps += 1
                times = "" if self._jumps == 1 else f" {self._jumps} times, last"
                self._board.happen(
                    change.frame,
                    c.now,
                    "dropout",
                    f"The delay jumped{times} by {change.samples * 1000 / self._rate:+.1f} ms at "
                    f"{at}: samples were lost or repeated, or the stream was reopened. The path "
                    "was moved with it. Use larger audio buffers, and one clock for both ways.",
                )
            elif change.kind == "move":
                self._board.happen(
                    change.frame,
                    c.now,
                    "path_moved",
                    f"The echo path changed at {at} and was learned again. For a measurement, keep "
                    "the loudspeaker, the microphone and the volume as they are.",
                )
        self._judged = self._judged if self._tracker.age >= self._judged else 0
        if c.divergence:
            message = c.divergence.replace("\n", " It was started again. ")
            self._board.happen(c.now, c.now, "diverged", message)
            c.divergence = None

    def _watch_path(self, finished: bool) -> None:
        c, tracker, board, found = self._canceller, self._tracker, self._board, self._tracker.found
        missing = [
            (finished or self._unheard[m] >= PATIENCE)
            and not (each or self._signals.is_silent(m + 1))
            for m, each in enumerate(found)
        ]
        wanted = [f or lack for f, lack in zip(found, missing, strict=True)]
        if any(want > broad for want, broad in zip(wanted, self.broadband, strict=True)):
            start = max(
                c.now - round(BUFFER_S * self._rate) if finished else c.now - 2 * self._rate, 0
            )
            if is_broadband(c.reference.read(start, c.now), self._rate):
                self.broadband = [a or b for a, b in zip(wanted, self.broadband, strict=True)]
        late_ms = self._late_ms() if finished or tracker.age >= LEARNED else 0.0
        self._watch_swap(late_ms > LATE_MS or all(missing), finished)
        for m, name in enumerate(map(board.name, range(1, len(found) + 1))):
            waited = missing[m] or (found[m] and (finished or tracker.age >= PATIENCE))
            tonal = (
                f"No reliable delay for {name}: the reference is too short or too close to a "
                "tone, so many delays fit alike. Play noise, speech or music for a few seconds."
            )
            none = (
                f"No echo found in {name} between {MIN_DELAY_MS:g} and {MAX_DELAY_MS:g} ms. With "
                "headphones or a working canceller that is right. Otherwise raise the volume, "
                "check the devices and channels, or give a longer delay with --delay-ms."
            )
            broad = self.broadband[m]
            board.state(c.now, "no_reliable_delay", tonal if waited and not broad else None, m + 1)
            lacking = missing[m] and broad and not self._swapped
            board.state(c.now, "no_echo", none if lacking else None, m + 1)
            if self._swapped:  # it was only the part that no filter can explain this way round
                board.state(c.now, "double_talk", None, m + 1)
            for code in () if found[m] else LIMITS:
                board.state(c.now, code, None, m + 1)
        late = (
            f"The reference comes {late_ms:.1f} ms after its own echo, which defeats a live "
            "canceller. Delay the microphone by more than that, or tap the reference earlier. "
            "Check too that the two were not given the wrong way round."
        )
        board.state(
            c.now, "reference_late", late if late_ms > LATE_MS and not self._swapped else None
        )
        ppm = tracker.drift_ppm or 0.0
        drift = (
            f"The two clocks differ by {ppm:+.0f} ppm: the delay "
            f"{'grows' if ppm > 0 else 'shrinks'} by {abs(ppm) * 0.06:.2g} ms a minute. That was "
            "removed here, but defeats most cancellers. Play and record on one device, or resample."
        )
        board.state(c.now, "drift", drift if abs(ppm) >= NOTABLE_PPM else None)

    def _late_ms(self) -> float:
        """How far the earliest microphone's strongest tap leads the reference."""
        c = self._canceller
        known = np.logical_and(self._tracker.found, self.broadband)
        sizes = np.abs(c.filter.weights[known]).max(axis=1)
        peaks = sizes[sizes.any(axis=1)].argmax(axis=1)
        return float(-(c.lag + peaks.min()) * 1000 / self._rate) if len(peaks) else 0.0

    def _watch_swap(self, suspect: bool, finished: bool) -> None:
        c = self._canceller
        if not suspect:
            self._swapped = False
        elif not self._swapped and (
            finished or self._intervals >= max(self._next_swap_test, PATIENCE)
        ):
            self._swapped, self._next_swap_test = is_swapped(c), VERDICT_GROWTH * self._intervals
        message = (
            "The reference and the microphone are the wrong way round: the reference holds the "
            "microphone's echo. Swap them: first what was played, then what was recorded."
        )
        self._board.state(c.now, "swapped", message if self._swapped else None)

    def _judge(self, m: int) -> None:
        c, tracker, echo = self._canceller, self._tracker, self._tracker.echoes[m]
        verdict: dict[str, str] = {}
        good = (self._erle_db(m) or 0.0) >= GOOD_DB
        if echo.found and self.broadband[m] and not (self._swapped or good):
            name = self._board.name(m + 1)
            since, clear = tracker.steady_since, list(self._clear[m])
            found = explain(c, m, name, since, clear, echo.floor, self._quiet[m] >= len(clear))
            # Speech shows a short tail only now and then, and it hides what else there is.
            short = self._board.is_active("tail_too_short", m + 1)
            if found is None or (short and "tail_too_short" not in found):
                return
            verdict = found
        for code in LIMITS:
            self._board.state(c.now, code, verdict.get(code), m + 1)
