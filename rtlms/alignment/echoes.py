"""The separate echoes in a path. Reverberation only decays, so a rise is a new echo."""

import numpy as np

from rtlms.arrays import Floats

BIN_S = 0.004
#: An echo rises this far above the mean of what came before it over so long, and lies that long
#: after the last one. Nearer arrivals are its reflections.
RISE, APART_S = 16.0, 0.048
#: It then falls by this much. The rest of a long tail, past a gap, does not.
FALL = 6.0
#: It has at least this share of the loudest echo's first few milliseconds.
LEAST_SHARE = 2e-3


def echo_onsets(path: Floats, samplerate: int) -> list[int]:
    """The tap at which each echo of (references, taps) starts, to a few milliseconds early."""
    size, span = max(round(BIN_S * samplerate), 1), round(APART_S / BIN_S)
    power = np.square(path, dtype=float).sum(axis=0)
    bins = np.add.reduceat(power, np.arange(0, len(power), size))
    # A rise may take two bins, so the one just before it does not count as background.
    before = np.convolve(bins, [0, 0, *[1 / span] * span])[: len(bins)]
    rising = np.flatnonzero((bins > RISE * before) & (bins > LEAST_SHARE * bins.max())).tolist()
    onsets: list[int] = []
    for at in rising:
        after = bins[at + 3 : at + 3 * span]
        apart = onsets and at - onsets[-1] >= span and len(after) >= span
        if not onsets or (apart and bins[at : at + 3].max() > FALL * np.median(after)):
            onsets.append(at)
    return [max(at - 1, 0) * size for at in onsets]
