"""Taps made ready for a plot."""

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels


def envelope(taps: Floats, bins: int) -> tuple[Floats, Floats, Floats]:
    """The centre index, least and greatest of up to `bins` runs along the last axis.

    Every tap is in one run, so no peak is lost, however few the bins.
    """
    length = taps.shape[-1]
    edges = np.linspace(0, length, min(max(bins, 1), length) + 1).round().astype(int)
    low, high = (f.reduceat(taps, edges[:-1], axis=-1) for f in (np.minimum, np.maximum))
    return (edges[:-1] + edges[1:] - 1) / 2, low, high


def envelope_db(taps: Floats, bins: int) -> tuple[Floats, Floats]:
    """The centre index and the largest magnitude in dB of the same runs as `envelope`."""
    index, low, high = envelope(taps, bins)
    return index, decibels(np.square(np.maximum(-low, high), dtype=float))
