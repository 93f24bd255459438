"""A subwoofer and a top in one room, recorded alone and together, with their true paths."""

from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from rtlms.sources.simulated.synthetic import convolve, room_response

SAMPLERATE, CROSSOVER_HZ, LATENCY_S = 16_000, 100, 0.03
#: The subwoofer stands further back. Its sound is half a period late at the crossover.
DISTANCES_M = {"sub": 3.4, "top": 1.5}


def true_path(name, delay_ms=0.0, sign=1):
    """From lag 0, through a Linkwitz-Riley crossover of the fourth order."""
    room = room_response(SAMPLERATE, 0.12, t60_s=0.12, distance_m=DISTANCES_M[name])[0]
    kind, gain = ("lowpass", 2.0) if name == "sub" else ("highpass", 1.0)
    half = signal.butter(2, CROSSOVER_HZ, kind, fs=SAMPLERATE, output="sos")
    lead = round((LATENCY_S + delay_ms / 1000) * SAMPLERATE)
    padded = np.pad(room, (lead, SAMPLERATE // 4 - lead - len(room)))
    return sign * gain * signal.sosfilt(np.vstack([half, half]), padded)


def spectrum(path, hz):
    return np.exp(-2j * np.pi * np.outer(hz, np.arange(len(path))) / SAMPLERATE) @ path


def record(folder, name, path, seconds=10, seed=0):
    """Pink noise and what a noisy microphone hears of it through `path`, as NAME.wav."""
    rng = np.random.default_rng(seed)
    white = np.fft.rfft(rng.standard_normal(seconds * SAMPLERATE))
    pink = np.fft.irfft(white / np.sqrt(np.arange(len(white)) + 20 * seconds))
    played = 0.1 * pink / pink.std()
    heard = convolve(played, path) + rng.normal(0, 1e-4, len(played))
    file = Path(folder, f"{name}.wav")
    soundfile.write(file, np.column_stack([played, heard]), SAMPLERATE, "FLOAT")
    return file
