"""Bulk delay between the references and each microphone, by GCC-PHAT."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from rtlms.alignment.phase_transform import phase_transform
from rtlms.arrays import Floats

#: Frequencies count less from a corner up, where an echo has ended and only noise is left: first a
#: telephone's, then a subwoofer's. A band needs so many periods of its corner.
CORNERS_HZ, LEAST_PERIODS = (5000.0, 120.0), 120
#: Near a peak lie the arrivals before it, and the reflections after it.
BEFORE_S, AFTER_S = 0.05, 0.15
#: It must stand so far above their median, in each band: early in a stream there are no other lags.
CONTRASTS = 9.0, 6.0
#: It must stand this far above every other lag, as a tone's peaks are all alike. One other may come
#: close, as a second echo does, if all the rest are that far below.
PEAK_RATIO, PAIR_RATIO = 1.7, 2.2
#: A peak that stands this many times above the median lag need only be clearly the highest or,
#: with so much sound, the highest at all: a loop never has a clear one.
TOWERING, TOWER_RATIO, PATIENCE_S = 25.0, 1.25, 3.5
#: The peak must gather from this many pieces of time or more, not from one chance pair of clicks.
PIECE_S, MIN_PIECES = 0.02, 6.0
#: One that falls short of all that is still a hint with this contrast and this ratio.
HINT_CONTRAST, HINT_RATIO = 5.8, 1.25
#: An earlier lag is an arrival if it reaches this share of the peak, and stands clear of chance.
ARRIVAL_SHARE = 0.25


@dataclass(frozen=True)
class Delay:
    """Lags in samples, positive when the microphone is later."""

    peak: int
    first_arrival: int
    sure: bool  # or only a hint


def find_delays(
    reference: Floats, mic: Floats, lowest: int, samplerate: int, known: Sequence[range] = ()
) -> list[Delay | None]:
    """The delay of each microphone, or None where there is no sign of one.

    Both are (channels, frames). The reference is longer by the span of lags to search: it ends
    `lowest` frames before the microphone does. To find a further echo, give a residual and the lags
    of the `known` ones: a towering peak then competes only with those.
    """
    reference, frames = phase_transform(reference, samplerate), mic.shape[1]
    span = reference.shape[1] - frames
    size = next_fast_len(reference.shape[1], real=True)
    spectra = rfft(reference, size)
    hz = np.linspace(0, samplerate / 2, spectra.shape[1], dtype=np.float32)
    taken = [slice(max(each.start - lowest, 0), max(each.stop - lowest, 0)) for each in known]
    tower_ratio = 1.0 if frames > PATIENCE_S * samplerate and not known else TOWER_RATIO

    def find(heard: Floats) -> Delay | None:
        hint, conjugate = None, rfft(heard, size).conj()
        for corner_hz, contrast in zip(CORNERS_HZ, CONTRASTS, strict=True):
            if frames * corner_hz < LEAST_PERIODS * samplerate:
                break
            weighted = spectra / (1 + (hz / corner_hz) ** 2)
            heights = np.abs(irfft(weighted * conjugate, size)[:, span::-1])
            found = _judge(heights.max(axis=0), samplerate, contrast, tower_ratio, taken)
            if found:
                played = irfft(weighted[heights[:, found.peak].argmax()], size)[span - found.peak :]
                sure = found.sure and _pieces(played[:frames] * heard, samplerate) >= MIN_PIECES
                found = Delay(lowest + found.peak, lowest + found.first_arrival, sure)
                if sure:
                    return found
                hint = hint or found
        return hint

    return [find(phase_transform(channel[None], samplerate)[0]) for channel in mic]


def _judge(
    heights: Floats, samplerate: int, contrast: float, tower_ratio: float, taken: list[slice]
) -> Delay | None:
    """The highest lag, if it stands out."""
    before, after = round(BEFORE_S * samplerate), round(AFTER_S * samplerate)
    top = heights[peak := int(heights.argmax())]
    start, stop, far = max(peak - before, 0), peak + after, heights.copy()
    far[start:stop] = 0
    other, near = far[second := int(far.argmax())], np.median(heights[start:stop:4])
    far[max(second - before, 0) : second + after] = 0
    sure = top > max(min(PEAK_RATIO * other, PAIR_RATIO * far.max()), contrast * near)
    if top > TOWERING * max(near, np.median(heights[::16])):
        sure |= top >= tower_ratio * max(
            (heights[lags].max(initial=0) for lags in taken), default=other
        )
    elif any(0 <= peak - lags.stop < before for lags in taken):
        return None  # where a window ends, the rest of its own echo looks like a peak
    if not (sure or top > max(HINT_RATIO * other, HINT_CONTRAST * near)):
        return None
    least = max(ARRIVAL_SHARE * top, min(PEAK_RATIO * other, top))
    return Delay(peak, start + int(np.argmax(heights[start:] >= least)), bool(sure))


def _pieces(products: Floats, samplerate: int) -> float:
    """How many equal pieces of time would add up as these products do."""
    sums = np.add.reduceat(products, np.arange(0, len(products), round(PIECE_S * samplerate)))
    return float(sums.sum() ** 2 / (sums @ sums + 1e-30))
