"""The papers' experiments against values from independent plain-loop simulations."""

from dataclasses import replace

import numpy as np
import pytest

from rtlms.experiments import jin, yu
from rtlms.experiments.simulation import Runs, simulate
from rtlms.filters import GSLMS, LMS, OLBI

JIN_DB = {
    "white": {
        "LMS": (-26.5, -26.8, -26.8),
        "GRZA": (-28.7, -26.2, -28.4),
        "VP-GZA": (-34.6, -32.4, -34.0),
        "VP-GRZA": (-44.8, -32.5, -44.7),
        "VP, rho = 0": (-43.1, -42.7, -43.2),
    },
    "coloured": {
        "LMS": (-26.4, -26.4, -26.2),
        "GRZA": (-29.2, -26.1, -28.6),
        "VP-GZA": (-31.9, -30.8, -34.4),
        "VP-GRZA": (-38.5, -28.4, -40.5),
        "VP, rho = 0": (-36.0, -38.4, -38.3),
    },
}


@pytest.mark.parametrize("kind", JIN_DB)
def test_the_three_systems_end_at_the_reference_values(kind):
    study = jin.study(kind)
    study = replace(study, filters={name: study.filters[name] for name in JIN_DB[kind]}, every=100)
    (curves,) = simulate([study], Runs(30, jobs=1))
    for name, expected in JIN_DB[kind].items():
        # Either side is a mean of 30 runs, which scatters by 0.4 dB where the step is variable.
        tolerance = 1.75 if name.startswith("VP") else 0.6
        ends = jin.settled(curves[name].frames, curves[name].msd)
        np.testing.assert_allclose(ends, expected, atol=tolerance, err_msg=name)


def test_the_default_filter_follows_each_change_of_system_within_a_thousand_samples():
    study, name = jin.study("white"), "Room VP-GRZA"
    study = replace(study, filters={name: study.filters[name]}, every=100)
    curve = simulate([study], Runs(20, jobs=1))[0][name]
    assert curve.msd[curve.frames % jin.FRAMES == 1000].max() < 10 ** (-20 / 10)


def test_the_coloured_input_has_the_stated_variance_pole_and_mixture():
    signal = jin.coloured(np.random.default_rng(0), 200_000).astype(float)
    drive = signal[1:] - 0.5 * signal[:-1]
    assert signal.var() == pytest.approx(jin.INPUT_VARS["coloured"], rel=0.02)
    assert np.corrcoef(signal[1:], signal[:-1])[0, 1] == pytest.approx(0.5, abs=0.01)
    assert np.mean(drive**4) == pytest.approx((1.5**4 + 6 * 1.5**2 + 3) * (4 / 13) ** 2, rel=0.02)


def test_ten_channels_end_at_the_reference_values():
    cases = {
        "LMS": (LMS(500, 8e-4), 8.0, 500),
        "OLBI": (OLBI(500, 8e-4, 0.5), 0.3, 102),
        "GS-LMS 0.6": (GSLMS(500, 8e-4, 0.5, 0.6), -1.7, 81),
        "GS-LMS 1.4": (GSLMS(500, 8e-4, 0.5, 1.4), -2.6, 78.5),
    }
    (curves,) = simulate([yu.study({name: each[0] for name, each in cases.items()})], Runs(4, 0, 1))
    for name, (_, msd_db, support) in cases.items():
        level, count = yu.settled(curves[name])
        assert level == pytest.approx(msd_db, abs=1)
        assert count == pytest.approx(support, rel=0.03)


def test_the_second_papers_figures_show_what_sharing_the_support_buys():
    outcome = yu.run(Runs(1, jobs=1))
    assert list(outcome.figures) == ["yu-3", "yu-4", "yu-5", "yu-6"]
    thresholds, *_, sparsities = (table.rows for table in outcome.tables)
    assert thresholds["mu: MSD, dB"][0] == pytest.approx(thresholds["lam: MSD, dB"][0], abs=0.01)
    assert thresholds["mu: support"][-1] == pytest.approx(80, abs=2)
    for rival in "LMS", "ZA", "RZA", "OLBI":
        assert np.less(sparsities["GS-LMS"], sparsities[rival]).all()
