"""Sweeps, which tracking cannot follow: telling one, and finding its echo."""

import numpy as np

from rtlms.alignment.timebase import Timebase
from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fft import irfft, rfft
from rtlms.dsp.fft_sizes import fast_size
from rtlms.measurement.measured.take import Start, Take
from rtlms.settings import MAX_DELAY_MS, MIN_DELAY_MS
from rtlms.tracking.aligned_filter import lead_in_taps
from rtlms.tracking.interval import Interval

#: A tone's peak has twice its mean power; noise, speech and music have far more.
TONE_CREST = 1.7, 2.6
#: Its half periods differ from each to the next by a sample and at most this share.
IRREGULARITY = 0.3
#: It glides if its frequency changes by this share in an interval, as a sweep of minutes does.
GLIDE = 0.003
#: A sweep is long once it has lasted so long.
LONG_S = 8.0
#: The correlation is whitened in bands of this width.
BAND_HZ = 20.0
#: An echo's peak stands so many standard deviations above the lags before it, where chance reaches
#: five. Within that time before it, an arrival is whatever has this share of its height.
LEAST_PEAK, BEFORE_S, ARRIVAL_SHARE = 9.0, 0.05, 0.25
#: A sweep that repeats has peaks of over this share a round apart. The shortest delay is taken.
ALIKE = 0.6


class SweepDetector:
    """The reference is swept while most of its energy has been a single tone that glides."""

    def __init__(self) -> None:
        self._energy = self._gliding = self._half_period = 0.0
        #: The frame at which a long sweep last sounded, and at which the present one began.
        self.long_at = self._began = 0

    @property
    def swept(self) -> bool:
        return self._gliding > self._energy / 2

    def update(self, now: Interval) -> None:
        powers = [each.power for each in now.reference_levels]
        levels = now.reference_levels[r := powers.index(max(powers))]
        before, self._half_period = self._half_period, 0.0
        if TONE_CREST[0] * levels.power < levels.peak**2 < TONE_CREST[1] * levels.power:
            gaps = np.diff(np.flatnonzero(np.diff(now.reference.raw(now.start, now.stop)[r] > 0)))
            if (
                len(gaps) > 1
                and np.quantile(abs(np.diff(gaps)), 0.9) <= 1 + IRREGULARITY * gaps.mean()
            ):
                self._half_period = float(gaps.mean())
        if before or not self._half_period:  # a tone's first interval shows neither
            self._energy += levels.power
        if before and self._half_period and abs(self._half_period / before - 1) > GLIDE:
            self._gliding += levels.power
        if not (before and 0.5 < self._half_period / before < 2):
            self._began = now.start
        elif now.stop - self._began > LONG_S * now.samplerate:
            self.long_at = now.stop


def locate(take: Take) -> Start | None:
    """A window on the echo, if there is one."""
    rate, settings = take.grid.samplerate, take.estimate.settings
    lead = lead_in_taps(rate, take.grid.least_taps)
    lowest, highest = (round(1.02 * ms * rate / 1000) for ms in (MIN_DELAY_MS, MAX_DELAY_MS))
    given = None if settings.delay_ms is None else round(settings.delay_ms * rate / 1000)
    if given is not None:
        lowest, highest = given - rate, given + take.grid.least_taps
    reference = take.played(take.start - highest, take.start + take.frames - lowest)
    size = 2 * fast_size(reference.shape[1] // 2 + 1)
    played, found = _whitened(reference, size, rate), []
    for m in range(len(take.held)):
        heard = _whitened(take.heard(m)[0][None], size, rate).conj()
        heights = np.abs(irfft(played * heard)[:, highest - lowest :: -1]).max(axis=0)
        if arrival := _first_arrival(heights, (given or 0) - lowest, rate):
            found.append((*arrival, m))
    if not found:
        return None
    first, m = lowest + min(each[1] for each in found), max(found)[2]
    if given is not None and first < given - lead:
        return None
    timebase = Timebase(take.start + take.frames // 2, (first if given is None else given) - lead)
    return Start(take.grid, timebase, m)


def _whitened(signals: Floats, size: int, samplerate: int) -> Spectrum:
    """For the smoothed coherence transform (Carter, Nuttall and Cable, 1973)."""
    spectra = rfft(signals, size)
    width = max(round(BAND_HZ * size / samplerate), 1)
    power = np.add.reduceat(np.abs(spectra) ** 2, np.arange(0, spectra.shape[1], width), axis=1)
    gains = (power + 1e-5 * power.mean() + 1e-30) ** -0.5
    return np.asarray(spectra * gains.repeat(width, axis=1)[:, : spectra.shape[1]])


def _first_arrival(heights: Floats, likeliest: int, samplerate: int) -> tuple[float, int] | None:
    """How far the highest lag stands out, and the first arrival of that echo."""
    before, high = round(BEFORE_S * samplerate), np.flatnonzero(heights >= ALIKE * heights.max())
    near = max(int(high[np.abs(high - likeliest).argmin()]) - before, 0)
    peak = near + int(heights[near : near + 2 * before].argmax())
    start = max(peak - before, 0)
    noise = np.median(heights[max(start - 4 * before, 0) : start + 1]) / 0.675
    noise = max(noise, np.median(heights) / 0.675) + 1e-30
    if heights[peak] <= LEAST_PEAK * noise:
        return None
    least = max(ARRIVAL_SHARE * heights[peak], 0.6 * LEAST_PEAK * noise)
    return float(heights[peak] / noise), start + int(np.argmax(heights[start:] >= least))
