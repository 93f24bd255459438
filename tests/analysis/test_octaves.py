"""The figures of ISO 3382-1, against their formulas and against pyfar and pyrato."""

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.analysis import figure
from rtlms.analysis.describe import describe_path
from rtlms.analysis.octaves import ROOM_FIGURES
from rtlms.analysis.path import PathReader, read_octaves, read_path
from rtlms.sources.simulated.synthetic import room_response
from scenes.rooms import true_figures
from tests.analysis.paths import snapshot_of

RATE = 16000
T60_S = {250: 1.2, 500: 0.9, 1000: 0.7, 2000: 0.5, 4000: 0.35}


def modes(rate=RATE):
    """One decaying tone in the middle of each octave."""
    time_s = np.arange(round(1.5 * rate)) / rate
    tones = (np.sin(2 * np.pi * hz * time_s) * 10 ** (-3 * time_s / s) for hz, s in T60_S.items())
    return np.pad(sum(tones), (100, 0))


def test_each_octave_has_its_own_modes_analytic_figures():
    octaves = read_octaves(snapshot_of(modes(), RATE, -70))
    for hz, t60_s in T60_S.items():
        got, late = octaves[hz], 10 ** (-6 * np.array([0.05, 0.08]) / t60_s)
        times = got.edt_s.value, got.t20_s.value, got.t30_s.value
        assert times == pytest.approx([t60_s] * 3, rel=0.02)
        assert (got.c50_db.value, got.c80_db.value) == pytest.approx(
            10 * np.log10(1 / late - 1), abs=0.25
        )
        assert got.d50.value == pytest.approx(1 - late[0], abs=0.015)


def test_the_single_figures_are_the_means_of_500_and_1000_hz():
    described = describe_path(PathReader(snapshot_of(modes(), RATE, -70)))
    middle = [each for each in described["octaves"] if each["hz"] in (500, 1000)]
    assert described["t30_s"] == pytest.approx(0.8, rel=0.01)
    for key in ROOM_FIGURES:
        assert described[key] == pytest.approx(np.mean([each[key] for each in middle]), abs=0.002)


def test_the_single_figures_do_not_depend_on_the_sample_rate():
    room = np.pad(room_response(48000, 1.0, t60_s=0.5)[0], (480, 0))
    high, low = (
        read_path(snapshot_of(soxr.resample(room, 48000, rate), rate)) for rate in (48000, 8000)
    )
    for key in ROOM_FIGURES:
        allowed = {"abs": 0.3} if key.endswith("_db") else {"rel": 0.01}
        assert getattr(low, key).value == pytest.approx(getattr(high, key).value, **allowed)


def test_an_octave_is_withheld_if_it_was_not_played_or_rings_no_longer_than_its_filter():
    octaves = read_octaves(
        snapshot_of(room_response(RATE, 0.5, t60_s=0.2)[0], RATE, -70, (50, 3400))
    )
    assert list(octaves) == [63, 125, 250, 500, 1000, 2000, 4000]
    assert octaves[125].t20_s == figure.withheld(figure.TOO_DRY)
    assert octaves[2000].t20_s.value == pytest.approx(0.2, rel=0.2)
    assert octaves[4000].c50_db == figure.withheld(figure.TOO_NARROW)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(
    t60_s=st.floats(0.2, 1.5),
    distance_m=st.floats(0.4, 3.5),
    tail_s=st.floats(0.02, 1.5),
    error_db=st.floats(-70, -12),
    shrink=st.booleans(),
    seed=st.integers(0, 99),
)
@pytest.mark.slow
def test_a_figure_agrees_with_pyrato_or_is_withheld(
    t60_s, distance_m, tail_s, error_db, shrink, seed
):
    room = room_response(RATE, 2.0, t60_s=t60_s, distance_m=distance_m, seed=seed)[0].astype(float)
    snapshot = snapshot_of(room[: round(tail_s * RATE)], RATE, error_db, shrink=shrink)
    octaves = read_octaves(snapshot)
    for hz, truth in true_figures(room, RATE).items():
        for key in "t20_s", "t30_s", "c50_db", "c80_db":
            allowed = 0.05 * truth[key] if key.endswith("_s") else 0.5
            got = getattr(octaves[hz], key).value
            assert got is None or abs(got - truth[key]) < allowed, (hz, key)
    if tail_s > 0.8 * t60_s > 0.25 and error_db < -50:
        reading = read_path(snapshot)
        assert None not in (reading.t20_s.value, reading.c50_db.value, reading.drr_db.value)


def test_a_path_without_reverberation_is_not_called_noisy():
    taps = np.zeros(RATE // 4)
    taps[200] = 0.3
    reading = read_path(snapshot_of(taps, RATE, -50))
    assert {reading.t30_s.reason, reading.c50_db.reason, reading.c80_db.reason} == {figure.TOO_DRY}
