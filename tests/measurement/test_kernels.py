"""Measurement's kernels, against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.measurement import regression
from rtlms.measurement.measured.information import autocorrelation
from rtlms.measurement.measured.noise import around
from rtlms.measurement.regression import GAIN_PIECES, Regression
from rtlms.tracking.scoring import Scorer

seeded = settings(derandomize=True, deadline=None, max_examples=25)


@seeded
@given(st.tuples(*[st.integers(1, 6)] * 3), st.integers(0, 2), st.integers(0, 7))
def test_a_cell_stands_in_for_the_neighbours_that_it_lacks(shape, axis, reach):
    values = np.random.default_rng(reach).normal(size=shape)
    rows = np.moveaxis(values, axis, 0)
    expected = [
        np.mean([rows[k if 0 <= k < len(rows) else n] for k in range(n - reach, n + reach + 1)], 0)
        for n in range(len(rows))
    ]
    np.testing.assert_allclose(np.moveaxis(around(values, axis, reach), axis, 0), expected)


@seeded
@given(st.integers(1, 3), st.integers(1, 200), st.integers(2, 30))
def test_the_autocorrelation_is_the_sum_of_products(count, frames, lags):
    signals = np.random.default_rng(frames).normal(size=(count, frames)).astype(np.float32)
    padded = np.pad(signals.astype(float), ((0, 0), (0, lags)))
    expected = [signals @ padded[:, lag : lag + frames].T for lag in range(lags)]
    np.testing.assert_allclose(autocorrelation(signals, lags), np.dstack(expected), atol=1e-9)


@seeded
@given(st.integers(200, 500), st.integers(0, 6), st.integers(1, 3))
def test_a_regression_is_fitted_on_one_fold_and_scored_on_the_other(frames, first, count):
    rng, scorer = np.random.default_rng(frames), Scorer(frames)
    echo, noise, *others = rng.normal(size=(5, frames)).astype(np.float32)
    present = (rng.random(frames) > 0.1).astype(np.float32)
    mic = 1.5 * echo + others[1] + 0.3 * noise
    places = np.linspace(0, GAIN_PIECES - 1, frames)
    fades = [np.maximum(1 - abs(places - n), 0) for n in range(GAIN_PIECES - 1)]
    signals = np.array([*(fade * echo for fade in fades), echo, *others, mic - echo])
    spectra = np.fft.rfft(signals * present * scorer.window, scorer.size)
    power = abs(spectra[-1]) ** 2 + 0.03 * abs(spectra[0]) ** 2
    weights = 1 / np.convolve(power, np.ones(regression.SMOOTH_BINS), "same")
    odd, left = np.arange(scorer.bins) // regression.FOLD_BINS % 2 == 1, 0
    rows, target = spectra[first : first + count], spectra[-1]
    for fitted in odd, ~odd:
        weighted = (rows * weights * fitted).conj()
        gains = np.linalg.solve((weighted @ rows.T).real, (weighted @ target).real)
        left += np.sum(abs(target - gains @ rows)[~fitted] ** 2) / scorer.bins
    found = Regression(mic, echo, present, np.array(others), scorer).left(first, first + count)
    assert found == pytest.approx(left, rel=1e-3)
