"""The direct sound, its polarity, and the reflections that stand out from the reverberation."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rtlms.analysis.figure import NO_CLEAR_SIGN, NO_WIDE_BAND, Figure, withheld
from rtlms.analysis.known import band_means
from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.dsp.fft_sizes import even_size

SPEED_OF_SOUND_M_S = 343.0

#: The direct sound is the first to come within 10 dB of the loudest, which may be a reflection.
_DIRECT_SHARE = 0.1
#: Peaks closer than this are one arrival: a loudspeaker's own pulse is about as long.
_ARRIVAL_S = 0.001
_OVERSAMPLING = 16
#: A polarity needs a swing that is this much larger than the one the other way.
_SIGN_MARGIN = 1.05
#: And a path whose third-octaves within this share of the strongest span so many octaves, up to at
#: least this frequency. A narrower one rings, and its largest swing may go either way.
_PASSBAND_SHARE, _MIN_OCTAVES, _MIN_TOP_HZ = 0.01, 2.5, 1000.0
#: A reflection is within 25 dB of the direct sound...
_MIN_REFLECTION_SHARE = 10**-2.5
#: ...and this far above the median of its surroundings, which diffuse sound is once in 2 ** 16.
_MIN_PROMINENCE = 16
_SURROUNDINGS_S = 0.005
_MAX_CANDIDATES, _MAX_REFLECTIONS = 32, 6


@dataclass(frozen=True)
class Direct:
    tap: float  # where it peaks, to a fraction of a sample
    polarity: Figure  # +1 or -1


@dataclass(frozen=True)
class Reflection:
    lag_ms: float  # on the path's own time axis
    after_ms: float  # after the direct sound
    extra_m: float  # how much further than the direct sound it went
    level_db: float  # against the direct sound


def direct_sound(taps: Floats, samplerate: int) -> Direct:
    reach = max(round(_ARRIVAL_S * samplerate), 4)
    power = np.square(taps, dtype=float)
    first = int(np.argmax(power >= _DIRECT_SHARE * power.max()))
    peak = first + int(np.argmax(power[first : first + reach + 1]))
    # Sampling can miss the top of either swing by 4 dB, so compare them between the samples.
    margin = 4 * reach
    around = np.pad(taps[max(peak - margin, 0) : peak + margin], (max(margin - peak, 0), 0))
    fine = np.fft.irfft(np.fft.rfft(around, 2 * margin), 2 * margin * _OVERSAMPLING)
    fine = fine[(margin - reach // 2) * _OVERSAMPLING : (margin + reach // 2) * _OVERSAMPLING]
    top = int(np.argmax(np.abs(fine)))
    sign = np.sign(fine[top])
    clear = abs(fine[top]) > _SIGN_MARGIN * np.max(-sign * fine)
    polarity = Figure(int(sign)) if clear else withheld(NO_CLEAR_SIGN)
    return Direct(
        tap=max(peak - reach // 2 + top / _OVERSAMPLING, 0),
        polarity=polarity if _is_wide(taps, samplerate) else withheld(NO_WIDE_BAND),
    )


def _is_wide(taps: Floats, samplerate: int) -> bool:
    edges = 2 ** np.arange(np.log2(20), np.log2(samplerate / 2), 1 / 3)
    power = np.abs(np.fft.rfft(taps, even_size(len(taps)))) ** 2
    bands = band_means(power, edges[:-1] * 2 / samplerate, edges[1:] * 2 / samplerate)
    passed = np.flatnonzero(bands >= _PASSBAND_SHARE * bands.max())
    low, high = edges[passed[0]], edges[passed[-1] + 1]
    return bool(high >= max(low * 2**_MIN_OCTAVES, min(_MIN_TOP_HZ, samplerate / 4)))


def reflections(
    envelope: Floats, noise: float, direct_tap: float, samplerate: int, offset_samples: int
) -> tuple[Reflection, ...]:
    """The strongest distinct arrivals after the direct sound, in order of time.

    `envelope` is the squared Hilbert envelope, and `noise` the squared error of one tap.
    """
    reach, wide = round(_ARRIVAL_S * samplerate), round(_SURROUNDINGS_S * samplerate)
    direct = min(round(direct_tap), len(envelope) - 1)
    direct_power = envelope[max(direct - reach, 0) : direct + reach].max()
    floor = max(_MIN_REFLECTION_SHARE * direct_power, _MIN_PROMINENCE * 2 * noise)
    middle = envelope[1:-1]
    peaks = 1 + np.flatnonzero(
        (middle > floor) & (middle > envelope[:-2]) & (middle >= envelope[2:])
    )
    peaks = peaks[peaks > direct + reach]
    peaks = peaks[np.argsort(-envelope[peaks])[: _MAX_CANDIDATES * reach]]
    windows = sliding_window_view(np.pad(envelope, wide, "reflect"), 2 * wide + 1)
    nearby = windows[:, wide - reach : wide + reach + 1]
    peaks = peaks[envelope[peaks] >= nearby[peaks].max(axis=1)][:_MAX_CANDIDATES]
    peaks = peaks[envelope[peaks] > _MIN_PROMINENCE * np.median(windows[peaks], axis=1)]
    return tuple(
        Reflection(
            lag_ms=1000 * (offset_samples + tap) / samplerate,
            after_ms=1000 * (tap - direct_tap) / samplerate,
            extra_m=SPEED_OF_SOUND_M_S * (tap - direct_tap) / samplerate,
            level_db=decibels(float(envelope[tap] / direct_power)),
        )
        for tap in sorted(peaks[:_MAX_REFLECTIONS].tolist())
    )
