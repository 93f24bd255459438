"""Each published filter against its equations."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rtlms.filters import GRZA, GSLMS, GZA, OLBI, VPGRZA
from tests.filters.cases import NAMES, case, make, signals

seeded = settings(derandomize=True, deadline=None, max_examples=20, database=None)
shapes = {
    "taps": st.integers(1, 150),
    "group_size": st.integers(1, 12) | st.integers(1, 200),
    "references": st.integers(1, 2),
    "mics": st.integers(1, 3),
}


def check_against_the_plain_loop(name, taps, group_size, references, mics, seed=0):
    reference, mic, _ = signals(taps + 60, taps, references, mics, seed)
    loop, keywords = case(name, taps, group_size, references)
    error, weights = loop(reference, mic, **keywords)
    adaptive = make(name, taps, group_size, references, dtype=np.float64)
    np.testing.assert_allclose(adaptive.process(reference, mic), error, atol=1e-8)
    np.testing.assert_allclose(adaptive.weights, weights, atol=1e-8)


@pytest.mark.parametrize("name", NAMES)
@seeded
@given(**shapes, seed=st.integers(0, 99))
@example(taps=128, group_size=8, references=1, mics=1, seed=0)  # no padding
@example(taps=301, group_size=130, references=2, mics=2, seed=0)  # groups that cross lanes
@example(taps=70, group_size=1, references=1, mics=16, seed=0)
def test_it_matches_a_plain_loop(name, taps, group_size, references, mics, seed):
    check_against_the_plain_loop(name, taps, group_size, references, mics, seed)


@pytest.mark.parametrize("name", NAMES)
def test_float32_follows_float64_to_the_noise(name):
    reference, mic, _ = signals(6000, 203, mics=2)
    single, double = make(name, 203), make(name, 203, dtype=np.float64)
    error = single.process(reference, mic)
    assert error.dtype == single.weights.dtype == np.float32
    np.testing.assert_allclose(error, double.process(reference, mic), atol=2e-3)


@pytest.mark.parametrize("name", NAMES)
@seeded
@given(**shapes, cuts=st.lists(st.integers(0, 400), max_size=12))
def test_cutting_the_stream_changes_no_bit(name, taps, group_size, references, mics, cuts):
    reference, mic, _ = signals(400, taps, references, mics)
    whole, cut = (make(name, taps, group_size, references) for _ in range(2))
    blocks = zip(np.split(reference, sorted(cuts)), np.split(mic, sorted(cuts)), strict=True)
    error = np.concatenate([cut.process(*block) for block in blocks])
    np.testing.assert_array_equal(error, whole.process(reference, mic))
    np.testing.assert_array_equal(cut.weights, whole.weights)


def test_gs_lms_without_its_row_threshold_is_olbi():
    reference, mic, _ = signals(500, 40, mics=3)
    errors = [
        each.process(reference, mic) for each in (GSLMS(40, 0.01, 0.1, 0), OLBI(40, 0.01, 0.1))
    ]
    np.testing.assert_allclose(*errors, atol=1e-5)


def test_an_attraction_below_float32s_resolution_still_acts():
    # With a step's noise to dither it, rho = 1e-8 must move weights of 1 as it does in float64.
    rng = np.random.default_rng(0)
    reference, mic = rng.normal(size=(2, 100_000))
    moved = []
    for rho in 0, 1e-8:
        adaptive = GZA(4, 4, mu=1e-6, rho=rho, weights=np.ones(4))
        adaptive.process(reference, mic)
        moved.append(adaptive.weights.mean())
    assert moved[0] - moved[1] == pytest.approx(1e-8 * 100_000 / 2, rel=0.15)


def test_silence_leaves_finite_weights_and_normal_convergence():
    reference, mic, path = signals(4000, 35)
    silence = np.zeros((20_000, 1))
    for adaptive in GRZA(35, 5, 0.01, 1e-5), VPGRZA(35, 5, 0.01):
        for _ in range(2):
            adaptive.process(silence, silence)
            adaptive.process(reference, mic)
            assert np.sum((adaptive.weights - path) ** 2) < 1e-3


@pytest.mark.parametrize("left_out", [["noise_var"], ["input_var"], ["noise_var", "input_var"]])
@pytest.mark.parametrize("scale", [1e-3, 1, 3e4])
def test_estimated_variances_do_nearly_as_well_as_true_ones(left_out, scale):
    told = {"noise_var": 1e-4 * scale**2, "input_var": scale**2}
    msd = np.zeros(2)
    for seed in range(8):
        reference, mic, path = signals(6000, 35, seed=seed)
        for i, given_ in enumerate([told, told | dict.fromkeys(left_out)]):
            adaptive = VPGRZA(35, 5, 0.01 / scale**2, **given_)
            adaptive.process(scale * reference, scale * mic)
            msd[i] += np.sum((adaptive.weights - path) ** 2)
    assert msd[1] < 2 * msd[0]
