"""The first job: measuring a subwoofer and a top, and aligning them."""

import json

import numpy as np
import pytest

from rtlms_gui import theme
from scenes.loudspeakers import CROSSOVER_HZ, record, spectrum, true_path
from tests.gui.user import drawn

pytestmark = pytest.mark.slow
SUB, TOP, BOTH = theme.STORED[:3]


def measure(user, folder, name, path, seed=0):
    user.drop(record(folder, name, path, seed=seed))
    user.wait_for_end()
    user.press("S")


def curve(plot, colour, low_hz=30, high_hz=6000):
    x, y = drawn(plot, colour)[0]
    inside = (10**x >= low_hz) & (10**x <= high_hz)
    return 10 ** x[inside], y[inside]


def turned(degrees):
    return (degrees + 180) % 360 - 180


@pytest.fixture
def aligning(user, tmp_path):
    """A user who has stored a subwoofer and a top, and looks at their responses."""
    for seed, name in enumerate(("sub", "top")):
        measure(user, tmp_path, name, true_path(name), seed)
    user.press("2")
    user.choose(user.views.frequency.smoothing, "1/24 oct")
    user.analysed()
    return user


def test_the_predicted_sum_is_within_a_decibel_of_measuring_both(aligning, tmp_path):
    user, view, traces = aligning, aligning.views.frequency, aligning.window.side.traces
    near_hz = curve(view.phase, SUB, CROSSOVER_HZ)[0][:1]
    sub, top = (spectrum(true_path(name), near_hz)[0] for name in ("sub", "top"))
    read = user.read_all(view, np.log10(near_hz[0]))
    apart_deg = read["sub"][1] - read["top"][1]
    assert abs(turned(apart_deg - np.angle(sub / top, deg=True))) < 5
    user.choose(traces.combination, "Sum")

    # As they stand, then with the top delayed, then with it inverted as well.
    at_crossover = []
    for seed, (delay_ms, sign) in enumerate([(0, 1), (5, 1), (5, -1)], 2):
        user.type(user.trace("top").delay, str(delay_ms))
        if sign < 0:
            user.click(user.trace("top").inverted)
        measure(user, tmp_path, "both", true_path("sub") + true_path("top", delay_ms, sign), seed)
        user.analysed()
        hz, predicted = curve(view.magnitude, theme.COMBINED)
        assert np.abs(predicted - curve(view.magnitude, BOTH)[1]).max() < 1
        x, trusted = drawn(view.magnitude, theme.COMBINED)[1]
        assert np.isfinite(trusted[(10**x > 200) & (10**x < 6000)]).all()
        at_crossover.append(np.interp(CROSSOVER_HZ, hz, predicted))
        user.click(user.trace("both").remove)
    assert at_crossover[1] > max(at_crossover[0], at_crossover[2]) + 6


def test_the_time_reference_can_be_set_and_group_delay_counts_from_it(aligning):
    user, view = aligning, aligning.views.frequency
    assert view.reference_ms == pytest.approx(30 + 1500 / 343, abs=0.05)
    user.type(view.reference.field, "45 ms")
    user.analysed()
    hz, phase = curve(view.phase, SUB, 40, 80)
    true = spectrum(true_path("sub"), hz) * np.exp(2j * np.pi * hz * 0.045)
    assert np.abs(turned(phase - np.angle(true, deg=True))).max() < 5

    user.choose(view.below, "Group delay")
    user.analysed()
    hz, delay_ms = curve(view.delay, SUB, 25, 40)
    step = spectrum(true_path("sub"), hz + 0.05) / spectrum(true_path("sub"), hz - 0.05)
    assert delay_ms + 45 == pytest.approx(-np.angle(step) / (2 * np.pi * 0.1) * 1000, abs=1)

    user.type(view.reference.field, "soon")
    assert "not a number" in user.message
    assert view.reference_ms == 45


def test_differences_and_the_average_are_those_of_the_true_responses(aligning):
    user, plot, traces = aligning, aligning.views.frequency.magnitude, aligning.window.side.traces
    user.type(user.trace("sub").gain, "-4,5")
    hz = curve(plot, SUB, 70, 140)[0]
    sub, top = 10 ** (-4.5 / 20) * spectrum(true_path("sub"), hz), spectrum(true_path("top"), hz)
    for name, true in {
        "Difference": sub - top,
        "Difference in dB": sub / top,
        "Average": np.hypot(abs(sub), abs(top)) / np.sqrt(2),
    }.items():
        user.choose(traces.combination, name)
        user.analysed()
        found = curve(plot, theme.COMBINED, 70, 140)[1]
        assert found == pytest.approx(20 * np.log10(np.abs(true)), abs=1)
    user.click(user.trace("sub").combined)
    user.analysed()
    assert not drawn(plot, theme.COMBINED)
    assert "at least two" in traces.hindrance.text()


def test_traces_outlive_the_window_and_a_removal_can_be_undone(aligning, launch, tmp_path):
    user = aligning
    user.type(user.trace("sub").name, "<b>Left sub")
    user.type(user.trace("<b>Left sub").delay, "2.5")
    user.click(user.trace("top").shown)
    user.press("Shift+S")
    assert not list((tmp_path / "traces").iterdir())
    user.press("Ctrl+Z")
    user.analysed()
    before = drawn(user.views.frequency.phase, SUB)

    # The first window is still open, as it is when it crashes.
    again = launch()
    again.press("2")
    again.choose(again.views.frequency.smoothing, "1/24 oct")
    again.type(again.views.frequency.reference.field, str(user.views.frequency.reference_ms))
    again.analysed()
    assert [each.name for each in again.window.scene.traces] == ["<b>Left sub"]
    np.testing.assert_allclose(drawn(again.views.frequency.phase, SUB), before, atol=1e-3)
    assert "&lt;b&gt;Left" in again.views.frequency.legend.text()
    assert not again.trace("top").shown.isChecked()

    first, _ = sorted((tmp_path / "traces").glob("*.json"))
    first.write_text(json.dumps(json.loads(first.read_text()) | {"format_version": 2}))
    later = launch()
    assert "Upgrade rtlms" in later.message
    assert [each.name for each in later.controller.shelf.stored] == ["top"]
    assert first.exists()


def test_a_gate_takes_the_reflection_out_of_the_response_and_its_export(
    analysed, recording, tmp_path
):
    user, views = analysed, analysed.views
    user.press("2")
    user.choose(views.frequency.smoothing, "None")
    user.type(views.gate.field, "8")
    user.analysed()
    (x, faded), (_, solid) = drawn(views.frequency.magnitude, theme.MICS[0])
    assert faded == pytest.approx(20 * np.log10(recording.DIRECT), abs=0.3)
    assert 10 ** x[np.isfinite(solid)].min() == pytest.approx(1000 / 8, abs=15)
    user.press("Ctrl+Shift+E")
    user.answer_dialog(tmp_path / "gated.frd")
    hz, level, _ = np.loadtxt(tmp_path / "gated.frd", comments="*").T
    assert (hz.min(), np.ptp(level)) == (pytest.approx(135, abs=20), pytest.approx(0, abs=0.5))

    user.press("1")
    [*user.drag(views.impulse.plot, recording.AFTER_MS + 8, 70, recording.AFTER_MS + 30)]
    assert views.gate.value == pytest.approx(30, abs=0.5)
