"""The class that holds the default filter's parts together."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.fft import rfft

from rtlms.arrays import Floats
from rtlms.filters.base import AdaptiveFilter, check_count
from rtlms.filters.room import microphone as mi
from rtlms.filters.room import mismatch as mm
from rtlms.filters.room.learner import Learner
from rtlms.filters.room.microphone import Microphone
from rtlms.filters.room.played import Played
from rtlms.filters.room.sizes import choose
from rtlms.filters.room.whitener import Whitener

#: Unless told otherwise a group spans this long, or less where that would make too few.
GROUP_S, MIN_GROUPS = 0.002, 16
REHEARSED = 0.5


class Certainty(NamedTuple):
    """How sure a filter is of one microphone's weights, over frequency and over the groups."""

    mismatch: Floats
    noise: Floats
    variance: Floats


class RoomVPGRZA(AdaptiveFilter):
    """VP-GRZA for speech, music and rooms, with nothing to tune.

    `samplerate` only sets how many samples make a block of 32 ms and a group of 2 ms. The recursion
    runs over a block once it is complete, so the error comes from weights up to a block old, and
    cannot contain a prediction of the near-end talker. `mu` is the step as NLMS would state it, and
    `rho` the largest share that a group is shrunk by for each sample. `attract=False` leaves out
    the attractor, to show what it buys.
    """

    def __init__(
        self,
        taps: int,
        group_size: int | None = None,
        *,
        samplerate: int = 16_000,
        attract: bool = True,
        weights: ArrayLike | None = None,
        dtype: DTypeLike = np.float32,
    ) -> None:
        super().__init__(taps, weights=weights, dtype=dtype)
        self.samplerate, self._attract = check_count("samplerate", samplerate), bool(attract)
        if group_size is None:
            group_size = max(min(round(GROUP_S * samplerate), taps // MIN_GROUPS), 4)
        self.group_size = min(check_count("group_size", group_size), self.taps)

    def start(self) -> None:
        sizes = choose(self.taps, self.group_size, self.references, self.samplerate, self.dtype)
        self._block, self._at = sizes.block, 0
        self._played = played = Played(sizes)
        self._mics = [Microphone(sizes, played, self._attract) for _ in range(self.mics)]
        self._whiteners = Whitener(sizes, played), Whitener(sizes, played)
        window = np.hanning(2 * sizes.block + 2)[1:-1]
        self._window = (window / np.linalg.norm(window)).astype(self.dtype)
        self._frames = np.zeros((self.references + 2 * self.mics, len(window)), np.float32)

    def adapt(self, reference: Floats, mic: Floats) -> Floats:
        played, done = self._played, 0
        while done < len(mic):
            count = min(self._block - self._at, len(mic) - done)
            at, piece = played.start + self._at, mic[done : done + count]
            played.signal[:, at : at + count] = reference[done : done + count].T
            for column, each in enumerate(self._mics):
                each.cancel(self._at, piece, column, self.frozen)
            done, self._at = done + count, (self._at + count) % self._block
            if not self._at:
                self._learn()
                played.next_block()
                for each in self._mics:
                    each.next_block()
        return mic

    cancel = adapt

    def get_path(self) -> Floats:
        return np.array([each.weights[:, : -self.taps - 1 : -1] for each in self._leaders])

    def set_path(self, path: Floats) -> None:
        for mic, weights in zip(self._mics, path, strict=True):
            mic.set_weights(weights[:, ::-1])

    def step_and_attraction(self) -> tuple[Floats, Floats]:
        steps, pulls = np.array([(each.step, each.groups.attraction) for each in self._leaders]).T
        return steps, pulls

    @contextmanager
    def rehearsing(self) -> Iterator[None]:
        """Learn from audio that was seen before, without taking it for new evidence."""
        before = self.certainty
        yield
        self.certainty = [
            Certainty(
                old.mismatch ** (1 - REHEARSED) * new.mismatch**REHEARSED, old.noise, new.variance
            )
            for old, new in zip(before, self.certainty, strict=True)
        ]

    @property
    def certainty(self) -> list[Certainty]:
        """Assign it, with the weights of the same moment, to go back to that moment."""
        return [
            Certainty(*each.spectra[[mm.MISMATCH, mm.NOISE]], each.groups.variance.copy())
            for each in self._leaders
        ]

    @certainty.setter
    def certainty(self, certainties: list[Certainty]) -> None:
        for each, (mismatch, noise, variance) in zip(self._leaders, certainties, strict=True):
            each.spectra[mm.MISMATCH], each.spectra[mm.NOISE] = mismatch, noise
            each.groups.set_variance(variance)

    def reopen(self, share: float = 1.0) -> None:
        """Learn as fast as if `share` of each path's energy were wrong."""
        for each in self._leaders:
            mismatch = each.spectra[mm.MISMATCH]
            np.maximum(mismatch, share * each.groups.path_power(each.weights), out=mismatch)
            each.groups.spread_like(each.weights)

    @property
    def _leaders(self) -> list[Learner]:
        return [mic.contest.leader for mic in self._mics]

    def _learn(self) -> None:
        played, frames, row = self._played, self._frames, self.references
        np.multiply(played.frames, self._window, out=frames[:row])
        usable = [mic for mic in self._mics if mic.usable]
        for mic in usable:
            row = mic.frame(self._window, frames, row)
        spectra = rfft(frames[:row])
        played.add(spectra)
        errors, taught = iter(spectra[self.references :]), []
        for mic in usable:
            mic.weigh()
            if all([each.observe(next(errors), mi.PRIOR * mic.loss) for each in mic.learners]):
                mic.judge()
                taught.append(mic)
        for rank, whitener in enumerate(self._whiteners):
            pupils = [(mic, mic.learners[rank]) for mic in taught if rank < len(mic.learners)]
            if pupils:
                whitener.fit([each.spectra[mm.WANTED] for _, each in pupils])
            for mic, each in pupils:
                each.learn(whitener, mic.signal, mi.CEILING * mic.loss)
