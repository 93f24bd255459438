"""GRZA's reweighted group attractor (Jin et al., 2018), with a strength that the data decides.

    w_j -= strength β_j r_j w_j        β_j = 1 / (1 + (level_j / (p_j gate))²)

r_j is the share of the group's error that the epoch removed. As in GRZA the weight β_j falls as a
group grows, but the group is measured in units of its own variance p_j and against the quietest
ones, not against a fixed `eps`. The strength is how far the quiet groups' updates lead towards
zero: they do where the groups hold noise, and not in a dense room.
"""

import math

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.fft import forward, inverse, room_for
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import dot, ranked, smooth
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


@compiled
class Attractor(Compiled):
    """One filter's. `w` is (groups, taps), `level` each group's w·w, and `p` its variance."""

    _strength: float
    _betas: Floats
    _pull: float
    _expected: float
    _epochs: int
    _window: Floats
    _window_sums: Floats
    # Scratch.
    _logs: Floats
    _gains: Floats
    _even: Floats
    _spectra: Spectrum
    _used: Floats

    def __init__(self, sizes: Sizes) -> None:
        self._strength = STRENGTH
        self._betas, self._used = np.zeros((2, sizes.groups))
        self._window = np.hanning(sizes.bins // SMOOTH_PARTS * 2 + 3)
        self._window_sums = np.convolve(np.ones(sizes.bins), self._window, "same")
        self._logs, self._gains = np.zeros((2, sizes.bins))
        self._even, self._spectra = room_for(sizes.references, sizes.padded, sizes.dtype)

    @kernel
    def forget(self) -> None:
        self._pull = self._expected = self._epochs = 0

    @kernel
    def reweight(
        self, w: Floats, level: Floats, misalignment: Floats, even: bool, p: Floats
    ) -> None:
        """Judge which groups may be zero. The misalignment may be taken as `even`."""
        if even:
            self._set_betas(level, w.shape[1], p, math.inf)
        elif self._epochs % REWEIGHT_EPOCHS == 0:
            self._weigh_levels(w, misalignment, self._betas)
            self._set_betas(self._betas, w.shape[1], p, NOISE_CONTRAST)
        self._epochs += 1

    @kernel(reorder=True)
    def attract(
        self, w: Floats, level: Floats, along: Floats, rate: Floats, efficiency: float, p: Floats
    ) -> float:
        """Shrink groups of `w`, and their variances with them. Return the largest share taken.

        strength = -Σ β Δw·w / p over Σ β² r w·w / p, which is 1 if the quiet groups are noise

        `along` is each group's Δw·w.
        """
        pull, expected, betas = FADE * self._pull, FADE * self._expected, self._betas
        for j in range(len(w)):
            weight = betas[j] / (p[j] + TINY)
            pull -= weight * along[j]
            expected += betas[j] * weight * rate[j] * level[j]
        self._pull, self._expected = pull, expected
        strength, most = self._strength * efficiency * min(pull / (expected + TINY), 1.0), 0.0
        for j in range(len(w) if strength > 0 else 0):
            shrink = min(strength * betas[j] * rate[j], MAX_SHRINK)
            p[j] *= 1 - shrink
            most = max(most, shrink)
            for k in range(w.shape[1]):
                w[j, k] *= 1 - shrink
        return most

    @kernel(reorder=True)
    def _weigh_levels(self, w: Floats, misalignment: Floats, levels: Floats) -> None:
        """Each group's w·w, with every frequency counted in units of its own misalignment.

        Noise in a band that has hardly played would otherwise hide a tail that is well known
        elsewhere.
        """
        gains, spectra = self._gains, self._spectra
        for k in range(len(gains)):
            self._logs[k] = math.log(misalignment[k])
        smooth(self._logs, self._window, gains)  # a ragged weight would smear the taps
        for k in range(len(gains)):
            gains[k] = math.exp(-gains[k] / self._window_sums[k] / 2)
        forward(w.reshape(self._even.shape), spectra)
        for ref in range(len(spectra)):
            for k in range(spectra.shape[1]):
                place = k * (len(gains) - 1) / (spectra.shape[1] - 1)
                at = min(int(place), len(gains) - 2)
                spectra[ref, k] *= gains[at] + (place - at) * (gains[at + 1] - gains[at])
        inverse(spectra, self._even)
        even = self._even.reshape(w.shape)
        for j in range(len(w)):
            levels[j] = dot(even[j], even[j])

    @kernel
    def _set_betas(self, levels: Floats, size: int, p: Floats, most: float) -> None:
        contrasts, used = self._betas, 0
        for j in range(len(p)):
            contrasts[j] = self._used[used] = levels[j] / size / (p[j] + TINY)
            used += p[j] > 0
        gate = GATE * min(ranked(self._used[:used], int(QUIET_QUANTILE * used)), most) + TINY
        for j in range(len(p)):
            self._betas[j] = 1 / (1 + min(contrasts[j] / gate, 1e6) ** 2)
