"""The group attractor, whose strength the data decides.

As in GRZA, its pull weakens as a group grows, but a group is measured against the quietest ones in
units of its own variance, not against a fixed `eps`. The pull is only as strong as the updates of
the quiet groups lead towards zero: they do where the groups hold noise, and not in a dense room.
"""

import math

import numpy as np
from scipy.fft import irfft, rfft

from rtlms.arrays import Floats
from rtlms.dsp.jit import kernel
from rtlms.filters.room.sizes import Sizes
from rtlms.filters.room.trend import ALONG, LEVEL, TINY

#: Groups within this factor of the one at this quantile, or of that much noise if it is less, may
#: be zero. That is judged anew after so many epochs.
GATE, QUIET_QUANTILE, NOISE_CONTRAST, REWEIGHT_EPOCHS = 3.0, 0.1, 0.5, 4
#: Standard deviations of the evidence that are put down to chance, and how it fades in an epoch.
SIGMAS, MEMORY = 0.5, 0.7
#: A quiet group shrinks by up to this multiple of the share that the epoch taught, and this share.
STRENGTH, MAX_SHRINK = 3.5, 0.5
#: The mismatch is smoothed over about one part in this many of the band.
SMOOTH_PARTS = 24


@kernel(reorder=True, allocates=False)
def _attract(
    w: Floats,
    means: Floats,
    rate: Floats,
    doubts: Floats,
    boldness: float,
    evidence: Floats,
    variance: Floats,
) -> float:
    pull, expected, chance = MEMORY * evidence[0], MEMORY * evidence[1], MEMORY**2 * evidence[2]
    for j in range(len(w)):
        inverse = 1 / (variance[j] + TINY)
        doubt = doubts[j]
        along = doubt * inverse * means[ALONG, j]
        pull, chance = pull - along, chance + along * along
        expected += doubt * doubt * inverse * rate[j] * means[LEVEL, j]
    evidence[0], evidence[1], evidence[2] = pull, expected, chance
    strength, most = min((pull - SIGMAS * math.sqrt(chance)) / (expected + TINY), 1.0), 0.0
    for j in range(len(w) if strength > 0 else 0):
        shrink = min(boldness * strength * doubts[j] * rate[j], MAX_SHRINK)
        variance[j] *= 1 - shrink
        most = max(most, shrink)
        for k in range(w.shape[1]):
            w[j, k] *= 1 - shrink
    return most


def _levels(w: Floats, mismatch: Floats, references: int) -> Floats:
    """Each group's level, with every frequency counted in units of its own mismatch.

    Noise in a band that has hardly played would otherwise hide a tail that is well known elsewhere.
    """
    spectra = rfft(w.reshape(references, -1))
    window = np.hanning(len(mismatch) // SMOOTH_PARTS * 2 + 3)  # a ragged weight would smear taps
    logs = np.convolve(np.log(mismatch), window, "same") / np.convolve(mismatch > 0, window, "same")
    places = np.linspace(0, len(mismatch) - 1, spectra.shape[1])
    spectra *= np.interp(places, np.arange(len(logs)), np.exp(-logs / 2)).astype(w.dtype)
    even = irfft(spectra).reshape(w.shape)
    levels: Floats = np.einsum("jk,jk->j", even, even) / w.shape[1]
    return levels


class Attractor:
    """One learner's."""

    def __init__(self, sizes: Sizes) -> None:
        self._references = sizes.references
        self._doubt, self._evidence = np.zeros(sizes.groups), np.zeros(3)
        self._epochs = 0

    def forget(self) -> None:
        self._evidence[:] = self._epochs = 0

    def weigh(self, w: Floats, means: Floats, mismatch: Floats | None, variance: Floats) -> None:
        """Judge which groups may be zero. Steady noise leaves an even mismatch: give None."""
        if mismatch is None:
            self._set_doubt(means[LEVEL], variance, math.inf)
        elif self._epochs % REWEIGHT_EPOCHS == 0:
            self._set_doubt(_levels(w, mismatch, self._references), variance, NOISE_CONTRAST)
        self._epochs += 1

    def attract(
        self, w: Floats, means: Floats, rate: Floats, efficiency: float, variance: Floats
    ) -> float:
        """Shrink groups of `w`, and their variances with them. Return the largest share taken."""
        boldness = STRENGTH * efficiency
        return _attract(w, means, rate, self._doubt, boldness, self._evidence, variance)

    def _set_doubt(self, levels: Floats, variance: Floats, most: float) -> None:
        contrast = levels / (variance + TINY)
        used = contrast[variance > 0]
        used.partition(rank := int(QUIET_QUANTILE * len(used)))
        gate = GATE * min(used[rank], most) + TINY
        self._doubt = 1 / (1 + np.minimum(contrast / gate, 1e6) ** 2)
