"""Taps made ready for a plot, and their distance from a known path."""

import numpy as np

from rtlms.arrays import Floats
from rtlms.snapshot import SILENCE_DB, Snapshot
from rtlms.sources.source import TruePath


def decibels(power: Floats) -> Floats:
    """Power in dB, with zero at `SILENCE_DB`."""
    return np.asarray(10 * np.log10(np.maximum(power, 10 ** (SILENCE_DB / 10))))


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


def misalignment_db(snapshot: Snapshot, truth: TruePath, mic: int = 1) -> float:
    """The energy of a microphone's error against that of its true paths, lag for lag."""
    learned, true = snapshot.path[mic - 1].astype(float), truth.path[mic - 1].astype(float)
    shift = truth.ir_offset_samples - snapshot.ir_offset_samples
    first = max(shift, 0)
    last = max(min(shift + true.shape[-1], learned.shape[-1]), first)
    shared = np.sum(learned[:, first:last] * true[:, first - shift : last - shift])
    energy = np.sum(true**2)
    return float(decibels((np.sum(learned**2) - 2 * shared + energy) / energy))
