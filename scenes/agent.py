"""A voice agent's calls: playback in turns and bursts, and people who interrupt."""

from dataclasses import dataclass

import numpy as np

from rtlms.canceller import EchoCanceller

HOPS_A_SECOND = 100


@dataclass
class Outcome:
    """The canceller's output without its latency, and `near_end_active` after each 10 ms."""

    clean: np.ndarray
    active: np.ndarray
    canceller: EchoCanceller

    @property
    def alarms(self):
        """The hops in which `near_end_active` rose."""
        return np.flatnonzero(np.diff(self.active.astype(int), prepend=0) > 0)


def cancel(playback, mic, rate, playback_rate=None, **options):
    """Run a canceller on 10 ms frames.

    `playback` is a signal that is played in step with the microphone, or {second: samples} to hand
    over in bursts. In place of samples, None is a call of `stop_playback`.
    """
    canceller, hop = EchoCanceller(rate, playback_rate, **options), rate // HOPS_A_SECOND
    heard = np.pad(mic, (0, canceller.latency_frames))
    starts = range(0, len(heard), hop)
    if isinstance(playback, dict):
        bursts = {round(second * HOPS_A_SECOND): each for second, each in playback.items()}
    else:
        edges = np.round(np.array(starts[1:]) * canceller.playback_samplerate / rate).astype(int)
        bursts = dict(enumerate(np.split(playback, edges)))
    pieces, active = [], []
    for number, at in enumerate(starts):
        if (burst := bursts.get(number, heard[:0])) is None:
            canceller.stop_playback()
        elif len(burst):
            canceller.play(burst)
        pieces.append(canceller.process(heard[at : at + hop]))
        active.append(canceller.near_end_active)
    clean = np.concatenate(pieces)[canceller.latency_frames :]
    return Outcome(clean, np.array(active[: len(mic) // hop]), canceller)


def placed(sounds, seconds, rate):
    """A signal that has each of {second: samples} from that moment on."""
    signal = np.zeros(round(seconds * rate))
    for second, samples in sounds.items():
        room = signal[round(second * rate) :]
        room[: len(samples)] += samples[: len(room)]
    return signal


def active_rms(signal, rate):
    """Over the 10 ms that lie within 20 dB of its loud ones."""
    hop = rate // HOPS_A_SECOND
    power = np.square(signal[: len(signal) // hop * hop], dtype=float).reshape(-1, hop).mean(axis=1)
    return float(np.sqrt(power[power >= 0.01 * np.quantile(power, 0.95)].mean()))


def utterances(voice, rate, seconds=1.0):
    """Every stretch of `voice` that begins a word after a pause and goes on, at a level of 1."""
    hop, count = rate // HOPS_A_SECOND, round(seconds * HOPS_A_SECOND)
    power = np.square(voice[: len(voice) // hop * hop]).reshape(-1, hop).mean(axis=1)
    talks, found = power > 0.03 * power.mean(), []
    for at in range(10, len(power) - count):
        begins = talks[at] and not talks[at - 8 : at].any()
        if begins and talks[at : at + 15].mean() > 0.7 and talks[at : at + count].mean() > 0.5:
            words = voice[at * hop : (at + count) * hop]
            words = words * np.minimum(np.arange(len(words))[::-1] / (2 * hop), 1)
            found.append(words / active_rms(words, rate))
    return found
