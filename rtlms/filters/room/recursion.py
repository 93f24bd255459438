"""The sample-by-sample Kalman recursion, on the pre-whitened signals:

    e = d - w.u        g = 1 / (u.Pu + noise)        w += g e Pu

P is diagonal, with one variance for each group. Four samples share one pass over the weights. That
is still the exact recursion: each error is corrected for the updates that the pass has yet to
apply, through the products u[n].Pu[n - lag].

Weights run from the oldest lag to the newest. Each vector lane holds one stretch of them, so that
weight `lane * rows + row` is at `[row, lane]`, and moving on one sample means moving down one row.
"""

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
from rtlms.dsp.simd import (
    LANES,
    flush_denormals,
    load,
    restore_denormals,
    store,
    total,
    zeros,
)

#: Samples that share a pass. The input starts this many before the first regressor.
BATCH = 4


@kernel
def to_lanes(signal: Floats, rows: int, lanes: Floats) -> None:
    """Start each column of `lanes` `rows` samples further into the signal."""
    for row in range(len(lanes)):
        for lane in range(LANES):
            lanes[row, lane] = signal[np.uint64(lane * rows + row)]


@kernel
def from_lanes(lanes: Floats, unused: int, weights: Floats) -> None:
    """Lay weights out plainly. The first `unused` are only padding, and go back to zero."""
    rows = lanes.shape[1]
    for ref in range(len(lanes)):
        for tap in range(unused):
            lanes[ref, tap % rows, tap // rows] = 0
        for row in range(rows):
            for lane in range(LANES):
                weights[ref, np.uint64(lane * rows + row)] = lanes[ref, row, lane]


@kernel
def regressor_products(white: Floats, lanes: Floats, p: Floats, out: Floats) -> None:
    """Set `out[lag, n]` to u[n].Pu[n - lag] over a block, which `out` is one longer than.

    `white` is the input, (references, samples), and `lanes` the same laid out as the weights are.
    `p` is (references, groups in a lane, lanes).
    """
    stretch, width = p.shape[1], out.shape[1]
    group = (lanes.shape[1] - 2 * BATCH - (width - 1)) // stretch
    s0 = s1 = s2 = s3 = zeros(white)
    for ref in range(len(p)):
        at = (ref * lanes.shape[1] + BATCH) * LANES
        for j in range(stretch):
            for _ in range(group):
                u = load(lanes, at) * load(p, (ref * stretch + j) * LANES)
                s0, s1 = s0 + u * load(lanes, at), s1 + u * load(lanes, at - LANES)
                s2, s3 = s2 + u * load(lanes, at - 2 * LANES), s3 + u * load(lanes, at - 3 * LANES)
                at += LANES
    sums = float(total(s0)), float(total(s1)), float(total(s2)), float(total(s3))
    # As the input slides on, only the samples that cross from one group to the next change them.
    for n in range(1, width, LANES):
        s0 = s1 = s2 = s3 = zeros(white)
        for ref in range(len(p)):
            at, before = ref * white.shape[1] + BATCH + n - 1, p[0, 0, 0] - p[0, 0, 0]
            for lane in range(LANES + 1):
                for j in range(stretch if lane < LANES else 1):
                    after = p[ref, j, lane] if lane < LANES else before - before
                    u = load(white, at) * (before - after)
                    s0, s1 = s0 + u * load(white, at), s1 + u * load(white, at - 1)
                    s2, s3 = s2 + u * load(white, at - 2), s3 + u * load(white, at - 3)
                    at, before = at + group, after
        store(out, n, s0)
        store(out, width + n, s1)
        store(out, 2 * width + n, s2)
        store(out, 3 * width + n, s3)
    for lag in range(BATCH):
        out[lag, 0] = running = sums[lag]
        for n in range(1, width):
            running += out[lag, n]
            out[lag, n] = running


@kernel
def recurse(
    lanes: Floats, mic: Floats, w: Floats, p: Floats, noise: float, products: Floats
) -> tuple[float, float]:
    """Adapt `w`, (references, rows, lanes), over a block. Return the sum of g and the mean step."""
    mode = flush_denormals()
    references, rows = w.shape[0], w.shape[1]
    stretch, block = p.shape[1], products.shape[1] - 1
    group = rows // stretch
    gain = step = 0.0
    c0 = c1 = c2 = c3 = 0.0  # g e of each sample whose update is due
    for n in range(0, block + 1, BATCH):
        y0 = y1 = y2 = y3 = zeros(w)
        for ref in range(references):
            at, k = (ref * lanes.shape[1] + n) * LANES, ref * rows * LANES
            u0, u1 = load(lanes, at), load(lanes, at + LANES)
            u2, u3 = load(lanes, at + 2 * LANES), load(lanes, at + 3 * LANES)
            u4, u5 = load(lanes, at + 4 * LANES), load(lanes, at + 5 * LANES)
            u6 = load(lanes, at + 6 * LANES)
            for j in range(stretch):
                variance = load(p, (ref * stretch + j) * LANES)
                s0, s1, s2, s3 = variance * c0, variance * c1, variance * c2, variance * c3
                for _ in range(group):
                    u7 = load(lanes, at + 7 * LANES)
                    v = load(w, k) + s0 * u0 + s1 * u1 + s2 * u2 + s3 * u3
                    store(w, k, v)
                    y0, y1, y2, y3 = y0 + v * u4, y1 + v * u5, y2 + v * u6, y3 + v * u7
                    u0, u1, u2, u3, u4, u5, u6 = u1, u2, u3, u4, u5, u6, u7
                    at, k = at + LANES, k + LANES
        if n == block:
            break
        outputs = total(y0), total(y1), total(y2), total(y3)
        c0 = c1 = c2 = c3 = 0.0
        for i in range(BATCH):
            t = n + i
            y = outputs[i] + c3 * products[1, t] + c2 * products[2, t] + c1 * products[3, t]
            excess = max(products[0, t], 0.0)
            e, g = mic[t] - y, 1 / (excess + noise)
            c0, c1, c2, c3 = c1, c2, c3, g * e
            gain, step = gain + g, step + g * excess
    restore_denormals(mode)
    return gain, step / block
