"""GRZA's reweighted group attractor (Jin et al., 2018), with a strength that the data decides.

    w_j -= strength β_j r_j w_j        β_j = 1 / (1 + (level_j / (p_j gate))²)

r_j is the share of the group's error that the epoch removed. As in GRZA the weight β_j falls as a
group grows, but the group is measured in units of its own variance p_j and against the quietest
ones, not against a fixed `eps`. The strength is how far the quiet groups' updates lead towards
zero: they do where the groups hold noise, and not in a dense room.
"""

import math

import numpy as np
from scipy.fft import irfft, rfft

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
from rtlms.filters.room.sizes import EPOCH, Sizes

TINY = 1e-60
#: Groups within this factor of the one at this quantile, or of that much noise if it is less, may
#: be zero. That is judged anew every so often.
GATE, QUIET_QUANTILE, NOISE_CONTRAST, REWEIGHT_EPOCHS = 3.0, 0.1, 0.5, EPOCH.count(0.4)
FADE = EPOCH.fade(0.32)
#: A quiet group shrinks by up to this multiple of the share that the epoch taught, and this share.
STRENGTH, MAX_SHRINK = 3.5, 0.5
#: The misalignment is smoothed over about one part in this many of the band.
SMOOTH_PARTS = 24


@kernel(reorder=True, allocates=False)
def _attract(
    w: Floats,
    level: Floats,
    along: Floats,
    rate: Floats,
    betas: Floats,
    gain: float,
    evidence: Floats,
    variance: Floats,
) -> float:
    """strength = -Σ β Δw·w / p over Σ β² r w·w / p, which is 1 if the quiet groups are noise."""
    pull, expected = FADE * evidence[0], FADE * evidence[1]
    for j in range(len(w)):
        inverse = 1 / (variance[j] + TINY)
        beta = betas[j]
        pull -= beta * inverse * along[j]
        expected += beta * beta * inverse * rate[j] * level[j]
    evidence[0], evidence[1] = pull, expected
    strength, most = min(pull / (expected + TINY), 1.0), 0.0
    for j in range(len(w) if strength > 0 else 0):
        shrink = min(gain * strength * betas[j] * rate[j], MAX_SHRINK)
        variance[j] *= 1 - shrink
        most = max(most, shrink)
        for k in range(w.shape[1]):
            w[j, k] *= 1 - shrink
    return most


def _levels(w: Floats, misalignment: Floats, references: int) -> Floats:
    """Each group's level, with every frequency counted in units of its own misalignment.

    Noise in a band that has hardly played would otherwise hide a tail that is well known elsewhere.
    """
    spectra = rfft(w.reshape(references, -1))
    # A ragged weight would smear the taps.
    window = np.hanning(len(misalignment) // SMOOTH_PARTS * 2 + 3)
    logs = np.convolve(np.log(misalignment), window, "same") / np.convolve(
        misalignment > 0, window, "same"
    )
    places = np.linspace(0, len(misalignment) - 1, spectra.shape[1])
    spectra *= np.interp(places, np.arange(len(logs)), np.exp(-logs / 2)).astype(w.dtype)
    even = irfft(spectra).reshape(w.shape)
    levels: Floats = np.einsum("jk,jk->j", even, even) / w.shape[1]
    return levels


class Attractor:
    """One filter's."""

    def __init__(self, sizes: Sizes) -> None:
        self._references = sizes.references
        self._betas, self._evidence = np.zeros(sizes.groups), np.zeros(2)
        self._epochs = 0

    def forget(self) -> None:
        self._evidence[:] = self._epochs = 0

    def reweight(
        self, w: Floats, level: Floats, misalignment: Floats | None, variance: Floats
    ) -> None:
        """Judge which groups may be zero. Give None for an even misalignment."""
        if misalignment is None:
            self._set_betas(level / w.shape[1], variance, math.inf)
        elif self._epochs % REWEIGHT_EPOCHS == 0:
            self._set_betas(_levels(w, misalignment, self._references), variance, NOISE_CONTRAST)
        self._epochs += 1

    def attract(
        self,
        w: Floats,
        level: Floats,
        along: Floats,
        rate: Floats,
        efficiency: float,
        variance: Floats,
    ) -> float:
        """Shrink groups of `w`, and their variances with them. Return the largest share taken.

        For each group, `level` is w·w and `along` is Δw·w.
        """
        gain = STRENGTH * efficiency
        return _attract(w, level, along, rate, self._betas, gain, self._evidence, variance)

    def _set_betas(self, levels: Floats, variance: Floats, most: float) -> None:
        contrast = levels / (variance + TINY)
        used = contrast[variance > 0]
        used.partition(rank := int(QUIET_QUANTILE * len(used)))
        gate = GATE * min(used[rank], most) + TINY
        self._betas = 1 / (1 + np.minimum(contrast / gate, 1e6) ** 2)
