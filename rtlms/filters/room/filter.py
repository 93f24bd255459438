"""The class that holds the default filter's parts together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from rtlms.arrays import Floats
from rtlms.filters.base import AdaptiveFilter, check_count
from rtlms.filters.room import state as st
from rtlms.filters.room.groups import Groups
from rtlms.filters.room.stream import advance
from rtlms.filters.simd import LANES

GROUP_S = 0.002


class Certainty(NamedTuple):
    """How sure a filter is of its weights: over frequency, and each microphone's groups."""

    mismatch: Floats
    variances: list[Floats]


class RoomVPGRZA(AdaptiveFilter):
    """VP-GRZA for speech, music and rooms, with nothing to tune.

    `samplerate` only sets how many samples make a block of 16 ms and a group of 2 ms. The recursion
    runs over a block once it is complete, so the error comes from weights up to a block old, and
    cannot contain a prediction of the near-end talker. `mu` is the step as NLMS would state it, and
    `rho` the largest share that a group is shrunk by for each sample.
    """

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
            group_size = max(min(round(GROUP_S * samplerate), taps // LANES), 4)
        self.group_size = min(check_count("group_size", group_size), self.taps)

    def start(self) -> None:
        self._state = st.new_state(
            self.taps, self.group_size, self.references, self.mics, self.samplerate, self.dtype
        )
        self.groups = [Groups(self._state, mic, self.group_size) for mic in range(self.mics)]
        self._frames = 0

    def adapt(self, reference: Floats, mic: Floats) -> Floats:
        epoch, done = st.EPOCH_BLOCKS * self._state.block, 0
        while done < len(mic):
            at = self._frames % epoch
            stop = min(done + epoch - at, len(mic))
            advance(
                self._state, reference[done:stop], mic[done:stop], at, self._frames, self.frozen
            )
            self._frames += stop - done
            done = stop
            if self._frames % epoch == 0:
                self._close_epoch(epoch)
        return mic

    cancel = adapt

    def get_path(self) -> Floats:
        return self._state.weights[..., : -self.taps - 1 : -1].copy()

    def set_path(self, path: Floats) -> None:
        self._state.weights[..., -self.taps :] = path[..., ::-1]
        for groups in self.groups:
            groups.forget_updates(self._state)
        self._lay_out()

    @property
    def moves(self) -> int:
        """How often a path was seen to move."""
        return sum(groups.moves for groups in self.groups)

    @property
    def certainty(self) -> Certainty:
        """Assign it, with the weights of the same moment, to go back to that moment."""
        mismatch = self._state.spectra[st.MISMATCH].copy()
        return Certainty(mismatch, [groups.variance.copy() for groups in self.groups])

    @certainty.setter
    def certainty(self, certainty: Certainty) -> None:
        self._state.spectra[st.MISMATCH] = certainty.mismatch
        for groups, variance in zip(self.groups, certainty.variances, strict=True):
            groups.variance = variance
            groups.publish(self._state)

    def reopen(self, share: float = 1.0) -> None:
        """Learn as fast as if `share` of each path's energy were wrong."""
        for groups in self.groups:
            groups.reopen(self._state, share)

    def _close_epoch(self, epoch: int) -> None:
        s = self._state
        if not self.frozen:
            for groups in self.groups:
                groups.update(s)
            self._lay_out()
        self.mu = np.array([groups.step for groups in self.groups])
        self.rho = np.array([groups.attraction for groups in self.groups])
        s.numbers[:, : st.CROSS_ENERGY + 1] = s.information[:] = s.spectra[st.LEARNED :] = 0
        for signal in s.reference, s.mic, s.error:
            signal[:, : s.past] = signal[:, epoch : epoch + s.past]

    def _lay_out(self) -> None:
        s = self._state
        s.lane_weights[:] = s.weights.reshape(self.mics, self.references, LANES, -1).swapaxes(2, 3)
