"""The third job: watching two filters learn a path that is known."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from rtlms.identifier import Identifier
from rtlms.settings import Settings
from rtlms.sources.simulated.paper import SYSTEMS
from rtlms_gui import theme
from tests.gui.user import drawn

EXAMPLES = Path(__file__).parents[2] / "recordings"
pytestmark = pytest.mark.slow


def misalignment_alone(settings, seconds):
    """By a plain subtraction, of a filter that has had the line to itself."""
    played, heard, true = (
        soundfile.read(EXAMPLES / f"line_{name}.wav")[0] for name in ("ref", "mic", "true_path")
    )
    identifier, frames = Identifier(8000, settings), round(8000 * seconds)
    identifier.process(played[:frames], heard[:frames])
    now = identifier.snapshot().momentary()
    error = np.pad(now.path[0, 0], (now.ir_offset_samples, 0))
    error[: len(true)] -= true
    return 10 * np.log10(np.sum(error**2) / np.sum(true**2))


def test_each_filters_misalignment_is_plotted_under_its_name(user):
    user.choose(user.filter.algorithm, "VP-GRZA")
    user.choose(user.filter.compared, "GRZA")
    user.drop(EXAMPLES / "line_ref.wav", EXAMPLES / "line_mic.wav")
    user.wait_for_end()
    user.tab(user.views.bottom.tabs, "Misalignment")
    user.controller.refresh()
    view, ends = user.views.misalignment, []
    for name, colour in (("vp-grza", theme.MICS[0]), ("grza", theme.COMPARED)):
        [(time_s, level)] = drawn(view.plot, colour)
        for seconds in (1.5, 3, 4):
            alone = misalignment_alone(Settings(name), seconds)
            assert np.interp(seconds, time_s, level) == pytest.approx(alone, abs=0.3)
        ends.append(level[-1])
    assert ends[0] < ends[1] - 8
    assert [*user.read_all(view, 3)] == ["VP-GRZA", "GRZA"]
    user.click_plot(view.plot, 1)
    user.settle()
    assert drawn(user.views.impulse.plot, theme.COMPARED)


def test_a_drifting_calls_misalignment_is_not_that_of_the_drift(user):
    user.drop(EXAMPLES / "call_ref.wav", EXAMPLES / "call_mic.wav")
    user.wait_for_end()
    user.press("9")
    [(time_s, level)] = drawn(user.views.misalignment.plot, theme.MICS[0])
    assert level[time_s > 6] == pytest.approx(level[-1], abs=5)
    assert level[-1] < -10


def test_the_demo_runs_the_papers_systems_and_lms_settles_where_theory_says(user):
    demo = user.sources.demo
    user.type(user.filter.tail, "100")
    user.start_demo()
    user.choose(demo.system, "Paper: sparse 1")
    assert (user.filter.tail.text(), user.filter.first.group.text()) == ("40 ms", "5")
    for box, fields, mu in (
        (user.filter.algorithm, user.filter.first, "10"),
        (user.filter.compared, user.filter.second, "2.5"),
    ):
        user.choose(box, "LMS")
        user.type(fields.fields["mu"], mu)
    user.type(user.filter.second.fields["mu"], "-1")
    assert "mu" in user.message
    user.press("9")
    user.until(lambda: user.snapshot and user.snapshot.samplerate == 1000)

    for system, noise_db in (("sparse 1", -50), ("dense", -40)):
        user.choose(demo.system, f"Paper: {system}")
        demo.noise.setValue(noise_db)
        user.engine.worker.realtime = False
        start_s = user.engine.history.end_s + 12
        user.until(lambda end_s=start_s + 20: user.engine.history.end_s > end_s)
        user.engine.worker.realtime = True
        user.choose(user.views.span, "Whole run")
        for colour, mu in ((theme.MICS[0], 10), (theme.COMPARED, 2.5)):
            time_s, level = drawn(user.views.misalignment.plot, colour)[0]
            # MSD = mu L noise / (2 - mu (L + 2) input), for 40 taps and an input of 0.001.
            msd = mu * 40 * 10 ** (noise_db / 10) / (2 - mu * 42 * 0.001)
            theory = 10 * np.log10(msd / np.sum(SYSTEMS[system] ** 2))
            assert np.nanmean(level[time_s > start_s]) == pytest.approx(theory, abs=1)
    assert [each.name for each in user.window.scene.traces] == ["LMS, mu 2.5", "LMS, mu 10"]

    user.choose(demo.system, "Room")
    user.until(lambda: user.snapshot and user.snapshot.samplerate == 16_000)
    assert (user.snapshot.settings.tail_ms, user.snapshot.settings.delay_ms) == (100, None)
