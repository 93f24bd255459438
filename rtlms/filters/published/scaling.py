"""Parameters for the published filters, scaled to the signal block by block.

The papers assume a white input of known power. On speech a fixed step is either unstable in the
loud parts or idle in the rest, so the parameters that the user left out are set before each block,
from that block and earlier ones. Within a block the filter follows its equations.
"""

import copy
from collections.abc import Collection

import numpy as np

from rtlms.arrays import Floats
from rtlms.filters.base import AdaptiveFilter, DivergenceError
from rtlms.filters.published.attracting import NLMS, VPGRZA, VPGZA
from rtlms.filters.published.thresholding import GSLMS, OLBI

#: The step, as a part of the one that would zero the error at the block's loudest regressor.
STEP = 0.5
#: The step halves where the error has 1 / CAUTION of the echo's power, so double talk slows it.
CAUTION = 2.0
#: The bias that the attraction causes near zero, in standard deviations of a weight's own noise.
BIAS = 0.1
#: `eps` against a group, and the thresholds against a tap, of a path with evenly spread energy.
EPS, THRESHOLD = 0.3, 0.05
#: Stands for zero where a parameter must be positive; its square is still a float32.
LEAST = 1e-15


class Scaled(AdaptiveFilter):
    """A published filter, `inner`, whose `automatic` parameters are set before each block."""

    def __init__(self, inner: AdaptiveFilter, automatic: Collection[str]) -> None:
        super().__init__(inner.taps, dtype=inner.dtype)
        self.inner, self.group_size = inner, inner.group_size
        self._automatic = set(automatic)

    def start(self) -> None:
        self.inner.references, self.inner.mics = self.references, self.mics
        self.inner.start()
        self._squares: Floats = np.zeros(self.taps)
        # A regression of each microphone's power on the reference's, which loud blocks decide.
        self._cross, self._auto = np.zeros(self.mics), LEAST**4
        self._trusted_gain: Floats = np.zeros(self.mics)
        self._mic_power: Floats = np.zeros(self.mics)
        self._error_power: Floats = np.zeros(self.mics)

    def adapt(self, reference: Floats, mic: Floats) -> Floats:
        energies, mic_power = self._energies(reference), _power(mic)
        power = float(energies.mean()) / self.taps
        self._cross += mic_power * power
        self._auto += power * power
        gain = self._cross / self._auto + LEAST**2  # about the path's energy
        if (gain < self._trusted_gain / 2).any():
            self._drop_what_silence_taught(reference, mic, gain)
            self._trusted_gain = gain
        self._trusted_gain = np.maximum(self._trusted_gain, gain)
        # A rise in the microphone's power counts as a talker until the error shows otherwise.
        noise = np.maximum(self._error_power, mic_power - self._mic_power)
        for name, value in self._parameters(float(energies.max()), power, noise, gain).items():
            if name in self._automatic:
                setattr(self.inner, name, value)
        self.inner.frozen = False
        error = self.inner.adapt(reference, mic)
        self._mic_power, self._error_power = mic_power, _power(error)
        self.mu, self.rho = self.inner.step_and_attraction()
        return error

    def cancel(self, reference: Floats, mic: Floats) -> Floats:
        self._energies(reference)
        self.inner.frozen = True
        return self.inner.cancel(reference, mic)

    def get_path(self) -> Floats:
        return self.inner.get_path()

    def set_path(self, path: Floats) -> None:
        self.inner.set_path(path)

    def __repr__(self) -> str:
        automatic = ", ".join(sorted(self._automatic))
        return f"{AdaptiveFilter.__repr__(self.inner)} with {automatic} scaled to the signal"

    def _diverged(self) -> DivergenceError:
        return self.inner._diverged()

    def _energies(self, reference: Floats) -> Floats:
        """`u·u` at each frame."""
        squares = np.concatenate((self._squares, np.square(reference, dtype=float).sum(axis=1)))
        self._squares, sums = squares[len(reference) :], np.cumsum(squares)
        return sums[self.taps :] - sums[: -self.taps]

    def _parameters(
        self, energy: float, power: float, noise: Floats, gain: Floats
    ) -> dict[str, Floats | float]:
        """Every parameter, given the largest `u·u` and the reference's mean power."""
        inner, taps = self.inner, self.taps * self.references
        floor = CAUTION * self.taps * noise / gain + LEAST**2
        step, even = STEP / (energy + floor), np.sqrt(gain / taps)
        eps = np.maximum(EPS * even * np.sqrt(self.group_size), LEAST)
        if isinstance(inner, NLMS):
            return {"mu": STEP, "delta": floor}
        if isinstance(inner, OLBI | GSLMS):
            row = float(np.linalg.norm(even))
            return {"delta": step, "lam": THRESHOLD * even, "mu": THRESHOLD * row}
        if isinstance(inner, VPGZA | VPGRZA):
            return {"mu_max": step, "eps": eps, "input_var": (energy + floor) / taps}
        if "mu" not in self._automatic:
            step = np.full(self.mics, inner.mu)
        # A weight's noise has the variance `mu noise / 2`, and its bias is `rho a / (mu power)`.
        rho = BIAS * step * power / self.references * np.sqrt(self.group_size * step * noise / 2)
        if hasattr(inner, "eps"):
            rho *= (eps if "eps" in self._automatic else inner.eps) / EPS
        return {"mu": step, "rho": rho, "eps": eps}

    def _drop_what_silence_taught(self, reference: Floats, mic: Floats, gain: Floats) -> None:
        """Clear a path that is as strong as the echo, yet would make this block much louder.

        A near-silent reference makes the microphone's noise look like an echo of enormous gain.
        """
        trial, path = copy.deepcopy(self.inner), self.get_path()
        trial.frozen = True
        harmful = _power(trial.cancel(reference, mic.copy())) > 2 * _power(mic)
        harmful &= np.square(path, dtype=float).sum(axis=(1, 2)) > gain / 10
        if harmful.any():
            self.set_path(path * ~harmful[:, None, None])


def _power(signal: Floats) -> Floats:
    power: Floats = np.einsum("nm,nm->m", signal, signal, dtype=float) / len(signal)
    return power
