"""The weights 1 / N of a take's cells, pass by pass."""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.jit import kernel
from rtlms.measurement.measured.grid import GROUPS_A_HOP
from rtlms.measurement.measured.information import TINY
from rtlms.measurement.measured.noise import OUTLIER, around, hidden_talker, nearby, noise_floor
from rtlms.measurement.measured.posterior import Posterior
from rtlms.measurement.measured.regressors import Regressors

#: With no path to start from, all is residual, and at least this share is taken for noise.
FIRST_NOISE = 0.03
#: A new path is rough, and its error must not be taken for a talker and left out. So this share of
#: its echo is allowed for at first, and that much less with each pass: deterministic annealing.
ROUGH, ANNEALING = 0.6, 0.2
#: No recording is cleaner than this, against the microphone's power.
LEAST_NOISE = 1e-11
#: No echo can reach a cell whose reference has had under this share of its most. The noise is at
#: most that many times the mean of so many such cells, or more.
OUT_OF_REACH, QUIET_MARGIN, QUIET_CELLS = 1e-5, 1.3, 10
#: A frequency was passed cleanly if this share of it was.
CLEAN_SHARE = 0.2


def spoiled_share(exposure: Floats) -> Floats:
    """The share of the response that may be a talker, in each bin that no sweep passed cleanly.

    The stated error misses it: a voice's harmonic is narrower than the groups.
    """
    talker, heard, clean, played = exposure
    return np.where(clean < CLEAN_SHARE * played, talker / (heard + TINY), 0)


@kernel
def _weigh(
    local: Floats, excess: Floats, floor: Floats, usable: Floats, least: float, out: Floats
) -> None:
    """The noise is the floor or, in a cell that stands out of that, its neighbourhood's power."""
    for t in range(len(out)):
        for k in range(len(floor)):
            noise = floor[k] if excess[t, k] <= floor[k] else local[t, k]
            out[t, k] = usable[t] / (noise + np.float32(least))


class Weighting:
    """`usable` is 1 for each frame that counts. `mic_power` is the microphone's mean."""

    def __init__(self, before: Posterior, usable: Floats, mic_power: float, swept: bool) -> None:
        self._usable, self._swept = usable, swept
        shape = len(usable), GROUPS_A_HOP * before.mean.shape[2] + 1
        # Fresh memory for each pass would take longer than the sums in it.
        self._room = np.zeros((5, *shape), np.float32)
        self._least, self._cold = LEAST_NOISE * mic_power + TINY, not before.mean.any()
        self._rough = 0.0 if before.evidence else ROUGH * ANNEALING ** (-1 if self._cold else 1)
        self._fitted_with: Floats | None = None
        self._talker: Floats | None = None
        self.weights: Floats = np.zeros(0)
        #: The power that the path's error is expected to leave in each cell.
        self.misfit: Floats = self._room[-1]

    def next_pass(self) -> None:
        """The path has been fitted with the present weights."""
        self._fitted_with, self._rough, self._cold = self.weights, ANNEALING * self._rough, False

    def update(
        self, regressors: Regressors, mic: Spectrum, residual: Spectrum, error: Floats
    ) -> None:
        grid, last = regressors.grid, self._fitted_with
        power, local, excess, leverage, allowed = self._room
        nearby(grid.power(residual, power), local)
        regressors.echo_power(error, self.misfit)
        if last is not None:
            np.minimum(np.multiply(self.misfit, last, out=leverage), 0.95, out=leverage)
        if self._rough and not self._cold:
            allowed = allowed + self._rough * nearby(grid.power(mic - residual))
            if last is not None:  # what lay under the last floor was shrunk away
                allowed += 0.5 / (last.max(axis=0) + TINY)
        np.multiply(local, 1 / OUTLIER, out=excess)
        excess -= 0 if self._cold else allowed
        floor, mean = noise_floor(power, self._usable, excess, leverage)
        if self._swept:
            floor = np.minimum(floor, self._quiet_floor(regressors, power, np.ones_like(error)))
        floor = np.maximum(floor, (FIRST_NOISE if self._cold else self._rough) * mean)
        if self._cold:
            excess.fill(0)
        self.weights = np.empty_like(power)
        _weigh(local, excess, floor, self._usable, self._least, self.weights)
        if self._swept and not self._cold:
            heard, usual = grid.power(mic), floor + allowed
            self._talker = hidden_talker(power, heard, usual, leverage, grid.samplerate)
            np.minimum(self.weights, 1 / (self._talker + self._least), out=self.weights)

    def exposure(
        self, regressors: Regressors, mic: Spectrum, residual: Spectrum, kept: Floats
    ) -> Floats:
        """Sums for each bin over the `kept` frames, which `spoiled_share` reads.

        They are the echo's energy that may be a talker's, and all of it; and the reference's energy
        whose whole tail was free of talk, and all of it.
        """
        grid = regressors.grid
        if self._talker is None:
            return np.zeros((4, grid.hop + 1))
        heard, played = grid.power(mic - residual), regressors.power[grid.lags :]
        talk = np.pad(self._talker.max(axis=1), (0, grid.lags))
        clean = np.convolve(talk, np.ones(grid.lags + 1), "valid") == 0
        parts = np.minimum(heard, self._talker), heard, played * clean[:, None], played
        return np.array([np.einsum("t,tf->f", kept, each) for each in parts], float)

    def _quiet_floor(self, regressors: Regressors, power: Floats, any_path: Floats) -> Floats:
        """From before and after a sweep passes: while it rings, a faint tail looks like noise."""
        reach = regressors.echo_power(any_path)
        quiet = (reach < OUT_OF_REACH * reach.max(axis=0)) * self._usable[:, None]
        count = around(quiet.sum(axis=0), 0, 2)
        mean = around(np.einsum("tf,tf->f", quiet, power), 0, 2) / (count + 1e-3)
        return np.where(count >= QUIET_CELLS, QUIET_MARGIN * mean, np.inf)
