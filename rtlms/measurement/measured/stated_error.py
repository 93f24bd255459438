"""The posterior variance v / (1 + v I) of a path, by frequency and by octave and time.

The response is cut into equal bands, which are narrower than the groups.
"""

import numpy as np

from rtlms.arrays import Floats
from rtlms.measurement.measured.information import TINY
from rtlms.measurement.measured.noise import around
from rtlms.measurement.measured.posterior import Evidence, Posterior
from rtlms.measurement.measured.weighting import spoiled_share
from rtlms.snapshot import ERROR_CELL_S, OCTAVES_HZ

#: A band is unknown if the data decide less than this share of its variance. Yet it is known to be
#: faint if even an unshrunk fit would err by under that share of the other bands' power.
LEAST_DECIDED, FAINT_SHARE = 0.5, 0.01
#: A variance that the data decide less than this share of is a bound, and the path lies far below.
DETECTABLE = 0.25


class StatedError:
    """`power` is that of the response in each band: (windows x references, bands)."""

    def __init__(self, posterior: Posterior, evidence: Evidence, power: Floats) -> None:
        information, bands = evidence.information, power.shape[1]
        self._grid, self._power = information.grid, power
        centres = (np.arange(bands) + 0.5) / bands
        nearest = (centres * self._grid.group).astype(int)
        variance, levels = posterior.variance[..., nearest], information.levels_in(bands)
        seen = variance * information.by_lag[..., nearest]
        left = np.mean(1 / (1 + seen * levels[:, :, None]), axis=0)
        decided, variance = 1 - left, variance * self._grid.group
        shares = spoiled_share(evidence.exposure)
        spoiled = power * np.interp(centres, np.linspace(0, 1, len(shares)), shares)
        detected = decided**2 / (decided**2 + DETECTABLE**2 * left)
        self._by_group = variance * left + spoiled[:, None] / variance.shape[1]
        #: The squared error of each path's response in each band.
        self.by_band: Floats = (variance * left * detected).sum(axis=1) + spoiled
        self._decided, self._prior = (variance * decided).sum(axis=1), variance.sum(axis=1)
        self._unshrunk = (self._grid.taps / levels).mean(axis=0)

    def of_response(self, windows: int, kept: Floats) -> Floats:
        """A row of a snapshot's `response_error`. `kept` is the gain that each band is given."""
        error, power, decided, prior, unshrunk = (
            each.reshape(windows, -1, each.shape[1]).sum(axis=0)
            for each in (
                self.by_band,
                self._power,
                self._decided * kept,
                self._prior,
                self._unshrunk,
            )
        )
        measured = (decided > LEAST_DECIDED * prior) & (around(power, 1, 2) > error)
        faint = unshrunk < FAINT_SHARE * (decided**2).sum() / (decided.sum() + TINY)
        bands = np.pad(
            np.where((measured | faint) & (kept.min(axis=0) > LEAST_DECIDED), error, np.inf).mean(
                axis=0
            ),
            1,
            "edge",
        )
        return np.asarray((bands[:-1] + bands[1:]) / 2)

    def by_octave(self, windows: tuple[int, ...]) -> Floats:
        """A microphone's part of a snapshot's `octave_error`, from its first window on."""
        grid, (paths, groups, bands) = self._grid, self._by_group.shape
        limits = np.outer((0.5**0.5, 2**0.5), OCTAVES_HZ) / (grid.samplerate / 2)
        overlaps = np.diff(np.clip(np.linspace(0, 1, bands + 1)[:, None], *limits), axis=0)
        by_octave = np.vecdot(
            self._by_group[:, :, None], overlaps.T.copy()
        )  # `@` would use threads
        sums = np.pad(np.cumsum(by_octave, axis=1), ((0, 0), (1, 0), (0, 0)))
        step, starts = ERROR_CELL_S * grid.samplerate, np.array(windows) - min(windows)
        cells = np.arange(np.ceil((starts.max() + grid.least_taps) / step) + 1) * step
        total = np.zeros((paths // len(windows), len(OCTAVES_HZ), len(cells) - 1), np.float32)
        for path, octave in np.ndindex(paths, len(OCTAVES_HZ)):
            window, reference = divmod(path, len(total))
            edges = starts[window] + grid.group * np.arange(groups + 1)
            total[reference, octave] += np.diff(np.interp(cells, edges, sums[path, :, octave]))
        return total
