"""The normal equations (T + V⁻¹) step = gradient, over the path's MDCT."""

from collections.abc import Callable

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.fft import irfft, rfft
from rtlms.dsp.mdct import imdct, mdct
from rtlms.dsp.rows import inner
from rtlms.measurement.measured.information import LOADING, Information, mixed

#: Conjugate gradients stop after so many steps, when the gradient has fallen to that share, or when
#: what is left to gain is this share of the noise in the solution.
STEPS, TOLERANCE, NOISE_SHARE = 20, 1e-6, 0.003
#: The preconditioner's one ridge for each frequency, against the typical penalty there.
RIDGE = 3.0


class NormalEquations:
    """T is the information, and V the variances of the groups."""

    def __init__(self, information: Information, variance: Floats) -> None:
        self._information, self._variance = information, variance
        levels = information.levels * information.by_lag
        #: 1 / (v + n) at each level, where n is a coefficient's noise.
        self.precisions = levels / (1 + levels * variance)
        #: The share of each coefficient that the data decide. Their sum is the degrees of freedom.
        self.known: Floats = variance * self.precisions.mean(axis=0)

    @property
    def error(self) -> Floats:
        """The posterior variance of each coefficient, taking the equations as diagonal."""
        return self._variance * np.maximum(1 - self.known, 0)

    def solve(self, gradient: Floats) -> tuple[Floats, Floats]:
        """The step, by preconditioned conjugate gradients, and the gradient that it leaves."""
        information, precondition = self._information, self._preconditioner()
        step, left = np.zeros_like(gradient), gradient.copy()
        direction = precondition(left)
        size = inner(left, direction)
        enough = max(TOLERANCE * size, NOISE_SHARE * float(self.known.sum()))
        for _ in range(STEPS):
            if size <= enough:
                break
            product = information.times(direction) + direction / self._variance
            if (curvature := inner(direction, product)) <= 0:
                break
            step += size / curvature * direction
            left -= size / curvature * product
            size, before = inner(left, ideal := precondition(left)), size
            direction = ideal + size / before * direction
        return step, left

    def _preconditioner(self) -> Callable[[Floats], Floats]:
        """G (T + ridge)⁻¹ G. The FFT inverts T with all its fine structure, and the diagonal G
        makes up for each group's penalty differing from the ridge.
        """
        information, variance, known = self._information, self._variance, self.known + 1e-30
        group, bins = information.grid.group, len(information.spectrum)
        logs = np.log(RIDGE) - (known * np.log(variance)).sum(axis=1) / known.sum(axis=1)
        levels, places = information.levels, np.linspace(-0.5, group - 0.5, bins)
        scale = ((levels + 1 / variance) / (levels + np.exp(logs)[:, None])).mean(axis=0) ** -0.5
        ridge = np.exp([np.interp(places, np.arange(group), each) for each in logs])
        inverse = information.inverse(ridge + LOADING * information.own * (len(ridge) > 1))

        def apply(cells: Floats) -> Floats:
            spectra = mixed(inverse, rfft(imdct(scale * cells)))
            return np.asarray(scale * mdct(irfft(spectra), group))

        return apply
