"""Bulk delay between the references and each microphone, by GCC-PHAT."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtlms.alignment.phase_transform import phase_transform
from rtlms.arrays import Floats
from rtlms.dsp.fft import irfft, rfft
from rtlms.dsp.fft_sizes import fast_size
from rtlms.dsp.work import Pausable, Work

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
#: A longer microphone signal is correlated in segments, so that no transform takes long.
SEGMENT_S = 3.0


@dataclass(frozen=True)
class Delay:
    """Lags in samples, positive when the microphone is later."""

    peak: int
    first_arrival: int
    sure: bool  # or only a hint


@Pausable
def find_delays(
    reference: Floats, mic: Floats, lowest: int, samplerate: int, known: Sequence[range] = ()
) -> Work[list[Delay | None]]:
    """The delay of each microphone, or None where there is no sign of one.

    Both are (channels, frames). The reference is longer by the span of lags to search: it ends
    `lowest` frames before the microphone does. To find a further echo, give a residual and the lags
    of the `known` ones: a towering peak then competes only with those.
    """
    reference, frames = (yield from phase_transform(reference, samplerate)), mic.shape[1]
    span, segments = reference.shape[1] - frames, math.ceil(frames / (SEGMENT_S * samplerate)) or 1
    length = -(-frames // segments)
    size, spectra = fast_size(span + length), []
    for n in range(segments):
        yield 1.3 * size * len(reference)
        spectra.append(rfft(reference[:, n * length :][:, : span + length], size))
    taken = [slice(max(each.start - lowest, 0), max(each.stop - lowest, 0)) for each in known]
    tower_ratio = 1.0 if frames > PATIENCE_S * samplerate and not known else TOWER_RATIO

    def gathers(heard: Floats, channel: int, weights: Floats, peak: int) -> Work[bool]:
        played = []
        for each in spectra:
            yield 1.2 * size
            played.append(irfft(each[channel] * weights, size)[span - peak :][:length])
        return _pieces(np.concatenate(played)[:frames] * heard, samplerate) >= MIN_PIECES

    def find(heard: Floats) -> Work[Delay | None]:
        hint, cross = None, np.zeros(spectra[0].shape, spectra[0].dtype)
        for n, each in enumerate(spectra):
            yield 1.2 * size
            cross += each * rfft(heard[n * length :][:length], size).conj()
        for corner_hz, contrast in zip(CORNERS_HZ, CONTRASTS, strict=True):
            if frames * corner_hz < LEAST_PERIODS * samplerate:
                break
            yield cross.size / 2
            corners = np.linspace(0, samplerate / 2 / corner_hz, len(cross[0]), dtype=np.float32)
            weighted = cross * (weights := 1 / (1 + corners**2))
            yield size * len(cross)
            heights = irfft(weighted, size)[:, span::-1]
            yield heights.size
            heights = np.abs(heights)
            if found := _judge(heights.max(axis=0), samplerate, contrast, tower_ratio, taken):
                channel = int(heights[:, found.peak].argmax())
                sure = found.sure and (yield from gathers(heard, channel, weights, found.peak))
                found = Delay(lowest + found.peak, lowest + found.first_arrival, sure)
                if sure:
                    return found
                hint = hint or found
        return hint

    delays = []
    for channel in mic:
        heard = yield from phase_transform(channel[None], samplerate)
        delays.append((yield from find(heard[0])))
    return delays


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
