"""Fitting one microphone's path to a take and to the evidence from before it.

Each pass weighs the residual, takes the exact gradient of the take's error, and makes a Newton step
in which the Toeplitz information stands for the Hessian. When the passes have converged, that
gradient and that Hessian replace the take. What they lack then counts only as far as the path moves
later, which is about as far as the noise.
"""

import numpy as np

from rtlms.alignment.timebase import Timebase
from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fft import rfft
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import inner
from rtlms.measurement.measured.groups import reweighted
from rtlms.measurement.measured.harmonics import harmonics_in
from rtlms.measurement.measured.information import TINY, Information
from rtlms.measurement.measured.noise import around
from rtlms.measurement.measured.posterior import Evidence, Posterior
from rtlms.measurement.measured.regressors import Regressors
from rtlms.measurement.measured.solver import NormalEquations
from rtlms.measurement.measured.take import Take
from rtlms.measurement.measured.timing import lateness
from rtlms.measurement.measured.weighting import Weighting

#: Passes end when one gains less than this share of the noise in the solution, and leaves that
#: share of the stated error.
MOST_PASSES, CONVERGED, STEADY_SHARE = 12, 0.2, 0.7
#: Where a path leaves this many times what there was, over so many hops either way, it was not the
#: path: the loudspeaker was muted, or the echo was another.
WORSE, WORSE_REACH = 1.3, 3
#: A timing error is corrected once it costs so many standard errors squared. Until the clocks are
#: known to drift, it must also cost that share of the noise in the solution.
TIMING_CHI2, TIMING_SHARE, TIMING_ROUNDS = 30.0, 0.02, 4
#: The echo sounds while it has this share of its mean power.
SOUNDING_SHARE = 0.01


@kernel(reorder=True)
def _frame_powers(mic: Spectrum, residual: Spectrum, usable: Floats, out: Floats) -> None:
    for t in range(len(mic)):
        dd = yy = ee = np.float32(0)
        for k in range(mic.shape[1]):
            d, y, e = mic[t, k], mic[t, k] - residual[t, k], residual[t, k]
            dd, yy = dd + d.real**2 + d.imag**2, yy + y.real**2 + y.imag**2
            ee += e.real**2 + e.imag**2
        out[0, t], out[1, t], out[2, t] = dd * usable[t], yy * usable[t], ee * usable[t]


@kernel(reorder=True)
def _weighted_energy(cells: Spectrum, weights: Floats) -> float:
    energy = 0.0
    for n in range(len(cells)):
        energy += (cells[n].real ** 2 + cells[n].imag ** 2) * weights[n]
    return energy


