"""The last steady path that had an echo, and how each path differed from the one before."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from rtlms.alignment.delay import ARRIVAL_SHARE
from rtlms.alignment.echoes import echo_onsets
from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.dsp.fft import irfft, rfft
from rtlms.dsp.fft_sizes import fast_size
from rtlms.tracking.interval import INTERVAL, Estimate, Interval

#: A new path is steady from this age on. Up to that age it improves even under a talker.
STEADY, YOUNG = INTERVAL.count(1), INTERVAL.count(4)
#: From this age on it is good enough to show whether the next one differs.
COMPARABLE = INTERVAL.count(1.5)
INFORMATION_FADE, LEAK_FADE = INTERVAL.fade(50), INTERVAL.fade(2)
#: An echo that is lost again was real if its estimate has surely fitted for so long.
LEAST_SURE, SURE_FIT, SURE_SIGMAS = INTERVAL.count(0.5), 0.5, 4.0
#: Two paths differ in shape if one leaves this share of the other, and that share of what the
#: filter leaves; in level, by so many decibels.
SHAPE_SHARE, SHAPE_FACTOR, LEVEL_DB = 0.04, 0.7, 2.0
#: A move changes the delay by at most so much, 5 m of air. More is a jump too.
FARTHEST_MOVE_S = 0.015


class Difference(NamedTuple):
    kind: Literal["jump", "move", "level"]
    frame: int
    amount: float = 0.0  # samples, the share of the new path that the old one lacks, or decibels


@dataclass(frozen=True)
class HeldPath:
    """Microphone `mic`'s part of an estimate."""

    estimate: Estimate
    mic: int
    samplerate: int
    age: int
    leak: float  # the share of the microphone that it has left
    information: Floats  # the sum of the reference's power over the noise's, at each frequency

    @cached_property
    def taps(self) -> tuple[Floats, int]:
        """(references, taps) on the reference's own samples, and the first tap's lag."""
        estimate = self.estimate
        assert estimate.timebase is not None
        path, lag = estimate.timebase.fold(estimate.weights[self.mic][None], estimate.frame)
        return path[0], lag

    @cached_property
    def echoes(self) -> list[tuple[float, float]]:
        """The delay in milliseconds and the energy of each separate echo."""
        (path, lag), found = self.taps, []
        starts = [0, *echo_onsets(path, self.samplerate)[1:]]
        # A window that lies far apart was put on an echo, whatever noise hides that echo's rise.
        assert self.estimate.timebase is not None
        windows, taps = sorted(self.estimate.timebase.windows), self.estimate.weights.shape[2]
        for before, window in pairwise(each - windows[0] for each in windows):
            apart = window > before + 2 * taps
            if apart and not any(0 <= at - window < taps for at in starts):
                starts = sorted([*starts, window])
        for start, part in zip(starts, np.split(path, starts[1:], axis=1), strict=True):
            peak = lag + start + int(np.abs(part).max(axis=0).argmax())
            found.append((peak * 1000 / self.samplerate, float(np.square(part, dtype=float).sum())))
        return found

    @property
    def first_arrival(self) -> int:
        """Its lag."""
        sizes = np.abs(self.taps[0]).max(axis=0)
        return self.taps[1] + int((sizes >= ARRIVAL_SHARE * sizes.max()).argmax())

    @property
    def delay_ms(self) -> float:
        return max(self.echoes, key=lambda each: each[1])[0]


def compare(old: HeldPath, new: HeldPath, spectrum: Floats) -> tuple[float, float, float]:
    """What `new` has that a shifted and scaled `old` lacks, as a share; that shift; and that gain.

    Frequencies count by the reference's power, `spectrum`.
    """
    (first, first_lag), (second, second_lag) = old.taps, new.taps
    size = 2 * fast_size(max(first.shape[1], second.shape[1]))
    a, b = (rfft(each.astype(float), size) for each in (first, second))
    weight = np.interp(np.linspace(0, 1, a.shape[1]), np.linspace(0, 1, len(spectrum)), spectrum)
    fine = irfft((b * a.conj() * weight).sum(axis=0), 8 * size) * 4 * size
    peak = int(np.abs(fine).argmax())
    aa, bb = (float((np.abs(each) ** 2 * weight).sum()) + 1e-60 for each in (a, b))
    shift = (peak / 8 + size / 2) % size - size / 2 + second_lag - first_lag
    return 1 - fine[peak] ** 2 / (aa * bb), shift, fine[peak] / aa


