"""How well the path explains each 100 ms of the microphones, judged by weights that are older.

Fresher weights would flatter: a fast filter predicts part of the near-end sound too.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.fft import rfft

from rtlms.arrays import Floats
from rtlms.core.canceller import convolve
from rtlms.filters.jit import kernel
from rtlms.snapshot import SILENCE_DB

#: The reported ERLE covers the later half of the active intervals, and at most this many.
ERLE_INTERVALS = 50
#: A least-squares fit would have this share of the error that an adaptive filter has.
EFFICIENCY = 0.5
#: What an interval taught fades by this factor in each later one that the reference is active in.
INFORMATION_FADE = 0.998


def decibels(power: float) -> float:
    return max(10 * math.log10(power), SILENCE_DB) if power > 0 else SILENCE_DB


@dataclass(frozen=True)
class Score:
    """One microphone over one interval. Powers are mean squares, without DC."""

    mic: float
    echo: float  # of the estimate
    residual: float
    #: How well the phases of estimate and microphone agree where both are about as loud: 1 for the
    #: right path, even under a talker, and 0 for an unrelated one.
    fit: float
    #: By how many standard errors the estimate is in the microphone at all.
    presence: float
    #: How many samples after the estimate the echo came, and one over the variance of that.
    lateness: float
    precision: float


@kernel(reorder=True)
def _compare(played: Floats, mic: Floats, echo: Floats, information: Floats, out: Floats) -> None:
    """Spectra are (bins, 2). Add to each bin's information; put the sums for a Score in `out`."""
    bins = len(played)
    agreed = possible = chance = gradient = curvature = 0.0
    for k in range(bins):
        out[k] = float(mic[k, 0] - echo[k, 0]) ** 2 + float(mic[k, 1] - echo[k, 1]) ** 2
    for k in range(2, bins - 2):
        noise = (out[k - 2] + out[k - 1] + out[k] + out[k + 1] + out[k + 2]) / 5 + 1e-60
        dr, di, yr, yi = float(mic[k, 0]), float(mic[k, 1]), float(echo[k, 0]), float(echo[k, 1])
        heard, expected = dr * dr + di * di, yr * yr + yi * yi
        scale = 1 / (heard + expected + 1e-60)
        real, size = (dr * yr + di * yi) * scale, math.sqrt(heard * expected) * scale
        agreed, possible = agreed + real * size, possible + size * size
        chance += (real * size) ** 2
        turn = np.pi * k / (bins - 1)
        gradient += turn * (dr * yi - di * yr) / noise
        curvature += turn * turn * min(heard, expected) / noise
        information[k] = INFORMATION_FADE * information[k] + played[k] / noise
    out[0], out[1] = agreed / (possible + 1e-60), agreed / math.sqrt(2 * chance + 1e-60)
    out[2], out[3] = gradient / (curvature + 1e-60), curvature


class Scorer:
    """Scores the intervals in which the reference is active, and keeps what they add up to."""

    def __init__(self, samplerate: int, mics: int) -> None:
        self._frames = samplerate // 20 * 2
        self._window = np.hanning(self._frames).astype(np.float32)
        self._information = np.zeros((mics, self._frames // 2 + 1))
        self._scratch = np.zeros(self._frames // 2 + 1)
        self._powers: list[deque[tuple[float, float]]] = [
            deque(maxlen=2 * ERLE_INTERVALS) for _ in range(mics)
        ]

    def forget(self) -> None:
        """The path is another one now."""
        self._information[:] = 0

    def score(self, reference: Floats, mic: Floats, weights: Floats) -> list[Score]:
        """`reference` starts taps - 1 frames before `mic`; both are (channels, frames)."""
        echo, frames, mics = convolve(reference, weights), self._frames, len(mic)
        signals = np.zeros((2 * mics + len(reference), frames), np.float32)
        used = min(frames, mic.shape[1])
        signals[:mics, :used], signals[mics : 2 * mics, :used] = mic[:, -used:], echo[:, -used:]
        signals[2 * mics :, :used] = reference[:, -used:]
        spectra = rfft(signals * self._window)
        parts = spectra.view(np.float32).reshape(len(spectra), -1, 2)
        played = np.square(np.abs(spectra[2 * mics :])).sum(axis=0) / len(reference) ** 2
        scores = []
        for m, (heard, expected) in enumerate(zip(mic, echo, strict=True)):
            _compare(played, parts[m], parts[mics + m], self._information[m], self._scratch)
            left = heard - expected
            powers = [float(each @ each) / len(each) for each in (heard, expected, left)]
            scores.append(Score(*powers, *self._scratch[:4].tolist()))
            if powers[1]:
                self._powers[m].append((powers[0], powers[2]))
        return scores

    def erle_db(self, mic: int) -> float | None:
        powers = list(self._powers[mic])
        later = powers[len(powers) // 2 :]
        return ratio_db(sum(each[0] for each in later), sum(each[1] for each in later))

    def response_error(self, taps: int) -> Floats:
        """What the signal and the noise so far leave of each frequency's squared error."""
        information = self._information.copy()
        information[:, :2], information[:, -2:] = information[:, 2:3], information[:, -3:-2]
        with np.errstate(divide="ignore", over="ignore"):
            error: Floats = taps / (EFFICIENCY * self._frames * information)
        return error


def ratio_db(mic: float, residual: float) -> float | None:
    """ERLE from two powers. A silent microphone has none."""
    return 10 * math.log10(mic / max(residual, 1e-15 * mic)) if mic > 0 else None
