"""Turning labelled intervals into ledger entries, a second late.

By then it is known whether a talker or a change was about to show, and the later weights can say
what the residual was.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from statistics import fmean

from rtlms.arrays import Floats
from rtlms.measurement.causes import Causes, Examiner
from rtlms.measurement.ledger import Entry, Ledger
from rtlms.measurement.talk import Label
from rtlms.tracking.interval import INTERVAL, Interval

HINDSIGHT = INTERVAL.count(1)
#: The echo is not alone this near to a talker or a stop, whose edges are faint.
GUARD = INTERVAL.count(0.2)
#: Nor is it when the residual is so many times its model: within a second of talk or where it is
#: louder than the echo, and anywhere else.
NEAR_TALK, BURST = 5.0, 100.0
#: A jump or a move upsets the residual from this long before it was dated, to so long after.
UPHEAVAL_S = 0.2, 1.5
#: Causes are looked for where the residual is this many times the noise, and that share of the
#: echo. To save time only every so many are examined, and fewer once there are plenty.
ABOVE_NOISE, WORTH_EXAMINING = 1.5, 5e-4
EXAMINE_EVERY, PLENTY, LATER_EVERY = 2, 100, 10
#: A cause gets an interval's vote with this share of it. With that share, it was no talker.
VOTE, VETO = 0.2, 0.5
#: Double talk takes so much of it within a second. For so long, a change can still explain it.
LEAST_TALK, REVOCABLE = INTERVAL.count(0.4), INTERVAL.count(3)
#: Over that second it must be less like the reference than this.
TALK_LIKENESS = 0.28
#: A fast filter predicts some of the noise too. So the residual counts as no less than the least
#: that older weights have left for so long.
HELD_OUT = INTERVAL.count(4)
_TALK = attrgetter("talk")


@dataclass(eq=False, slots=True)
class _Pending:
    interval: Interval
    label: Label
    absent: bool
    upheaval: bool
    #: As the label has them, unless a talker is shown to be echo.
    talk: bool
    surprise: float
    #: Whether it was examined, and what that found.
    judged: bool = False
    causes: Causes | None = None
    outdated: float = 0.0


class Hindsight:
    """One microphone's. `correct` is told of each label that took echo for a talker."""

    def __init__(self, mic: int, examiner: Examiner, correct: Callable[[Floats], None]) -> None:
        self._m, self._examiner, self._correct = mic, examiner, correct
        self.ledger = Ledger()
        #: Where double talk began, if the last entry confirmed some.
        self.double_talk: int | None = None
        self._pending: deque[_Pending] = deque()
        self._entered: deque[_Pending] = deque(maxlen=HINDSIGHT)
        self._held_out: deque[float] = deque(maxlen=HELD_OUT)
        self._talks: deque[tuple[int, float]] = deque()  # the latest: frame and power
        self._settled_talk = self._upheaval_until = 0.0
        self._eligible = self._examined = 0

    @property
    def loudest_talk(self) -> float:
        """The most power that double talk has kept up."""
        return max([self._settled_talk, *(power for _, power in self._talks)])

    def mark_upheaval(self, frame: int, samplerate: int) -> None:
        """What was in the residual around this frame was echo."""
        first, self._upheaval_until = (
            frame + s * samplerate for s in (-UPHEAVAL_S[0], UPHEAVAL_S[1])
        )
        for each in (*self._entered, *self._pending):
            each.upheaval |= each.interval.stop > first
        self._talks = deque(each for each in self._talks if each[0] < first)

    def add(self, now: Interval, label: Label, absent: bool, stopping: bool) -> None:
        """`absent`: an echo was due and did not come. `stopping`: nor has any since."""
        upheaval = now.start < self._upheaval_until
        self._pending.append(_Pending(now, label, absent, upheaval, label.talk, label.surprise))
        if now.scores and label.echo and not now.mic_levels[self._m].missing:
            self._held_out.append(now.scores[self._m].residual)
        self.double_talk = None
        if len(self._pending) > HINDSIGHT + GUARD:
            self._enter(now, stopping)

    def finish(self, now: Interval, stopping: bool) -> None:
        self.double_talk = None
        for each in list(self._pending)[-GUARD:]:  # a hang-up has no time to show what it is
            if each.label.surprise > NEAR_TALK and not each.label.talk:
                each.absent = stopping = True
        while self._pending:
            self._enter(now, stopping)

    def _enter(self, now: Interval, stopping: bool) -> None:
        for each in islice(self._pending, GUARD + 1):
            if not each.judged:
                self._examine(each, now, stopping)
        this = self._pending.popleft()
        near = [*islice(reversed(self._entered), GUARD), this, *islice(self._pending, GUARD)]
        self._entered.append(this)
        if this.talk:
            self._confirm_talk()
        stops = stopping and any(each.absent for each in near)
        if this.label.echo and not (this.interval.gap or stops):
            lately = any(map(_TALK, self._entered)) or any(map(_TALK, self._pending))
            loud = this.label.loud
            burst = this.surprise > (NEAR_TALK if lately or loud else BURST) or (lately and loud)
            talk = (burst and not this.upheaval) or any(map(_TALK, near))
            self.ledger.add(self._entry(this, talk))

    def _confirm_talk(self) -> None:
        talking = [
            each
            for each in self._entered
            if each.talk and each.label.echo
            if not (each.upheaval or each.interval.mic_levels[self._m].clipped)
        ]
        if len(talking) < LEAST_TALK or talking[-1] is not self._entered[-1]:
            return
        if fmean(each.label.likeness for each in talking) < TALK_LIKENESS:
            self.double_talk = talking[0].interval.start
            power = sorted(each.label.talker for each in talking)[1 - LEAST_TALK]
            self._talks.append((talking[-1].interval.stop, power))
            if len(self._talks) > REVOCABLE:
                self._settled_talk = max(self._settled_talk, self._talks.popleft()[1])

    def _examine(self, then: _Pending, now: Interval, stopping: bool) -> None:
        label, scores, then.judged = then.label, then.interval.scores, True
        if not (scores and scores[self._m].echo and (label.echo or label.talk)):
            return
        score, noise = scores[self._m], 0 if label.steady else label.noise
        if score.residual < max(ABOVE_NOISE * noise, WORTH_EXAMINING * score.echo):
            return
        self._eligible += 1
        suspect = label.talk or label.surprise > NEAR_TALK
        due = self._eligible % (LATER_EVERY if self._examined > PLENTY else EXAMINE_EVERY) == 0
        if not (due or suspect) or not (found := self._examiner.find_causes(then.interval, now)):
            return
        then.causes = found
        explained = max(found.gain + found.distortion, found.residual - found.later)
        if vetoed := suspect and explained > VETO * (found.residual - noise):
            then.talk, then.surprise = False, 0.0
            self._correct(label.seen)
        if vetoed or not suspect:
            self._examined += 1
            outdated = self._examiner.outdated(then.interval, found, now)
            then.outdated = 0.0 if stopping else outdated

    def _entry(self, this: _Pending, talk: bool) -> Entry:
        interval, label, levels = this.interval, this.label, this.interval.mic_levels[self._m]
        time_s, present = round(interval.stop / interval.samplerate, 3), 1 - levels.missing
        least = min(min(self._held_out, default=0.0) * present, levels.power)
        residual = max(interval.residual_powers[self._m], least)
        noise = min(label.noise * present, residual)
        if talk:
            return Entry(time_s, talk_mic=levels.power, talker=residual - noise, talk_noise=noise)
        entry = Entry(
            time_s,
            alone=1,
            mic=levels.power,
            residual=residual,
            noise=noise,
            steady=noise * label.steady,
            clipping=(residual - noise) * levels.clipped,
            upheaval=(residual - noise) * this.upheaval,
        )
        if not (found := this.causes):
            return entry
        excess = max(found.residual - noise * (not label.steady), 0.1 * found.residual)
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
