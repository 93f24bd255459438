"""Real transforms along the last axis, by rocket-fft, which kernels can call too.

From Python too, it takes about half of SciPy's time.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import from_dtype, types
from numpy.typing import DTypeLike
from rocket_fft import c2r, dct, r2c

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.jit import kernel

#: So many rows go through the vector unit together, in little more time than one takes alone.
TOGETHER = 4
_ROWS = np.array([1])
_OTHER = {np.dtype(a): np.dtype(b) for a, b in ("fF", "Ff", "dD", "Dd")}


def room_for(rows: int, length: int, dtype: DTypeLike = np.float32) -> tuple[Floats, Spectrum]:
    """Zeros for so many signals, and for their spectra."""
    spectra = np.zeros((rows, length // 2 + 1), _OTHER[np.dtype(dtype)])
    return np.zeros((rows, length), dtype), spectra


@kernel
def forward(signals: Floats, spectra: Spectrum) -> None:
    """Rows into rows of that precision, with half as many bins and one more."""
    r2c(signals, spectra, _ROWS, True, 1.0, 1)


@kernel
def inverse(spectra: Spectrum, signals: Floats) -> None:
    c2r(spectra, signals, _ROWS, False, 1 / signals.shape[1], 1)


@kernel
def cosine(signals: Floats, out: Floats) -> None:
    """The orthonormal DCT-IV, which is its own inverse."""
    dct(signals, out, _ROWS, 4, (2 * signals.shape[1]) ** -0.5, False, 1)


@kernel(reorder=True)
def add_correlation(first: Spectrum, second: Spectrum, out: Spectrum) -> None:
    """out += first second*"""
    for k in range(len(out)):
        out[k] += first[k] * second[k].conjugate()


@cache
def _entry(transform: Any, source: np.dtype[Any], target: np.dtype[Any]) -> Callable[..., None]:
    """One version for every layout, so that none is compiled in the middle of a stream."""
    kinds = (types.Array(from_dtype(each), 2, "A") for each in (source, target))
    entry: Callable[..., None] = transform.compile(tuple(kinds))
    return entry


def _apply(transform: Any, rows: Any, length: int, dtype: np.dtype[Any]) -> Any:
    out = np.empty((*rows.shape[:-1], length), dtype)
    if out.size:
        _entry(transform, rows.dtype, dtype)(
            rows.reshape(-1, rows.shape[-1]), out.reshape(-1, length)
        )
    return out


def _fitted(rows: Any, length: int) -> Any:
    if rows.shape[-1] >= length:
        return rows[..., :length]
    padded = np.zeros((*rows.shape[:-1], length), rows.dtype)
    padded[..., : rows.shape[-1]] = rows
    return padded


def rfft(signals: Floats, size: int | None = None) -> Spectrum:
    """As SciPy's, for float32 and float64."""
    size = size or signals.shape[-1]
    spectra: Spectrum = _apply(
        forward, _fitted(signals, size), size // 2 + 1, _OTHER[signals.dtype]
    )
    return spectra


def irfft(spectra: Spectrum, size: int | None = None) -> Floats:
    size = size or 2 * spectra.shape[-1] - 2
    signals: Floats = _apply(inverse, _fitted(spectra, size // 2 + 1), size, _OTHER[spectra.dtype])
    return signals


def dct4(signals: Floats) -> Floats:
    out: Floats = _apply(cosine, signals, signals.shape[-1], signals.dtype)
    return out
