import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.analysis import figure
from rtlms.analysis.describe import FIGURES, describe_path, describe_paths
from rtlms.analysis.path import PathReader, read_path
from rtlms.reports.wording import path_lines
from rtlms.sources.simulated.synthetic import line_response
from tests.analysis.paths import snapshot_of

RATE = 16000


def exponential_room(t60_s, length_s, direct=3.0):
    """A pulse at tap 100, then random signs on an exact exponential of energy 1."""
    time_s = np.arange(round(length_s * RATE)) / RATE
    rate = 6 * np.log(10) / t60_s
    signs = np.random.default_rng(1).choice([-1, 1], len(time_s))
    tail = signs * np.sqrt(rate / RATE * np.exp(-rate * time_s))
    return np.concatenate([np.zeros(100), [np.sqrt(direct)], tail])


def pulses(arrivals, taps=2000):
    return sum(gain * np.sinc(np.arange(taps) - tap) for tap, gain in arrivals)


@pytest.mark.parametrize("t60_s", [0.15, 0.5, 2.0])
def test_an_exponential_decay_gives_its_analytic_curve(t60_s):
    reading = read_path(snapshot_of(0.1 * exponential_room(t60_s, t60_s, 0.05), RATE, -60))
    late = 10 ** (-6 * 0.0025 / t60_s)
    assert reading.drr_db.value == pytest.approx(10 * np.log10((1.05 - late) / late), abs=0.2)
    assert reading.erl_db.value == pytest.approx(-10 * np.log10(0.0105), abs=0.1)
    after = reading.decay_ms > 1
    slope_db = -0.06 * reading.decay_ms[after] / t60_s - 10 * np.log10(1.05)
    allowed_db = np.where(slope_db > -40, 0.4, 1)  # the curve ends in the noise
    np.testing.assert_array_less(np.abs(reading.decay_db[after] - slope_db), allowed_db)


@pytest.mark.parametrize(
    ("length_s", "options", "reason"),
    [
        (0.2, {}, figure.TAIL_TOO_SHORT),
        (1.5, {"error_db": -22}, figure.TOO_NOISY),
        (1.5, {"error_db": -22, "shrink": True}, figure.TOO_NOISY),
        (1.5, {"band_hz": (100, 1200)}, figure.TOO_NARROW),
        (1.5, {"band_hz": (900, 7000)}, figure.TOO_NARROW),
    ],
)
def test_t20_is_withheld_for_the_reason_that_applies(length_s, options, reason):
    reading = read_path(snapshot_of(exponential_room(1.0, length_s), RATE, **options))
    assert reading.t20_s == figure.withheld(reason)
    assert reading.polarity.reason in (None, figure.NO_CLEAR_SIGN)


def test_a_telephone_band_is_enough_and_is_stated():
    reading = read_path(snapshot_of(exponential_room(0.5, 0.6), RATE, -50, (300, 3400)))
    assert reading.t20_s.value == pytest.approx(0.5, rel=0.05)
    assert reading.band_hz == pytest.approx((300, 3400), abs=32)
    assert reading.erl_db.value == pytest.approx(-10 * np.log10(4), abs=0.5)


def test_the_noisy_edge_of_a_fading_reference_is_left_out():
    snapshot = snapshot_of(exponential_room(0.5, 0.6), RATE, -50)
    snapshot.response_error[:, 200:] *= np.logspace(0, 5, 57)
    reading = read_path(snapshot)
    assert reading.t20_s.value == pytest.approx(0.5, rel=0.03)
    assert 6250 < reading.band_hz[1] < 6750


def test_a_line_has_a_loss_but_no_room():
    reading = read_path(snapshot_of(line_response(8000, 0.128), 8000, -45))
    assert reading.erl_db.value == pytest.approx(10, abs=1)
    assert reading.t20_s == reading.edt_s == figure.withheld(figure.TOO_DRY)
    assert reading.c50_db.value is None


@pytest.mark.parametrize(("error_db", "gain"), [(-40, 0), (10, 1)])
def test_nothing_is_said_of_no_echo_or_of_noise(error_db, gain):
    description = describe_path(PathReader(snapshot_of(gain * pulses([(50, 1)]), RATE, error_db)))
    assert set(description["withheld"]) == set(FIGURES)
    assert all(description[key] is None for key in FIGURES)
    assert path_lines(description) == []


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("fraction", [0, 0.25, 0.5])
def test_polarity_and_reflections_count_from_the_first_arrival_not_the_loudest(sign, fraction):
    first = 60 + fraction
    path = sign * pulses([(first, 0.5), (first + 160, -0.8), (first + 800, 0.1)])
    reading = read_path(snapshot_of(path, RATE, -40, offset=1600))
    assert reading.polarity.value == sign
    assert reading.direct_ms == pytest.approx((1600 + first) / 16, abs=0.01)
    found = [(r.after_ms, r.extra_m, r.level_db, r.lag_ms) for r in reading.reflections]
    expected = [(10, 3.43, 4.08, 113.75), (50, 17.15, -13.98, 153.75)]
    assert (np.abs(np.subtract(found, expected)) < [0.07, 0.03, 0.5, 0.07]).all()


def test_diffuse_sound_holds_no_reflections():
    path = exponential_room(0.5, 0.5, direct=0.3)
    path[101:] *= np.random.default_rng(2).standard_normal(len(path) - 101)
    assert read_path(snapshot_of(path, RATE)).reflections == ()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    taps=st.integers(4, 400),
    peak=st.floats(0, 1),
    rate=st.sampled_from([4000, 8000, 44100, 384000]),
    scale=st.sampled_from([1e-8, 1, 32768]),
    error_db=st.floats(-120, 0),
)
@pytest.mark.filterwarnings("error")
def test_any_path_is_described_in_strict_json(taps, peak, rate, scale, error_db):
    path = scale * np.tile(pulses([(round(peak * (taps - 1)), 1)], taps), (2, 2, 1))
    described = describe_paths(snapshot_of(path, rate, error_db))
    assert json.loads(json.dumps(described, allow_nan=False)) == described
    assert [[path["reference"] for path in mic] for mic in described] == [[1, 2], [1, 2]]


def test_a_path_whose_error_is_unknown_says_nothing():
    snapshot = snapshot_of(exponential_room(0.3, 0.4), RATE)
    description = describe_path(
        PathReader(replace(snapshot, response_error=np.full((1, 65), np.inf)))
    )
    assert set(description["withheld"]) == set(FIGURES)
    assert {(band["gain_db"], band["trust"]) for band in description["octaves"]} == {(None, 0)}


def test_the_terminal_lines_give_figures_and_group_what_is_withheld():
    lines = dict(
        path_lines(describe_path(PathReader(snapshot_of(-exponential_room(1.0, 0.35), RATE))))
    )
    assert lines["Path"].startswith("polarity inverted, echo return loss -6.0 dB")
    assert "direct to reverberant 5.0 dB" in lines["Room"]
    assert lines["Withheld"].startswith("EDT, T20, T30, C80. The sound has not died away")
