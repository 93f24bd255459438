"""Keeping the timebase's slope on the drift between the two clocks."""

from rtlms.alignment.drift import DriftLoop, measure_drift
from rtlms.dsp.work import Work
from rtlms.tracking.aligned_filter import AlignedFilter
from rtlms.tracking.echo_monitor import PRESENT, EchoMonitor
from rtlms.tracking.interval import Score

#: A slope counts as drift from this many standard errors on, if it is at least this large.
DRIFT_SIGMAS, MIN_SLOPE = 5.0, 0.2e-6
#: Drift is reported as none only when its standard error is below this.
SURE_SLOPE = 3e-6
MIN_MEASURED_S = 0.4


class DriftControl:
    """Until drift is shown the slope is exactly zero, and the reference is not resampled."""

    def __init__(self, aligned: AlignedFilter, monitors: list[EchoMonitor]) -> None:
        self._aligned, self._monitors = aligned, monitors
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
        leaning = any(abs(sum(each.timing)) > len(each.timing) / 2 for each in self._monitors)
        return leaning or self.ppm is None

    def steer(self, scores: tuple[Score, ...] | None) -> None:
        """Set the slope for the next interval. Without scores the loop coasts."""
        a, slope = self._aligned, 0.0
        if self._loop:
            good = [
                score.agreement
                for score, each in zip(scores or (), self._monitors, strict=False)
                if each.found and each.presence > PRESENT and not each.misfit
            ]
            precision = sum(each.precision for each in good)
            lateness = sum(each.lateness * each.precision for each in good) / (precision or 1)
            slope = self._loop.steer(lateness, precision, a.interval_frames)
        a.retime(slope=slope)

    def measure(self, start: int) -> Work[float]:
        """Measure from `start` up to now. Return the samples by which it was wrong, if it was."""
        a = self._aligned
        if a.now - start < MIN_MEASURED_S * a.samplerate:
            return 0.0
        best = sorted(range(len(self._monitors)), key=lambda m: -self._monitors[m].presence)[:2]
        a.retime(slope=(old := self._loop.slope if self._loop else 0.0))
        reference = yield from a.read_long(start - a.lead_in, a.now - a.lead_in)
        mic = a.mic.past().read(start, a.now)[best]
        left = yield from measure_drift(reference, mic, a.samplerate)
        if left is None:
            return 0.0
        self._no_drift |= left.error < SURE_SLOPE
        least, slope = max(DRIFT_SIGMAS * left.error, MIN_SLOPE), old + left.value
        if abs(left.value) < least:
            return 0.0
        self._loop = DriftLoop(slope) if abs(slope) >= least else None
        a.retime(slope=slope if self._loop else 0.0)
        if not self._loop:
            a.move_window(round(a.lag) - a.lag)
        return abs(left.value) * (a.now - start)
