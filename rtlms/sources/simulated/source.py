"""A simulated room as a source: it needs no hardware and no files, and its path is known."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rtlms.analysis.truth import TruePath
from rtlms.arrays import Floats
from rtlms.errors import UsageError
from rtlms.sources.blocks import BlockReader
from rtlms.sources.simulated import synthetic
from rtlms.sources.source import Block, Source

MIN_DISTANCE_M, MAX_DISTANCE_M = 0.3, 4.0
#: What the simulated loudspeaker can play.
SIGNALS = ("noise", "speech", "music")
#: The microphones' own noise at first, in dBFS: about 40 dB below the echo at 1 m.
NOISE_DB = -75.0

#: A sound card's round trip, which the identifier has to find.
_LATENCY_S = 0.04
_T60_S, _RESPONSE_S = 0.3, 0.24
_TALKER_GAIN = 0.3
#: Sound is made in steps of this length, so it does not depend on how it is read.
_STEP_S = 0.064
#: Speech and music are made in pieces of this length, each from a new seed.
_PIECE_S = 8.0


def _endless(kind: str, samplerate: int, seed: int) -> Iterator[Floats]:
    """Noise, speech or music, in (frames, 1) pieces."""
    rng = np.random.default_rng(seed)
    while True:
        if kind == "noise":
            yield synthetic.LEVEL * rng.standard_normal((samplerate, 1), dtype=np.float32)
        else:
            make = synthetic.speech if kind == "speech" else synthetic.music
            yield make(samplerate, _PIECE_S, seed=int(rng.integers(1 << 31)))[:, None]


class SimulatedRoom(Source):
    """A loudspeaker and microphones in a living room, without end.

    Any thread may set `distance_m`, `talker`, `signal` and `noise_db`; they take effect with the
    next step, and `true_path` follows. The worker sets the pace.
    """

    def __init__(
        self, samplerate: int = 16000, mics: int = 1, *, signal: str = "noise", seed: int = 0
    ) -> None:
        self.samplerate, self.references, self.mics = samplerate, 1, mics
        self._seed = seed
        #: Whether someone in the room is talking, about as loudly as the echo at 1 m.
        self.talker = False
        self.signal, self.noise_db = signal, NOISE_DB
        self.distance_m = 1.0
        self._step = round(_STEP_S * samplerate)
        self._latency = round(_LATENCY_S * samplerate)
        span = self._latency + round(_RESPONSE_S * samplerate) + self._step
        self._played = np.zeros(1 << span.bit_length(), np.float32)
        self._near = BlockReader(_endless("speech", samplerate, seed + 2), 1)
        self._noise = np.random.default_rng(seed + 3)
        self._talker_gain = 0.0
        self._steps = BlockReader((self._simulate() for _ in itertools.count()), 1 + mics)
        self._place_microphones()

    @property
    def distance_m(self) -> float:
        """How far the first microphone is from the loudspeaker."""
        return self._distance_m

    @distance_m.setter
    def distance_m(self, metres: float) -> None:
        if not MIN_DISTANCE_M <= metres <= MAX_DISTANCE_M:
            raise UsageError(
                f"A distance of {metres:g} m does not fit in the simulated room.\n"
                f"Give {MIN_DISTANCE_M:g} to {MAX_DISTANCE_M:g} m."
            )
        self._distance_m = metres

    @property
    def signal(self) -> str:
        """What the loudspeaker plays: one of `SIGNALS`."""
        return self._signal

    @signal.setter
    def signal(self, kind: str) -> None:
        if kind not in SIGNALS:
            raise UsageError(
                f"The simulated room cannot play {kind!r}.\nGive one of {', '.join(SIGNALS)}."
            )
        self._signal = kind
        self._far = BlockReader(_endless(kind, self.samplerate, self._seed + 1), 1)

    def describe(self) -> Mapping[str, Any]:
        return {"kind": "simulated", "signal": self.signal, "seed": self._seed}

    def read(self, frames: int) -> Block:
        block = self._steps.read(frames)
        return Block(block[:, :1].copy(), block[:, 1:].copy())

    def _place_microphones(self) -> None:
        self._placed_m = self._distance_m
        paths = synthetic.room_response(
            self.samplerate,
            _RESPONSE_S,
            t60_s=_T60_S,
            distance_m=self._placed_m,
            mics=self.mics,
            seed=self._seed,
        )
        self._spectrum = np.fft.rfft(np.pad(paths, ((0, 0), (self._latency, 0))), len(self._played))
        self.true_path = TruePath(paths[:, None], self._latency)

    def _simulate(self) -> Floats:
        """One step: a column for the reference, then one for each microphone."""
        if self._placed_m != self._distance_m:
            self._place_microphones()
        reference = self._far.read(self._step)[:, 0]
        self._played = np.concatenate([self._played[self._step :], reference])
        mic = np.fft.irfft(self._spectrum * np.fft.rfft(self._played))[:, -self._step :]
        mic += 10 ** (self.noise_db / 20) * self._noise.standard_normal(mic.shape, dtype=np.float32)
        before, self._talker_gain = self._talker_gain, _TALKER_GAIN * self.talker
        if before or self._talker_gain:
            mic += (
                np.linspace(before, self._talker_gain, self._step) * self._near.read(self._step).T
            )
        return np.vstack([reference, mic]).T.astype(np.float32)
