"""Frequency responses side by side: on one time reference, averaged, divided, as group delay."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rtlms.analysis.known import band_means
from rtlms.analysis.response import Response, microphone_response
from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.dsp.fft_sizes import even_size
from rtlms.snapshot import Snapshot

#: The spectrum is taken at least this finely.
_MAX_STEP_HZ = 2


def referred(response: Response, reference_ms: float) -> Response:
    """The response with `reference_ms` taken out of its phase, in place of its own delay.

        phase'(f) = phase(f) - 360 f (delay - reference)

    It is turned after the smoothing, which a phase that spins within a band would not survive.
    """
    phase = response.phase_deg - 0.36 * response.hz * (response.delay_ms - reference_ms)
    return replace(response, phase_deg=_wrapped(phase), delay_ms=reference_ms)


def averaged(responses: Sequence[Response]) -> Response:
    """The mean power, as over a room's positions. It has no phase, so that is NaN.

    The responses are equally smoothed. The result ends where the first of them does.
    """
    hz, levels_db, trusts = _shared(responses)
    powers = 10 ** (levels_db / 10)
    trust = np.average(trusts, axis=0, weights=powers)
    return Response(hz, decibels(powers.mean(axis=0)), np.full(len(hz), np.nan), trust, 0.0)


def divided(first: Response, second: Response) -> Response:
    """`first` over `second`: the difference of their levels, phases and delays."""
    hz, levels_db, trusts = _shared([first, second])
    phase = first.phase_deg[: len(hz)] - second.phase_deg[: len(hz)]
    trust = np.maximum(trusts.sum(axis=0) - 1, 0)  # the errors' shares add
    delay_ms = first.delay_ms - second.delay_ms
    return Response(hz, levels_db[0] - levels_db[1], _wrapped(phase), trust, delay_ms)


def group_delay_ms(
    snapshot: Snapshot, hz: Floats, mic: int = 1, reference: int = 1, fraction: float | None = 6
) -> Floats:
    """The lag at which the energy arrives, in a band of 1/`fraction` octave around each of `hz`.

        -d phase / d omega = Re(conj(H) FFT(n h)) / |H|^2

    Both parts are summed over the band, so a notch, where the delay is wild, counts for little.
    The microphone's own delay, by the settings' calibration, is taken out.
    """
    taps, rate = snapshot.path[mic - 1, reference - 1], snapshot.samplerate
    # Counted from the peak, which keeps float32 exact enough for a long path.
    peak = int(np.abs(taps).argmax())
    ramp = np.arange(-peak, len(taps) - peak, dtype=np.float32)
    size = even_size(max(len(taps), rate // _MAX_STEP_HZ))
    plain, ramped = np.fft.rfft([taps, ramp * taps], size)
    half_band = 2 ** (0.5 / fraction) if fraction else 1 + 1e-6
    low, high = hz / half_band / (rate / 2), hz * half_band / (rate / 2)
    moment, power = (band_means((plain.conj() * each).real, low, high) for each in (ramped, plain))
    delay_s = (snapshot.ir_offset_samples + peak + moment / np.maximum(power, 1e-30)) / rate
    if calibration := snapshot.settings.calibration:
        below, above = (microphone_response(calibration, each * rate / 2) for each in (low, high))
        delay_s += np.angle(above / below) / (np.pi * rate * (high - low))
    return np.asarray(1000 * delay_s)


def _shared(responses: Sequence[Response]) -> tuple[Floats, Floats, Floats]:
    """The frequencies that all have, and a row of levels and of trust for each response."""
    hz = min((each.hz for each in responses), key=len)
    levels_db = np.array([each.magnitude_db[: len(hz)] for each in responses])
    return hz, levels_db, np.array([each.trust[: len(hz)] for each in responses])


def _wrapped(degrees: Floats) -> Floats:
    return (degrees + 180) % 360 - 180
