"""The transient model against closed forms and against the filters themselves."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.errors import UsageError
from rtlms.experiments.model import predict_msd
from rtlms.filters import GRZA, GZA, RZA, ZA, DivergenceError

PATH = np.r_[0.7, -0.4, 0.2, 0.1, np.zeros(12), 0.05, -0.02, 0.3]


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.floats(0.01, 0.9), st.floats(1e-3, 1e3), st.floats(0, 1), st.integers(1, 25))
def test_without_attraction_it_is_the_closed_form_of_lms(share, input_var, noise_var, group_size):
    taps, step = len(PATH), 2 * share / (len(PATH) + 2)
    decay = 1 - 2 * step + step**2 * (taps + 2)
    steady = step**2 * taps * noise_var / input_var / (1 - decay)
    variances = {"input_var": input_var, "noise_var": noise_var}
    model = predict_msd(PATH, 300, mu=step / input_var, group_size=group_size, **variances)
    expected = steady + (PATH @ PATH - steady) * decay ** np.arange(1, 301)
    np.testing.assert_allclose(model, expected, rtol=1e-6, atol=1e-20)


@pytest.mark.parametrize(
    ("kind", "keywords"),
    [
        (ZA, {"rho": 2e-4}),
        (RZA, {"rho": 3e-5, "eps": 0.05}),
        (GZA, {"rho": 1e-3, "group_size": 4}),
        (GRZA, {"rho": 1e-4, "group_size": 4, "eps": 0.05}),
    ],
)
def test_it_predicts_what_the_attraction_does_to_a_simulation(kind, keywords):
    mu, variances, msd = 0.004, {"input_var": 2.0, "noise_var": 0.01}, 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        reference = np.sqrt(2) * rng.normal(size=3000)
        mic = np.convolve(reference, PATH)[:3000] + 0.1 * rng.normal(size=3000)
        msd += kind(len(PATH), mu=mu, **keywords).trace(reference, mic, PATH, 100).msd / 40
    model = predict_msd(PATH, 3000, mu=mu, **variances, **keywords)[99::100]
    lms = predict_msd(PATH, 3000, mu=mu, **variances)[-1]
    assert np.abs(10 * np.log10(model / msd)).max() < 1.5
    assert abs(10 * np.log10(model[-1] / msd[15:].mean())) < 0.4
    assert abs(10 * np.log10(lms / msd[15:].mean())) > 1


def test_a_later_system_starts_from_the_weights_of_the_last():
    model = predict_msd([PATH, -PATH], 5000, mu=0.002, noise_var=1e-4)
    assert model[5000] == pytest.approx(4 * PATH @ PATH, rel=0.01)


def test_an_unstable_step_and_bad_numbers_are_named():
    with pytest.raises(DivergenceError, match=r"less than 0\.0952"):
        predict_msd(PATH, 10, mu=0.1, noise_var=0)
    with pytest.raises(UsageError, match="out of range"):
        predict_msd(PATH, 10, mu=0.01, noise_var=np.nan)
    with pytest.raises(UsageError, match="not finite"):
        predict_msd([], 10, mu=0.01, noise_var=0)
