"""Scenes whose echo is known, from recorded material in a folder or from generated material."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.signal import resample

from rtlms.arrays import Floats
from rtlms.sources.simulated import synthetic

DURATION_S = 20
PATH_S = 0.2
NOISE_DB = -35.0
#: The seconds over which each scene is scored.
SCORED = {
    "noise": (2, 20),
    "speech": (2, 20),
    "music": (2, 20),
    "double talk": (5, 15),
    "move": (11, 20),
    "line": (2, 20),
    "drift": (10, 20),
    "dropout": (11, 20),
}


@dataclass(frozen=True)
class Material:
    """What one set of scenes is made of."""

    samplerate: int
    delay_ms: float
    drift_ppm: float
    gain: float  # of the echo
    far: Floats
    near: Floats
    music: Floats
    room: Floats
    moved_room: Floats
    line: Floats
    seed: int = 0


@dataclass(frozen=True)
class Scene:
    name: str
    samplerate: int
    #: The lag of the path's largest tap, which only the peers are told.
    delay_ms: float
    reference: Floats
    echo: Floats
    #: All that the microphone hears besides the echo.
    near: Floats

    @property
    def mic(self) -> Floats:
        return self.echo + self.near

    @property
    def scored(self) -> slice:
        start_s, stop_s = SCORED[self.name]
        return slice(start_s * self.samplerate, stop_s * self.samplerate)


#: The sample rate, delay in ms, drift in ppm and echo gain of each set.
_CONDITIONS = (
    (16_000, 73, 50, 1.0),
    (16_000, 310, -120, 0.1),
    (8_000, 18, 200, 3.0),
    (48_000, 640, 30, 0.5),
)
#: Each recorded set's far and near voices, room, moved room (file and channel) and line.
_RECORDED = (
    ("libri*", "arctic*", ("office_1m", 0), ("office_2m", 0), "d5"),
    ("arctic*", "libri_3*", ("phone_handsfree_kitchen", 0), ("phone_handsfree_kitchen", 1), "d2"),
    ("libri_3*", "ptdb_f*", ("booth_0.5m", 1), ("office_1m", 1), "d8"),
    ("ptdb*", "libri_1*", ("stairway_2m", 0), ("office_2m", 1), "d4"),
)
SETS = len(_CONDITIONS)


def generated(number: int) -> Material:
    rate, seed = _CONDITIONS[number][0], 100 + number
    rooms = (
        synthetic.room_response(rate, PATH_S, t60_s=0.3 + 0.15 * number, distance_m=m, seed=seed)[0]
        for m in (1.0, 1.7)
    )
    return Material(
        *_CONDITIONS[number],
        synthetic.speech(rate, DURATION_S, seed=seed),
        synthetic.speech(rate, DURATION_S, seed=seed + 50),
        synthetic.music(rate, DURATION_S, seed=seed),
        *rooms,
        synthetic.line_response(rate, seed=seed),
        seed=seed,
    )


def recorded(number: int, folder: Path) -> Material:
    """The first set is the standard one. The others vary every part of it."""
    rate, (far, near, *rooms, line) = _CONDITIONS[number][0], _RECORDED[number]

    def read(pattern: str, channel: int = 0) -> Floats:
        files = (soundfile.read(file, always_2d=True) for file in sorted(folder.glob(pattern)))
        return np.concatenate([soxr.resample(data[:, channel], own, rate) for data, own in files])

    taps = np.loadtxt(folder / "g168" / f"{line}.txt").ravel()
    taps = soxr.resample(np.pad(taps, 16), 8000, rate)
    return Material(
        *_CONDITIONS[number],
        read(f"speech/{far}"),
        read(f"speech/{near}"),
        np.roll(read("music/*"), -number * 3 * rate),
        *(read(f"rirs/air_{name}.wav", mic)[: round(PATH_S * rate)] for name, mic in rooms),
        taps,
        seed=number,
    )


def rms(signal: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(signal, dtype=float))))


def drifted(signal: Floats, ppm: float) -> Floats:
    """The signal by a clock that makes its delay grow by `ppm`, exactly, through its spectrum."""
    size = 1_000_000 * -(-2 * len(signal) // 1_000_000)
    padded = np.pad(signal, (0, size - len(signal)))
    return resample(padded, size + round(ppm * size / 1e6))[: len(signal)]


def make(name: str, material: Material) -> Scene:
    rate, rng = material.samplerate, np.random.default_rng([material.seed, 1])
    frames, delay = DURATION_S * rate, round(material.delay_ms * rate / 1000)
    sound = material.music if name == "music" else material.far
    reference = rng.standard_normal(frames) if name == "noise" else np.resize(sound, frames)
    reference = reference * (0.05 / rms(reference))
    path = material.line if name == "line" else material.room

    def heard(response: Floats) -> Floats:
        played = np.pad(reference, (0, rate))  # a faster clock hears past the end
        return synthetic.convolve(played, np.pad(response, (delay, 0))).astype(float)

    echo = heard(path)
    if name == "move":
        echo[frames // 2 :] = heard(material.moved_room)[frames // 2 :]
    elif name == "drift":
        echo = drifted(echo, material.drift_ppm)
    echo = echo[:frames] * (material.gain * 0.03 / rms(echo[:frames]))
    near = rms(echo) * 10 ** (NOISE_DB / 20) * rng.standard_normal(frames)
    if name == "double talk":
        talk = np.resize(material.near, 10 * rate)
        near[5 * rate : 15 * rate] += talk * (rms(echo) / rms(talk))
    elif name == "dropout":
        lost = np.arange(256 * rate // 16_000) + frames // 2
        echo, near = np.delete(echo, lost), np.delete(near, lost)
    delay_ms = (delay + np.abs(path).argmax()) * 1000 / rate
    return Scene(name, rate, delay_ms, reference[: len(echo)], echo, near)
