"""The filter's present coefficients and the run's result, each where it belongs."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from rtlms.analysis.truth import TruePath
from rtlms_gui import theme
from rtlms_gui.model.engine import Engine
from rtlms_gui.model.history import History
from rtlms_gui.model.moments import Moment
from tests.gui.user import drawn, marks
from tests.results import stored_as, two_echoes
from tests.scripted import RATE

FIRST = theme.MICS[0]


@pytest.fixture
def live(user, monkeypatch):
    """A user whose window is in the middle of a run with the result `two_echoes`."""
    snapshot, history = two_echoes(), History(RATE, 1)
    moment = Moment(snapshot, TruePath(1.1 * snapshot.path, snapshot.ir_offset_samples))
    history.add_moment(moment)
    monkeypatch.setattr(Engine, "moment", moment)
    monkeypatch.setattr(Engine, "history", history)
    user.window.turn_to_work()
    user.settle()
    return user


def test_the_live_plot_has_the_coefficients_and_can_overlay_the_result(live):
    view = live.views.impulse
    [(x, y)] = drawn(view.plot, FIRST)
    assert (x[y.argmin()], y.min(), y.max()) == pytest.approx((60, -0.1, 0), abs=0.01)
    assert not drawn(view.plot, theme.RESULT)
    assert (live.reads("erle"), live.window.readouts.whole_run.isVisible()) == (2.9, False)
    live.click(view.result)
    live.settle()
    x, y = drawn(view.plot, theme.RESULT)[-1]
    assert x[y > 0.2] == pytest.approx([50, 3050], abs=5)
    assert marks(view.plot)["Echo 3050.00 ms"].y == 0.25


def test_the_response_is_the_filters_but_figures_and_exports_are_the_results(live, tmp_path):
    live.press("2")
    live.until(lambda: drawn(live.views.frequency.magnitude, FIRST))
    np.testing.assert_allclose(drawn(live.views.frequency.magnitude, FIRST)[0][1], -20, atol=0.1)
    assert live.window.side.path_table.rows["truth"].value.text() == "-20.8 dB"
    live.press("Ctrl+E")
    live.answer_dialog(tmp_path / "path.wav")
    np.testing.assert_array_equal(soundfile.read(tmp_path / "path.wav")[0], two_echoes().path[0, 0])


def test_a_reopened_run_shows_its_result_and_the_whole_runs_erle(user, tmp_path):
    user.drop(stored_as(two_echoes(), tmp_path / "run").folder)
    user.until(lambda: user.reads("whole_run") == 46.0)
    assert user.window.readouts.whole_run.isVisible()
    assert user.window.readouts.erle.note.text() == "Silence"
    [(x, y)] = drawn(user.views.impulse.plot, FIRST)
    assert x[y > 0.2] == pytest.approx([50, 3050], abs=5)
    assert user.read_at(user.views.impulse, 1500)[1:] == [0]
    user.press("4")
    assert user.read_at(user.views.waterfall, 3050)[-1] == -12


def test_a_run_of_version_1_shows_its_erle_as_that_of_its_last_seconds(user):
    user.drop(Path(__file__).parents[1] / "runs" / "version_1")
    user.until(lambda: user.reads("erle") == 40.2)
    assert not user.window.readouts.whole_run.isVisible()
