"""The rules that choose a step size and an attraction for each sample, and what they remember."""

import math
from typing import Any

import numpy as np

from rtlms.dsp.jit import kernel

#: One record for each microphone. A variance that is NaN is estimated.
STATE = np.dtype(
    [
        (name, np.float64)
        for names in (
            "mu rho eps delta lam mu_max noise_var input_var",  # the filters' keywords
            "energy fresh_energy fresh_frames",  # u·u
            "smooth_error msd",  # the variable parameters' model
            "heard input_power error_power noise_floor",  # the estimates of the variances
        )
        for name in names.split()
    ],
    align=True,
)

#: The estimated powers average over this many samples.
POWER_MEMORY = 256
#: The noise floor rises towards the error's power over this many filter lengths.
FLOOR_RISE_LENGTHS = 100
#: `g h - l²` counts as clearly positive above this part of `g h`.
MIN_DETERMINANT = 1e-6


@kernel(inline=True)
def track_energy(state: Any, entering: float, leaving: float, taps: int) -> None:
    """Keep `u·u` as a running sum, replaced once a filter length so that no rounding builds up."""
    state.energy = max(state.energy + entering - leaving, 0.0)
    state.fresh_energy += entering
    state.fresh_frames += 1
    if state.fresh_frames == taps:
        state.energy, state.fresh_energy, state.fresh_frames = state.fresh_energy, 0.0, 0.0


@kernel(inline=True)
def _variances(state: Any, error: float, taps: int) -> tuple[float, float]:
    """The input's and the noise's variance: as given, or else estimated."""
    input_var, noise_var = state.input_var, state.noise_var
    if not math.isnan(input_var + noise_var):
        return input_var, noise_var
    if state.energy > 0:
        state.heard += 1
        rate = 1 / min(state.heard, POWER_MEMORY)
        state.input_power += rate * (state.energy / min(state.heard, taps) - state.input_power)
        state.error_power += rate * (error * error - state.error_power)
        rise = (state.error_power - state.noise_floor) / (FLOOR_RISE_LENGTHS * taps)
        state.noise_floor = min(state.noise_floor + rise, state.error_power)
        if state.heard <= POWER_MEMORY and math.isnan(noise_var):
            # Noise can't yet be told from echo, so the error stands for both.
            state.noise_floor = state.error_power
            state.msd = state.error_power / state.input_power
    return (
        state.input_power if math.isnan(input_var) else input_var,
        state.noise_floor if math.isnan(noise_var) else noise_var,
    )


@kernel(inline=True)
def choose_parameters(state: Any, error: float, along: float, h: float, taps: int) -> None:
    """Move `mu` and `rho` towards the pair that minimises the next MSD (Jin et al., 2018).

    `along` is `u·a`, `h` is `a·a`, and the other letters are the paper's.
    """
    input_var, noise_var = _variances(state, error, taps)
    if not input_var > 0:
        return
    state.smooth_error = 0.9 * state.smooth_error + 0.1 * error
    r1 = max(state.smooth_error * state.smooth_error - noise_var, input_var * state.msd)
    g = input_var * (noise_var * taps + (2 + taps) * r1)
    mu, rho = r1 / g if g > 0 else 0.0, 0.0
    r2 = -mu * error * along  # the weight error is taken to be -mu e u
    ell = r2 * state.energy
    determinant = g * h - ell * ell
    if determinant > MIN_DETERMINANT * g * h:
        mu, rho = (h * r1 - ell * r2) / determinant, (g * r2 - ell * r1) / determinant
    mu = state.mu = min(0.95 * state.mu + 0.05 * max(mu, 0.0), state.mu_max)
    rho = state.rho = 0.95 * state.rho + 0.05 * max(rho, 0.0)
    change = mu * mu * g + rho * rho * h + 2 * (mu * rho * ell - mu * r1 - rho * r2)
    state.msd = max(r1 / input_var + change, 0.0)
