"""How well the path explains each interval of the microphones, judged by weights that are older.

Fresher weights would flatter: a fast filter predicts part of the near-end sound too.
"""

import numpy as np

from rtlms.alignment.agreement import compare
from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.fft import forward
from rtlms.dsp.fft_sizes import even_size
from rtlms.dsp.jit import kernel
from rtlms.dsp.rows import clear, dot, total
from rtlms.tracking.interval import Score, Spectra


@kernel
def _window(signals: Floats, window: Floats, frames: Floats) -> None:
    """Window the end of each signal into a row of `frames`, which may be longer."""
    for row in range(len(signals)):
        samples, frame = signals[row, -len(window) :], frames[row]
        for n in range(len(window)):
            frame[n] = samples[n] * window[n]
        clear(frame[len(window) :])


@kernel
def _spectra(
    mic: Floats,
    echo: Floats,
    residual: Floats,
    reference: Floats,
    window: Floats,
    frames: Floats,
    out: Spectrum,
    played: Floats,
) -> None:
    row = 0
    for each in mic, echo, residual, reference:
        _window(each, window, frames[row:])
        row += len(each)
    forward(frames, out)
    references = out[len(out) - len(reference) :]
    clear(played)
    for ref in range(len(references)):
        for k in range(len(played)):
            x = np.complex128(references[ref, k])
            played[k] += (x.real**2 + x.imag**2) * (1 / len(references) ** 2)


@kernel(reorder=True)
def _powers(mic: Floats, echo: Floats, played: Floats, noise: Floats) -> tuple[float, ...]:
    """Those of a `Score`. `noise` becomes the information."""
    left, frames = 0.0, len(mic)
    for n in range(frames):
        left += np.float64(mic[n] - echo[n]) ** 2
    for k in range(len(noise)):
        noise[k] = played[k] / noise[k]
    heard, estimated = dot(mic, mic) / frames, dot(echo, echo) / frames
    return total(played) / len(played), heard, estimated, left / frames


class Scorer:
    """For intervals of `frames` frames, or one more. Signals are (channels, frames)."""

    def __init__(self, frames: int) -> None:
        #: Scaled so that the mean over the bins' squares is the signal's power.
        self.window = np.hanning(frames).astype(np.float32)
        self.window /= np.linalg.norm(self.window)
        self.size = even_size(frames)
        self.bins = self.size // 2 + 1

    def spectra(self, mic: Floats, echo: Floats, residual: Floats, reference: Floats) -> Spectra:
        """Of the signals' ends."""
        d, y, e, x = [np.ascontiguousarray(x, np.float32) for x in (mic, echo, residual, reference)]
        mics, played = len(mic), np.empty(self.bins)
        frames = np.empty((3 * mics + len(reference), self.size), np.float32)
        rows = np.empty((len(frames), self.bins), np.complex64)
        _spectra(d, y, e, x, self.window, frames, rows, played)
        rows.setflags(write=False)
        played.setflags(write=False)
        return Spectra(rows[:mics], rows[mics : 2 * mics], rows[2 * mics : 3 * mics], played)

    def score(self, mic: Floats, echo: Floats, spectra: Spectra) -> tuple[Score, ...]:
        scores = []
        for m in range(len(mic)):
            agreement, noise = compare(spectra.mic[m], spectra.echo[m])
            played, d, y, e = _powers(mic[m], echo[m], spectra.reference, noise)
            scores.append(Score(played, d, y, e, agreement, noise))
        return tuple(scores)
