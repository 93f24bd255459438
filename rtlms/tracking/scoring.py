"""How well the path explains each interval of the microphones, judged by weights that are older.

Fresher weights would flatter: a fast filter predicts part of the near-end sound too.
"""

import numpy as np
from scipy.fft import next_fast_len, rfft

from rtlms.alignment.agreement import compare
from rtlms.arrays import Floats
from rtlms.dsp.fir import convolve
from rtlms.tracking.interval import Score


def spectrum_size(frames: int) -> int:
    return 2 * int(next_fast_len(-(-frames // 2), real=True))


class Scorer:
    """For intervals of `frames` frames, or one more."""

    def __init__(self, frames: int, references: int, mics: int) -> None:
        self._window = np.hanning(frames).astype(np.float32)
        # Four rows or more are transformed together in the time of one.
        self._signals = np.zeros((max(2 * mics + references, 4), spectrum_size(frames)), np.float32)

    def score(self, reference: Floats, mic: Floats, weights: Floats) -> tuple[Score, ...]:
        """`reference` starts taps - 1 frames before `mic`; both are (channels, frames)."""
        echo, frames, mics, row = convolve(reference, weights), len(self._window), len(mic), 0
        for each in mic, echo, reference:
            into = self._signals[row : (row := row + len(each)), :frames]
            np.multiply(each[:, -frames:], self._window, out=into)
        spectra = rfft(self._signals)
        played = np.square(np.abs(spectra[2 * mics : row]), dtype=float).sum(axis=0)
        played /= len(reference) ** 2
        scores = []
        for m in range(mics):
            agreement, noise = compare(spectra[m], spectra[mics + m])
            d, y, e = (float(x @ x) / len(x) for x in (mic[m], echo[m], mic[m] - echo[m]))
            scores.append(Score(float(played.sum()), d, y, e, agreement, played / noise))
        return tuple(scores)
