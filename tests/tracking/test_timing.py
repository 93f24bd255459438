"""Delay, drift and jumps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.settings import Settings
from rtlms.sources.simulated import synthetic
from scenes.calls import RATE, call, echo_of, frames, hiss, identify, noise, room, speech
from scenes.standard import drifted

PEAK_MS = np.abs(room()).argmax() * 1000 / RATE


@settings(derandomize=True, deadline=None, max_examples=12)
@given(st.integers(-4000 + 30, 8000 - 30), st.integers(0, 99), st.sampled_from([speech, noise]))
def test_any_delay_in_range_is_found_to_a_sample(delay, seed, sound):
    result, *_ = call(sound(4, seed), delay_ms=delay / 8)
    assert result.delay_ms == pytest.approx(delay / 8 + PEAK_MS)


def test_the_delay_does_not_change_the_echo_reduction():
    reductions = []
    for delay_ms in 5, 330, 600, 950:
        result, echo, near = call(speech(10), delay_ms=delay_ms)
        reductions.append(result.reduction(echo, near, 4 + delay_ms / 1000, 9 + delay_ms / 1000))
    assert min(reductions) > 35
    assert np.ptp(reductions) < 3


@pytest.mark.parametrize("delay_ms", [-20, -450])
def test_a_microphone_that_leads_is_cancelled_and_reported(delay_ms):
    result, echo, near = call(speech(8), delay_ms=delay_ms)
    assert result.reduction(echo, near, 4, 7.4) > 30
    assert result.codes == {"reference_late"}
    assert len(result.residual) == len(echo)


def test_a_stated_delay_may_lie_past_the_range():
    result, echo, near = call(noise(7), delay_ms=2500, settings=Settings(delay_ms=2500))
    assert result.reduction(echo, near, 5.5) > 35
    assert result.delay_ms == pytest.approx(2500 + PEAK_MS)


def test_a_weak_arrival_before_the_strongest_is_kept():
    path = np.zeros(400)
    path[[0, 240]] = 0.4, 1.0
    result, *_ = call(noise(3), path)
    assert result.misalignment(path) < -35
    assert result.delay_ms == 70


@pytest.mark.parametrize("ppm", [-500, -126, 12, 50, 500])
@pytest.mark.slow
def test_drift_is_measured_and_removed(ppm):
    echo = drifted(echo_of(speech(14)), ppm)
    result = identify(speech(14), echo + (near := hiss(echo)))
    assert result.snapshot.drift_ppm == pytest.approx(ppm, abs=1)
    assert result.reduction(echo, near, 9, 13.9) > 35
    assert result.delay_ms == pytest.approx(40 + PEAK_MS + ppm * 0.014, abs=0.15)
    assert "drift" in result.codes


def test_drift_is_found_under_double_talk():
    echo = drifted(echo_of(speech(12)), -120)
    talker = speech(12, seed=5) * echo.std() / synthetic.LEVEL
    result = identify(speech(12), echo + talker + hiss(echo))
    assert result.snapshot.drift_ppm == pytest.approx(-120, abs=5)


@pytest.mark.slow
def test_drift_costs_a_noise_probe_under_3_db():
    spectrum = np.fft.rfft(noise(14))
    spectrum[round(0.9 * len(spectrum)) :] = 0
    probe, reductions = np.fft.irfft(spectrum), []
    for ppm in 0, 100:
        echo = drifted(echo_of(probe), ppm)
        result = identify(probe, echo + (near := hiss(echo, -35)))
        reductions.append(result.reduction(echo, near, 10, 13.9))
        assert result.snapshot.drift_ppm == pytest.approx(ppm, abs=0.1)
    assert reductions[1] > reductions[0] - 3


@pytest.mark.parametrize("jump", [-4000, -128, -3, 1, 256, 2400])
@pytest.mark.parametrize("sound", [speech, noise])
@pytest.mark.slow
def test_a_jump_moves_the_path_instead_of_learning_it_again(sound, jump):
    reference, at = sound(9), frames(6)
    echo = echo_of(reference, delay_ms=600)
    echo[at:] = echo_of(reference, delay_ms=600 + jump / 8)[at:]
    result = identify(reference, echo + (near := hiss(echo)))
    assert result.reduction(echo, near, 7) > 35
    assert result.delay_ms == pytest.approx(600 + jump / 8 + PEAK_MS)
    assert result.codes == {"dropout"}
    assert f"{jump / 8:+.1f} ms" in result.message("dropout")


def test_a_stream_that_reopens_on_another_device_is_measured_again():
    reference, at = speech(12), frames(5)
    echo = echo_of(reference)
    echo[at:] = echo_of(reference, room(seed=3, distance_m=3.0), 700)[at:]
    result = identify(reference, echo + (near := hiss(echo)))
    assert result.reduction(echo, near, 9) > 25
    assert result.delay_ms == pytest.approx(700 + np.abs(room(seed=3, distance_m=3.0)).argmax() / 8)
