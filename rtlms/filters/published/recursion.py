"""The published filters' loops over samples.

Each sweep applies one sample's update and forms the next one's output, so a block of N frames takes
N + 1 sweeps: the first updates nothing, and the output of the last is dropped. The weights are
therefore current between blocks, and how the stream is cut changes no bit of the result.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
from rtlms.dsp.simd import LANES, flush_denormals, load, restore_denormals, store, total, zeros
from rtlms.filters.published.bands import attract, pool_groups, sweep_groups
from rtlms.filters.published.layout import make_room, push
from rtlms.filters.published.steps import choose_parameters, track_energy
from rtlms.filters.published.sweeps import (
    sweep_plain,
    sweep_rows,
    sweep_taps,
    sweep_threshold,
)

#: The sweeps.
PLAIN, THRESHOLD, TAPS, GROUPS, POOLED = range(5)
#: The rules for the step: none, `mu`, `delta`, `mu / (u·u + delta)`, and the variable parameters.
FROZEN, MU, DELTA, NORMALISED, VARIABLE = range(5)


@kernel
def run_separately(
    reference: Floats,
    error: Floats,
    w: Floats,
    lines: Floats,
    first_head: int,
    states: NDArray[Any],
    sweep: int,
    rule: int,
    taps: int,
    edges: NDArray[np.int64],
    owners: NDArray[np.int64],
    factors: Floats,
    shares: Floats,
) -> int:
    """Turn each microphone in `error` into its error, in turn. Returns the delay lines' head."""
    real: Any = w.dtype.type
    mode = flush_denormals()
    frames, references, rows = reference.shape[0], w.shape[1], w.shape[2]
    end = taps // rows, taps % rows
    last_lane, last_row = (taps - 1) // rows, (taps - 1) % rows
    head, pooled = first_head, sweep == POOLED
    for mic in range(w.shape[0]):
        state, head = states[mic], first_head
        eps, threshold = real(state.eps), real(state.lam)
        step = rho = real(0)
        for frame in range(frames + 1):
            head = make_room(lines, mic, head, rows)
            output = along = strength = zeros(w)
            entering = leaving = 0.0
            for channel in range(references):
                sample = reference[min(frame, frames - 1), channel]
                oldest = np.float64(lines[mic, channel, head + last_row, last_lane])
                entering += np.float64(sample) * sample
                leaving += oldest * oldest
                path = mic * references + channel
                push(lines, path * lines.shape[2] + head, rows, end, sample)
                at, new = path * rows * LANES, (path * lines.shape[2] + head - 1) * LANES
                if sweep == PLAIN:
                    output += sweep_plain(w, at, lines, new, rows, step)
                elif sweep == THRESHOLD:
                    output += sweep_threshold(w, at, lines, new, rows, step, threshold)
                elif sweep == TAPS:
                    output += sweep_taps(w, at, lines, new, rows, step, rho, eps)
                else:
                    cell = channel * owners.size
                    sweep_groups(w, at, lines, new, step, rho, edges, factors, cell, shares)
                    if pooled:
                        pool_groups(shares, owners)
                    dot, a_u, a_a = attract(factors, cell, shares, pooled, eps, rule == VARIABLE)
                    output, along, strength = output + dot, along + a_u, strength + a_a
            if frame == frames:
                break
            head -= 1
            e = error[frame, mic] = error[frame, mic] - total(output)
            track_energy(state, entering, leaving, taps)
            if rule == FROZEN:
                continue
            if rule == VARIABLE:
                sums = np.float64(total(along)), np.float64(total(strength))
                choose_parameters(state, np.float64(e), sums[0], sums[1], references * taps)
            mu = state.delta if rule == DELTA else state.mu
            if rule == NORMALISED:
                mu /= state.energy + state.delta
            step, rho = real(mu) * e, real(state.rho)
    restore_denormals(mode)
    return head


@kernel
def run_jointly(
    reference: Floats,
    error: Floats,
    z: Floats,
    lines: Floats,
    head: int,
    states: NDArray[Any],
    frozen: bool,
    taps: int,
    mics: Floats,
    kept: Floats,
) -> int:
    """GS-LMS, which ties the microphones together. Returns the delay line's head."""
    real: Any = z.dtype.type
    mode = flush_denormals()
    frames, rows = reference.shape[0], z.shape[2]
    end = taps // rows, taps % rows
    for mic in range(z.shape[0]):
        mics[mic, 1, 0], mics[mic, 1, 1] = 0, states[mic].lam
    for frame in range(frames + 1):
        head = make_room(lines, 0, head, rows)
        for mic in range(z.shape[0]):
            store(mics, 2 * mic * LANES, zeros(z))
        for channel in range(z.shape[1]):
            sample = reference[min(frame, frames - 1), channel]
            push(lines, channel * lines.shape[2] + head, rows, end, sample)
            if z.shape[0] > 1:
                sweep_rows(z, lines, channel, head - 1, mics, kept, real(states[0].mu))
            else:  # a row of one tap: the two thresholds add up
                at, new = channel * rows * LANES, (channel * lines.shape[2] + head - 1) * LANES
                both = real(states[0].lam + states[0].mu)
                dot = sweep_threshold(z, at, lines, new, rows, mics[0, 1, 0], both)
                store(mics, 0, load(mics, 0) + dot)
        if frame == frames:
            break
        head -= 1
        for mic in range(z.shape[0]):
            e = error[frame, mic] = error[frame, mic] - total(load(mics, 2 * mic * LANES))
            if not frozen:
                mics[mic, 1, 0] = real(states[mic].delta) * e
    restore_denormals(mode)
    return head
