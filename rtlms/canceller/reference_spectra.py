"""The reference's power spectrum at each recent hop, and what the filter expects to leave of it:

    M X = M(k) Σ_b share_b X(k, b hops ago)

M is the filter's misalignment spectrum, and share_b the part of it that its variances put at lag b.
"""

import numpy as np

from rtlms.arrays import Floats, Spectrum
from rtlms.canceller.playback import JITTER_S, Playback
from rtlms.canceller.sizes import HOP
from rtlms.canceller.state import MISALIGNED, REFERENCE, UNPLACED
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.fft import forward
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import clear
from rtlms.settings import MAX_DELAY_MS, MAX_ECHOES, Settings
from rtlms.tracking.interval import Predictor

#: A frame's window ends so faintly that this share of its last hop may still be to come.
UNKNOWN_SHARE = 0.5
#: Until the delay is known, the reference's power is held for so long.
HOLD = HOP.fade(0.33)
#: A turn may begin so many hops from where the last one had its echo.
JITTER = HOP.count(JITTER_S)


@compiled
class ReferenceSpectra(Compiled):
    """Fills the rows MISALIGNED, REFERENCE and UNPLACED. Lags are in hops."""

    _window: Floats
    _spectra: Spectrum
    _ring: Floats  # (channels, hops, bins)
    _known: int  # the newest hop in that
    _room: Floats
    #: From the filter: M at each bin; the lag of each window's first arrival; and for each of
    #: the windows' references, the first lag that has a share, and the shares from there on.
    _misalignment: Floats
    _arrivals: Floats
    _firsts: Floats
    _shares: Floats
    _windows: int

    def __init__(self, playback: Playback, settings: Settings, window: Floats, hop: int) -> None:
        self._playback, self._window, self._hop = playback, window, hop
        reach_ms = max(MAX_DELAY_MS, settings.delay_ms or 0) + 2 * settings.tail_ms + 500
        bins = len(window) // 2 + 1
        self._ring = np.zeros((playback.channels, HOP.count(reach_ms / 1000), bins), np.float32)
        self._spectra = np.zeros((playback.channels, bins), np.complex64)
        self._room = np.zeros(bins, np.float32)
        self._misalignment = np.zeros(bins)
        self._arrivals, self._firsts = np.zeros((2, MAX_ECHOES))
        # The groups go on past the tail, to whole vectors.
        lags = HOP.count(2 * settings.tail_ms / 1000 + 0.1)
        self._shares = np.zeros((MAX_ECHOES * playback.channels, lags))
        self._predictor: Predictor | None = None

    def advance(self, now: int, predictor: Predictor | None) -> None:
        """Go on to the frame `now`."""
        hop, playback = self._hop, self._playback
        for known in range(
            self._known + 1, min(now, int(playback.stop + UNKNOWN_SHARE * hop)) // hop + 1
        ):
            self._add(playback.read(known * hop - len(self._window), known * hop))
        if predictor is not self._predictor:
            self._predictor, self._windows = predictor, 0
            if predictor:
                self._adopt(predictor, now)

    @kernel(reorder=True)
    def fill(self, hops: int, placed: bool, s: Floats) -> float:
        """After so many hops. Until the echo is `placed`, return the reference's power."""
        if self._windows:
            self._weigh(hops, placed, s)
        ring, slot, total = self._ring, self._known % self._ring.shape[1], 0.0
        for channel in range(0 if placed else len(ring)):
            for k in range(s.shape[1]):
                s[UNPLACED, k] = max(ring[channel, slot, k], HOLD * s[UNPLACED, k])
                total += ring[channel, slot, k]
        return total / len(s[UNPLACED])

    def _adopt(self, predictor: Predictor, now: int) -> None:
        assert predictor.uncertainty
        (spectrum, groups), timebase = predictor.uncertainty, predictor.timebase
        sizes = self._hop, predictor.group_size, predictor.lead_in
        for offset in timebase.windows:
            self._add_window(timebase.lag_at(now) + offset, *sizes, groups[0], spectrum[0])

    @kernel
    def _add_window(
        self, lag: float, hop: int, group: int, lead_in: int, groups: Floats, spectrum: Floats
    ) -> None:
        """The numbers are in frames."""
        window, channels, self._windows = self._windows, len(self._ring), self._windows + 1
        self._arrivals[window] = (lag + lead_in) / hop
        self._firsts[window] = first = round((lag + 0.5 * group) / hop)
        for row in range(window * channels, (window + 1) * channels):
            clear(self._shares[row])
            for j in range(groups.shape[1]):
                later = min(
                    round((lag + (j + 0.5) * group) / hop) - first, self._shares.shape[1] - 1
                )
                self._shares[row, later] += group * groups[row, j]
        pace = (len(spectrum) - 1) / (len(self._misalignment) - 1)
        for k in range(len(self._misalignment)):
            self._misalignment[k] = spectrum[np.uint64(k * pace + 0.5)]

    @kernel
    def _add(self, frames: Floats) -> None:
        for channel in range(len(frames)):
            for n in range(len(self._window)):
                frames[channel, n] *= self._window[n]
        forward(frames, self._spectra)
        self._known += 1
        for channel in range(len(frames)):
            spectrum = self._spectra[channel]
            power = self._ring[channel, self._known % self._ring.shape[1]]
            for k in range(len(power)):
                power[k] = spectrum[k].real ** 2 + spectrum[k].imag ** 2

    @kernel(inline=True)
    def _slot(self, lag: float, hops: int) -> int:
        """Of the hop that lies `lag` back from `hops`, or of the nearest that is known."""
        slots = self._ring.shape[1]
        return int(
            (self._known - min(max(round(lag) - (hops - self._known), 0), slots - 1)) % slots
        )

    @kernel(reorder=True)
    def _weigh(self, hops: int, placed: bool, s: Floats) -> None:
        channels, _, bins = self._ring.shape
        misaligned, reference, most = s[MISALIGNED], s[REFERENCE], self._room
        clear(misaligned)
        clear(reference)
        clear(most)
        for row in range(self._windows * channels):
            window, ring = row // channels, self._ring[row % channels]
            for later in range(self._shares.shape[1]):
                share = self._shares[row, later]
                if share:
                    played = ring[self._slot(self._firsts[window] + later, hops)]
                    for k in range(bins):
                        misaligned[k] += share * played[k]
            played = ring[self._slot(self._arrivals[window], hops)]
            for k in range(bins):
                reference[k] += played[k]
            for off in range(-JITTER, 2 * JITTER):
                played = ring[self._slot(self._arrivals[window] + off, hops)]
                for k in range(bins):
                    most[k] = max(most[k], played[k])
        for k in range(bins):
            misaligned[k] *= self._misalignment[k]
            s[UNPLACED, k] = most[k] if placed else max(s[UNPLACED, k], most[k])
