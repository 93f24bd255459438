"""The sweep of the filters with groups, band by band, and the attractor that follows from it.

`factors` carries each band's `a / w` from one sample to the next, from element `cell` on. `shares`
has four rows as long: each band's `w·w`, its `w·u`, its whole group's `w·w`, and room to add up.
The other arguments are those of `sweeps`.
"""

import numpy as np
from numpy.typing import NDArray

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
from rtlms.dsp.simd import LANES, Vector, inverse_sqrt, load, store, unless_zero, zeros


@kernel(inline=True)
def _update(w: Floats, at: int, change: Vector, shrink: Vector) -> Vector:
    weight = load(w, at)
    weight += change - shrink * weight  # `1 - shrink` would round a small `shrink` away
    store(w, at, weight)
    return weight


@kernel(inline=True)
def sweep_groups(
    w: Floats,
    at: int,
    lines: Floats,
    new: int,
    step: float,
    rho: float,
    edges: NDArray[np.int64],
    factors: Floats,
    cell: int,
    shares: Floats,
) -> None:
    """`w += step u - rho a`. Fills the first two rows of `shares`."""
    newer, i = load(lines, new), 0
    for band in range(edges.size - 1):
        shrink, end = rho * load(factors, cell + band * LANES), edges[band + 1] * LANES
        older = load(lines, new + i + LANES)
        first = _update(w, at + i, step * older, shrink)
        squares, dot, newer, i = first * first, first * newer, older, i + LANES
        if i < end:  # odd and even rows have their own sums, so that none waits for an addition
            older = load(lines, new + i + LANES)
            second = _update(w, at + i, step * older, shrink)
            more_squares, more_dot, newer, i = second * second, second * newer, older, i + LANES
            while i + LANES < end:
                middle, older = load(lines, new + i + LANES), load(lines, new + i + 2 * LANES)
                first = _update(w, at + i, step * middle, shrink)
                second = _update(w, at + i + LANES, step * older, shrink)
                squares, more_squares = squares + first * first, more_squares + second * second
                dot, more_dot = dot + first * newer, more_dot + second * middle
                newer, i = older, i + 2 * LANES
            if i < end:
                older = load(lines, new + i + LANES)
                last = _update(w, at + i, step * older, shrink)
                squares, dot, newer, i = squares + last * last, dot + last * newer, older, end
            squares, dot = squares + more_squares, dot + more_dot
        store(shares, band * LANES, squares)
        store(shares, shares.shape[1] + band * LANES, dot)


@kernel(inline=True)
def pool_groups(shares: Floats, owners: NDArray[np.int64]) -> None:
    """Add up `w·w` where groups run on from one lane to the next."""
    running, group = shares.dtype.type(0), 0
    for lane in range(LANES):  # in the order of the taps, so that each group is one run
        for band in range(len(owners)):
            share = shares[0, np.uint64(band * LANES + lane)]
            running = running + share if owners[band, lane] == group else share
            group = owners[band, lane]
            shares[3, np.uint64(group)] = running
    for band in range(len(owners)):
        for lane in range(LANES):
            shares[2, np.uint64(band * LANES + lane)] = shares[3, np.uint64(owners[band, lane])]


@kernel(inline=True)
def attract(
    factors: Floats, cell: int, shares: Floats, pooled: bool, eps: float, variable: bool
) -> tuple[Vector, Vector, Vector]:
    """Renew `factors`. Returns `w·u` and, for the variable parameters, `a·u` and `a·a`.

    This is a pass of its own because a square root at the end of each band would stall the sweep.
    """
    output = other = along = strength = zeros(factors)
    cells = shares.shape[1]
    for i in range(0, cells, LANES):
        squares, dot = load(shares, 2 * cells * pooled + i), load(shares, cells + i)
        inverse = inverse_sqrt(squares)
        factor = unless_zero(squares, inverse / (squares * inverse + eps) if eps else inverse)
        store(factors, cell + i, factor)
        output, other = other, output + dot
        if variable:
            along, strength = along + factor * dot, strength + factor * load(shares, i) * factor
    return output + other, along, strength
