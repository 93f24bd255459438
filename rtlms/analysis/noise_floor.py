"""The steady noise in another program's response, from where its decay levels off."""

import numpy as np

from rtlms.analysis.bands import filtered, width_hz
from rtlms.analysis.octaves import octaves_at
from rtlms.arrays import Floats
from rtlms.snapshot import ERROR_CELL_S, OCTAVES_HZ

#: What follows the peak is cut into so many windows. The decay has levelled off where the next few
#: keep that share of a window's power. The last ones may have been faded out.
WINDOWS, AHEAD, LEVEL_SHARE = 12, 3, 0.7
#: If it never levels off, the noise is taken as this share of the last windows.
UNSEEN_SHARE = 0.25
#: A response that is shorter than this after its peak has been gated, and shows no noise.
LEAST_S = 0.1
#: Even an exact one is no surer than this share of its energy.
LEAST_SHARE = 1e-12
_BINS = 1025


def added_noise(taps: Floats, samplerate: int) -> tuple[Floats, Floats]:
    """One path's part of a snapshot's `response_error` and `octave_error`."""
    peak, octaves = int(np.abs(taps).argmax()), range(max(len(octaves_at(samplerate)), 1))
    shares = np.array([width_hz(each) for each in range(len(OCTAVES_HZ))]) / (samplerate / 2)
    errors = np.full(len(octaves), LEAST_SHARE * np.square(taps, dtype=float).sum() + 1e-30)
    if len(taps) - peak > LEAST_S * samplerate:
        for each in octaves:
            power = filtered(taps.astype(float), each, samplerate)[peak : len(taps)] ** 2
            errors[each] += _floor(power) * len(taps) / shares[each]
    hz = np.linspace(0, samplerate / 2, _BINS)
    response = np.exp(np.interp(hz, OCTAVES_HZ[: len(errors)], np.log(errors)))
    energies = np.pad(errors, (0, len(shares) - len(errors))) * shares
    cell_share = ERROR_CELL_S * samplerate / len(taps)
    return response, np.outer(energies, np.full(int(np.ceil(1 / cell_share)), cell_share))


def _floor(power: Floats) -> float:
    levels = np.array([each.mean() for each in np.array_split(power, WINDOWS)])
    for at in range(1, WINDOWS - AHEAD):
        if (ahead := float(np.median(levels[at + 1 : at + 1 + AHEAD]))) > LEVEL_SHARE * levels[at]:
            return ahead
    return UNSEEN_SHARE * float(levels[-AHEAD + 1 :].mean())
