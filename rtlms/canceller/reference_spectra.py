"""The reference's power spectrum at each recent hop, and what the filter expects to leave of it:

    M X = M(k) Σ_b share_b X(k, b hops ago)

M is the filter's misalignment spectrum, and share_b the part of it that its variances put at lag b.
"""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.canceller.playback import JITTER_S, Playback
from rtlms.canceller.sizes import HOP
from rtlms.canceller.state import MISALIGNED, REFERENCE, UNPLACED
from rtlms.dsp.fft import rfft
from rtlms.dsp.jit import kernel
from rtlms.settings import MAX_DELAY_MS, Settings
from rtlms.tracking.interval import Predictor

#: A frame's window ends so faintly that this share of its last hop may still be to come.
UNKNOWN_SHARE = 0.5
#: Until the delay is known, the reference's power is held for so long.
HOLD = HOP.fade(0.33)
#: A turn may begin so many hops from where the last one had its echo.
JITTER = HOP.count(JITTER_S)


@kernel
def _store(spectra: Spectrum, ring: Floats, slot: int) -> None:
    for channel in range(len(spectra)):
        for k in range(spectra.shape[1]):
            ring[channel, slot, k] = spectra[channel, k].real ** 2 + spectra[channel, k].imag ** 2


@kernel(inline=True)
def _slot(lag: float, late: int, newest: int, slots: int) -> int:
    """Of the hop that lies `lag` hops back. The newest that is known lies `late` hops back."""
    return (newest - min(max(round(lag) - late, 0), slots - 1)) % slots


@kernel(reorder=True)
def _hold(ring: Floats, slot: int, s: Floats) -> float:
    """Returns the hop's power."""
    total = 0.0
    for channel in range(len(ring)):
        for k in range(s.shape[1]):
            s[UNPLACED, k] = max(ring[channel, slot, k], HOLD * s[UNPLACED, k])
            total += ring[channel, slot, k]
    return total / len(s[UNPLACED])


@kernel(reorder=True)
def _weigh(
    ring: Floats,
    newest: int,
    late: int,
    lags: Floats,
    lead_in: float,
    group_hops: float,
    shares: Floats,
    misalignment: Floats,
    placed: bool,
    s: Floats,
) -> None:
    """`lags` of the windows and all lengths are in hops. `shares` has a row for each regressor."""
    channels, slots, bins = ring.shape
    for k in range(bins):
        s[MISALIGNED, k] = s[REFERENCE, k] = 0
        s[UNPLACED, k] *= not placed
    for row in range(len(shares)):
        lag, played, share = lags[row // channels], ring[row % channels], 0.0
        for group in range(shares.shape[1]):
            share += shares[row, group]
            slot = _slot(lag + (group + 0.5) * group_hops, late, newest, slots)
            last = group == shares.shape[1] - 1
            if last or slot != _slot(lag + (group + 1.5) * group_hops, late, newest, slots):
                for k in range(bins):
                    s[MISALIGNED, k] += share * played[slot, k]
                share = 0.0
        slot = _slot(lag + lead_in, late, newest, slots)
        for k in range(bins):
            s[REFERENCE, k] += played[slot, k]
        for off in range(-JITTER, 2 * JITTER):
            slot = _slot(lag + lead_in + off, late, newest, slots)
            for k in range(bins):
                s[UNPLACED, k] = max(s[UNPLACED, k], played[slot, k])
    pace = (len(misalignment) - 1) / (bins - 1)
    for k in range(bins):
        s[MISALIGNED, k] *= misalignment[np.uint64(k * pace + 0.5)]


class ReferenceSpectra:
    """Fills the rows MISALIGNED, REFERENCE and UNPLACED."""

    def __init__(self, playback: Playback, settings: Settings, window: Floats, hop: int) -> None:
        self._playback, self._window, self._hop = playback, window, hop
        reach_ms = max(MAX_DELAY_MS, settings.delay_ms or 0) + 2 * settings.tail_ms + 500
        shape = playback.channels, HOP.count(reach_ms / 1000), len(window) // 2 + 1
        self._ring, self._known = np.zeros(shape, np.float32), 0
        self._predictor: Predictor | None = None
        self._model: tuple[Floats, float, float, Floats, Floats] | None = None

    def step(self, now: int, predictor: Predictor | None, placed: bool, s: Floats) -> float:
        """Go on to the frame `now`. Until the echo is `placed`, return the reference's power."""
        hop, ring, slots = self._hop, self._ring, self._ring.shape[1]
        while (
            self._known * hop < now
            and (self._known + 1 - UNKNOWN_SHARE) * hop <= self._playback.stop
        ):
            self._known += 1
            frames = self._playback.read(self._known * hop - len(self._window), self._known * hop)
            _store(rfft(frames * self._window), ring, self._known % slots)
        if predictor is not self._predictor:
            self._predictor = predictor
            self._model = self._in_hops(predictor, now) if predictor else None
        if self._model:
            _weigh(ring, self._known, now // hop - self._known, *self._model, placed, s)
        return 0.0 if placed else _hold(ring, self._known % slots, s)

    def _in_hops(
        self, predictor: Predictor, now: int
    ) -> tuple[Floats, float, float, Floats, Floats]:
        assert predictor.uncertainty
        (misalignment,), (groups,) = predictor.uncertainty
        timebase, size, hop = predictor.timebase, predictor.group_size, self._hop
        lags = np.array([(timebase.lag_at(now) + each) / hop for each in timebase.windows])
        return lags, predictor.lead_in / hop, size / hop, groups * size, misalignment
