"""Path-change detection: when the residual rises, has the delay jumped, the path moved, or neither?

The weights from before are kept. After a jump they fit again at another delay. After a move they
do much worse than those learned since. Under a talker they do as well as any.
"""

import numpy as np

from rtlms.alignment.jump import find_jump
from rtlms.dsp.fir import convolve
from rtlms.filters.base import Checkpoint
from rtlms.tracking.aligned_filter import AlignedFilter
from rtlms.tracking.echo_monitor import EchoMonitor
from rtlms.tracking.interval import INTERVAL, Change, Score

#: A jump is looked for after so much ill-fitting sound, over as much of it, up to the most.
JUMP_TRIES = [INTERVAL.count(s) for s in (0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9, 1.2, 2.0)]
JUMP_SPAN = INTERVAL.count(0.3)
#: It must bring back the usual fit to within this, and leave at most that share of the loss.
JUMP_TOLERANCE, JUMP_LOSS = 0.1, 0.3
#: The path has moved when the old weights leave this many times the residual of the new, and this
#: share of the echo, for so long, or when they have not fitted for so long.
MOVE_FACTOR, MOVE_SHARE = 3.0, 0.1
MOVE_BEATEN, MOVE_MISFITS = INTERVAL.count(0.4), INTERVAL.count(1.2)
LIKELY_FACTOR, FADE = 1.3, INTERVAL.fade(0.33)
#: The question is closed after so long a calm, or so long in all.
CALM, LONGEST = INTERVAL.count(0.3), INTERVAL.count(3)


class PathChangeDetector:
    """Follows one rise in the residual of microphone `mic`, from the interval that has just ended.

    It only reads the filter.
    """

    def __init__(
        self, aligned: AlignedFilter, before: Checkpoint, mic: int, monitor: EchoMonitor
    ) -> None:
        self._aligned, self.before, self._mic, self._monitor = aligned, before, mic, monitor
        self._usual_fit = monitor.fit
        self.frame = aligned.now - aligned.interval_frames
        self.jump = 0.0
        self.over = False
        #: Whether it looks more like a change than like a talker so far.
        self.likely = False
        self._intervals = self._misfits = self._tries = self._calm = 0
        self._deviations = self._beaten = 0
        self._powers = np.zeros(3)  # of the old weights' residual, the new ones', and the echo

    def find_jump(self, lags: tuple[int, int] | None) -> float:
        """The jump, in samples, if one is due to be looked for and is there. Otherwise zero."""
        a, now = self._aligned, self._monitor
        if not (now.misfit or (now.deviates and now.raised)):
            return 0.0
        self._misfits += now.misfit
        self._tries += 1
        if self._tries == 1:
            self.frame = max(self.frame, a.now - 2 * a.interval_frames)
        if lags is None or self._tries not in JUMP_TRIES:
            return 0.0
        if jump := self._search(a.now - min(self._tries, JUMP_SPAN) * a.interval_frames, lags):
            self.jump, self.likely = self.jump + jump, True
            self._intervals = self._misfits = self._tries = self._calm = 0
            self._powers[:] = 0
        return jump

    def judge(self, scores: tuple[Score, ...]) -> Change | None:
        """Weigh another interval. It may be `over` afterwards, with or without a change."""
        a, m, now = self._aligned, self._mic, self._monitor
        self._intervals += 1
        self._calm = self._calm + now.loud if now.calm else 0
        start = a.now - a.interval_frames
        echo = convolve(a.read_regressors(start), self.before.weights[m : m + 1])[0]
        error = a.mic.past().read(start, a.now)[m] - echo
        self._powers *= FADE
        self._powers += float(error @ error) / len(error), scores[m].residual, scores[m].echo
        old, new, estimate = self._powers.tolist()
        worse = old > MOVE_SHARE * estimate
        self._deviations += now.deviates
        # Weights that only lack a band which had not played yet never deviate.
        beaten = worse and old > MOVE_FACTOR * new and bool(self._deviations or self.jump)
        self._beaten = self._beaten + now.loud if beaten else 0
        if self._beaten >= MOVE_BEATEN or self._misfits >= MOVE_MISFITS:
            self.over = True
            return Change("move", self.frame)
        ahead = worse and old > LIKELY_FACTOR * new
        self.likely = ahead or self._misfits > 0 or bool(self.jump)
        self.over = (self._calm >= CALM and not ahead) or self._intervals >= LONGEST
        return Change("jump", self.frame, self.jump) if self.over and self.jump else None

    def _search(self, start: int, lags: tuple[int, int]) -> float:
        a, m, usual = self._aligned, self._mic, self._usual_fit
        lowest, highest = (lag - round(a.lag) for lag in lags)
        reference = a.read_reference(start - highest - a.taps + 1, a.now - lowest)
        echo = convolve(reference, self.before.weights[m : m + 1])[0]
        mic = a.mic.past().read(start, a.now)[m]
        jump, there, here = find_jump(echo, mic, lowest, a.samplerate)
        loss = usual - there.fit
        whole = abs(loss) < JUMP_TOLERANCE + there.fit_error
        return jump if abs(jump) >= 0.5 and whole and loss <= JUMP_LOSS * (usual - here.fit) else 0
