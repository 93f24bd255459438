"""How well the path explains each 100 ms of the microphones, judged by weights that are older.

Fresher weights would flatter: a fast filter predicts part of the near-end sound too.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from scipy.fft import next_fast_len, rfft

from rtlms.alignment.agreement import Agreement, compare
from rtlms.arrays import Floats
from rtlms.dsp.fir import convolve
from rtlms.snapshot import SILENCE_DB

#: The reported ERLE covers the later half of the active intervals, and at most this many.
ERLE_INTERVALS = 50
#: A least-squares fit would have this share of the error that an adaptive filter has.
EFFICIENCY = 0.5
#: What an interval taught fades by this factor in each later one that the reference is active in.
INFORMATION_FADE = 0.998


def decibels(power: float) -> float:
    return max(10 * math.log10(power), SILENCE_DB) if power > 0 else SILENCE_DB


def ratio_db(mic: float, residual: float) -> float | None:
    """ERLE from two powers. A silent microphone has none."""
    return 10 * math.log10(mic / max(residual, 1e-15 * mic)) if mic > 0 else None


class Score(NamedTuple):
    """One microphone over one interval. Powers are without DC. The first has its own scale."""

    reference: float
    mic: float
    echo: float  # of the estimate
    residual: float
    agreement: Agreement


class Scorer:
    """Scores the intervals in which the reference is active, and keeps what they add up to."""

    def __init__(self, samplerate: int, references: int, mics: int) -> None:
        self._frames = samplerate // 10
        size = 2 * next_fast_len(-(-self._frames // 2), real=True)
        self._window = np.hanning(self._frames).astype(np.float32)
        # Four rows or more are transformed together in the time of one.
        self._signals = np.zeros((max(2 * mics + references, 4), size), np.float32)
        self._information = np.zeros((mics, size // 2 + 1))
        self._powers: list[deque[tuple[float, float]]] = [
            deque(maxlen=2 * ERLE_INTERVALS) for _ in range(mics)
        ]

    def forget(self) -> None:
        """The path is another one now."""
        self._information[:] = 0
        for powers in self._powers:
            powers.clear()

    def score(self, reference: Floats, mic: Floats, weights: Floats) -> list[Score]:
        """`reference` starts taps - 1 frames before `mic`; both are (channels, frames)."""
        echo, frames, mics, row = convolve(reference, weights), self._frames, len(mic), 0
        for each in mic, echo, reference:
            into = self._signals[row : (row := row + len(each)), :frames]
            np.multiply(each[:, -frames:], self._window, out=into)
        spectra = rfft(self._signals)
        played = (
            np.square(np.abs(spectra[2 * mics : row]), dtype=float).sum(axis=0)
            / len(reference) ** 2
        )
        self._information *= INFORMATION_FADE
        scores, sent = [], float(played.sum())
        for m in range(mics):
            agreement, noise = compare(spectra[m], spectra[mics + m])
            self._information[m] += played / noise
            heard, expected, left = (
                float(each @ each) / len(each) for each in (mic[m], echo[m], mic[m] - echo[m])
            )
            scores.append(Score(sent, heard, expected, left, agreement))
            if expected:
                self._powers[m].append((heard, left))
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
