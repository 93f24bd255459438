"""The systems and the input of Jin, Chen, Richard and Chen (2018), and a source that runs them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rtlms.analysis.truth import TruePath
from rtlms.arrays import Floats
from rtlms.sources.simulated.synthetic import convolve
from rtlms.sources.source import Block, Source

SYSTEMS = {
    "sparse 1": np.r_[8, 5, 3, 2, 1, [0] * 15, -0.5, -1, -2, -3, -5, [0] * 5, 5, 2.5, 5, -2.5, -5]
    / 10,
    "dense": np.r_[9:0:-1, [10] * 17, -1:-10:-1] / 10,
    "sparse 2": np.r_[12, 9:3:-1, 2, 5, 4, [0] * 15, -4, -5, -2, -4:-10:-1, -12] / 10,
}
TAPS, GROUP_SIZE, NOISE_VAR, POLE = 35, 5, 0.01, 0.5
# The paper leaves these open. They give the mixture a variance of 1.
MIXTURE_OFFSET, MIXTURE_VAR = 1.5, 4 / 13
INPUT_VARS = {"white": 1.0, "coloured": MIXTURE_VAR * (1 + MIXTURE_OFFSET**2) / (1 - POLE**2)}

#: A tap is then a millisecond, and the paper's 8,000 samples are slow enough to watch.
SAMPLERATE = 1000
#: The paper's variance of 1 would clip. All its signals are this much lower here.
LEVEL_DB = -30.0
NOISE_DB = LEVEL_DB + 10 * float(np.log10(NOISE_VAR))
#: With the delay stated as 0, this is the systems' length after a lead-in of one group.
TAIL_MS = 1000 * (TAPS + GROUP_SIZE) / SAMPLERATE
#: The input is drawn in pieces of this length, so it does not depend on how it is read.
_PIECE = 8000


def coloured(rng: np.random.Generator, frames: int) -> Floats:
    """The paper's AR(1) process, driven by a mixture of two Gaussians."""
    mixture = rng.normal(rng.choice([-MIXTURE_OFFSET, MIXTURE_OFFSET], frames))
    return convolve(mixture * np.sqrt(MIXTURE_VAR), POLE ** np.arange(32))


class PaperSystem(Source):
    """One of `SYSTEMS` under one of `INPUT_VARS`, without end.

    Any thread may set `system`, `signal` and `noise_db`. `true_path` follows with the next block.
    """

    def __init__(self, system: str = "sparse 1", signal: str = "white", seed: int = 0) -> None:
        self.samplerate, self.references, self.mics = SAMPLERATE, 1, 1
        self.system, self.signal, self.noise_db, self._seed = system, signal, NOISE_DB, seed
        self._input, self._noise = np.random.default_rng(seed).spawn(2)
        self._truths = {name: TruePath(taps[None, None], 0) for name, taps in SYSTEMS.items()}
        self.true_path = self._truths[system]
        self._drawn: dict[str, Floats] = {}
        self._used = _PIECE
        self._past: Floats = np.zeros(TAPS - 1)

    def describe(self) -> Mapping[str, Any]:
        chosen = {"system": self.system, "signal": self.signal, "seed": self._seed}
        return {"kind": "simulated", **chosen}

    def read(self, frames: int) -> Block:
        if self._used == _PIECE:
            rng, self._used = self._input, 0
            self._drawn = {"white": rng.normal(size=_PIECE), "coloured": coloured(rng, _PIECE)}
        played = 10 ** (LEVEL_DB / 20) * self._drawn[self.signal][self._used :][:frames]
        self._used += len(played)
        truth = self.true_path = self._truths[self.system]
        line = np.concatenate([self._past, played])
        self._past = line[len(played) :]
        heard = np.convolve(line, truth.path[0, 0], "valid")
        heard += 10 ** (self.noise_db / 20) * self._noise.standard_normal(len(heard))
        return Block(played[:, None].astype(np.float32), heard[:, None].astype(np.float32))
