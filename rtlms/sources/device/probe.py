"""What is played: noise, a repeated sweep or a looped file, at an RMS of 1, and its fades."""

import itertools
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from rtlms.arrays import Floats
from rtlms.errors import RtlmsError, UsageError
from rtlms.sources.device.setup import PROBES
from rtlms.sources.ring import Ring

BLOCK = 8192
#: Pink noise is flat below this, so that it does not spend its level where nothing is heard.
PINK_CORNER_HZ = 30.0
#: The sweep rises from the first frequency to half the rate, and fades at both ends. The pause
#: after it lets a hall die away before the next sweep's harmonics come.
SWEEP_HZ, SWEEP_S, SWEEP_PAUSE_S, SWEEP_FADES_S = 20.0, 4.0, 1.5, (0.1, 0.002)
#: A file's peaks stay within this of the level: a quiet file with one bang is not turned up.
MAX_CREST = 10.0
#: Stretches with less than this share of the loudest one's power are pauses, and do not count.
PAUSE_SHARE = 1e-3
FADE_IN_S, FADE_OUT_S = 0.25, 0.05
#: No host asks for more frames in one callback.
MAX_CALLBACK_FRAMES = 1 << 16


class Probe:
    """One of the `PROBES`, or an audio file whose level is measured here."""

    def __init__(self, name: str) -> None:
        self._name = name
        #: A file's channels. Ours count as one, though they can fill any number.
        self.channels = 1
        if name not in PROBES:
            self.channels, self._gain = _measure(Path(name))

    def blocks(self, samplerate: int, channels: int) -> Iterator[Floats]:
        """Endless (frames, channels) blocks. Each channel of noise is independent of the rest."""
        if self._name == "sweep":
            yield from _sweeps(samplerate, channels)
        if self._name in PROBES:
            rng = np.random.default_rng()
            white = (rng.standard_normal((BLOCK, channels)) for _ in itertools.count())
            yield from white if self._name == "white" else _pink(white, samplerate)
            return
        from rtlms.sources.files.reader import read_blocks

        while True:
            for block in read_blocks(Path(self._name), samplerate):
                if self.channels != channels:
                    block = block.mean(axis=1, keepdims=True).repeat(channels, axis=1)
                yield self._gain * _finite(block)


def sweep(samplerate: int, seconds: float = SWEEP_S) -> Floats:
    """An exponential sweep (Farina, 2000): sin(2π f L (exp(t / L) - 1)), with an RMS of 1."""
    time_s = np.arange(round(seconds * samplerate)) / samplerate
    rise_s = seconds / np.log(samplerate / 2 / SWEEP_HZ)
    fade = np.minimum(time_s / SWEEP_FADES_S[0], time_s[::-1] / SWEEP_FADES_S[1]).clip(max=1)
    phase = 2 * np.pi * SWEEP_HZ * rise_s * np.expm1(time_s / rise_s)
    return np.asarray(np.sqrt(2) * np.sin(np.pi / 2 * fade) ** 2 * np.sin(phase))


def _sweeps(samplerate: int, channels: int) -> Iterator[Floats]:
    """The channels take turns, as the same sweep on two could not be told apart."""
    turn = np.pad(sweep(samplerate), (0, round(SWEEP_PAUSE_S * samplerate)))
    yield np.zeros((round(FADE_IN_S * samplerate), channels))
    for channel in itertools.cycle(np.eye(channels)):
        yield from (
            part[:, None] * channel for part in np.split(turn, range(BLOCK, len(turn), BLOCK))
        )


def _pink(white: Iterator[Floats], samplerate: int) -> Iterator[Floats]:
    hz = np.fft.rfftfreq(BLOCK, 1 / samplerate)
    taps = np.fft.fftshift(np.fft.irfft(np.maximum(hz, PINK_CORNER_HZ) ** -0.5))
    response = np.fft.rfft(taps / np.linalg.norm(taps), 2 * BLOCK)[:, None]
    for pair in itertools.pairwise(white):
        yield np.fft.irfft(np.fft.rfft(np.concatenate(pair), axis=0) * response, axis=0)[BLOCK:]


def _finite(block: Floats) -> Floats:
    return np.nan_to_num(block, posinf=0, neginf=0)


def _measure(path: Path) -> tuple[int, float]:
    """A file's channels, and the gain that gives its sounding stretches an RMS of 1."""
    from rtlms.sources.files.reader import AudioReader

    if not path.exists():
        raise UsageError(
            f"The probe '{path}' is neither one of ours nor a file.\n"
            f"Give {', '.join(PROBES)} or the name of an audio file."
        )
    with closing(AudioReader(path)) as reader:
        blocks = (_finite(block).astype(float) for block in reader.blocks(BLOCK))
        levels = [(np.mean(block**2), abs(block).max()) for block in blocks if len(block)]
    powers, peaks = np.reshape(levels, (-1, 2)).T
    if not powers.any():
        raise RtlmsError(f"The probe {path} is silent.\nGive a file with sound in it.")
    rms = np.sqrt(powers[powers >= PAUSE_SHARE * powers.max()].mean())
    return reader.channels, float(min(1 / rms, MAX_CREST / peaks.max()))


class Playback:
    """Frames that wait for the callback, and the gain that they leave with. It starts silent."""

    def __init__(self, samplerate: int, channels: int, capacity: int) -> None:
        self.ring = Ring(capacity, channels)
        self._samplerate = samplerate
        self._gain = 0.0
        self._aim = (0.0, 0.0)  # the gain, and the step towards it in each frame
        self._block = np.zeros((MAX_CALLBACK_FRAMES, channels), np.float32)
        self._counts = np.arange(1, MAX_CALLBACK_FRAMES + 1, dtype=np.float32)[:, None]
        self._ramp = np.zeros_like(self._counts)

    def fade_to(self, gain: float) -> None:
        frames = (FADE_IN_S if gain > self._gain else FADE_OUT_S) * self._samplerate
        self._aim = (gain, abs(gain - self._gain) / frames)

    def take(self, frames: int) -> Floats:
        """For the callback: the next frames, or silence, in a buffer that the next call reuses."""
        block = self._block[:frames]
        block[self.ring.read_into(block) :] = 0
        gain, (aim, step) = self._gain, self._aim
        if gain == aim or not step:
            self._gain = aim
            block *= aim
        else:
            step = step if aim > gain else -step
            low, high = sorted((gain, aim))
            ramp = np.multiply(self._counts[:frames], step, out=self._ramp[:frames])
            ramp += gain
            block *= ramp.clip(low, high, out=ramp)
            self._gain = min(max(gain + step * frames, low), high)
        return block.clip(-1, 1, out=block)
