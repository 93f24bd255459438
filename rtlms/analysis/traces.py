"""Arithmetic on measured paths. A trace is a snapshot that holds one path.

All traces share one time axis, the lag behind the reference, so their sum is what a microphone
would hear of the loudspeakers together.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import soxr

from rtlms.analysis.arrivals import direct_sound
from rtlms.analysis.response import microphone_response
from rtlms.arrays import Floats
from rtlms.dsp.fft_sizes import even_size
from rtlms.errors import UsageError
from rtlms.settings import MAX_TAIL_MS, MIN_TAIL_MS, Calibration
from rtlms.snapshot import ERROR_CELL_S, MicState, Snapshot

#: A gate fades out over this last share of its length.
GATE_TAPER = 0.25
#: A pulse that is moved between the samples rings. So many are kept at each end for that.
_RINGING = 64
#: So does one from which a calibration is taken out, for about as long as its lowest period.
_CALIBRATION_S = 0.05
#: Even a hall's path has half of its energy so soon after its direct sound, and in this part of it.
_EARLY_S, _EARLY_PART = 0.3, 0.1


def single(snapshot: Snapshot, mic: int = 1, reference: int = 1) -> Snapshot:
    """One path's result, as microphone 1 and reference 1. It shares no array with the rest."""
    m, r = slice(mic - 1, mic), slice(reference - 1, reference)
    state, errors = snapshot.mics[mic - 1], snapshot.octave_error
    if state.measured:
        rows = (
            replace(row, reference=1)
            for row in state.measured.distortion
            if row.reference == reference
        )
        state = replace(state, measured=replace(state.measured, distortion=tuple(rows)))
    own = (each for each in snapshot.findings if each.mic in (mic, None))
    return replace(
        snapshot,
        path=snapshot.path[m, r].copy(),
        response_error=snapshot.response_error[m].copy(),
        active_groups=snapshot.active_groups[m, r].copy(),
        reference_db=snapshot.reference_db[r],
        reference_peak_db=snapshot.reference_peak_db[r],
        mics=(state,),
        octave_error=None if errors is None else errors[m, r].copy(),
        findings=tuple(replace(each, mic=each.mic and 1) for each in own),
        coefficients=None,
    )


def calibrated(snapshot: Snapshot, calibration: Calibration | None) -> Snapshot:
    """With this calibration in place of its own."""
    if snapshot.settings.calibration is calibration:
        return snapshot
    return replace(snapshot, settings=replace(snapshot.settings, calibration=calibration))


def is_impulsive(samples: Floats, samplerate: int) -> bool:
    """Whether they are a pulse that dies away, as an impulse response is and a recording is not."""
    energy = np.square(samples, dtype=float)
    if not (np.isfinite(energy).all() and energy.any()):
        return False
    direct = round(direct_sound(samples, samplerate).tap)
    early = min(_EARLY_S * samplerate, _EARLY_PART * (len(samples) - direct))
    return bool(energy[: direct + round(early) + 1].sum() > energy.sum() / 2)


def direct_ms(trace: Snapshot) -> float:
    """The lag of the direct sound."""
    tap = direct_sound(trace.path[0, 0], trace.samplerate).tap
    return 1000 * (trace.ir_offset_samples + tap) / trace.samplerate


def adjusted(trace: Snapshot, delay_ms: float = 0.0, gain: float = 1.0) -> Snapshot:
    """What a loudspeaker processor makes of the path. A negative gain inverts it.

    H'(f) = gain H(f) exp(-j 2 pi f delay)
    """
    taps, first = _on_whole_lags(
        gain * trace.path[0, 0], trace.ir_offset_samples + delay_ms * trace.samplerate / 1000
    )
    mic = trace.mics[0]
    mic = replace(
        mic,
        delay_ms=None if mic.delay_ms is None else mic.delay_ms + delay_ms,
        echoes_ms=tuple(each + delay_ms for each in mic.echoes_ms),
    )
    moved = _with(trace, taps, first, gain**2 * trace.response_error[0], mic)
    if (errors := trace.octave_error) is None:
        return moved
    cells = round((len(taps) - trace.path.shape[-1]) / 2 / trace.samplerate / ERROR_CELL_S)
    errors = np.pad(gain**2 * errors, [(0, 0)] * 3 + [(cells, cells)], "edge")
    return replace(moved, octave_error=errors)


