"""Path-change detection: when the residual rises, what has happened to the echo?

The weights from before are kept, and their estimate y is compared with the microphone d:

    they fit again at another delay                   the delay has jumped
    d is far fainter than y, and unlike it            the echo has stopped, and may come back
    they fit less well than they used to              the path has moved
    they fit as well as ever                          someone is talking
"""

import numpy as np

from rtlms.alignment.agreement import Agreement
from rtlms.alignment.jump import agreement_of, find_jump
from rtlms.dsp.fir import convolve, convolve_long
from rtlms.dsp.work import Work
from rtlms.filters.base import Checkpoint
from rtlms.tracking.aligned_filter import AlignedFilter
from rtlms.tracking.echo_monitor import RAISED_FACTOR, SIGMAS, EchoMonitor
from rtlms.tracking.interval import INTERVAL, Change, Score

#: A jump is looked for after so much ill-fitting sound, over as much of it, up to the most.
JUMP_TRIES = [INTERVAL.count(s) for s in (0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9, 1.2, 2.0)]
JUMP_SPAN = INTERVAL.count(0.3)
#: It must bring back the usual fit to within this, and leave at most that share of the loss.
#: Its fit must be known to that share of the usual one.
JUMP_TOLERANCE, JUMP_LOSS, JUMP_ERROR = 0.1, 0.3, 0.15
#: The path has moved when, for so long, the old weights leave this share of the echo, and either
#: their fit is surely that far from the usual one, or the new weights leave so many times less.
MOVE_SPAN, MOVE_SHARE, MOVE_DEVIATION, MOVE_FACTOR = INTERVAL.count(0.4), 0.05, 0.1, 3.0
#: After a jump they need only leave this share, and that many times their usual one.
LACKING_SHARE, LACKING_FACTOR = 0.01, 10.0
#: A talker adds at least this share of what the old weights leave to the microphone's power.
TALK_ADDS = 0.6
#: A change is likely once the new weights leave this many times less.
LIKELY_FACTOR, FADE = 1.3, INTERVAL.fade(0.33)
#: A stopped echo leaves under this share of y's power, of which no filter explains that share.
STOPPED_SHARE, EXPLAINED_SHARE = 0.25, 0.5
#: A fainter path can pass for that, for so long.
HIDDEN = INTERVAL.count(1)
#: The question is closed after so long a calm, or so long in all.
CALM, LONGEST = INTERVAL.count(0.3), INTERVAL.count(3)


