"""Conversations whose parts are known, simple cancellers for them, and the truth of an audit."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.signal import lfilter, stft

from rtlms.arrays import Floats
from scenes.faults import Draw
from scenes.standard import rms

#: The echo sounds while its power over 20 ms is within this of its mean.
SOUNDING_DB, FRAME_S = -20, 0.02


def level(db: float) -> float:
    return 10 ** (db / 20)


def delayed(signal: Floats, frames: int) -> Floats:
    """Later by so many frames, or earlier if that is negative."""
    return np.pad(signal, abs(frames))[abs(frames) - frames :][: len(signal)]


@dataclass(frozen=True)
class Conversation:
    samplerate: int
    delay_s: float
    reference: Floats
    echo: Floats
    talk: Floats  # the near talker, as the microphone hears them
    noise: Floats
    #: Who has the word, `far`, `near` or `both`, from when and until when.
    turns: tuple[tuple[str, float, float], ...]

    @property
    def near(self) -> Floats:
        return self.talk + self.noise

    @property
    def mic(self) -> Floats:
        return self.echo + self.near

    def between(self, start_s: float, end_s: float) -> Floats:
        time_s = np.arange(len(self.echo)) / self.samplerate
        return (time_s >= start_s) & (time_s < end_s)

    def during(self, *kinds: str) -> Floats:
        spans = [self.between(start, end) for kind, start, end in self.turns if kind in kinds]
        return np.any([*spans, self.between(0, 0)], axis=0)

    def power(self, signal: Floats, seconds: float = FRAME_S) -> Floats:
        return uniform_filter1d(signal**2, round(seconds * self.samplerate)).clip(0)

    def echo_sounds(self, db: float = SOUNDING_DB) -> Floats:
        usual = np.mean(self.echo[self.during("far", "both")] ** 2)
        return self.power(self.echo) > usual * level(db) ** 2

    def erle_db(self, output: Floats, where: Floats | None = None) -> float:
        """For an output with no latency or gain: by default, where the echo sounds alone."""
        where = ~self.during("near", "both") & self.echo_sounds() if where is None else where
        return float(20 * np.log10(rms(self.mic[where]) / (rms(output[where]) + 1e-30)))

    def parts_in(self, output: Floats, where: Floats) -> tuple[float, float]:
        """What an output has lost of the talker and of the echo, in dB.

        In each tile of 64 ms and 125 Hz, it is fitted with the two by least squares.
        """
        size = round(0.032 * self.samplerate)
        spectra = stft(np.stack((self.talk, self.echo, output)) * where, nperseg=size)[2]
        bins, frames = (each // 4 for each in spectra.shape[1:])
        tiles = spectra[:, : 4 * bins, : 4 * frames].reshape(3, bins, 4, frames, 4)
        tiles = tiles.transpose(1, 3, 0, 2, 4).reshape(-1, 3, 16)
        parts, heard = tiles[:, :2], tiles[:, 2:]
        gram = parts.conj() @ parts.mT
        energy = gram.diagonal(axis1=1, axis2=2).real
        ridge = (1e-4 * energy.sum(axis=1) + 1e-30)[:, None, None] * np.eye(2)
        gains = np.linalg.solve(gram + ridge, parts.conj() @ heard.mT)[..., 0]
        kept = (np.abs(gains) ** 2 * energy).sum(axis=0)
        talker_db, echo_db = 10 * np.log10((energy.sum(axis=0) + 1e-60) / (kept + 1e-60))
        return float(talker_db), float(echo_db)

    def talker_loss_db(self, output: Floats) -> float:
        """In double talk, for an output with no latency or gain."""
        return self.parts_in(output, self.during("both") & self.echo_sounds(-30))[0]


def converse(
    seed: int,
    turns: str = "far far both near far both far",
    folder: Path | None = None,
    rates: tuple[int, ...] = (16_000,),
    turn_s: tuple[float, float] = (3.0, 5.0),
) -> Conversation:
    """Voices, the room, the delay and all levels are drawn. A folder gives recorded ones."""
    rng, spans, now_s = np.random.default_rng([seed, 14]), [], 0.3
    for kind in turns.split():
        if spans and (kind == "near") != (spans[-1][0] == "near"):
            now_s += rng.uniform(0.3, 1)
        spans.append((kind, now_s, now_s := now_s + rng.uniform(*turn_s)))
    k = Draw(rng, folder, rates, int(now_s) + 2)
    far, near = rng.permutation(["libri*", "arctic*", "ptdb*"])[:2]

    def speech(pattern: str, kinds: tuple[str, ...], ahead_s: float = 0.0) -> tuple[Floats, Floats]:
        time_s = k.time_s + ahead_s
        on = np.any([(time_s >= a) & (time_s < b) for kind, a, b in spans if kind in kinds], axis=0)
        on = on | (time_s < 0)
        faded = (2 * uniform_filter1d(on * 1.0, k.rate // 50) - 1).clip(0)
        return k.sound("speech", pattern) * faded, on

    delay_s, loudness = k.between(0.02, 0.2), 0.03 * level(k.between(-12, 3))
    reference, playing = speech(far, ("far", "both"), delay_s)
    echo = k.hear(reference, k.room(), delay_s)
    echo *= loudness / rms(echo[playing])
    talk, talking = speech(near, ("near", "both"))
    if talking.any():
        talk *= loudness * level(k.between(-10, 6)) / rms(talk[talking])
    hiss = lfilter([1], [1, -k.between(0, 0.95)], rng.normal(size=len(echo)))
    noise = hiss * (loudness * level(k.between(-55, -30)) / rms(hiss))
    return Conversation(k.rate, delay_s, reference, echo, talk, noise, tuple(spans))


def attenuated(call: Conversation, erle_db: float) -> Floats:
    """A canceller that leaves a steady share of the echo, and all else."""
    return call.near + level(-erle_db) * call.echo


def half_duplex(call: Conversation, depth_db: float, hangover_s: float = 0.4) -> Floats:
    """The microphone, turned down while the reference plays and for a while after."""
    playing = call.power(call.reference) > 1e-3 * np.mean(call.reference**2)
    frames = round((call.delay_s + hangover_s) * call.samplerate) // 2
    shut = maximum_filter1d(playing, 2 * frames + 1, origin=frames)
    return call.mic * np.where(shut, level(-depth_db), 1)


def automatic_gain(signal: Floats, samplerate: int, most_db: float = 20.0) -> Floats:
    """Towards one level: down at once, and up within a second."""
    span, fade = samplerate // 2, np.exp(-1 / (0.2 * samplerate))
    power = uniform_filter1d(signal**2, samplerate // 50).clip(0)
    held = maximum_filter1d(power, span + 1, origin=span // 2 - samplerate // 100)
    held = np.maximum(held, lfilter([1 - fade], [1, -fade], held))
    return signal * np.minimum(0.1 / np.sqrt(held + 1e-30), level(most_db))


def on_another_clock(signal: Floats, ppm: float) -> Floats:
    return np.pad(soxr.resample(signal, 1e6, 1e6 + ppm, "VHQ"), (0, len(signal)))[: len(signal)]


def plan_leaks(call: Conversation, seed: int) -> list[tuple[str, float, float, float]]:
    """In each turn with an echo but the first: its kind, a start and an end, and the leak's ERLE.

    A leak lasts 0.3 to 1.5 s, and the echo sounds at both its ends and for most of it.
    """
    rng, sounds, leaks = np.random.default_rng([seed, 15]), call.echo_sounds(-10), []
    for kind, first_s, last_s in call.turns[1:]:
        length_s, erle_db = np.exp(rng.uniform(np.log(0.3), np.log(1.5))), rng.uniform(0, 15)
        for start_s in rng.uniform(first_s + 0.7, last_s - 0.7 - length_s, 30 * (kind != "near")):
            inside = sounds[call.between(start_s, start_s + length_s)]
            if inside[0] and inside[-1] and inside.mean() > 0.6:
                leaks.append((kind, start_s, start_s + length_s, erle_db))
                break
    return leaks


def leaked(call: Conversation, leaks: list[tuple[str, float, float, float]]) -> Floats:
    """The echo that these leaks add to an output."""
    gains = sum(level(-erle_db) * call.between(start, end) for _, start, end, erle_db in leaks)
    return call.echo * gains
