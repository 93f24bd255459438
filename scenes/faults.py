"""Seeded calls with none, one or two known faults, each strong enough to matter to a user.

A call passes these stages in turn, and each fault changes one of them:

    reference -> loudspeaker -> path -> timing -> near end -> microphone
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.signal import fftconvolve, lfilter

from rtlms.arrays import Floats
from rtlms.sources.simulated import synthetic
from scenes.standard import rms

#: Each fault, in the order of the stages, and the finding that names it.
FAULTS = {
    "distortion": "nonlinear",
    "muted loudspeaker": "echo_stopped",
    "long tail": "tail_too_short",
    "second echo": "second_echo",
    "move": "path_moved",
    "changing path": "path_moved",
    "jump": "dropout",
    "drift": "drift",
    "talker": "double_talk",
    "noise": "noise_limited",
    "automatic gain": "gain_changes",
    "gate": "gain_changes",
    "clipping": "mic_clipping",
    "lost packets": "packet_loss",
    "muted microphone": "mic_silent",
    "late reference": "reference_late",
    "swap": "swapped",
    "headphones": "no_echo",
    "loop": "no_reliable_delay",
}
#: These leave nothing else to be said, and come alone or with a talker or noise.
_OVERRIDING = {"swap", "headphones", "loop"}
#: Pairs that are one finding, or of which one leaves nothing of the other to be heard.
_EXCLUSIVE = (
    {"move", "changing path"},
    {"automatic gain", "gate"},
    {"muted loudspeaker", "muted microphone"},
    {"muted loudspeaker", "gate"},
    {"noise", "gate"},
)


@dataclass(frozen=True)
class Call:
    samplerate: int
    reference: Floats
    mic: Floats
    faults: tuple[str, ...]
    path: Floats  # from lag 0, before any change
    talk: Floats  # the near talker, as the microphone would hear them alone

    @property
    def codes(self) -> set[str]:
        hidden = {"swap", "headphones"} & set(self.faults)
        return {FAULTS[each] for each in hidden or self.faults}


@cache
def _read(file: Path, rate: int, channel: int = 0) -> Floats:
    data, own = soundfile.read(file, always_2d=True)
    return soxr.resample(data[:, channel], own, rate)


def _level(db: float) -> float:
    return 10 ** (db / 20)


class Draw:
    """One call's parts. With a folder, voices, music and rooms are recorded ones."""

    def __init__(
        self,
        rng: np.random.Generator,
        folder: Path | None,
        rates: tuple[int, ...] = (8000, 16_000),
        seconds: int | None = None,
    ) -> None:
        self.rng, self.between, self.folder = rng, rng.uniform, folder
        self.rate = int(rng.choice(rates))
        self.rooms: list[int] = []  # the recorded ones that are still unused
        self.seconds = seconds or int(rng.integers(15, 23))
        self.time_s = np.arange(self.seconds * self.rate) / self.rate

    def seed(self) -> int:
        return int(self.rng.integers(1 << 30))

    def sound(self, kind: str, pattern: str) -> Floats:
        if kind == "noise":
            sound = lfilter(
                [1], [1, -self.between(0, 0.95)], self.rng.normal(size=len(self.time_s))
            )
        elif self.folder:
            files = sorted(self.folder.glob("music/*" if kind == "music" else f"speech/{pattern}"))
            clips = [_read(files[n], self.rate) for n in self.rng.permutation(len(files))]
            joined = np.concatenate([clip / rms(clip) for clip in clips])
            sound = np.resize(np.roll(joined, self.seed()), len(self.time_s))
        else:
            sound = getattr(synthetic, kind)(self.rate, self.seconds, seed=self.seed())
        return sound * (0.05 / rms(sound))

    def room(self, length_s: float = 0.2) -> Floats:
        """Of unit energy, with its largest tap 1 ms in."""
        if self.folder and length_s < 1:
            files = sorted(self.folder.glob("rirs/air_[bops]*.wav"))
            self.rooms = self.rooms or self.rng.permutation(len(files)).tolist()
            path = _read(files[self.rooms.pop()], self.rate, self.seed() % 2)
        else:
            far = length_s >= 1
            path = synthetic.room_response(
                self.rate,
                length_s + 0.02,
                t60_s=self.between(1.1, 2) if far else self.between(0.2, 0.6),
                distance_m=self.between(2, 3) if far else self.between(0.5, 2.5),
                seed=self.seed(),
            )[0]
        path = np.pad(path, (self.rate // 1000, 0))[np.abs(path).argmax() :]
        path = path[: round(length_s * self.rate)].astype(float)
        return path / np.linalg.norm(path)

    def hear(self, played: Floats, path: Floats, delay_s: float) -> Floats:
        return fftconvolve(played, np.pad(path, (round(delay_s * self.rate), 0)))[: len(played)]

    def wander(self, period_s: float) -> Floats:
        """A smooth random curve with a standard deviation of about 1."""
        periods = period_s * self.between(0.6, 1.6, (4, 1))
        return np.sin(2 * np.pi * self.time_s / periods + self.between(0, 7, (4, 1))).sum(0) * 0.7

    def envelope(self, signal: Floats, time_s: float) -> Floats:
        fade = np.exp(-1 / (time_s * self.rate))
        return np.sqrt(lfilter([1 - fade], [1, -fade], signal**2)) / rms(signal)

    def distort(self, x: Floats) -> Floats:
        """Soft, hard or even, driven until the distortion is 10 to 20 dB below the signal."""
        curve = (np.tanh, lambda u: np.clip(u, -1, 1), lambda u: u + 0.3 * u * np.tanh(u))
        bend, wanted = curve[self.seed() % 3], _level(self.between(-20, -10))
        for drive in np.geomspace(0.1, 5, 40):
            bent = bend(drive * x / rms(x))
            bent -= bent.mean()
            linear = x * (bent @ x) / (x @ x)
            if rms(bent - linear) > wanted * rms(linear):
                break
        return bent * (rms(x) / rms(bent))


def choose_faults(rng: np.random.Generator) -> tuple[str, ...]:
    count = rng.choice(3, p=(0.15, 0.45, 0.4))
    while True:
        chosen = set(rng.choice(list(FAULTS), count, replace=False).tolist())
        lone = not chosen & _OVERRIDING or len(chosen - {"talker", "noise"}) == 1
        if lone and chosen not in _EXCLUSIVE:
            return tuple(name for name in FAULTS if name in chosen)


def draw(
    seed: int,
    faults: tuple[str, ...] | None = None,
    sound: str | None = None,
    folder: Path | None = None,
) -> Call:
    """What is not given is drawn. `sound` is speech, music or noise."""
    rng = np.random.default_rng([seed, 12])
    drawn, k = choose_faults(rng), Draw(rng, folder)
    faults = drawn if faults is None else faults
    kind = str(rng.choice(["speech", "music", "noise"], p=(0.7, 0.15, 0.15)))
    # A gate never closes on a steady sound.
    reference = k.sound(sound or ("speech" if "gate" in faults else kind), "libri*")
    if "loop" in faults:
        reference = np.resize(
            k.sound("music", "")[: round(k.between(0.4, 1.5) * k.rate)], len(reference)
        )
    end_s = k.seconds - k.between(2.5, 5)
    echo, path = _echo(k, reference, faults, end_s)
    noise, talk = _near_end(k, faults, end_s)
    gain = 0.03 * _level(k.between(-20, 6))
    mic = _microphone(k, echo * ("headphones" not in faults) + noise + talk, faults, end_s) * gain
    if "late reference" in faults:
        late = np.flatnonzero(path)[0] + round(k.between(0.02, 0.3) * k.rate)
        reference = np.pad(reference, (late, 0))[: len(mic)]
    if "loop" in faults:  # the recording starts while it plays
        reference, mic, talk = (each[2 * k.rate :] for each in (reference, mic, talk))
    if "swap" in faults:
        reference, mic = mic, reference
    return Call(k.rate, reference, mic, faults, path * gain, talk * gain)


def _echo(k: Draw, reference: Floats, faults: tuple[str, ...], end_s: float) -> tuple[Floats, ...]:
    """The echo and its path, scaled so that the echo's power is 1."""
    played = k.distort(reference) if "distortion" in faults else reference
    delay_s, room = k.between(0.02, 0.4), k.room(1.5 if "long tail" in faults else 0.2)
    scale = 1 / rms(k.hear(played, room, delay_s))
    if "muted loudspeaker" in faults:
        played = played * (k.time_s < end_s)
    path = np.pad(room, (round(delay_s * k.rate), 0))
    echo = k.hear(played, room, delay_s)
    if "move" in faults:
        moved = k.hear(played, k.room(len(room) / k.rate), delay_s + k.between(0, 0.004))
        echo = np.where(k.time_s < k.between(5, 8), echo, moved)
    if "changing path" in faults:
        for _ in range(2):
            echo += 0.2 * k.wander(k.between(3, 8)) * k.hear(played, k.room(), delay_s)
    if "second echo" in faults:
        other = k.room() * _level(k.between(-14, -3))
        other = np.pad(other, (round((delay_s + k.between(0.12, 1.2)) * k.rate), 0))
        echo += k.hear(played, other, 0)
        path = np.pad(path, (0, len(other))) + np.pad(other, (0, len(path)))
    if "jump" in faults:
        frames = round(k.between(0.002, 0.2) * k.rate) * (-1 if k.seed() % 2 else 1)
        frames = max(frames, -round(delay_s * k.rate / 2))
        frames = -abs(frames) if "late reference" in faults else frames
        shifted = np.pad(echo, abs(frames))[abs(frames) - frames :][: len(echo)]
        echo = np.where(k.time_s < k.between(8.5, 9.5), echo, shifted)
    if "drift" in faults:
        ppm = np.exp(k.between(np.log(20), np.log(1000))) * (-1 if k.seed() % 2 else 1)
        echo = np.resize(soxr.resample(echo, 1e6, 1e6 + ppm, "VHQ"), len(echo))
    return echo * scale, path * scale


def _near_end(k: Draw, faults: tuple[str, ...], end_s: float) -> tuple[Floats, Floats]:
    hiss = lfilter([1], [1, -k.between(0, 0.95)], k.rng.normal(size=len(k.time_s)))
    noise_db = k.between(-20, -6) if "noise" in faults else k.between(-55, -36)
    talk, talking = np.zeros(len(hiss)), np.zeros(len(hiss), bool)
    if "talker" in faults:
        for start_s in k.between(3, 5), k.between(7, end_s - 2):
            talking |= (k.time_s > start_s) & (k.time_s < start_s + k.between(1, 2.5))
        talk = k.sound("speech", "arctic*") * talking
        talk *= _level(k.between(-10, 6)) / rms(talk[talking])
    return hiss * (_level(noise_db) / rms(hiss)), talk


def _microphone(k: Draw, mic: Floats, faults: tuple[str, ...], end_s: float) -> Floats:
    if "automatic gain" in faults:
        steady = k.envelope(mic, k.between(0.3, 1)) + 0.3
        mic = mic * _level(k.between(2, 4) * k.wander(k.between(1.5, 5))) / steady**0.5
    if "gate" in faults:
        shut = k.envelope(mic, 0.02) < k.between(0.5, 0.9)
        mic = mic * lfilter([0.02], [1, -0.98], np.where(shut, _level(k.between(-50, -15)), 1))
    if "clipping" in faults:
        limit = np.quantile(np.abs(mic), 1 - k.between(0.002, 0.02))
        mic = np.clip(mic, -limit, limit)
    if "lost packets" in faults:
        size = k.rate // int(k.rng.choice([100, 50, 25]))
        mic = mic * np.repeat(k.rng.random(len(mic) // size) > k.between(0.02, 0.2), size)
    return mic * (k.time_s < end_s) if "muted microphone" in faults else mic
