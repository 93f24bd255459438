"""The class that holds the default filter's parts together."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.fft import rfft

from rtlms.arrays import Floats
from rtlms.filters.base import AdaptiveFilter, check_count
from rtlms.filters.room.learner import Certainty, Learner
from rtlms.filters.room.microphone import Microphone
from rtlms.filters.room.played import Played
from rtlms.filters.room.sizes import choose
from rtlms.filters.room.whitener import Whitener

Item = TypeVar("Item")

#: Unless told otherwise a group spans this long, or less where that would make too few.
GROUP_S, MIN_GROUPS = 0.002, 16
#: Microphones are spread over threads when each has this many taps x frames to work through.
THREAD_WORK = 6e6
#: The share of the way, in decibels, that a rehearsal may take the mismatch.
REHEARSED = 0.5


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """One pool for each process, as a forked one has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), f"rtlms-filter-{process}")


class RoomVPGRZA(AdaptiveFilter):
    """VP-GRZA for speech, music and rooms, with nothing to tune.

    `samplerate` only sets how many samples make a block of 32 ms and a group of 2 ms. The recursion
    runs over a block once it is complete, so `weights` are up to a block old. `mu` is the step as
    NLMS would state it, and `rho` the largest share that a group is shrunk by for each sample.
    """

    #: A subclass may leave the attractor out, to show what it buys.
    attracts = True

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
        self._played = played = Played(sizes)
        self._mics = [Microphone(sizes, played, m, self.attracts) for m in range(self.mics)]
        self._whiteners = Whitener(sizes, played), Whitener(sizes, played)  # leaders', rivals'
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
                self._played.next_block()
                for each in self._mics:
                    each.next_block()
        return mic

    cancel = adapt

    def get_path(self) -> Floats:
        return np.array([mic.leader.weights[:, : -self.taps - 1 : -1] for mic in self._mics])

    def set_path(self, path: Floats) -> None:
        for mic, weights in zip(self._mics, path, strict=True):
            mic.set_weights(weights[:, ::-1])

    def step_and_attraction(self) -> tuple[Floats, Floats]:
        steps, pulls = np.array([(m.leader.step, m.leader.groups.attraction) for m in self._mics]).T
        return steps, pulls

    @property
    def certainty(self) -> list[Certainty]:
        """Assign it, with the weights of the same moment, to go back to that moment."""
        return [mic.leader.certainty for mic in self._mics]

    @certainty.setter
    def certainty(self, certainties: list[Certainty]) -> None:
        for mic, certainty in zip(self._mics, certainties, strict=True):
            mic.leader.certainty = certainty

    def reopen(self, share: float = 1.0) -> None:
        """Learn as fast as if `share` of each path's energy were wrong."""
        for mic in self._mics:
            mic.leader.reopen(share)

    @contextmanager
    def rehearsing(self) -> Iterator[None]:
        """Learn from audio that was seen before, without taking all of it for new evidence."""
        before = self.certainty
        yield
        self.certainty = [
            Certainty(
                old.mismatch ** (1 - REHEARSED) * new.mismatch**REHEARSED, old.noise, new.variance
            )
            for old, new in zip(before, self.certainty, strict=True)
        ]

    def _cancel(self, reference: Floats, mic: Floats) -> None:
        self._played.take(self._at, reference)
        self._each(lambda each: each.cancel(self._at, mic, self.frozen), self._mics, len(mic))

    def _learn(self) -> None:
        played, frames, row = self._played, self._frames, self.references
        np.multiply(played.frames, self._window, out=frames[:row])
        usable = []
        for mic in self._mics:
            if not mic.unusable:
                usable.append((mic, row))
                for learner in mic.contest.learners:
                    learner.frame(self._window, frames, row)
                    row += 1
        played.add(spectra := rfft(frames[:row]))
        pupils: tuple[list[tuple[Learner, Whitener, float]], ...] = [], []
        for mic, row in usable:
            if mic.observe(spectra, row):
                for rank, learner in enumerate(mic.contest.learners):
                    if learner.wants_lesson():
                        pupils[rank].append((learner, self._whiteners[rank], mic.ceiling))
        for whitener, group in zip(self._whiteners, pupils, strict=True):
            if group:
                whitener.fit([each[0].spectra for each in group])
        self._each(lambda each: each[0].learn(*each[1:]), pupils[0] + pupils[1], self._block)

    def _each(self, work: Callable[[Item], None], items: Sequence[Item], frames: int) -> None:
        if len(items) > 1 and self.references * self.taps * frames >= THREAD_WORK:
            list(_threads(os.getpid()).map(work, items))
        else:
            for item in items:
                work(item)