def gated(trace: Snapshot, gate_ms: float) -> Snapshot:
    """The path up to `gate_ms` after its direct sound, with a half Hann window at the end.

    Frequencies of which no whole period fits in the gate are marked as unknown.
    """
    taps, rate = trace.path[0, 0], trace.samplerate
    if not taps.any():
        return trace
    length = gate_ms * rate / 1000
    end = direct_sound(taps, rate).tap + length
    kept = taps[: math.floor(end) + 1]
    left = np.minimum((end - np.arange(len(kept))) / (GATE_TAPER * length), 1)
    error = trace.response_error[0]
    error = np.where(_grid_hz(trace) * gate_ms < 1000, np.inf, error)
    windowed = kept * np.sin(np.pi / 2 * left) ** 2
    return _with(trace, windowed, trace.ir_offset_samples, error, trace.mics[0])


def summed(traces: Sequence[Snapshot]) -> Snapshot:
    """The paths added lag for lag, at the lowest of their rates. Their squared errors add too."""
    if len({each.settings.calibration for each in traces}) > 1:
        traces = [_corrected(each) for each in traces]
    base = min(traces, key=lambda each: each.samplerate)
    rate = base.samplerate
    parts = [_at_rate(each, rate) for each in traces]
    first = min(lag for _, lag in parts)
    length = max(lag + len(taps) for taps, lag in parts) - first
    if 1000 * length / rate > 2 * MAX_TAIL_MS:
        raise UsageError(
            f"These traces spread over {length / rate:.0f} s, which is too long to add up.\n"
            f"Delay them until they lie within {2 * MAX_TAIL_MS / 1000:g} s."
        )
    total = np.zeros(length)
    for taps, lag in parts:
        total[lag - first : lag - first + len(taps)] += taps
    hz = _grid_hz(base)
    error = np.sum([_error_at(each, hz) for each in traces], axis=0)
    peak_ms = 1000 * (first + int(np.abs(total).argmax())) / rate
    mic = replace(base.mics[0], delay_ms=peak_ms, echoes_ms=(), measured=None)
    findings = tuple(dict.fromkeys(finding for each in traces for finding in each.findings))
    settings = replace(
        base.settings, tail_ms=float(np.clip(1000 * length / rate, MIN_TAIL_MS, MAX_TAIL_MS))
    )
    return _with(replace(base, findings=findings, settings=settings), total, first, error, mic)


def _corrected(trace: Snapshot) -> Snapshot:
    """With its calibration taken out of the taps, so that it can join others' that differ."""
    if (calibration := trace.settings.calibration) is None:
        return trace
    padded = np.pad(trace.path[0, 0], margin := round(_CALIBRATION_S * trace.samplerate))
    size = even_size(len(padded))
    own = microphone_response(calibration, np.fft.rfftfreq(size, 1 / trace.samplerate))
    taps = np.fft.irfft(np.fft.rfft(padded, size) / own)
    error = trace.response_error[0] / np.abs(microphone_response(calibration, _grid_hz(trace))) ** 2
    plain = calibrated(trace, None)
    return _with(plain, taps, trace.ir_offset_samples - margin, error, trace.mics[0])


def _grid_hz(trace: Snapshot) -> Floats:
    return np.linspace(0, trace.samplerate / 2, trace.response_error.shape[1])


def _error_at(trace: Snapshot, hz: Floats) -> Floats:
    """At the nearest points of its grid, since an infinite error cannot be interpolated."""
    error = trace.response_error[0]
    return np.asarray(error[np.round(hz * 2 / trace.samplerate * (len(error) - 1)).astype(int)])


def _at_rate(trace: Snapshot, rate: int) -> tuple[Floats, int]:
    """The taps that have the same frequency response at a lower rate, and their first lag."""
    taps, ratio = trace.path[0, 0], rate / trace.samplerate
    if ratio == 1:
        return taps, trace.ir_offset_samples
    margin = math.ceil(_RINGING / ratio)
    taps = soxr.resample(np.pad(taps, margin), trace.samplerate, rate) / ratio
    return _on_whole_lags(taps, (trace.ir_offset_samples - margin) * ratio)


def _on_whole_lags(taps: Floats, first: float) -> tuple[Floats, int]:
    """Taps that start at any lag, interpolated to whole lags, and the first of those."""
    whole = round(first)
    if abs(first - whole) < 1e-6:
        return taps, whole
    padded = np.pad(taps, _RINGING)
    size = even_size(len(padded))
    turn = np.exp(-2j * np.pi * np.fft.rfftfreq(size) * (first - whole))
    return np.fft.irfft(np.fft.rfft(padded, size) * turn)[: len(padded)], whole - _RINGING


def _with(trace: Snapshot, taps: Floats, first: int, error: Floats, mic: MicState) -> Snapshot:
    return replace(
        trace,
        octave_error=None,
        path=taps.astype(np.float32)[None, None],
        ir_offset_samples=first,
        response_error=error[None],
        active_groups=np.ones((1, 1, -(-len(taps) // trace.group_size)), bool),
        mics=(mic,),
    )
