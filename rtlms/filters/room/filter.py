"""The class that holds the default filter's parts together."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import numba
import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.fft import rfft

from rtlms.arrays import Floats
from rtlms.filters.base import AdaptiveFilter, Checkpoint, Uncertainty, check_count
from rtlms.filters.room.kalman import Covariance, KalmanFilter
from rtlms.filters.room.microphone import Microphone
from rtlms.filters.room.prewhitening import Whitener
from rtlms.filters.room.reference_buffer import ReferenceBuffer
from rtlms.filters.room.sizes import choose

Item = TypeVar("Item")

#: Unless told otherwise a group spans this long, or less where that would make too few.
GROUP_S, MIN_GROUPS = 0.002, 16
#: Microphones are spread over threads when each has this many taps x frames to work through.
THREAD_WORK = 6e6
#: The cores that this process may use: a batch gives each of its workers its share.
THREADS: int = numba.config.NUMBA_NUM_THREADS
#: Reused data is not new evidence. It takes the misalignment this share of the way, in decibels.
REUSE_WORTH = 0.5


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """One pool for each process, as a forked one has none of its parent's threads."""
    return ThreadPoolExecutor(THREADS, f"rtlms-filter-{process}")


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
        sizes = choose(self.taps, self.group_size, self.references, self.samplerate, self.dtype)
        self._block, self._at = sizes.block, 0
        self._reference = reference = ReferenceBuffer(sizes)
        self._mics = [Microphone(sizes, reference, m) for m in range(self.mics)]
        # One for all foreground filters, and one for the background ones.
        self._whiteners = Whitener(sizes, reference), Whitener(sizes, reference)
        window = np.hanning(2 * sizes.block + 2)[1:-1]
        self._window = (window / np.linalg.norm(window)).astype(self.dtype)
        self._frames = np.zeros((self.references + 2 * self.mics, len(window)), np.float32)

    def adapt(self, reference: Floats, mic: Floats) -> Floats:
        done = 0
        while done < len(mic):
            stop = min(done + self._block - self._at, len(mic))
            self._cancel(reference[done:stop], mic[done:stop])
            done, self._at = stop, (self._at + stop - done) % self._block
            if not self._at:
                self._learn()
                self._reference.next_block()
                for each in self._mics:
                    each.next_block()
        return mic

    cancel = adapt

    def get_path(self) -> Floats:
        return np.array([mic.foreground.weights[:, : -self.taps - 1 : -1] for mic in self._mics])

    def set_path(self, path: Floats) -> None:
        for mic, weights in zip(self._mics, path, strict=True):
            mic.set_weights(weights[:, ::-1])

    def step_and_attraction(self) -> tuple[Floats, Floats]:
        filters = (mic.foreground for mic in self._mics)
        steps, pulls = np.array([(each.step, each.groups.attraction) for each in filters]).T
        return steps, pulls

    def uncertainty(self) -> Uncertainty:
        known = [mic.foreground.covariance for mic in self._mics]
        groups = np.array([each.variance for each in known]).reshape(self.mics, self.references, -1)
        return Uncertainty(np.array([each.misalignment for each in known]), groups[..., ::-1])

    def save(self) -> Checkpoint:
        return Checkpoint(self.weights, [mic.foreground.covariance for mic in self._mics])

    def restore(self, checkpoint: Checkpoint) -> None:
        super().restore(checkpoint)
        for mic, covariance in zip(self._mics, checkpoint.covariance, strict=True):
            mic.foreground.covariance = covariance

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
            mic.foreground.covariance = Covariance(between, old.noise, new.variance)

    def _cancel(self, reference: Floats, mic: Floats) -> None:
        self._reference.take(self._at, reference)
        self._each(lambda each: each.cancel(self._at, mic, self.frozen), self._mics, len(mic))

    def _learn(self) -> None:
        """Transform the references and all errors at once, then update the filters that are due."""
        frames, row = self._frames, self.references
        np.multiply(self._reference.frames, self._window, out=frames[:row])
        usable = []
        for mic in self._mics:
            if not mic.unusable:
                usable.append((mic, row))
                for each in mic.filters.running:
                    each.window_error(self._window, frames, row)
                    row += 1
        self._reference.add(spectra := rfft(frames[:row]))
        due: tuple[list[tuple[KalmanFilter, Whitener, float]], ...] = [], []
        for mic, row in usable:
            if mic.observe(spectra, row):
                for rank, each in enumerate(mic.filters.running):
                    if each.choose_step():
                        due[rank].append((each, self._whiteners[rank], mic.ceiling))
        for whitener, group in zip(self._whiteners, due, strict=True):
            if group:
                whitener.fit([each[0].spectra for each in group])
        self._each(lambda each: each[0].update(*each[1:]), due[0] + due[1], self._block)

    def _each(self, work: Callable[[Item], None], items: Sequence[Item], frames: int) -> None:
        if min(len(items), THREADS) > 1 and self.references * self.taps * frames >= THREAD_WORK:
            list(_threads(os.getpid()).map(work, items))
        else:
            for item in items:
                work(item)
