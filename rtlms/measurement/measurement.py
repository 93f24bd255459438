"""Gathers intervals into the figures that a snapshot and a row of metrics give."""

from collections import deque

import numpy as np
from scipy.fft import rfft

from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.settings import INTERVALS_A_SECOND
from rtlms.snapshot import Metrics
from rtlms.tracking.interval import BUFFER_S, INTERVAL, Estimate, Interval
from rtlms.tracking.scoring import spectrum_size

#: The reported ERLE covers the later half of the scored intervals, and at most so long.
ERLE_SPAN = INTERVAL.count(5)
#: A least-squares fit would have this share of the error that an adaptive filter has.
EFFICIENCY = 0.5
INFORMATION_FADE = INTERVAL.fade(50)
#: References whose difference has this share of their power, or less, are the same.
IDENTICAL_SHARE = 1e-6
#: A reference can show a delay if this many hertz lie within this share of its strongest.
MIN_BANDWIDTH_HZ, BANDWIDTH_SHARE = 400.0, 1e-4
#: An echo is missing when the reference has been active for so long without one.
PATIENCE = INTERVAL.count(3)


def _erle_db(mic: float, residual: float) -> float | None:
    """A silent microphone has none."""
    return decibels(mic / max(residual, 1e-15 * mic)) if mic > 0 else None


def _is_broadband(reference: Floats, samplerate: int) -> bool:
    """Whether (channels, frames) is more than a few tones."""
    size = samplerate // 8
    frames = reference[:, reference.shape[1] % size :].reshape(-1, size)
    power = np.square(np.abs(rfft(frames * np.blackman(size)))).sum(axis=0)
    bins = np.count_nonzero(power > BANDWIDTH_SHARE * power.max())
    return bool(bins * samplerate / size >= MIN_BANDWIDTH_HZ)


class Measurement:
    """Of one path, or of several in turn. A reset takes a new one."""

    def __init__(self, samplerate: int, mics: int) -> None:
        self._rate, self._frames = samplerate, samplerate // INTERVALS_A_SECOND
        self._information = np.zeros((mics, spectrum_size(self._frames) // 2 + 1))
        self._powers = [deque[tuple[float, float]](maxlen=2 * ERLE_SPAN) for _ in range(mics)]
        self._sum_power = self._difference_power = 0.0
        self._unheard = [0] * mics
        self.intervals = 0
        #: For each microphone: no echo was found in time; the reference was fit to show a delay.
        self.missing, self.broadband = [False] * mics, [False] * mics

    @property
    def identical_references(self) -> bool:
        return self._difference_power < IDENTICAL_SHARE * self._sum_power

    def add(self, interval: Interval) -> None:
        self.intervals += not interval.final
        if scores := interval.scores:
            self._information *= INFORMATION_FADE
            for m, score in enumerate(scores):
                self._information[m] += score.information
                if score.echo:
                    self._powers[m].append((score.mic, score.residual))
        if any(change.kind != "jump" and not change.samples for change in interval.changes):
            self._information[:] = 0  # the path is another one now
            for powers in self._powers:
                powers.clear()
        if len(interval.reference_levels) > 1 and not interval.final:
            left, right = interval.reference.raw(interval.start, interval.stop)
            self._sum_power += sum(each.power for each in interval.reference_levels)
            self._difference_power += float((left - right).var())
        self._judge_bandwidth(interval)

    def erle_db(self, mic: int) -> float | None:
        powers = list(self._powers[mic])
        later = powers[len(powers) // 2 :]
        return _erle_db(sum(each[0] for each in later), sum(each[1] for each in later))

    def response_error(self, taps: int) -> Floats:
        """What the signal and the noise so far leave of each frequency's squared error."""
        information = self._information.copy()
        information[:, :2], information[:, -2:] = information[:, 2:3], information[:, -3:-2]
        with np.errstate(divide="ignore", over="ignore"):
            error: Floats = taps / (EFFICIENCY * self._frames * information)
        return error

    def path(self, estimate: Estimate) -> tuple[Floats, int]:
        """(mics, references, taps) on the reference's own samples, and the first tap's lag."""
        path = np.where(np.array(estimate.found)[:, None, None], estimate.weights, 0)
        if self.identical_references:
            path = path.sum(axis=1, keepdims=True)
        return estimate.timebase.fold(path, estimate.frame) if estimate.timebase else (path, 0)

    def delays_ms(self, path: Floats, offset: int) -> list[float | None]:
        """The lag of each microphone's largest tap, where that means something."""
        delays: list[float | None] = []
        for taps, broadband in zip(path, self.broadband, strict=True):
            peak = int(np.abs(taps).argmax())
            lag = offset + peak % taps.shape[1]
            delays.append(lag * 1000 / self._rate if broadband and taps.flat[peak] else None)
        return delays

    def rows(self, interval: Interval) -> list[Metrics]:
        estimate, played, rows = interval.estimate, interval.reference_levels, []
        for m, delay_ms in enumerate(self.delays_ms(*self.path(estimate))):
            score = interval.scores[m] if interval.scores and estimate.found[m] else None
            row = Metrics(
                time_s=round(interval.stop * INTERVALS_A_SECOND / self._rate) / INTERVALS_A_SECOND,
                mic=m + 1,
                reference_db=decibels(sum(each.power for each in played) / len(played)),
                mic_db=decibels(interval.mic_levels[m].power),
                residual_db=decibels(interval.residual_powers[m]),
                erle_db=_erle_db(score.mic, score.residual) if score and score.echo else None,
                delay_ms=delay_ms,
                drift_ppm=estimate.drift_ppm,
                mu=float(estimate.step[m]) if estimate.timebase else None,
                rho=float(estimate.attraction[m]) if estimate.timebase else None,
                double_talk=interval.echoes[m].talk and not interval.changing,
            )
            rows.append(row)
        return rows

    def _judge_bandwidth(self, interval: Interval) -> None:
        found, stop = interval.estimate.found, interval.stop
        for m, each in enumerate(found):
            self._unheard[m] = 0 if each else self._unheard[m] + interval.active
            self.missing[m] = not each and (interval.final or self._unheard[m] >= PATIENCE)
        wanted = np.logical_or(found, self.missing)
        due = interval.final or self.intervals % INTERVALS_A_SECOND == 0
        if (wanted > self.broadband).any() and (due or (any(found) and interval.age < PATIENCE)):
            start = max(stop - round((BUFFER_S if interval.final else 2) * self._rate), 0)
            if _is_broadband(interval.reference.read(start, stop), self._rate):
                self.broadband = (wanted | self.broadband).tolist()
