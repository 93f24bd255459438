"""Bulk delay between the references and each microphone, by GCC-PHAT."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from rtlms.alignment.phase_transform import phase_transform
from rtlms.arrays import Floats

#: Frequencies count less from here up, where a telephone's echo has ended and only noise is left.
VOICE_HZ = 5000.0
#: The peak must stand this far above every lag that is not near it. A tone's peaks are all alike.
MIN_PEAK_RATIO = 1.7
#: Near it lie the arrivals before it, and the reflections after it.
BEFORE_S, AFTER_S = 0.05, 0.15
#: It must stand this far above their median too: early in a stream there are no other lags.
MIN_NEAR_RATIO = 9.0
#: A peak that stands this many times above the median lag may have company: a second loudspeaker,
#: or the beat of a piece of music. It need then only be clearly the highest.
TOWERING = 25.0
MIN_TOWER_RATIO = 1.25
#: The peak must gather from this many pieces of time or more, not from one chance pair of clicks.
PIECE_S = 0.02
MIN_PIECES = 6.0
#: An earlier lag is an arrival if it reaches this share of the peak, and stands clear of chance.
ARRIVAL_SHARE = 0.25


@dataclass(frozen=True)
class Delay:
    """Lags in samples, positive when the microphone is later."""

    peak: int
    first_arrival: int


def find_delays(reference: Floats, mic: Floats, lowest: int, samplerate: int) -> list[Delay | None]:
    """The delay of each microphone, or None where there is no reliable one.

    Both are (channels, frames). The reference is longer by the span of lags to search: it ends
    `lowest` frames before the microphone does.
    """
    reference, frames = phase_transform(reference, samplerate), mic.shape[1]
    span = reference.shape[1] - frames
    size = next_fast_len(reference.shape[1], real=True)
    spectra = rfft(reference, size)
    spectra /= (
        1 + np.linspace(0, samplerate / 2 / VOICE_HZ, spectra.shape[1], dtype=np.float32) ** 2
    )
    delays: list[Delay | None] = []
    for channel in mic:
        heard = phase_transform(channel[None], samplerate)[0]
        heights = np.abs(irfft(spectra * rfft(heard, size).conj(), size)[:, span::-1])
        loudest, peak = divmod(int(heights.argmax()), span + 1)
        first = _first_arrival(heights.max(axis=0), peak, samplerate)
        products = reference[loudest, span - peak :][:frames] * heard
        if first is not None and _pieces(products, samplerate) >= MIN_PIECES:
            delays.append(Delay(lowest + peak, lowest + first))
        else:
            delays.append(None)
    return delays


def _first_arrival(heights: Floats, peak: int, samplerate: int) -> int | None:
    """None unless the peak stands out."""
    start, stop = max(peak - round(BEFORE_S * samplerate), 0), peak + round(AFTER_S * samplerate)
    other = max(heights[:start].max(initial=0), heights[stop:].max(initial=0))
    near = np.median(heights[start:stop:4])
    towers = heights[peak] > TOWERING * max(near, np.median(heights[::16]))
    least = max((MIN_TOWER_RATIO if towers else MIN_PEAK_RATIO) * other, MIN_NEAR_RATIO * near)
    if heights[peak] <= least:
        return None
    chance = min(MIN_PEAK_RATIO * other, heights[peak])
    return start + int(np.argmax(heights[start:] >= max(ARRIVAL_SHARE * heights[peak], chance)))


def _pieces(products: Floats, samplerate: int) -> float:
    """How many equal pieces of time would add up as these products do."""
    sums = np.add.reduceat(products, np.arange(0, len(products), round(PIECE_S * samplerate)))
    return float(sums.sum() ** 2 / (sums @ sums + 1e-30))
