"""One pass over a path's weights: the last sample's update, and this sample's output.

The weights start at element `at` of `w`. This sample's regressor starts at element `new` of
`lines`, and the last sample's one vector later. Sums come back as vectors, to be totalled once.
"""

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
from rtlms.dsp.simd import (
    LANES,
    Vector,
    copysign,
    inverse_sqrt,
    load,
    maximum,
    minimum,
    store,
    unless_zero,
    zeros,
)


@kernel(inline=True)
def _soft(value: Vector, threshold: float) -> Vector:
    return value - minimum(maximum(value, -threshold), threshold)


@kernel(inline=True)
def _add_gradient(z: Floats, at: int, change: Vector, lam: float) -> Vector:
    value = load(z, at) + change
    store(z, at, value)
    return _soft(value, lam)


@kernel(inline=True)
def sweep_plain(w: Floats, at: int, lines: Floats, new: int, rows: int, step: float) -> Vector:
    """`w += step u`. Returns `w·u`."""
    output = second = third = fourth = zeros(w)
    newer = load(lines, new)
    for i in range(0, rows * LANES, LANES):
        older = load(lines, new + i + LANES)
        weight = load(w, at + i) + step * older
        store(w, at + i, weight)
        # The sums take turns, so that none waits for its own last addition.
        output, second, third, fourth = second, third, fourth, output + weight * newer
        newer = older
    return (output + second) + (third + fourth)


@kernel(inline=True)
def sweep_threshold(
    z: Floats, at: int, lines: Floats, new: int, rows: int, step: float, threshold: float
) -> Vector:
    """`z += step u`. Returns `soft(z, threshold)·u`."""
    newer, output, other = load(lines, new), zeros(z), zeros(z)
    for i in range(0, rows * LANES, LANES):
        older = load(lines, new + i + LANES)
        weight = _add_gradient(z, at + i, step * older, threshold)
        newer, output, other = older, other, output + weight * newer
    return output + other


@kernel(inline=True)
def sweep_rows(
    z: Floats, lines: Floats, reference: int, head: int, mics: Floats, kept: Floats, mu: float
) -> None:
    """`Z += u stepᵀ` for several microphones, and `Wᵀu` with each tap shrunk by `mu` across them.

    `mics` has two vectors for each: the sum of its output, and one that starts with its step and
    its `lam`. `kept` is room for as many rows as are taken at a time, few enough to stay in the
    nearest cache: first for their squared norms, then for the regressor as it is shrunk.
    """
    count, references, size = z.shape[0], z.shape[1], z.shape[2] * LANES
    for first in range(0, size, kept.size):
        new = (reference * lines.shape[2] + head) * LANES + first
        length = min(kept.size, size - first)
        for mic in range(count):
            at = (mic * references + reference) * size + first
            step, lam = mics[mic, 1, 0], mics[mic, 1, 1]
            for i in range(0, length, LANES):
                s = _add_gradient(z, at + i, step * load(lines, new + i + LANES), lam)
                store(kept, i, s * s + (load(kept, i) if mic else zeros(z) + 1e-36))
        for i in range(0, length, LANES):
            share = maximum(1.0 - mu * inverse_sqrt(load(kept, i)), 0.0)
            store(kept, i, share * load(lines, new + i))
        for mic in range(count):
            at, lam = (mic * references + reference) * size + first, mics[mic, 1, 1]
            output, other = load(mics, 2 * mic * LANES), zeros(z)
            for i in range(0, length, LANES):
                output, other = other, output + _soft(load(z, at + i), lam) * load(kept, i)
            store(mics, 2 * mic * LANES, output + other)


@kernel(inline=True)
def sweep_taps(
    w: Floats, at: int, lines: Floats, new: int, rows: int, step: float, rho: float, eps: float
) -> Vector:
    """`w += step u - rho sign(w) / (|w| + eps)`, with no divisor if `eps` is 0. Returns `w·u`."""
    newer, output, other = load(lines, new), zeros(w), zeros(w)
    for i in range(0, rows * LANES, LANES):
        older, weight = load(lines, new + i + LANES), load(w, at + i)
        pull = rho / (weight + copysign(eps, weight)) if eps else copysign(rho, weight)
        weight += step * older - unless_zero(weight, pull)
        store(w, at + i, weight)
        newer, output, other = older, other, output + weight * newer
    return output + other
