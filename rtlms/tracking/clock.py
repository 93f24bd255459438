"""Keeping the timebase's slope on the drift between the two clocks."""

from rtlms.alignment.drift import DriftLoop, measure_drift
from rtlms.tracking.canceller import Canceller
from rtlms.tracking.echoes import PRESENT, Echo
from rtlms.tracking.scoring import Score

#: A slope counts as drift from this many standard errors on, if it is at least this large.
DRIFT_SIGMAS, MIN_SLOPE = 5.0, 0.2e-6
#: Drift is reported as none only when its standard error is below this.
SURE_SLOPE = 3e-6
MIN_MEASURED_S = 0.4


class Clock:
    """Until drift is shown the slope is exactly zero, and the reference is not resampled."""

    def __init__(self, canceller: Canceller, echoes: list[Echo]) -> None:
        self._canceller, self._echoes = canceller, echoes
        self._loop: DriftLoop | None = None
        self._no_drift = False

    @property
    def drifts(self) -> bool:
        return self._loop is not None

    @property
    def ppm(self) -> float | None:
        return self._loop.steady_slope * 1e6 if self._loop else 0.0 if self._no_drift else None

    @property
    def suspect(self) -> bool:
        """Whether drift is unknown, or the echo keeps coming late or early."""
        leaning = any(abs(sum(each.timing)) > len(each.timing) / 2 for each in self._echoes)
        return leaning or self.ppm is None

    def steer(self, scores: list[Score] | None) -> None:
        """Set the slope for the next interval. Without scores the loop coasts."""
        c, slope = self._canceller, 0.0
        if self._loop:
            good = [
                score.agreement
                for score, echo in zip(scores or [], self._echoes, strict=False)
                if echo.found and echo.presence > PRESENT and not echo.misfit
            ]
            precision = sum(each.precision for each in good)
            lateness = sum(each.lateness * each.precision for each in good) / (precision or 1)
            slope = self._loop.steer(lateness, precision, c.samplerate // 10)
        c.retime(slope=slope)

    def measure(self, start: int) -> float:
        """Measure from `start` up to now. Return the samples by which it was wrong, if it was."""
        c = self._canceller
        if c.now - start < MIN_MEASURED_S * c.samplerate:
            return 0.0
        best = sorted(range(len(self._echoes)), key=lambda m: -self._echoes[m].presence)[:2]
        c.retime(slope=(old := self._loop.slope if self._loop else 0.0))
        reference = c.read_reference(start - c.lead_in, c.now - c.lead_in)
        left = measure_drift(reference, c.mic.read(start, c.now)[best], c.samplerate)
        if left is None:
            return 0.0
        self._no_drift |= left.error < SURE_SLOPE
        least, slope = max(DRIFT_SIGMAS * left.error, MIN_SLOPE), old + left.value
        if abs(left.value) < least:
            return 0.0
        self._loop = DriftLoop(slope) if abs(slope) >= least else None
        c.retime(slope=slope if self._loop else 0.0)
        if not self._loop:
            c.move_window(round(c.lag) - c.lag)
        return abs(left.value) * (c.now - start)
