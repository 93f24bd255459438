"""What NumPy does to whole arrays, for kernels, which make none. Arrays are C-contiguous."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
from rtlms.dsp.simd import LANES, highest, load, maximum, minimum, zeros


def _copy(_: Any, source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        old, new = (
            context.make_array(kind)(context, builder, each)
            for kind, each in zip(signature.args, args, strict=True)
        )
        fewer = builder.icmp_signed("<", old.nitems, new.nitems)
        count = builder.select(fewer, old.nitems, new.nitems)
        cgutils.raw_memmove(builder, new.data, old.data, count, new.itemsize)

    alike = source.dtype == target.dtype and source.layout == target.layout == "C"
    return (types.void(source, target), emit) if alike else None


def _clear(_: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        array = context.make_array(target)(context, builder, args[0])
        cgutils.memset(builder, array.data, builder.mul(array.nitems, array.itemsize), 0)

    return (types.void(target), emit) if target.layout == "C" else None


#: From the first array into the second, as much as both have. They may overlap.
copy: Any = intrinsic(_copy)
clear: Any = intrinsic(_clear)


@kernel
def reverse(source: Floats, target: Floats) -> None:
    """Turn each row back to front. The longer of the two has its extra columns at the start."""
    length = min(source.shape[1], target.shape[1])
    for row in range(len(source)):
        old, new = source[row, -length:], target[row, -length:]
        for n in range(length):
            new[n] = old[np.uint64(length - 1 - n)]


@kernel(reorder=True)
def total(values: Floats) -> float:
    result = 0.0
    for n in range(len(values)):
        result += values[n]
    return result


@kernel(reorder=True)
def dot(first: Floats, second: Floats) -> float:
    """Over the length of the first, in double precision."""
    result = 0.0
    for n in range(len(first)):
        result += np.float64(first[n]) * np.float64(second[n])
    return result


def inner(first: Floats, second: Floats) -> float:
    """`np.vdot`, for Python to call. BLAS would wake its threads, which then spin for long."""
    return dot(first.ravel(), second.ravel())


@kernel(reorder=True)
def variance(values: Floats) -> float:
    mean, result = total(values) / len(values), 0.0
    for n in range(len(values)):
        result += (values[n] - mean) ** 2
    return result / len(values)


@kernel
def extremes(values: Floats) -> tuple[float, float]:
    """The lowest and the highest of values that are all numbers."""
    low = high = zeros(values) + values[0]
    for n in range(0, len(values) - LANES + 1, LANES):
        low, high = minimum(load(values, n), low), maximum(load(values, n), high)
    least, most = -highest(0 - low), highest(high)
    for n in range(len(values) - len(values) % LANES, len(values)):
        least, most = min(least, values[n]), max(most, values[n])
    return least, most


@kernel
def count(values: Floats, level: Any) -> int:
    """Of those that equal it."""
    result = 0
    for n in range(len(values)):
        result += values[n] == level
    return result


@kernel(reorder=True)
def smooth(values: Floats, window: Floats, out: Floats) -> None:
    """Convolve with a symmetric window of odd length, taking zeros beyond the ends."""
    clear(out)
    for k in range(len(window)):
        by = k - len(window) // 2
        source, target = values[max(by, 0) :], out[max(-by, 0) :]
        for n in range(len(values) - abs(by)):
            target[n] += window[k] * source[n]


@kernel
def largest(values: Floats) -> int:
    """The first place of the largest magnitude."""
    low, high = extremes(values)
    size = max(high, -low)
    for n in range(len(values)):
        if abs(values[n]) == size:
            return n
    return 0


@kernel
def ranked(values: Floats, rank: int) -> float:
    """The value that sorting would put at this place, by Hoare's selection. It reorders them."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, up, down = values[rank], low, high
        while up <= down:
            while values[up] < pivot:
                up += 1
            while pivot < values[down]:
                down -= 1
            if up <= down:
                values[up], values[down] = values[down], values[up]
                up, down = up + 1, down - 1
        low, high = up if down < rank else low, down if rank < up else high
    return float(values[rank])
