"""Lengths that are quick to transform: those with no prime factor above 5.

SciPy and rocket-fft have the same, but either takes longer to import than an export takes.
"""

from bisect import bisect_left

_LARGEST = 1 << 32
_ODD: list[int] = [odd for a in range(21) for b in range(14) if (odd := 3**a * 5**b) <= _LARGEST]
_SIZES = sorted(odd << twos for odd in _ODD for twos in range((_LARGEST // odd).bit_length()))


def fast_size(least: int) -> int:
    """The first such length from `least` on."""
    return _SIZES[bisect_left(_SIZES, least)]


def even_size(least: int) -> int:
    """The first that is even, so that the last bin is at half the rate."""
    return 2 * fast_size(-(-least // 2))
