"""Watches the signals and the tracker, and words what a user should know as findings."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rtlms.analysis.findings import Findings
from rtlms.analysis.levels import Score, Scorer, decibels
from rtlms.analysis.monitor_limits import LIMITS, is_broadband, what_limits
from rtlms.core.canceller import Canceller
from rtlms.core.history import History
from rtlms.core.tracker import BUFFER_S, Tracker
from rtlms.settings import MAX_DELAY_MS, MIN_DELAY_MS
from rtlms.snapshot import Event

#: Counts are of 100 ms intervals. No echo, or no reference, is reported after this many.
PATIENCE = 30
#: A microphone is silent after this many, and a passing finding ends after this many without it.
SILENT, LINGER = 10, 10
#: A reference that has never passed this level, and has left no echo, is silent.
SILENT_REFERENCE_DB = -80.0
#: References whose difference has this share of their power, or less, are the same.
IDENTICAL_SHARE = 1e-6
#: Drift is worth a finding from here on.
NOTABLE_PPM = 2.0
#: Someone talks when the residual is this many times what noise and leftover echo explain, and at
#: least this share of the echo, in three of five intervals.
TALK_FACTOR, TALK_SHARE = 10.0, 0.05
#: What limits the result is judged after so many active intervals of one path, then ever less often.
FIRST_VERDICT, VERDICT_GROWTH, LATEST_VERDICT = 50, 3, 600
#: A finished stream gets a verdict if it had this many.
MIN_VERDICT = 20

_PATH_CODES = (*LIMITS, "no_echo", "no_reliable_delay", "reference_late", "swapped", "drift")


@dataclass
class _Mic:
    silent: int = 0
    unheard: int = 0  # active intervals without an echo
    talk: deque[bool] = field(default_factory=lambda: deque(maxlen=5))
    #: Over the last half minute: the residual's power, and the scores of active intervals.
    powers: deque[float] = field(default_factory=lambda: deque(maxlen=300))
    scores: deque[Score] = field(default_factory=lambda: deque(maxlen=100))
    leak: float = 1.0  # the share of the echo that is left when nobody talks


class Monitor:
    """Updated after each interval. Microphones count from 0 here and from 1 in the findings."""

    def __init__(
        self, canceller: Canceller, residual: History, emit: Callable[[Event], None]
    ) -> None:
        self.findings = Findings(emit)
        self._canceller, self._residual, self._rate = canceller, residual, canceller.samplerate
        self._mics = [_Mic() for _ in canceller.mic.dc]
        #: Whether each microphone's path is known over enough frequencies to have a delay.
        self.broadband = [False] * len(self._mics)
        self._reference_powers: deque[float] = deque([0.0], maxlen=11)
        self._loudest = self._sum_power = self._difference_power = 0.0
        self._intervals = self._jumps = 0
        self._next_verdict = FIRST_VERDICT
        self._passing: dict[tuple[str, int | None], int] = {}  # and the interval that each ends at
        self._bad: list[tuple[int, str, int, int]] = []  # frame, side, channel and count
        self._bad_count = 0
        self._first_bad = ""

    @property
    def recent_reference_power(self) -> float:
        return max(self._reference_powers)

    @property
    def identical_references(self) -> bool:
        return self._difference_power < IDENTICAL_SHARE * self._sum_power

    def forget_path(self) -> None:
        self.broadband = [False] * len(self._mics)
        for m, mic in enumerate(self._mics):
            mic.unheard, mic.leak = 0, 1.0
            mic.scores.clear()
            for code in _PATH_CODES:
                self.findings.withdraw(self._canceller.now, code, m + 1)
                self.findings.withdraw(self._canceller.now, code)

    def bad_samples(self, side: str, places: NDArray[np.intp]) -> None:
        """Note the (frame, channel) of samples that were no numbers; report them in their turn."""
        if len(places):
            intervals = (10 * places[:, 0] + 9) // self._rate
            _, firsts, counts = np.unique(intervals, return_index=True, return_counts=True)
            for (frame, channel), count in zip(
                places[firsts].tolist(), counts.tolist(), strict=True
            ):
                self._bad.append((frame, side, channel, count))

    def frames_lost(self, frame: int, frames: int, total: int) -> None:
        self._happen(
            frame,
            "dropout",
            f"{total:,} frames were lost, the last {frames:,} at {frame / self._rate:.1f} s. They "
            "are silence in the result and were not learned from. Close other programs, or use "
            "fewer microphones or a shorter tail.",
        )

    def update(
        self, tracker: Tracker, scorer: Scorer, active: bool, scores: list[Score] | None
    ) -> None:
        c = self._canceller
        self._intervals += 1
        self._watch_reference(tracker, self._intervals >= PATIENCE)
        self._watch_changes(tracker)
        self._report_bad_samples()
        residual = self._residual.read(c.now - self._rate // 10, c.now).var(axis=1).tolist()
        for m, (mic, found) in enumerate(zip(self._mics, tracker.found, strict=True)):
            mic.silent = 0 if c.mic.power[m] else mic.silent + 1
            mic.unheard = 0 if found else mic.unheard + active
            if not mic.silent:
                mic.powers.append(residual[m])
            self._watch_mic(m, mic.silent >= SILENT)
            self._watch_talk(m, scores[m] if scores and found and tracker.settled else None)
        doubtful = any(
            found and not broad for found, broad in zip(tracker.found, self.broadband, strict=True)
        )
        if doubtful or self._intervals % 10 == 0:
            self._watch_path(tracker, scorer, finished=False)
        if scores and tracker.age >= self._next_verdict:
            self._next_verdict = min(VERDICT_GROWTH * tracker.age, tracker.age + LATEST_VERDICT)
            self._judge(tracker, scorer)
        for key, last in list(self._passing.items()):
            if self._intervals >= last:
                self.findings.end(c.now, *key)
                del self._passing[key]

    def finish(self, tracker: Tracker, scorer: Scorer) -> None:
        """Say what a short stream has not had the time to show."""
        self._report_bad_samples()
        self._watch_reference(tracker, True)
        for m, mic in enumerate(self._mics):
            self._watch_mic(m, mic.silent >= min(SILENT, self._intervals) > 0)
        self._watch_path(tracker, scorer, finished=True)
        if tracker.age >= MIN_VERDICT:
            self._judge(tracker, scorer)

    def _happen(
        self, frame: int, code: str, message: str, mic: int | None = None, linger: int = LINGER
    ) -> None:
        self.findings.begin(frame, code, message, mic)
        self._passing[code, mic] = self._intervals + linger

    def _state(self, holds: bool, code: str, message: str, mic: int | None = None) -> None:
        if holds:
            self.findings.begin(self._canceller.now, code, message, mic)
        else:
            self.findings.withdraw(self._canceller.now, code, mic)

    def _name(self, m: int) -> str:
        return "the microphone" if len(self._mics) == 1 else f"microphone {m + 1}"

    def _report_bad_samples(self) -> None:
        now = self._canceller.now
        due = sorted(each for each in self._bad if each[0] < now)
        if due:
            self._bad = [each for each in self._bad if each[0] >= now]
            self._bad_count += sum(each[3] for each in due)
            frame, side, channel, _ = due[0]
            place = f"frame {frame} ({frame / self._rate:.3f} s) of {side} channel {channel + 1}"
            self._first_bad = self._first_bad or place
            what = "A sample is" if self._bad_count == 1 else f"{self._bad_count:,} samples are"
            self._happen(
                frame,
                "bad_samples",
                f"{what} NaN or infinite, first at {self._first_bad}. Zero was used instead. "
                "Check the program that made the audio.",
            )

    def _watch_reference(self, tracker: Tracker, waited: bool) -> None:
        c = self._canceller
        self._reference_powers.append(power := float(c.reference.power.sum()))
        self._loudest = max(self._loudest, power)
        silent = decibels(self._loudest) < SILENT_REFERENCE_DB and not any(tracker.found)
        self._state(
            silent and waited,
            "reference_silent",
            "The reference is silent, so there is no echo to look for. Check that it is the signal "
            "that goes to the loudspeaker, and its channel (--reference-channels).",
        )
        if len(c.reference.dc) > 1:
            left, right = c.reference.history.read(c.now - self._rate // 10, c.now)
            self._sum_power += power
            self._difference_power += float((left - right).var())
            self._state(
                self.identical_references,
                "identical_references",
                "Both reference channels carry the same signal, so they count as one. To tell two "
                "loudspeakers apart, play different signals on them.",
            )

    def _watch_changes(self, tracker: Tracker) -> None:
        c = self._canceller
        for change in tracker.changes:
            at = f"{change.frame / self._rate:.1f} s"
            if change.kind == "jump":
                self._jumps += 1
                times = "" if self._jumps == 1 else f" {self._jumps} times, last"
                self._happen(
                    change.frame,
                    "dropout",
                    f"The delay jumped{times} by {change.samples * 1000 / self._rate:+.1f} ms at "
                    f"{at}: samples were lost or repeated, or the stream was reopened. The path was "
                    "moved with it. Use larger audio buffers, and one clock for both directions.",
                )
                continue
            self._next_verdict = FIRST_VERDICT
            for mic in self._mics:
                mic.scores.clear()
                mic.leak = 1.0
            if change.kind == "move":
                self._happen(
                    change.frame,
                    "path_moved",
                    f"The echo path changed at {at} and was learned again. For a measurement, keep "
                    "the loudspeaker, the microphone and the volume as they are.",
                )
        if c.divergence:
            self._happen(c.now, "diverged", c.divergence.replace("\n", " It was started again. "))
            c.divergence = None

    def _watch_mic(self, m: int, silent: bool) -> None:
        c = self._canceller
        if silent:
            self.findings.begin(
                c.now,
                "mic_silent",
                f"{self._name(m).capitalize()} gives only zeros. It is muted, or this program has "
                "no permission to use it: check the mute switch and the system's privacy settings.",
                m + 1,
            )
        elif self._mics[m].silent == 0:
            self.findings.end(c.now, "mic_silent", m + 1)
        if c.mic.clipped[m]:
            self._happen(
                c.now,
                "mic_clipping",
                f"{self._name(m).capitalize()} clips, last at {c.now / self._rate:.1f} s. No linear "
                "filter can cancel that. Lower the microphone's gain or the playback level.",
                m + 1,
            )

    def _watch_talk(self, m: int, score: Score | None) -> None:
        mic = self._mics[m]
        if score is None or not score.echo or not mic.powers:
            mic.talk.append(False)
            return
        expected = min(mic.powers) + mic.leak * score.echo
        # A talker adds to the microphone what it adds to the residual. A wrong path does not.
        added = score.mic - score.echo > 0.3 * score.residual
        mic.talk.append(
            added and score.residual > max(TALK_FACTOR * expected, TALK_SHARE * score.echo)
        )
        if sum(mic.talk) >= 3:
            self._happen(
                self._canceller.now - self._rate // 5,
                "double_talk",
                f"Other sound reached {self._name(m)} while the reference played (double talk). It "
                "stays in the residual and lowers the ERLE. For the best path, keep the room quiet.",
                m + 1,
                linger=5,
            )
        elif not mic.talk[-1]:
            mic.scores.append(score)
            share = score.residual / score.echo
            mic.leak = max(share, 0.5 * mic.leak) if share < mic.leak else 1.02 * mic.leak

    def _watch_path(self, tracker: Tracker, scorer: Scorer, finished: bool) -> None:
        c, found = self._canceller, tracker.found
        weights, start = c.filter.weights, max(c.now - 2 * self._rate, 0)
        for m, mic in enumerate(self._mics):
            waited = finished or mic.unheard >= PATIENCE or tracker.age >= PATIENCE
            absent = (
                self.findings.is_active("reference_silent")
                or mic.silent >= min(SILENT, self._intervals) > 0
            )
            if (found[m] and not self.broadband[m]) or (waited and not found[m] and not absent):
                broad = is_broadband(c.reference.read(start, c.now), self._rate)
                self.broadband[m] |= broad
            tonal = not self.broadband[m]
            self._state(
                waited and tonal and not absent,
                "no_reliable_delay",
                f"No reliable delay for {self._name(m)}: the reference is too short or too close to "
                "a tone, so many delays fit alike. Play noise, speech or music for a few seconds.",
                m + 1,
            )
            self._state(
                waited and not (found[m] or tonal or absent or self._swapped(tracker, finished)),
                "no_echo",
                f"No echo found in {self._name(m)} between {MIN_DELAY_MS:g} and {MAX_DELAY_MS:g} ms. "
                "With headphones or a working canceller that is right. Otherwise raise the volume, "
                "check the devices and channels, or give a longer delay with --delay-ms.",
                m + 1,
            )
            if not found[m]:
                for code in LIMITS:
                    self.findings.withdraw(c.now, code, m + 1)
        peaks = np.abs(weights[found]).max(axis=1).argmax(axis=1)
        late_ms = -(c.lag + peaks.min()) * 1000 / self._rate if any(found) else 0.0
        self._state(
            late_ms > 0.1,
            "reference_late",
            f"The reference comes {late_ms:.1f} ms after its own echo, which defeats a live "
            f"canceller. Delay the microphone by more than that, or tap the reference earlier.",
        )
        drift = tracker.drift_ppm or 0.0
        self._state(
            abs(drift) >= NOTABLE_PPM,
            "drift",
            f"The two clocks differ by {drift:+.0f} ppm: the delay "
            f"{'grows' if drift > 0 else 'shrinks'} by {abs(drift) * 0.06:.2g} ms a minute. That was "
            "removed here, but defeats most cancellers. Play and record on one device, or resample.",
        )

    def _swapped(self, tracker: Tracker, finished: bool) -> bool:
        return False

    def _judge(self, tracker: Tracker, scorer: Scorer) -> None:
        pass
