"""How well the path explains each interval of the microphones, judged by weights that are older.

Fresher weights would flatter: a fast filter predicts part of the near-end sound too.
"""

import numpy as np
from scipy.fft import next_fast_len, rfft

from rtlms.alignment.agreement import compare
from rtlms.arrays import Floats, Spectrum
from rtlms.tracking.interval import Score, Spectra


class Scorer:
    """For intervals of `frames` frames, or one more. Signals are (channels, frames)."""

    def __init__(self, frames: int) -> None:
        self._window = np.hanning(frames).astype(np.float32)
        self._window /= np.linalg.norm(self._window)
        self._size = 2 * int(next_fast_len(-(-frames // 2), real=True))
        self.bins = self._size // 2 + 1

    def transform(self, signals: Floats) -> Spectrum:
        """Scaled so that the mean over the bins' squares is the signal's power."""
        spectra: Spectrum = rfft(signals[..., -len(self._window) :] * self._window, self._size)
        return spectra

    def spectra(self, mic: Floats, echo: Floats, residual: Floats, reference: Floats) -> Spectra:
        rows, mics = self.transform(np.concatenate((mic, echo, residual, reference))), len(mic)
        played = np.square(np.abs(rows[3 * mics :]), dtype=float).mean(axis=0) / len(reference)
        return Spectra(rows[:mics], rows[mics : 2 * mics], rows[2 * mics : 3 * mics], played)

    def score(self, mic: Floats, echo: Floats, spectra: Spectra) -> tuple[Score, ...]:
        scores, played = [], float(spectra.reference.mean())
        for m in range(len(mic)):
            agreement, noise = compare(spectra.mic[m], spectra.echo[m])
            d, y, e = (float(x @ x) / len(x) for x in (mic[m], echo[m], mic[m] - echo[m]))
            scores.append(Score(played, d, y, e, agreement, spectra.reference / noise))
        return tuple(scores)
