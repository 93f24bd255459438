"""All that is measured of one microphone."""

from collections import Counter, deque

import numpy as np

from rtlms.arrays import Floats
from rtlms.measurement.bands import ESTIMATE, REFERENCE, Bands
from rtlms.measurement.causes import Examiner
from rtlms.measurement.diagnosis import Diagnosis, diagnose
from rtlms.measurement.hindsight import WORTH_EXAMINING, Hindsight
from rtlms.measurement.ledger import SETTLED, erle_db
from rtlms.measurement.presence import Presence
from rtlms.measurement.steady_path import STEADY, SteadyPath
from rtlms.measurement.tail import Tail, measure_tail
from rtlms.measurement.talk import Label, TalkDetector
from rtlms.settings import INTERVALS_A_SECOND
from rtlms.snapshot import Sounding
from rtlms.tracking.interval import BUFFER_S, INTERVAL, Interval
from rtlms.tracking.scoring import Scorer

#: A filter has just started anew for so long.
FRESH = INTERVAL.count(0.2)
#: The momentary ERLE covers so much of the echo alone.
RECENT = INTERVAL.count(2)
#: The tail is measured at the first age of a path and then ever less often, over so long.
FIRST_TAIL, TAIL_GROWTH, LATEST_TAIL = INTERVAL.count(5), 3, INTERVAL.count(60)
TAIL_SPAN, LEAST_TAIL_SPAN = INTERVAL.count(5), INTERVAL.count(1.2)
#: A level that has changed so many times keeps changing.
LEVEL_STEPS = 3

SOUNDING: tuple[tuple[Sounding, Sounding], ...] = ("nobody", "near"), ("echo", "both")


class MicMeasurement:
    def __init__(self, mic: int, bands: Bands, scorer: Scorer) -> None:
        self._m, self._scorer = mic, scorer
        self._talk = TalkDetector(bands)
        self.presence, self.path = Presence(mic, bands.count), SteadyPath(mic, scorer.bins)
        self.sounding: Sounding = "nobody"
        self.counts = Counter[Sounding]()
        self.delay_range_ms: tuple[float, float] | None = None
        self.level_steps = 0
        self.score_afresh(0)

    def score_afresh(self, frame: int) -> None:
        """The filter is another one from this frame on."""
        self._examiner = Examiner(self._m, self._scorer)
        self.hindsight = Hindsight(self._m, self._examiner, self._talk.correct)
        self.tail, self._tail_age, self._since = Tail(), 0, frame
        self.first_echo_s: float | None = None
        self._recent: deque[tuple[float, float]] = deque(maxlen=RECENT)
        self._alone: deque[bool] = deque(maxlen=TAIL_SPAN)

    @property
    def recent_erle_db(self) -> float | None:
        return erle_db(*map(sum, zip(*self._recent, strict=True))) if self._recent else None

    def diagnose(self) -> Diagnosis:
        gated, hindsight = self.presence.gated, self.hindsight
        sums, stepping = hindsight.ledger.totals.sums, self.level_steps >= LEVEL_STEPS
        return diagnose(sums, self.tail.share, hindsight.loudest_talk, gated, stepping)

    def update(self, now: Interval, bands: Floats, searching: bool, delay_ms: float | None) -> None:
        """While `searching`, the microphone may hear an echo that has not been found yet."""
        m, presence = self._m, self.presence
        state, levels = now.echoes[m], now.mic_levels[m]
        self._note_changes(now)
        presence.update(now, bands)
        label = self._label(now, bands, searching)
        self.sounding = "echo" if searching and levels.power else SOUNDING[label.echo][label.talk]
        self.counts[self.sounding] += 1
        alone = label.echo and not label.talk
        judged = bool(now.scores) and label.echo and state.loud
        self.path.update(now, fits := judged and not (state.misfit or presence.waiting), alone)
        for difference in self.path.differences:
            self.level_steps += difference.kind == "level"
            presence.dips.forget_path()
        if fits:
            presence.dips.learn(bands)
            if delay_ms is not None and now.age >= STEADY and not now.changing:
                low, high = self.delay_range_ms or (delay_ms, delay_ms)
                self.delay_range_ms = min(low, delay_ms), max(high, delay_ms)
        if label.echo and self.first_echo_s is None:
            self.first_echo_s = max(min(now.steady_since, now.start), self._since) / now.samplerate
        if alone:
            self._recent.append((levels.power, now.residual_powers[m]))
        self.hindsight.add(now, label, presence.absent, bool(presence.waiting))
        self._alone.append(not (label.talk or now.gap or levels.clipped or presence.waiting))
        due = min(max(TAIL_GROWTH * self._tail_age, FIRST_TAIL), self._tail_age + LATEST_TAIL)
        if now.age >= due + m and not now.disturbed:  # one microphone at a time
            self._measure_tail(now)

    def finish(self, now: Interval) -> None:
        self.path.update(now, fits=False, alone=False)
        self.hindsight.finish(now, bool(self.presence.waiting))
        if now.age - self._tail_age >= LEAST_TAIL_SPAN:
            self._measure_tail(now)

    def _label(self, now: Interval, bands: Floats, searching: bool) -> Label:
        found, levels = now.echoes[self._m].found, now.mic_levels[self._m]
        if levels.missing > 0.5 or not levels.power or now.gap:
            return Label(bands)
        if levels.missing or not found:
            bands = bands / (1 - levels.missing)
            bands[REFERENCE] *= 1 - levels.missing
            bands[ESTIMATE] *= found
        power, fresh = now.residual_powers[self._m], found and now.age < FRESH
        label = self._talk.update(bands, power, fresh, found and now.changing)
        if self.presence.absent or searching:
            return label._replace(
                echo=label.echo and not self.presence.absent, talk=label.talk and not searching
            )
        return label

    def _note_changes(self, now: Interval) -> None:
        for change in now.changes:
            self._tail_age = min(self._tail_age, now.age)
            if change.kind == "window" and self.counts["echo"] < SETTLED:
                first_echo_s = self.first_echo_s  # it has not converged until it has every echo
                self.score_afresh(self._since)
                self.first_echo_s = first_echo_s
            elif change.kind == "window":  # the echo that was lacking may have passed for a talker
                self.hindsight.mark_upheaval(
                    now.stop - round(BUFFER_S * now.samplerate), now.samplerate
                )
            elif self.path.held and self.path.held.age >= STEADY and change.kind != "return":
                self.hindsight.mark_upheaval(change.frame, now.samplerate)
            if change.kind in ("lock", "window"):
                self._examiner.shifted_at = now.stop

    def _measure_tail(self, now: Interval) -> None:
        frames, self._tail_age = now.samplerate // INTERVALS_A_SECOND, now.age
        count = min((now.stop - max(now.steady_since, now.mic.start)) // frames, len(self._alone))
        alone = np.convolve([True, *self._alone, True], (1, 1, 1), "valid")[::-1][:count][::-1] == 3
        sums, noise = self.hindsight.ledger.totals.sums, float(self._talk.background.floor.sum())
        worth = not sums.mic or sums.residual > WORTH_EXAMINING * sums.mic
        if worth and now.echoes[self._m].found and alone.sum() >= LEAST_TAIL_SPAN:
            tail = measure_tail(now, self._m, np.repeat(alone, frames), noise)
            self.tail = tail if tail.share else self.tail  # speech shows a tail only now and then
