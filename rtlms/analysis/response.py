"""A path's frequency response on a logarithmic axis, with how far each point can be trusted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rtlms.analysis.arrivals import direct_sound
from rtlms.analysis.known import MAX_ERROR_SHARE, band_means
from rtlms.arrays import Floats, Spectrum
from rtlms.dsp.decibels import decibels
from rtlms.dsp.fft_sizes import even_size
from rtlms.settings import Calibration
from rtlms.snapshot import Snapshot

LOWEST_HZ = 20.0
#: The spectrum is taken at least this finely, so that a short path's bass is a smooth curve.
_MAX_STEP_HZ = 2


@dataclass(frozen=True)
class Response:
    hz: Floats
    magnitude_db: Floats
    phase_deg: Floats  # from -180 to 180, with `delay_ms` taken out
    #: One less the expected squared error as a share of the power, and never below 0.
    trust: Floats
    delay_ms: float  # the lag of the direct sound

    @property
    def trusted(self) -> NDArray[np.bool_]:
        """Where the error is at least 10 dB below the response."""
        return self.trust >= 1 - MAX_ERROR_SHARE


def microphone_response(calibration: Calibration, hz: Floats) -> Spectrum:
    """Its response, in straight lines on a logarithmic axis. Past its ends it stays level."""
    logs = np.log(10) / 20 * np.array(calibration.db) + 1j * np.unwrap(
        np.radians(calibration.degrees)
    )
    return np.asarray(np.exp(np.interp(np.log(hz + 1e-9), np.log(calibration.hz), logs)))


def frequency_response(
    snapshot: Snapshot,
    mic: int = 1,
    reference: int = 1,
    fraction: float | None = 6,
    points_per_octave: int | None = None,
) -> Response | None:
    """The response smoothed over 1/`fraction` octave, or not at all. None if there is no echo.

    The magnitude is the mean power in each band, and the phase is that of the complex mean. The
    points include 1 kHz. By default there are four to a band, and from 24 to 96 an octave. The
    settings' calibration is taken out.
    """
    taps, samplerate = snapshot.path[mic - 1, reference - 1], snapshot.samplerate
    if not taps.any():
        return None
    density = points_per_octave or (np.clip(4 * fraction, 24, 96) if fraction else 96)
    first, last = density * np.log2(np.array([LOWEST_HZ, samplerate / 2]) / 1000)
    hz = 1000 * 2 ** (np.arange(np.ceil(first), np.ceil(last)) / density)
    centre = hz / (samplerate / 2)

    # Whole samples of delay go by rotating the taps; the fraction is small enough to take out last.
    direct_tap = direct_sound(taps, samplerate).tap
    whole = round(direct_tap)
    size = even_size(max(len(taps), samplerate // _MAX_STEP_HZ))
    spectrum = np.fft.rfft(np.roll(np.pad(taps, (0, size - len(taps))), -whole))
    power = np.square(np.abs(spectrum), dtype=float)
    half_band = 2 ** (0.5 / fraction) if fraction else 1 + 1e-6
    low, high = centre / half_band, centre * half_band
    band_power = band_means(power, low, high)
    phasor = band_means(spectrum, low, high) * np.exp(1j * np.pi * centre * (direct_tap - whole))

    # The part of a band that is not known at all counts as wholly wrong.
    error = snapshot.response_error[mic - 1]
    unknown = ~(error < power.max())
    share = band_means(np.where(unknown, 0, error), low, high) / np.maximum(band_power, 1e-30)
    share += band_means(unknown.astype(float), low, high)
    resolved = hz * len(taps) > samplerate  # a whole period fits in the tail
    if calibration := snapshot.settings.calibration:
        own = microphone_response(calibration, np.linspace(0, samplerate / 2, len(spectrum)))
        band_power = band_means(power / np.abs(own) ** 2, low, high)
        phasor /= microphone_response(calibration, hz)
    return Response(
        hz=hz,
        magnitude_db=decibels(band_power),
        phase_deg=np.angle(phasor, deg=True),
        trust=np.clip(1 - share, 0, 1) * resolved,
        delay_ms=1000 * (snapshot.ir_offset_samples + direct_tap) / samplerate,
    )
