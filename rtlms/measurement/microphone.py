"""One microphone's run. Each interval is labelled at once, and entered a second later.

By then it is known whether a talker or a change was about to show, and the later weights can say
what its residual was.
"""

from collections import Counter, deque
from dataclasses import dataclass

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.fir import convolve
from rtlms.measurement.causes import Causes, find_causes, left_at_best_gain
from rtlms.measurement.diagnosis import Diagnosis, diagnose
from rtlms.measurement.ledger import Entry, Ledger, erle_db
from rtlms.measurement.presence import Presence
from rtlms.measurement.steady_path import STEADY, SteadyPath
from rtlms.measurement.tail import Tail, measure_tail
from rtlms.measurement.talk import NOISE_SPAN, Bands, TalkDetector
from rtlms.settings import INTERVAL_S
from rtlms.snapshot import Sounding
from rtlms.tracking.interval import INTERVAL, Interval
from rtlms.tracking.scoring import Scorer

HINDSIGHT = INTERVAL.count(1)
#: The echo is not alone this near to a talker or a stop, whose edges are faint.
GUARD = INTERVAL.count(0.2)
#: Nor is it when the residual is so many times its model: within a second of talk or where it is
#: louder than the echo, and anywhere else.
NEAR_TALK, BURST = 5.0, 100.0
#: A jump or a move upsets the residual from this long before it was dated, to so long after.
UPHEAVAL = INTERVAL.count(0.2), INTERVAL.count(1.5)
#: The momentary ERLE covers so much of the echo alone.
RECENT = INTERVAL.count(2)
#: Causes are looked for where the residual is this many times the noise, and that share of the
#: echo. To save time only every so many are examined, and fewer once there are plenty.
ABOVE_NOISE, WORTH_EXAMINING = 1.5, 5e-4
EXAMINE_EVERY, PLENTY, LATER_EVERY = 2, 100, 10
#: A cause gets an interval's vote with this share of it. With that share, it was no talker.
VOTE, VETO = 0.2, 0.5
#: Weights are tried on an interval that is so much older, to see whether the path has changed.
OUTDATED_S = 3.0
#: Talk is reported from so much of it on, within a second.
LEAST_TALK = INTERVAL.count(0.4)
#: The tail is measured at the first age of a path and then ever less often, over so long.
FIRST_TAIL, TAIL_GROWTH, LATEST_TAIL = INTERVAL.count(5), 3, INTERVAL.count(60)
TAIL_SPAN, LEAST_TAIL_SPAN = INTERVAL.count(5), INTERVAL.count(1.2)

SOUNDING: tuple[tuple[Sounding, Sounding], ...] = ("nobody", "near"), ("echo", "both")


@dataclass(eq=False)
class Pending:
    interval: Interval
    echo: bool
    talk: bool
    noise: float
    steady: bool  # the echo has not been much quieter, so noise can't be told from what it leaves
    absent: bool
    bands: tuple[Floats, Floats]  # the talk detector's inputs, and the residual
    surprise: float  # the residual over its model
    loud: bool  # the residual is louder than the echo
    talker: float  # the power in the bands that made it so
    upheaval: bool = False
    outdated: float = 0.0
    causes: Causes | None = None
    judged: bool = False

    @property
    def suspect(self) -> bool:
        return self.talk or self.surprise > NEAR_TALK