class PathChangeDetector:
    """Follows one rise in the residual of microphone `mic`, from the interval that has just ended.

    It only reads the filter.
    """

    def __init__(
        self, aligned: AlignedFilter, before: Checkpoint, mic: int, monitor: EchoMonitor
    ) -> None:
        self._aligned, self.before, self._mic, self.monitor = aligned, before, mic, monitor
        self._usual_fit, self._usual_leak = monitor.fit, monitor.leak
        self.frame = aligned.now - aligned.interval_frames
        self.jump = 0.0
        self.over = self.stopped = False
        #: Whether it looks more like a change than like a talker so far.
        self.likely = False
        self._intervals = self._evidence = self._deviations = self._tries = self._calm = 0
        #: Fading sums of d·d, d·y and y·y, and of the power that the new weights leave.
        self._sums = np.zeros(4)

    @property
    def remains(self) -> tuple[float, float]:
        """The old path's gain in the microphone, and what that leaves, against the old echo."""
        dd, dy, yy, _ = self._sums.tolist()
        return dy / (yy + 1e-60), max(dd - dy * dy / (yy + 1e-60), 0.0) / (yy + 1e-60)

    def find_jump(self, lags: tuple[int, int] | None) -> Work[float]:
        """The jump, in samples, if one is due to be looked for and is there. Otherwise zero."""
        a, now = self._aligned, self.monitor
        if not (now.misfit or (now.deviates and now.raised)):
            return 0.0
        self._tries += 1
        if lags is None or self._tries not in JUMP_TRIES:
            return 0.0
        start = a.now - min(self._tries, JUMP_SPAN) * a.interval_frames
        if jump := (yield from self._search(start, lags)):
            self.jump, self.likely, self.stopped = self.jump + jump, True, False
            self._intervals = self._evidence = self._tries = self._calm = 0
            self._sums[:] = 0
        return jump

    def judge(self, scores: tuple[Score, ...]) -> Change | None:
        """Weigh another interval. It may be `over` afterwards, with or without a change."""
        a, m, now = self._aligned, self._mic, self.monitor
        start = a.now - a.interval_frames
        mic, present = (each[m] for each in a.mic.read_present(start, a.now))
        echo = convolve(a.read_regressors(start), self.before.weights[m : m + 1])[0] * present
        last = np.array([mic @ mic, mic @ echo, echo @ echo, scores[m].residual * len(mic)], float)
        dd, dy, yy, new = last.tolist()
        if now.loud and yy:
            explained = max(dy * dy / yy, dd - new) > EXPLAINED_SHARE * dd
            if dd < STOPPED_SHARE * yy and not explained:
                self.stopped = self.likely = True
                self._intervals = self._evidence = 0
                self._sums[:], self.frame = 0, max(self.frame, a.now - HIDDEN * a.interval_frames)
                return None
            if self.stopped and dd - 2 * dy + yy < MOVE_SHARE * yy:
                self.over = True
                return Change("return", start)
        if self.stopped and not now.loud:
            return None
        self._sums = FADE * self._sums + last
        return self._decide(agreement_of(echo, mic))

    def _decide(self, agreement: Agreement) -> Change | None:
        (dd, dy, yy, new), now = self._sums.tolist(), self.monitor
        off = abs(agreement.fit - self._usual_fit) - SIGMAS * agreement.fit_error
        deviates, old = now.loud and off > MOVE_DEVIATION * self._usual_fit, dd - 2 * dy + yy
        self._intervals += 1
        self._deviations += deviates
        if now.loud and abs(agreement.fit - self._usual_fit) < MOVE_DEVIATION and not self.likely:
            self.frame = self._aligned.now - self._aligned.interval_frames  # no change up to here
        self._calm = self._calm + now.loud if now.calm and not deviates else 0
        worse = old > max(MOVE_SHARE, min(RAISED_FACTOR * self._usual_leak, 0.5)) * yy
        # A talker adds to the microphone what it adds to the residual. A wrong path does not.
        deviates &= dd - yy < TALK_ADDS * old
        # Weights that only lack a band which had not played yet never deviate.
        beaten = old > MOVE_FACTOR * new and bool(self._deviations or self.jump)
        # After a mere jump they would fit as well as ever.
        lacking = (
            bool(self.jump) and old > max(LACKING_SHARE, LACKING_FACTOR * self._usual_leak) * yy
        )
        sign = lacking or (worse and (deviates or beaten))
        self._evidence = self._evidence + (now.loud and sign) if worse or lacking else 0
        if self._evidence >= MOVE_SPAN:
            self.over = True
            return Change("move", self.frame)
        ahead = worse and old > LIKELY_FACTOR * new
        self.likely = ahead or self._evidence > 0 or bool(self.jump) or self.stopped
        self.over = (self._calm >= CALM and not (ahead or lacking)) or self._intervals >= LONGEST
        return Change("jump", self.frame, self.jump) if self.over and self.jump else None

    def _search(self, start: int, lags: tuple[int, int]) -> Work[float]:
        a, m, usual = self._aligned, self._mic, self._usual_fit
        lowest, highest = (lag - round(a.lag) for lag in lags)
        reference = yield from a.read_long(start - highest - a.taps + 1, a.now - lowest)
        echo = (yield from convolve_long(reference, self.before.weights[m : m + 1]))[0]
        mic, present = (each[m] for each in a.mic.read_present(start, a.now))
        jump, there, here = yield from find_jump(echo, mic, present, lowest, a.samplerate)
        loss = usual - there.fit
        whole = abs(loss) < JUMP_TOLERANCE + there.fit_error < JUMP_TOLERANCE + JUMP_ERROR * usual
        return jump if abs(jump) >= 0.5 and whole and loss <= JUMP_LOSS * (usual - here.fit) else 0
