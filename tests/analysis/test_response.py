import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.analysis.curves import envelope, envelope_db
from rtlms.analysis.response import frequency_response
from rtlms.analysis.truth import TruePath, misalignment_db
from rtlms.sources.simulated.synthetic import room_response
from tests.analysis.paths import snapshot_of

RATE = 16000


def transform(path, hz, delay_ms):
    lags_s = np.arange(len(path)) / RATE - delay_ms / 1000
    return np.exp(-2j * np.pi * np.outer(hz, lags_s)) @ path


def test_the_unsmoothed_response_is_the_fourier_transform_with_the_delay_taken_out():
    path = np.r_[np.zeros(30), 0.5 * 0.6 ** np.arange(70)]
    response = frequency_response(snapshot_of(path, RATE, offset=800), fraction=None)
    truth = transform(path, response.hz, response.delay_ms - 50)
    assert response.delay_ms == pytest.approx(50 + 30 / 16, abs=0.03)
    np.testing.assert_allclose(response.magnitude_db, 20 * np.log10(abs(truth)), atol=0.02)
    np.testing.assert_allclose(response.phase_deg, np.angle(truth, deg=True), atol=0.2)
    assert 20 <= response.hz[0] < 21 < 7900 < response.hz[-1] < 8000


@pytest.mark.parametrize("fraction", [1, 3, 12])
def test_smoothing_is_the_mean_power_over_the_band(fraction):
    path = room_response(RATE, 0.1)[0]
    response = frequency_response(snapshot_of(path, RATE), fraction=fraction)
    for point in np.searchsorted(response.hz, [300, 1000, 4000]):
        band = response.hz[point] * np.linspace(2 ** (-0.5 / fraction), 2 ** (0.5 / fraction), 1500)
        power = np.mean(abs(transform(path, band, 0)) ** 2)
        assert response.magnitude_db[point] == pytest.approx(10 * np.log10(power), abs=0.05)


def test_trust_follows_the_error_and_ends_where_the_reference_does():
    path = np.r_[np.zeros(200), 1, np.zeros(3000)]
    response = frequency_response(snapshot_of(path, RATE, -13, (300, 3400)))
    inside = (response.hz > 400) & (response.hz < 3000)
    np.testing.assert_allclose(response.trust[inside], 1 / 1.05, atol=0.02)
    assert response.trusted[inside].all()
    assert not response.trusted[(response.hz < 290) | (response.hz > 3450)].any()


def test_no_echo_has_no_response():
    assert frequency_response(snapshot_of(np.zeros(100), RATE)) is None


@settings(derandomize=True, deadline=None)
@given(length=st.integers(1, 3000), bins=st.integers(1, 500), where=st.floats(0, 1))
def test_an_envelope_keeps_a_lone_peak_in_its_place(length, bins, where):
    taps = np.zeros((2, length), np.float32)
    peak = round(where * (length - 1))
    taps[:, peak] = -0.1, 1
    index, low, high = envelope(taps, bins)
    assert len(index) == min(bins, length)
    assert (low[0].min(), high[1].max()) == (np.float32(-0.1), 1)
    assert abs(index[high[1].argmax()] - peak) <= length / bins / 2 + 0.5
    assert envelope_db(taps, bins)[1].max(axis=1) == pytest.approx([-20, 0], abs=1e-4)


@pytest.mark.parametrize(("offset", "error"), [(10, 16), (11, 4), (8, 38), (99, 44), (-99, 44)])
def test_misalignment_compares_lag_for_lag(offset, error):
    truth = TruePath(np.array([[[1.0, 2, 3, 4]]]), 10)
    snapshot = snapshot_of([1, 2, 3], RATE, -200, offset=offset)
    assert misalignment_db(snapshot, truth) == pytest.approx(10 * np.log10(error / 30))
