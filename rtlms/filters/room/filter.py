"""The class that holds the default filter's parts together."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numba
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from rtlms.arrays import Floats
from rtlms.dsp.rows import reverse
from rtlms.filters.base import AdaptiveFilter, Checkpoint, Uncertainty, check_count
from rtlms.filters.room.kalman import Covariance
from rtlms.filters.room.microphone import Microphone
from rtlms.filters.room.misalignment import MISALIGNMENT
from rtlms.filters.room.sizes import Sizes

#: Unless told otherwise a group spans this long, or less where that would make too few.
GROUP_S, MIN_GROUPS = 0.002, 16
#: Microphones are spread over threads when each thread has this many taps x frames to work through.
THREAD_WORK = 6e6
#: The cores that this process may use: a batch gives each of its workers its share.
THREADS: int = numba.config.NUMBA_NUM_THREADS
#: Reused data is not new evidence. It takes the misalignment this share of the way, in decibels.
REUSE_WORTH = 0.5


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """One pool for each process, as a forked one has none of its parent's threads."""
    return ThreadPoolExecutor(THREADS, f"rtlms-filter-{process}")


def _process(share: list[Microphone], reference: Floats, mic: Floats, frozen: bool) -> None:
    for each in share:
        each.process(reference, mic, frozen)


class RoomVPGRZA(AdaptiveFilter):
    """VP-GRZA for speech, music and rooms, with nothing to tune.

    `samplerate` only sets how many samples make a block of 32 ms and a group of 2 ms. The recursion
    runs over a block once it is complete, so `weights` are up to a block old. `mu` is the step as
    NLMS would state it, and `rho` the largest share that a group is shrunk by for each sample.
    """

    block_invariant = True

    def __init__(
        self,
        taps: int,
        group_size: int | None = None,
        *,
        samplerate: int = 16_000,
        weights: ArrayLike | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        super().__init__(taps, weights=weights, dtype=dtype)
        self.samplerate = check_count("samplerate", samplerate)
        if group_size is None:
            group_size = max(min(round(GROUP_S * samplerate), taps // MIN_GROUPS), 4)
        self.group_size = min(check_count("group_size", group_size), self.taps)

    def start(self) -> None:
        sizes = Sizes(self.taps, self.group_size, self.references, self.samplerate, self.dtype)
        self._mics = [Microphone(sizes, m) for m in range(self.mics)]

    def adapt(self, reference: Floats, mic: Floats) -> Floats:
        work, frozen = self.references * self.taps * mic.size, bool(self.frozen)
        count = int(min(THREADS, self.mics, work / THREAD_WORK)) or 1
        others = [
            _threads(os.getpid()).submit(_process, self._mics[n::count], reference, mic, frozen)
            for n in range(1, count)
        ]
        _process(self._mics[::count], reference, mic, frozen)
        for each in others:
            each.result()
        return mic

    cancel = adapt

    def get_path(self) -> Floats:
        path = np.empty((self.mics, self.references, self.taps), self.dtype)
        for m, mic in enumerate(self._mics):
            reverse(mic.foreground.weights, path[m])
        return path

    def set_path(self, path: Floats) -> None:
        for mic, weights in zip(self._mics, path, strict=True):
            mic.set_weights(weights[:, ::-1])

    def step_and_attraction(self) -> tuple[Floats, Floats]:
        filters = [mic.foreground for mic in self._mics]
        steps, pulls = [each.step for each in filters], [each.groups.attraction for each in filters]
        return np.array(steps), np.array(pulls)

    def uncertainty(self) -> Uncertainty:
        filters = [mic.foreground for mic in self._mics]
        groups = [each.groups.variance.reshape(self.references, -1)[:, ::-1] for each in filters]
        return Uncertainty(
            np.array([each.spectra[MISALIGNMENT] for each in filters]), np.array(groups)
        )

    def save(self) -> Checkpoint:
        return Checkpoint(self.weights, [mic.foreground.covariance for mic in self._mics])

    def restore(self, checkpoint: Checkpoint) -> None:
        super().restore(checkpoint)
        for mic, covariance in zip(self._mics, checkpoint.covariance, strict=True):
            mic.foreground.set_covariance(covariance)

    def learn_faster(self, share: float) -> None:
        for mic in self._mics:
            mic.foreground.assume_wrong(share)

    @contextmanager
    def reusing_data(self) -> Iterator[None]:
        before = [mic.foreground.covariance for mic in self._mics]
        yield
        for mic, old in zip(self._mics, before, strict=True):
            new = mic.foreground.covariance
            between = old.misalignment ** (1 - REUSE_WORTH) * new.misalignment**REUSE_WORTH
            mic.foreground.set_covariance(Covariance(between, old.noise, new.variance))
