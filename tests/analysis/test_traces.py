"""Arithmetic on traces, against the spectra of paths that are known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from rtlms.analysis.learning import earlier_misalignment_db
from rtlms.analysis.overlay import averaged, divided, group_delay_ms, referred
from rtlms.analysis.response import frequency_response
from rtlms.analysis.traces import (
    adjusted,
    calibrated,
    direct_ms,
    gated,
    is_impulsive,
    single,
    summed,
)
from rtlms.analysis.truth import TruePath, misalignment_db
from rtlms.errors import UsageError
from rtlms.settings import Calibration
from rtlms.snapshot import Finding
from rtlms.sources.simulated.synthetic import speech
from tests.results import two_echoes

quick = settings(derandomize=True, max_examples=25, deadline=None, database=None)
HZ = np.array([40.0, 100, 333, 1000, 2500])


def trace(taps, offset=0, rate=16_000, error=1e-9):
    return replace(
        single(two_echoes()),
        samplerate=rate,
        path=np.asarray(taps, np.float32)[None, None],
        ir_offset_samples=offset,
        response_error=np.full((1, 801), error),
    )


def pulses(length=2000, **heights):
    taps = np.zeros(length)
    for name, height in heights.items():
        taps[int(name[2:])] = height
    return taps


def spectrum(each, hz=HZ):
    lags = each.ir_offset_samples + np.arange(each.path.shape[-1])
    return np.exp(-2j * np.pi * np.outer(hz, lags) / each.samplerate) @ each.path[0, 0]


def speaker(kind, rate=16_000, hz=100):
    sections = signal.butter(4, hz, kind, fs=rate, output="sos")
    return signal.sosfilt(sections, pulses(rate // 4, at100=1))


def test_one_path_is_cut_out_with_its_own_findings():
    findings = Finding("a", "", 1), Finding("b", "", 2), Finding("c", "")
    one = two_echoes(findings)
    both = replace(
        one,
        path=np.concatenate([one.path, -one.path]),
        response_error=np.array([[1.0], [2.0]]),
        active_groups=np.concatenate([one.active_groups] * 2),
        mics=one.mics * 2,
    )
    second = single(both, 2)
    np.testing.assert_array_equal(second.path, -one.path)
    assert second.response_error.tolist() == [[2]]
    assert [(each.code, each.mic) for each in second.findings] == [("b", 1), ("c", None)]


@quick
@given(st.floats(-50, 50), st.floats(-4, 4), st.integers(-500, 500))
def test_delay_and_gain_turn_and_scale_the_spectrum(delay_ms, gain, offset):
    before = trace(speaker("low", hz=3000), offset)
    wanted = gain * spectrum(before) * np.exp(-2j * np.pi * HZ * delay_ms / 1000)
    np.testing.assert_allclose(spectrum(adjusted(before, delay_ms, gain)), wanted, atol=1e-3)


@quick
@given(st.sampled_from([16_000, 44_100, 48_000]), st.integers(-3000, 3000), st.integers(0, 900))
def test_sum_is_that_of_the_spectra_at_any_rates_and_lags(rate, first, second):
    sub, top = trace(speaker("low"), first, error=1), trace(speaker("high", rate), second, rate, 2)
    total = summed([top, sub])
    np.testing.assert_allclose(spectrum(total), spectrum(sub) + spectrum(top), atol=3e-3)
    assert (total.response_error == 3).all()


def test_each_parts_own_calibration_is_taken_out_of_a_sum_and_of_its_group_delay():
    hz = np.geomspace(10, 8000, 400)
    # A microphone that is 6 dB too loud, and 0.1 ms late.
    late = Calibration("late", (*hz,), (20 * np.log10(2),) * len(hz), (*(-0.036 * hz),))
    true = trace(speaker("low", hz=3000), 300)
    heard = calibrated(adjusted(true, 0.1, 2), late)
    np.testing.assert_allclose(spectrum(summed([heard, true])), 2 * spectrum(true), atol=5e-3)
    np.testing.assert_allclose(group_delay_ms(heard, HZ), group_delay_ms(true, HZ), atol=5e-3)


def test_a_halls_response_is_impulsive_and_a_recording_is_not():
    noise = np.random.default_rng(0).normal(size=64_000)
    assert is_impulsive(noise * 10 ** (-3 * np.arange(64_000) / 64_000), 16_000)
    assert is_impulsive(speaker("low"), 16_000)
    for recording in (noise, noise[:4000], speech(16_000, 3), speech(16_000, 1), 0 * noise):
        assert not is_impulsive(recording, 16_000)


def test_a_trace_less_itself_is_nothing_and_traces_far_apart_are_refused():
    top = trace(speaker("high"), 77)
    assert frequency_response(summed([top, adjusted(top, gain=-1)])) is None
    with pytest.raises(UsageError, match="too long"):
        summed([top, adjusted(top, 30_000)])


def test_phases_on_one_reference_differ_as_the_true_ones_do():
    sub, top = trace(speaker("low"), 400), trace(speaker("high"), 333)
    for reference_ms in (0, direct_ms(top), 50):
        for each in sub, top:
            response = referred(frequency_response(each, fraction=48), reference_ms)
            near = (response.hz > 60) & (response.hz < 200)
            hz = response.hz[near]
            true = spectrum(each, hz) * np.exp(2j * np.pi * hz * reference_ms / 1000)
            wrong = np.angle(np.exp(1j * np.radians(response.phase_deg[near])) / true, deg=True)
            assert np.abs(wrong).max() < 3


def test_gate_removes_a_reflection_and_what_it_cannot_resolve():
    room = trace(pulses(at200=0.5, at360=0.3))
    response = frequency_response(gated(room, 8), fraction=None)
    np.testing.assert_allclose(response.magnitude_db, 20 * np.log10(0.5), atol=0.01)
    assert not response.trusted[response.hz < 120].any()
    assert response.trusted[response.hz > 140].all()
    np.testing.assert_allclose(spectrum(gated(room, 14)), spectrum(room), atol=1e-6)


def test_group_delay_is_scipys_plus_the_paths_lag():
    hz = np.geomspace(30, 300, 20)
    true = signal.group_delay(signal.butter(4, 100, fs=16_000), hz, fs=16_000)[1]
    found = group_delay_ms(trace(speaker("low"), 700), hz, fraction=48)
    np.testing.assert_allclose(found, (true + 800) / 16, atol=0.1)


def test_average_is_of_powers_and_a_quotient_is_of_levels_and_phases():
    loud = frequency_response(trace(pulses(at100=1)))
    quiet = frequency_response(trace(pulses(6000, at348=-0.1), rate=48_000))
    mean = averaged([quiet, loud])
    np.testing.assert_array_equal(mean.hz, loud.hz)
    np.testing.assert_allclose(mean.magnitude_db, 10 * np.log10(1.01 / 2), atol=0.01)
    quotient = divided(quiet, loud)
    np.testing.assert_allclose(quotient.magnitude_db, -20, atol=0.01)
    np.testing.assert_allclose(np.abs(quotient.phase_deg), 180, atol=0.1)
    assert quotient.delay_ms == pytest.approx(1)


def test_misalignment_forgives_the_drift_that_is_still_to_come_and_no_more():
    true = trace(speaker("low", hz=3000), 500)
    truth = TruePath(true.path, 500)
    learned = adjusted(true, -0.33, 0.9)
    assert earlier_misalignment_db(learned, truth, 1, 5) == pytest.approx(-20, abs=0.05)
    assert earlier_misalignment_db(learned, truth, 1, 0) == misalignment_db(learned, truth) > 0
    assert earlier_misalignment_db(learned, truth, 1, 0.1) > -3
