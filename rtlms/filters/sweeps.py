"""One pass over a path's weights: the last sample's update, and this sample's output.

The weights start at element `at` of `w`. This sample's regressor starts at element `new` of
`lines`, and the last sample's one vector later. Sums come back as vectors, to be totalled once.
"""

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.filters.jit import kernel
from rtlms.filters.simd import (
    LANES,
    Vector,
    copysign,
    inverse_sqrt,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    unless_zero,
    zeros,
)


@kernel(inner=True)
def soft_threshold(value: Vector, threshold: Vector) -> Vector:
    return value - minimum(maximum(value, -1.0 * threshold), threshold)


@kernel(inner=True)
def sweep_plain(w: Floats, at: int, lines: Floats, new: int, rows: int, step: Vector) -> Vector:
    """`w += step u`. Returns `w·u`."""
    newer, output, other = load(lines, new), zeros(w), zeros(w)
    for i in range(0, rows * LANES, LANES):
        older = load(lines, new + i + LANES)
        weight = load(w, at + i) + step * older
        store(w, at + i, weight)
        # Two sums take turns, so that neither waits for its own last addition.
        newer, output, other = older, other, output + weight * newer
    return output + other


@kernel(inner=True)
def sweep_threshold(
    z: Floats, at: int, lines: Floats, new: int, rows: int, step: Vector, threshold: Vector
) -> Vector:
    """`z += step u`. Returns `soft(z, threshold)·u`."""
    newer, output, other = load(lines, new), zeros(z), zeros(z)
    for i in range(0, rows * LANES, LANES):
        older = load(lines, new + i + LANES)
        value = load(z, at + i) + step * older
        store(z, at + i, value)
        newer, output, other = older, other, output + soft_threshold(value, threshold) * newer
    return output + other


@kernel(inner=True)
def sweep_rows(
    z: Floats, lines: Floats, reference: int, head: int, mics: Floats, kept: Floats, mu: float
) -> None:
    """`Z += u stepᵀ` for all microphones, and `Wᵀu` with each tap shrunk by `mu` across them.

    `mics` has three vectors for each: its step, its `lam` and the sum of its output. `kept` is room
    for as many rows as are taken at a time, few enough to stay in the nearest cache.
    """
    count, references, size = z.shape[0], z.shape[1], z.shape[2] * LANES
    for first in range(0, size, kept.size):
        new, length = (
            (reference * lines.shape[2] + head) * LANES + first,
            min(kept.size, size - first),
        )
        for mic in range(count):
            at = (mic * references + reference) * size + first
            step, lam = load(mics, 3 * mic * LANES), load(mics, (3 * mic + 1) * LANES)
            for i in range(0, length, LANES):
                value = load(z, at + i) + step * load(lines, new + i + LANES)
                store(z, at + i, value)
                value = soft_threshold(value, lam)
                store(kept, i, value * value + (load(kept, i) if mic else zeros(z) + 1e-36))
        for i in range(0, length, LANES):
            share = maximum(1.0 - mu * inverse_sqrt(load(kept, i)), 0.0)
            store(kept, i, share * load(lines, new + i))
        for mic in range(count):
            at = (mic * references + reference) * size + first
            lam, output, other = (
                load(mics, (3 * mic + 1) * LANES),
                load(mics, (3 * mic + 2) * LANES),
                zeros(z),
            )
            for i in range(0, length, LANES):
                output, other = other, output + soft_threshold(load(z, at + i), lam) * load(kept, i)
            store(mics, (3 * mic + 2) * LANES, output + other)


@kernel(inner=True)
def sweep_taps(
    w: Floats, at: int, lines: Floats, new: int, rows: int, step: Vector, rho: Vector, eps: float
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


@kernel(inner=True)
def _attractor(squares: Vector, eps: float) -> Vector:
    """The factor from a group's weights to its attractor, given their squared norm."""
    norm = sqrt(squares)
    return unless_zero(squares, 1.0 / (squares + norm * eps if eps else norm))


@kernel(inner=True)
def _update(w: Floats, at: int, change: Vector, shrink: Vector) -> Vector:
    weight = load(w, at)
    weight += change - shrink * weight  # `1 - shrink` would round a small `shrink` away
    store(w, at, weight)
    return weight


@kernel(inner=True)
def sweep_groups(
    w: Floats,
    at: int,
    lines: Floats,
    new: int,
    step: Vector,
    rho: Vector,
    eps: float,
    edges: NDArray[np.int64],
    factors: Floats,
    cell: int,
    shares: Floats,
) -> tuple[Vector, Vector, Vector]:
    """`w += step u - rho a`. Returns `w·u`, and `a·u` and `a·a` for the new attractor `a`.

    `factors`, from element `cell` on, carries `a / w` for each band from one sample to the next.
    `shares`, unless it is empty, gets each band's `w·w` and `w·u` for `pool_groups`.
    """
    newer, output, along, strength = load(lines, new), zeros(w), zeros(w), zeros(w)
    i = 0
    for band in range(edges.size - 1):
        shrink = rho * load(factors, cell + band * LANES)
        squares, dot, end = zeros(w), zeros(w), edges[band + 1] * LANES
        while i + LANES < end:  # two rows at once, so that the sums wait for half as many additions
            middle, older = load(lines, new + i + LANES), load(lines, new + i + 2 * LANES)
            first = _update(w, at + i, step * middle, shrink)
            second = _update(w, at + i + LANES, step * older, shrink)
            squares += first * first + second * second
            dot += first * newer + second * middle
            newer, i = older, i + 2 * LANES
        if i < end:
            older = load(lines, new + i + LANES)
            last = _update(w, at + i, step * older, shrink)
            squares, dot = squares + last * last, dot + last * newer
            newer, i = older, end
        factor = _attractor(squares, eps)
        store(factors, cell + band * LANES, factor)
        output, along = output + dot, along + factor * dot
        strength += factor * squares * factor
        if shares.size:
            store(shares, 2 * band * LANES, squares)
            store(shares, (2 * band + 1) * LANES, dot)
    return output, along, strength


@kernel(inner=True)
def pool_groups(
    shares: Floats, owners: NDArray[np.int64], eps: float, factors: Floats, cell: int
) -> tuple[Vector, Vector]:
    """Correct `factors`, `a·u` and `a·a` where groups run on from one lane to the next."""
    bands = owners.shape[0]
    sums = 2 * bands * LANES  # after the shares, there is room for a sum for each group
    running, group = shares.dtype.type(0), 0
    for lane in range(LANES):  # in the order of the taps, so that each group is one run
        for band in range(bands):
            share = shares[np.uint64(2 * band * LANES + lane)]
            running = running + share if owners[band, lane] == group else share
            group = owners[band, lane]
            shares[np.uint64(sums + group)] = running
    for band in range(bands):
        for lane in range(LANES):
            pooled = shares[np.uint64(sums + owners[band, lane])]
            factors[np.uint64(cell + band * LANES + lane)] = pooled
    along = strength = zeros(shares)
    for band in range(bands):
        factor = _attractor(load(factors, cell + band * LANES), eps)
        store(factors, cell + band * LANES, factor)
        strength += factor * load(shares, 2 * band * LANES) * factor
        along += factor * load(shares, (2 * band + 1) * LANES)
    return along, strength