class SteadyPath:
    """One microphone's."""

    def __init__(self, mic: int, bins: int) -> None:
        self._mic = mic
        self.held: HeldPath | None = None
        self.differences: list[Difference] = []  # those that the last interval settled
        self._information: Floats = np.zeros(bins)
        self._spectrum: Floats = np.zeros(bins)
        #: The frame at which tracking let go of the held path, until another is steady.
        self._left_at: int | None = None
        self._mic_power = self._residual = 0.0
        self._sure = self._newly_sure = 0  # intervals that surely fitted: in all, and of this path

    def update(self, now: Interval, fits: bool, alone: bool) -> None:
        """`fits`: the estimate was in the microphone. `alone`: and nothing else was."""
        self.differences = []
        for change in now.changes:
            if change.kind == "move" or (change.kind == "lock" and not change.samples):
                self._information = np.zeros_like(self._information)
                self._mic_power = self._residual = self._newly_sure = 0
                if self.held and self.held.age >= STEADY and self._left_at is None:
                    self._left_at = change.frame if change.kind == "move" else now.steady_since
            elif change.kind == "window":
                self._left_at = None  # what upset the filter was an echo that it lacked
        if fits and now.scores and now.spectra:
            score = now.scores[self._mic]
            sure = score.agreement.fit > max(SURE_FIT, SURE_SIGMAS * score.agreement.fit_error)
            self._sure, self._newly_sure = self._sure + sure, self._newly_sure + sure
            self._spectrum *= INFORMATION_FADE
            self._spectrum += now.spectra.reference
            if alone:
                self._mic_power = LEAK_FADE * self._mic_power + score.mic
                self._residual = LEAK_FADE * self._residual + score.residual
            if not now.estimate.settings.frozen:
                self._information = INFORMATION_FADE * self._information + score.information
        if not now.echoes[self._mic].found and self._sure < LEAST_SURE:
            self.held = self._left_at = None  # the lock was chance
        if self._is_better(now, fits, alone):
            leak = self._residual / self._mic_power if self._mic_power else 1.0
            path = HeldPath(
                now.estimate, self._mic, now.samplerate, now.age, leak, self._information
            )
            if self.held and self._left_at is not None:
                self._name_difference(self.held, path, self._left_at)
            self.held, self._left_at = path, None

    def _is_better(self, now: Interval, fits: bool, alone: bool) -> bool:
        if not now.echoes[self._mic].found:
            return False
        if self.held is None or self.held.age < STEADY:
            return fits or not (now.disturbed or now.echoes[self._mic].misfit)
        if not fits or now.changing or now.age < STEADY or self._newly_sure < LEAST_SURE:
            return False
        return (alone and not now.disturbed) or self._left_at is not None or now.age < YOUNG

    def _name_difference(self, old: HeldPath, new: HeldPath, frame: int) -> None:
        left, shift, gain = compare(old, new, self._spectrum)
        timebase = new.estimate.timebase
        moved = left > max(SHAPE_SHARE, SHAPE_FACTOR * min(old.leak, new.leak))
        young = old.age < COMPARABLE
        if moved or young:  # paths that are unlike fit best at any shift
            shift = (new.delay_ms - old.delay_ms) * new.samplerate / 1000
        if moved and not young:
            self.differences.append(Difference("move", frame, left))
            # A reflection may have become the largest tap. A jump takes the first arrival along.
            if abs(new.first_arrival - old.first_arrival) < FARTHEST_MOVE_S * new.samplerate:
                return
        shift -= timebase.slope * (new.estimate.frame - old.estimate.frame) if timebase else 0
        if abs(shift) >= (FARTHEST_MOVE_S * new.samplerate if moved or young else 1):
            self.differences.append(Difference("jump", frame, shift))
        elif not (moved or young) and abs(level_db := decibels(float(gain**2))) > LEVEL_DB:
            self.differences.append(Difference("level", frame, level_db))
