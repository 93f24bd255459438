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
    absolute,
    copysign,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    where_less,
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
    z: Floats, lines: Floats, reference: int, head: int, mics: Floats, threshold: float
) -> None:
    """`Z += u stepᵀ` for all microphones, and `Wᵀu` with each tap shrunk across them.

    `mics` has four vectors for each: its step, its `lam`, the sum of its output, and a spare.
    """
    count, references, rows = z.shape[0], z.shape[1], z.shape[2]
    new = (reference * lines.shape[2] + head) * LANES
    for row in range(rows):
        older, squares = load(lines, new + (row + 1) * LANES), zeros(z)
        for mic in range(count):
            at, own = ((mic * references + reference) * rows + row) * LANES, mic * 4 * LANES
            value = load(z, at) + load(mics, own) * older
            store(z, at, value)
            value = soft_threshold(value, load(mics, own + LANES))
            store(mics, own + 3 * LANES, value)
            squares += value * value
        kept = maximum(1.0 - threshold / sqrt(squares), 0.0) * load(lines, new + row * LANES)
        for own in range(2 * LANES, count * 4 * LANES, 4 * LANES):
            store(mics, own, load(mics, own) + kept * load(mics, own + LANES))


@kernel(inner=True)
def sweep_taps(
    w: Floats, at: int, lines: Floats, new: int, rows: int, step: Vector, rho: Vector, eps: float
) -> Vector:
    """`w += step u - rho sign(w) / (|w| + eps)`, with no divisor if `eps` is 0. Returns `w·u`."""
    newer, output, other = load(lines, new), zeros(w), zeros(w)
    for i in range(0, rows * LANES, LANES):
        older, weight = load(lines, new + i + LANES), load(w, at + i)
        size = absolute(weight)
        pull = copysign(rho / (size + eps) if eps else rho, weight)
        weight += step * older - where_less(0.0, size, pull, 0.0)
        store(w, at + i, weight)
        newer, output, other = older, other, output + weight * newer
    return output + other


@kernel(inner=True)
def _attractor(squares: Vector, eps: float) -> Vector:
    """The factor from a group's weights to its attractor, given their squared norm."""
    norm = sqrt(squares)
    return where_less(0.0, squares, 1.0 / (squares + norm * eps if eps else norm), 0.0)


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
        squares = dot = zeros(w)
        for _ in range(edges[band + 1] - edges[band]):
            older, weight = load(lines, new + i + LANES), load(w, at + i)
            # Not `(1 - shrink) * weight`, in which a small `shrink` would be rounded away.
            weight += step * older - shrink * weight
            store(w, at + i, weight)
            squares, dot = squares + weight * weight, dot + weight * newer
            newer, i = older, i + LANES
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
    for group in range(owners[-1, -1] + 1):
        shares[sums + group] = 0
    for band in range(bands):
        for lane in range(LANES):
            shares[sums + owners[band, lane]] += shares[2 * band * LANES + lane]
    for band in range(bands):
        for lane in range(LANES):
            factors[cell + band * LANES + lane] = shares[sums + owners[band, lane]]
    along = strength = zeros(shares)
    for band in range(bands):
        factor = _attractor(load(factors, cell + band * LANES), eps)
        store(factors, cell + band * LANES, factor)
        strength += factor * load(shares, 2 * band * LANES) * factor
        along += factor * load(shares, (2 * band + 1) * LANES)
    return along, strength
