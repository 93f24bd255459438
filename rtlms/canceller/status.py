"""The canceller's snapshot. It is read off tracking's last record, at no cost to the stream."""

from dataclasses import replace

import numpy as np

from rtlms.analysis.groups import active_groups
from rtlms.dsp.decibels import decibels
from rtlms.settings import Settings
from rtlms.snapshot import SILENCE_DB, Coefficients, MicState, Snapshot
from rtlms.tracking.interval import Interval, Predictor

NO_ECHO, NOT_ALONE = "No echo was found.", "The echo never sounded alone for long enough."


def empty_snapshot(samplerate: int, settings: Settings, references: int) -> Snapshot:
    path = np.zeros((1, references, settings.taps(samplerate)), np.float32)
    error, silence = np.full((1, 2), np.inf), (SILENCE_DB,) * references
    mic = MicState(None, None, SILENCE_DB, SILENCE_DB, SILENCE_DB, False, NO_ECHO)
    return Snapshot(
        samplerate=samplerate,
        frames=0,
        settings=settings,
        path=path,
        ir_offset_samples=0,
        response_error=error,
        active_groups=active_groups(path, error, 1),
        group_size=1,
        drift_ppm=None,
        dropped_frames=0,
        reference_db=silence,
        reference_peak_db=silence,
        mics=(mic,),
        findings=(),
    )


def snapshot(now: Interval, predictor: Predictor | None, erle_db: float | None) -> Snapshot:
    """The path is the filter's own, and there are no findings: nothing is measured or diagnosed."""
    estimate, played, (heard,) = now.estimate, now.reference_levels, now.mic_levels
    state = empty_snapshot(now.samplerate, estimate.settings, len(played))
    path, offset, error = state.path, 0, state.response_error
    if found := estimate.found[0] and estimate.timebase is not None:
        assert estimate.timebase
        path, offset = estimate.timebase.fold(estimate.weights, estimate.frame)
        if predictor and predictor.uncertainty:
            error = predictor.uncertainty.spectrum.copy()
    groups = active_groups(path, error, estimate.group_size)
    for array in path, error, groups:
        array.flags.writeable = False
    mic = MicState(
        delay_ms=1000 * estimate.largest_tap(0) / now.samplerate if found and path.any() else None,
        erle_db=erle_db if found else None,
        level_db=decibels(heard.power),
        residual_db=decibels(now.residual_powers[0]),
        peak_db=decibels(heard.peak**2),
        clipping=heard.clipped,
        erle_withheld=NO_ECHO if not found else NOT_ALONE if erle_db is None else None,
        recent_erle_db=erle_db if found else None,
    )
    return replace(
        state,
        frames=now.stop,
        path=path,
        ir_offset_samples=offset,
        response_error=error,
        active_groups=groups,
        group_size=estimate.group_size,
        drift_ppm=estimate.drift_ppm,
        reference_db=tuple(decibels(each.power) for each in played),
        reference_peak_db=tuple(decibels(each.peak**2) for each in played),
        mics=(mic,),
        coefficients=Coefficients(path, offset, groups),
    )
