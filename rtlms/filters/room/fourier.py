"""The spectrum of a real frame inside a kernel, where NumPy's FFT cannot be called.

A frame is read as rows of one vector. The rows are transformed first, every lane at once, and
each bin then sums the lanes of one row.
"""

import numpy as np

from rtlms.arrays import Floats
from rtlms.filters.jit import kernel
from rtlms.filters.simd import LANES, load, store, total, zeros


def twiddles(size: int) -> tuple[Floats, Floats]:
    """The tables for frames of `size` samples, an even number of vectors."""
    rows = np.arange(size // LANES)
    down = 2 * np.pi * np.outer(rows, rows) / len(rows)
    across = 2 * np.pi * np.outer(np.arange(size // 2 + 1), np.arange(LANES)) / size
    return (
        np.stack((np.cos(down), np.sin(down)), axis=-1).astype(np.float32),
        np.stack((np.cos(across), np.sin(across)), axis=1).astype(np.float32),
    )


@kernel(inner=True)
def transform(frame: Floats, length: int, down: Floats, across: Floats, out: Floats) -> None:
    """Put the real part of each bin in `out[0]` and its power in `out[1]`.

    The frame counts as zero from `length` on. It has room for three frames and is overwritten.
    """
    rows = len(down)
    real_at, imag_at = rows * LANES, 2 * rows * LANES
    for k in range(rows // 2 + 1):
        real = imag = zeros(frame)
        for row in range(length // LANES):
            samples = load(frame, row * LANES)
            real, imag = real + samples * down[k, row, 0], imag + samples * down[k, row, 1]
        mirror = (rows - k) % rows
        store(frame, real_at + mirror * LANES, real)
        store(frame, imag_at + mirror * LANES, 0 - imag)
        store(frame, real_at + k * LANES, real)
        store(frame, imag_at + k * LANES, imag)
    row = 0
    for k in range(len(across)):
        real, imag = load(frame, real_at + row * LANES), load(frame, imag_at + row * LANES)
        cos, sin = load(across, 2 * k * LANES), load(across, (2 * k + 1) * LANES)
        a, b = total(real * cos - imag * sin), total(real * sin + imag * cos)
        out[0, k], out[1, k] = a, a * a + b * b
        row = row + 1 if row + 1 < rows else 0
