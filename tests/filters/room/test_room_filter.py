"""The default filter by itself."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import solve_toeplitz

from rtlms.dsp.simd import LANES
from rtlms.experiments import jin
from rtlms.filters import RoomVPGRZA
from rtlms.filters.room import attractor
from rtlms.filters.room import filter as room_filter
from rtlms.filters.room.prewhitening import _levinson
from rtlms.filters.room.recursion import BATCH, from_lanes, recurse, regressor_products, to_lanes
from rtlms.sources.simulated import synthetic
from scenes.calls import RATE, decibels, echo_of, hiss, noise, room, speech


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 2), st.integers(1, 3), st.integers(1, 7), st.integers(0, 99))
def test_the_kernel_is_the_plain_recursion(references, stretch, group, seed):
    rng, block, rows = np.random.default_rng(seed), 64, stretch * group
    taps, span = rows * LANES, block + 2 * BATCH
    white = rng.normal(size=(references, taps + span + 2 * LANES)).astype(np.float32)
    mic = rng.normal(size=block).astype(np.float32)
    start = rng.normal(0, 0.1, (references, taps)).astype(np.float32)
    variance = rng.uniform(0, 2 / taps, (references, stretch * LANES)).astype(np.float32)

    expected, p = start.astype(float), np.repeat(variance, group, axis=1)
    for n in range(block):
        u = white[:, BATCH + n : BATCH + n + taps].astype(float)
        expected += (mic[n] - np.sum(expected * u)) * p * u / (np.sum(p * u * u) + 0.3)

    lanes = np.zeros((references, rows + span, LANES), np.float32)
    w = np.zeros((references, rows, LANES), np.float32)
    for ref in range(references):
        to_lanes(white[ref], rows, lanes[ref])
        to_lanes(start[ref], rows, w[ref])
    p_lanes = variance.reshape(references, LANES, stretch).swapaxes(1, 2).copy()
    products = np.zeros((BATCH, block + 1), np.float32)
    regressor_products(white, lanes, p_lanes, products)
    recurse(lanes, mic, w, p_lanes, 0.3, products)
    from_lanes(w, 0, start)
    np.testing.assert_allclose(start, expected, atol=2e-4)


def test_the_whitener_solves_the_normal_equations():
    lags, taps = (
        np.fft.irfft(np.random.default_rng(0).uniform(0.1, 9, 65)),
        np.zeros(16, np.float32),
    )
    _levinson(lags, np.zeros(16), np.zeros(16), taps)
    np.testing.assert_allclose(taps[-2::-1], -solve_toeplitz(lags[:15], lags[1:16]), atol=1e-6)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(1, 300), st.none() | st.integers(1, 40), st.integers(0, 99))
def test_any_taps_and_group_size_find_the_path(taps, group_size, seed):
    path = np.random.default_rng(seed).normal(size=taps)
    echo = np.convolve(noise(2, seed), path)[: 2 * RATE]
    found = RoomVPGRZA(taps, group_size)
    found.process(noise(2, seed), echo + hiss(echo))
    assert decibels(found.weights - path, path) < -40


def test_float64_agrees_with_float32():
    echo = echo_of(noise(3), delay_ms=0)
    errors = []
    for dtype in np.float32, np.float64:
        found = RoomVPGRZA(1300, samplerate=RATE, dtype=dtype)
        assert found.process(noise(3), echo + hiss(echo)).dtype == dtype
        errors.append(decibels(found.weights[:1200] - room(), room()))
    assert errors[0] == pytest.approx(errors[1], abs=0.5)
    assert errors[0] < -40


def test_a_frozen_filter_is_a_plain_convolution():
    found = RoomVPGRZA(1200, weights=room())
    found.freeze()
    residual = found.process(speech(1), noise(1))
    np.testing.assert_allclose(residual, noise(1) - echo_of(speech(1), delay_ms=0), atol=1e-6)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 1400), st.integers(1, 2), st.integers(1, 2999), st.integers(0, 99))
def test_a_frozen_filter_is_a_plain_convolution_with_its_latest_weights(taps, refs, cut, seed):
    rng, found = np.random.default_rng(seed), RoomVPGRZA(taps, samplerate=RATE)
    reference, mic = rng.normal(size=(3000, refs)), rng.normal(size=3000)
    found.freeze()
    for span in slice(cut), slice(cut, 3000):
        found.weights = path = rng.normal(0, taps**-0.5, (refs, taps))
        echo = sum(map(np.convolve, reference.T, path))[:3000]
        residual = found.process(reference[span], mic[span])
        np.testing.assert_allclose(residual, (mic - echo)[span], atol=1e-5)


@pytest.mark.parametrize(
    ("sound", "least_db"),
    [(speech(10), 5), (synthetic.music(RATE, 10), 0.5)],
    ids=["speech", "music"],
)
def test_attraction_gains_on_a_line_and_loses_nothing_in_a_room(sound, least_db, monkeypatch):
    gains = []
    for path in synthetic.line_response(RATE), room(length_s=0.25, t60_s=0.8):
        echo = echo_of(sound, path, delay_ms=4)
        near = hiss(echo, -35)
        left = []
        for strength in 0.0, attractor.STRENGTH:
            monkeypatch.setattr(attractor, "STRENGTH", strength)
            left.append(RoomVPGRZA(2048, samplerate=RATE).process(sound, echo + near) - near)
        gains.append(decibels(left[0][4 * RATE :], left[1][4 * RATE :]))
    assert gains[0] > least_db
    assert gains[1] > -0.7


def test_three_systems_end_within_3_db_of_least_squares():
    runs, errors = 40, np.zeros(3)
    for seed in range(runs):
        rng, found = np.random.default_rng(seed), RoomVPGRZA(jin.TAPS, jin.GROUP_SIZE)
        reference = rng.normal(size=3 * jin.FRAMES)
        for n, path in enumerate(jin.SYSTEMS.values()):
            span = slice(n * jin.FRAMES, (n + 1) * jin.FRAMES)
            mic = np.convolve(reference, path)[span] + rng.normal(0, 0.1, jin.FRAMES)
            found.process(reference[span], mic)
            errors[n] += np.sum((found.weights - path) ** 2) / runs
    assert (10 * np.log10(errors) < np.array([-47.3, -43.6, -46.0]) + 3).all()


def test_threads_do_not_change_the_result(monkeypatch):
    echo, residuals = echo_of(speech(2), room(mics=3), 4), []
    for work in 1, np.inf:
        monkeypatch.setattr(room_filter, "THREAD_WORK", work)
        residuals.append(RoomVPGRZA(1300, samplerate=RATE).process(speech(2), echo + hiss(echo)))
    np.testing.assert_array_equal(*residuals)
    alone = RoomVPGRZA(1300, samplerate=RATE).process(speech(2), (echo + hiss(echo))[:, 1])
    np.testing.assert_array_equal(alone, residuals[0][:, 1])


def test_a_tone_over_a_noiseless_echo_leaves_the_path_as_it_was():
    """The error's spectrum then spans 130 dB, and its predictor reflects almost wholly."""
    reference, time_s = noise(4, rate=16_000), np.arange(64_000) / 16_000
    path = np.zeros(4096)
    path[192], path[352] = 0.5, -0.2
    for hz in 1000, 130:
        tone = 0.02 * np.sin(2 * np.pi * hz * time_s) * (time_s > 3)
        adaptive = RoomVPGRZA(4096, weights=path)
        adaptive.process(reference, synthetic.convolve(reference, path) + tone)
        assert decibels(adaptive.weights - path, path) < -30
