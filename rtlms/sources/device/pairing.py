"""Lays a reference from one device beside the microphones of another, whose clock differs."""

import statistics

import numpy as np

from rtlms.arrays import Floats

#: The devices deliver in bursts, so their offset is the median over this long.
WINDOW_S = 2.0
#: The identifier follows the drift. Once that has come to this much, the reference slips back
#: into step, since the delay would otherwise leave the range that is searched within hours.
MAX_OFFSET_S = 0.1


class Pairing:
    """Every microphone frame comes out once. The reference gains or loses frames to keep up."""

    def __init__(self, samplerate: int, references: int, mics: int) -> None:
        self._samplerate = samplerate
        self._reference: Floats = np.empty((0, references), np.float32)
        self._mic: Floats = np.empty((0, mics), np.float32)
        self._offsets: list[int] = []
        self._measured = 0
        self._surplus = 0
        self._both_run = False

    def lose(self, frames: int) -> None:
        """The microphones lost `frames`, so the reference does too."""
        self._surplus += frames

    def add(self, reference: Floats, mic: Floats) -> tuple[Floats, Floats]:
        """Take what has come from each since the last call, and return the pairs that are ready."""
        reference = np.concatenate([self._reference, reference])
        arrived, mic = len(mic), np.concatenate([self._mic, mic])
        if not self._both_run and len(reference) and len(mic):
            # One stream starts before the other; their newest frames are of one instant.
            self._both_run = True
            count = min(len(reference), len(mic))
            reference, mic = reference[-count:], mic[-count:]
        if self._both_run and not self._surplus:
            self._offsets.append(len(reference) - len(mic))
            self._measured += arrived
        if self._measured >= WINDOW_S * self._samplerate:
            offset = statistics.median_low(self._offsets)
            self._offsets, self._measured = [], 0
            if offset > MAX_OFFSET_S * self._samplerate:
                self._surplus = offset
            elif -offset > MAX_OFFSET_S * self._samplerate:
                reference = np.pad(reference, ((0, -offset), (0, 0)))
        dropped = min(self._surplus, len(reference))
        self._surplus -= dropped
        reference = reference[dropped:]
        count = min(len(reference), len(mic))
        self._reference, self._mic = reference[count:], mic[count:]
        return reference[:count], mic[:count]