class MicMeasurement:
    def __init__(self, mic: int, bands: Bands, scorer: Scorer) -> None:
        self._m, self._scorer = mic, scorer
        self._talk = TalkDetector(bands)
        self.presence, self.path = Presence(mic, bands.count), SteadyPath(mic, scorer.bins)
        self.sounding: Sounding = "nobody"
        self.counts = Counter[Sounding]()
        self.delay_range_ms: tuple[float, float] | None = None
        #: Where double talk began, if the last interval confirmed some; and its most power so far.
        self.double_talk: int | None = None
        self.loudest_talk = 0.0
        self._pending: deque[Pending] = deque()
        self._entered: deque[Pending] = deque(maxlen=HINDSIGHT)
        self._upheaval_until = self._eligible = self._examined = self._shifted_at = 0
        self.score_afresh()

    def score_afresh(self) -> None:
        """The filter is another one now."""
        self.ledger, self.tail = Ledger(), Tail()
        self.first_echo_s: float | None = None
        self._recent: deque[tuple[float, float]] = deque(maxlen=RECENT)
        self._alone: deque[bool] = deque(maxlen=TAIL_SPAN)
        self._held_out: deque[float] = deque(maxlen=NOISE_SPAN)
        self._tail_age = 0
        self._pending.clear()
        self._older: deque[Pending] = deque()

    @property
    def recent_erle_db(self) -> float | None:
        return erle_db(*np.sum(self._recent, axis=0).tolist()) if self._recent else None

    @property
    def diagnosis(self) -> Diagnosis:
        return diagnose(self.ledger.totals.sums, self.tail.share)

    def update(self, now: Interval, bands: Floats, searching: bool, delay_ms: float | None) -> None:
        """`bands` has the power of the reference, the estimate, the residual and the microphone.

        While `searching`, what the microphone hears may be an echo that has not been found yet.
        """
        m, (reference, echo, residual, heard), talk = self._m, bands, self._talk
        state, levels, self.double_talk = now.echoes[m], now.mic_levels[m], None
        self._note_changes(now)
        self.presence.update(now, reference, echo, heard)
        sounds, self.sounding = False, "nobody"
        if levels.missing < 0.5 and levels.power and not now.gap:
            bands[1:] /= 1 - levels.missing
            bands[1] *= state.found
            talk.update(bands, state.found and now.age < GUARD, state.found and now.changing)
            sounds = talk.echo and not self.presence.absent
            self.sounding = "echo" if searching else SOUNDING[sounds][talk.talk]
        self.counts[self.sounding] += 1
        alone, near = self.sounding == "echo" and sounds, self.sounding in ("near", "both")
        fits = (
            bool(now.scores)
            and sounds
            and state.loud
            and not (state.misfit or self.presence.waiting)
        )
        self.path.update(now, fits, alone)
        if self.path.differences:
            self.presence.forget_path()
        if fits:
            self.presence.learn(reference, echo)
            if delay_ms is not None and now.age >= STEADY and not now.changing:
                low, high = self.delay_range_ms or (delay_ms, delay_ms)
                self.delay_range_ms = min(low, delay_ms), max(high, delay_ms)
        if sounds and self.first_echo_s is None:
            self.first_echo_s = min(now.steady_since, now.start) / now.samplerate
        if alone and not now.gap:
            self._recent.append((levels.power, now.residual_powers[m]))
        if now.scores and sounds and not levels.missing:
            self._held_out.append(now.scores[m].residual)
        steady = talk.echo_floor > 0.1 * float(echo.sum())
        pending = Pending(
            now,
            sounds,
            near,
            talk.noise,
            steady,
            self.presence.absent,
            (talk.inputs, residual),
            now.residual_powers[m] / (talk.expected + 1e-60),
            now.residual_powers[m] > float(echo.sum()),
            talk.outlier_power,
        )
        pending.upheaval = now.start < self._upheaval_until
        self._pending.append(pending)
        self._alone.append(not (near or now.gap or levels.clipped or self.presence.waiting))
        if len(self._pending) > HINDSIGHT + GUARD:
            self._enter(now)
        due = min(max(TAIL_GROWTH * self._tail_age, FIRST_TAIL), self._tail_age + LATEST_TAIL)
        if now.age >= due + m and not now.disturbed:  # one microphone at a time
            self._measure_tail(now)

    def finish(self, now: Interval) -> None:
        self.path.update(now, fits=False, alone=False)
        while self._pending:
            self._enter(now)
        if now.age - self._tail_age >= LEAST_TAIL_SPAN:
            self._measure_tail(now)

    def _note_changes(self, now: Interval) -> None:
        frames = now.stop - now.start
        for change in now.changes:
            self._tail_age = min(self._tail_age, now.age)
            if change.kind == "window":  # the echo that was lacking may have passed for a talker
                self.loudest_talk = 0.0
            if change.kind in ("lock", "window"):
                self._shifted_at = now.stop
            if self.path.held and self.path.held.age >= STEADY and change.kind != "return":
                self._upheaval_until = change.frame + UPHEAVAL[1] * frames
                for each in self._pending:
                    each.upheaval |= each.interval.stop > change.frame - UPHEAVAL[0] * frames

    def _measure_tail(self, now: Interval) -> None:
        frames, self._tail_age = round(now.samplerate * INTERVAL_S), now.age
        count = min((now.stop - max(now.steady_since, now.mic.start)) // frames, len(self._alone))
        alone = np.convolve([True, *self._alone, True], (1, 1, 1), "valid")[::-1][:count][::-1] == 3
        sums = self.ledger.totals.sums
        worth = not sums.mic or sums.residual > WORTH_EXAMINING * sums.mic
        if worth and now.echoes[self._m].found and alone.sum() >= LEAST_TAIL_SPAN:
            tail = measure_tail(
                now, self._m, np.repeat(alone, frames), float(self._talk.floor.sum())
            )
            # Speech shows a short tail only now and then.
            self.tail = tail if tail.share else self.tail

    def _enter(self, now: Interval) -> None:
        for each in list(self._pending)[: GUARD + 1]:
            if not each.judged:
                self._examine(each, now)
        this = self._pending.popleft()
        near = [*list(self._entered)[-GUARD:], this, *list(self._pending)[:GUARD]]
        self._entered.append(this)
        talking = [each for each in self._entered if self._is_double_talk(each)]
        if len(talking) >= LEAST_TALK and talking[-1] is this:
            self.double_talk = talking[0].interval.start
            power = sorted(each.talker for each in talking)[1 - LEAST_TALK]
            self.loudest_talk = max(self.loudest_talk, power)
        stops = self.presence.waiting and any(each.absent for each in near)
        if this.echo and not (this.interval.gap or stops):
            lately = any(each.talk for each in (*self._entered, *self._pending))
            burst = this.surprise > (NEAR_TALK if lately or this.loud else BURST)
            burst = (burst or (lately and this.loud)) and not this.upheaval
            self.ledger.add(self._entry(this, burst or any(each.talk for each in near)))

    def _is_double_talk(self, each: Pending) -> bool:
        clipped = each.interval.mic_levels[self._m].clipped
        return each.talk and each.echo and not (each.upheaval or clipped)

    def _examine(self, then: Pending, now: Interval) -> None:
        m, interval, then.judged = self._m, then.interval, True
        if not (interval.scores and (then.echo or then.talk)):
            return
        score, noise = interval.scores[m], 0 if then.steady else then.noise
        if (
            score.residual < max(ABOVE_NOISE * noise, WORTH_EXAMINING * score.echo)
            or not score.echo
        ):
            return
        self._eligible += 1
        every = LATER_EVERY if self._examined > PLENTY else EXAMINE_EVERY
        if self._eligible % every and not then.suspect:
            return
        signals = interval.heard[m], interval.echo[m], interval.present[m]
        if (regressors := self._regressors(interval, now)) is None:
            return
        then.causes = found = find_causes(
            *signals, regressors, now.estimate.weights[m], self._scorer
        )
        explained = max(found.gain + found.distortion, found.residual - found.later)
        if then.suspect and explained > VETO * (found.residual - noise):
            then.talk, then.surprise = False, 0.0
            self._talk.correct(*then.bands)
        if not then.suspect:
            self._examined += 1
            self._older.append(then)
            then.outdated = self._outdated(now)

    def _outdated(self, now: Interval) -> float:
        """How much more the present weights leave of an old interval than its own did.

        Weights that have only learned more leave less. Those of a path that has changed do not.
        """
        then, m = None, self._m
        while self._older and self._older[0].interval.stop < now.stop - OUTDATED_S * now.samplerate:
            then = self._older.popleft()
        if (
            not (then and then.causes)
            or (regressors := self._regressors(then.interval, now)) is None
        ):
            return 0.0
        echo = convolve(regressors, now.estimate.weights[m][None])[0] * then.interval.present[m]
        return left_at_best_gain(then.interval.heard[m], echo, self._scorer) - then.causes.gained

    def _regressors(self, then: Interval, now: Interval) -> Floats | None:
        """What the present weights would have seen then, if that can be told."""
        timebase, taps = now.estimate.timebase, now.estimate.weights.shape[2]
        if timebase and max(now.steady_since, now.mic.start) <= then.start:
            return timebase.read(now.reference.read, then.start - taps + 1, then.stop)
        before = then.estimate.timebase
        same = before and timebase and before.windows == timebase.windows
        return then.regressors if same and then.stop > self._shifted_at else None

    def _entry(self, this: Pending, talk: bool) -> Entry:
        interval, m = this.interval, self._m
        time_s, levels = round(interval.stop / interval.samplerate, 3), interval.mic_levels[m]
        # A fast filter predicts some of the noise too. That is no echo removed.
        least = min(self._held_out, default=0.0) * (1 - levels.missing)
        residual = max(interval.residual_powers[m], min(least, levels.power))
        noise = min(this.noise * (1 - levels.missing), residual)
        if talk:
            return Entry(time_s, talker=max(residual - noise, 0.0))
        more = max(residual - noise, 0.0)
        entry = Entry(
            time_s,
            alone=1,
            mic=levels.power,
            residual=residual,
            noise=noise,
            clipping=more * levels.clipped,
            upheaval=more * this.upheaval,
            steady=noise * this.steady,
        )
        if not (found := this.causes):
            return entry
        excess = max(found.residual - noise * (not this.steady), 0.1 * found.residual)
        return entry._replace(
            examined=1,
            examined_mic=levels.power,
            excess=excess,
            gain=found.gain,
            distortion=found.distortion * (not levels.clipped),
            outdated=this.outdated,
            bent=found.bent * (not (levels.clipped or this.upheaval)),
            gain_votes=found.gain > VOTE * excess,
            outdated_votes=this.outdated > excess,
        )