class Fit:
    """Starts from `before`. If it is given `regressors`, another fit has settled the timing."""

    def __init__(
        self,
        take: Take,
        mic: int,
        before: Posterior,
        timebase: Timebase,
        regressors: Regressors | None = None,
    ) -> None:
        self._take, self._grid, self._earlier = take, take.grid, before.evidence
        self.timebase, self.regressors = timebase, regressors or take.aligned(timebase)
        # In one sweep, drift cannot be told from the path's own dispersion.
        self._timed = regressors is None and bool(timebase.slope or not take.swept)
        self._mean, self._variance, self._error = before.mean, before.variance, before.error
        heard, self._usable = take.heard(mic, timebase)
        self._mic = self._grid.cells(heard)
        self._residual = self._left_by_path()
        self._absent = self._leave_out_other_paths()
        self._weighting = Weighting(before, self._usable, float(heard.var()), take.swept)
        self._own: tuple[Information, Floats] | None = None
        self._weigh()
        for _ in range(TIMING_ROUNDS * bool(before.mean.any())):
            if not self._retime():
                break
            self._weigh()

    @property
    def usable_s(self) -> float:
        return float(self._usable.sum()) * self._grid.hop / self._grid.samplerate

    def change(self) -> float:
        """The share by which the take's path differs from the one before, well beyond chance.

        If it is the same, a coefficient's gradient has the variance I (1 + I e), from the take's
        information I and the earlier error e. Coefficients count as far as both can show the path.
        """
        information, gradient = self._linearised()
        own = information.levels.mean(axis=0) * information.by_lag
        doubt = 1 + own * self._error
        signal = own * self._variance / doubt
        counts = signal / (1 + signal)
        excess = inner(counts, gradient**2 / (own * doubt) - 2)
        return max(excess / (inner(counts, signal) + TINY), self._absent)

    def converge(self) -> None:
        retimed = False
        for number in range(MOST_PASSES):
            before, gain = self._error.sum(), self._step()
            steady = self._earlier or (number > 1 and self._error.sum() > STEADY_SHARE * before)
            if gain < CONVERGED and steady and not retimed:
                return
            self._weighting.next_pass()
            retimed = self._retime()
            self._weigh()

    def posterior(self) -> Posterior:
        """After `converge`. The look ahead has served the fit, and is left to the next take."""
        take, grid = self._take, self._grid
        kept = self._usable * (np.arange(len(self._usable)) <= (take.kept - take.start) / grid.hop)
        weights = self._weights * kept[:, None]
        information = self.regressors.information(weights)
        target = self.regressors.correlate(self._residual, weights) + information.times(self._mean)
        mic, echo, residual = (power * kept for power in self._powers())
        sounding = echo > SOUNDING_SHARE * echo.mean()
        seconds = sounding.sum() * grid.hop / grid.samplerate
        totals, harmonics = np.array([seconds, mic @ sounding, residual @ sounding]), None
        if take.swept:
            signals = grid.signal(np.stack((self._mic, self._residual)) * kept[:, None])
            harmonics = harmonics_in(self.regressors.reference, signals, grid)
        exposure = self._weighting.exposure(self.regressors, self._mic, self._residual, kept)
        evidence = Evidence(information, target, totals, exposure, harmonics)
        evidence = evidence + self._earlier if self._earlier else evidence
        return Posterior(self._mean, self._variance, self._error, evidence)

    @property
    def _weights(self) -> Floats:
        return self._weighting.weights

    def _left_by_path(self) -> Spectrum:
        echo = self.regressors.echo(self._mean)
        return np.subtract(self._mic, echo, out=echo)

    def _powers(self) -> Floats:
        """Of the microphone, the estimate and the residual, in each frame."""
        powers = np.empty((3, len(self._mic)))
        _frame_powers(self._mic, self._residual, self._usable, powers)
        return powers

    def _leave_out_other_paths(self) -> float:
        """Returns their share of the echo that was due."""
        mic, echo, residual = (around(each, 0, WORSE_REACH) for each in self._powers())
        worse = residual > WORSE * mic
        self._usable = self._usable * ~worse
        return float(echo @ worse / (echo.sum() + TINY))

    def _weigh(self) -> None:
        """Take the microphone's own DC out of the residual, and weigh what is left."""
        window, usable = self._grid.window, self._usable
        offset = usable @ self._residual[:, 0].real / (usable.sum() + TINY)
        constant = rfft(window) * (offset / window.sum())
        self._mic -= constant
        self._residual -= constant
        self._weighting.update(self.regressors, self._mic, self._residual, self._error)
        self._own = None

    def _linearised(self) -> tuple[Information, Floats]:
        """The take's own information and gradient, for the present weights."""
        if self._own is None:
            gradient = self.regressors.correlate(self._residual, self._weights)
            self._own = self.regressors.information(self._weights, cautious=True), gradient
        return self._own

    def _step(self) -> float:
        """Solve, reweight the groups and solve again. Returns the gain over the noise."""
        (information, gradient), mean = self._linearised(), self._mean
        if earlier := self._earlier:
            information += earlier.information
            gradient = gradient + earlier.target - earlier.information.times(mean)
        equations = NormalEquations(information, self._variance)
        step, left = equations.solve(gradient - mean / self._variance)
        left += (mean + step) / self._variance
        self._variance = variance = reweighted(self._variance, mean + step, equations.precisions)
        equations = NormalEquations(information, variance)
        step += equations.solve(left - (mean + step) / variance)[0]

        # The exact cost along the step is a parabola.
        echo, pull = self.regressors.echo(step), step / variance
        pull += earlier.information.times(step) if earlier else 0
        slope = inner(step, gradient - mean / variance)
        curvature = _weighted_energy(echo.ravel(), self._weights.ravel()) / self._grid.hop
        length = slope / (curvature + inner(step, pull) + TINY)
        self._mean, self._error = mean + length * step, equations.error
        echo.view(np.float32)[:] *= length
        self._residual -= echo
        return length * slope / (float(equations.known.sum()) + 1)

    def _retime(self) -> bool:
        """Move the timebase to where the echo is. True if that was surely elsewhere."""
        if not self._timed:
            return False
        late = lateness(self._mic, self._residual, self._weights, self._weighting.misfit)
        real = late.chi2 > TIMING_CHI2 + TIMING_SHARE * np.sum(1 - self._error / self._variance)
        if real or (self.timebase.slope and late.chi2 > TIMING_CHI2):
            frame, slope = self._take.start + late.frame, self.timebase.slope + late.slope
            self.timebase = self.timebase.moved(frame, late.samples, slope)
            self.regressors = self._take.aligned(self.timebase)
            self._residual = self._left_by_path()
            self._own = None
        return bool(real)
