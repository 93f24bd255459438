"""What an acoustician reads in the window: octaves, distortion, calibration and the report."""

import numpy as np
import pytest
import soundfile

from rtlms.sources.device.probe import sweep
from rtlms.sources.simulated.synthetic import convolve, room_response
from rtlms_gui import theme
from scenes.rooms import true_figures
from tests.gui.user import drawn, numbers

pytestmark = pytest.mark.slow
RATE = 16_000


def room(t60_s, seed):
    time_s = np.arange(RATE) / RATE
    return 0.02 * np.random.default_rng(seed).normal(size=RATE) * 10 ** (-3 * time_s / t60_s)


def test_impulse_responses_open_as_traces_with_their_octaves_and_a_report(user, tmp_path):
    paths = {"seats 1": room(0.4, 0), "seats 2": room(0.5, 1), "stage": room(0.6, 2)}
    soundfile.write(
        tmp_path / "seats.wav", np.c_[paths["seats 1"], paths["seats 2"]], RATE, "FLOAT"
    )
    soundfile.write(tmp_path / "stage.wav", paths["stage"], RATE, "FLOAT")
    (tmp_path / "notes.wav").write_text("no audio")
    user.drop(tmp_path / "seats.wav")
    user.press("Ctrl+I")
    user.answer_dialog(tmp_path / "notes.wav", tmp_path / "stage.wav")
    user.until(lambda: len(user.window.scene.traces) == len(paths))
    assert "notes.wav" in user.message
    assert user.engine.worker is None
    user.press("0")
    view = user.views.octaves
    user.until(lambda: view.figures.cells["t20_s", 1000].text())

    truth = {name: true_figures(path, RATE) for name, path in paths.items()}
    for hz in (500, 1000, 2000, 4000):
        for key, tolerance in (("t30_s", 0.03), ("c80_db", 0.5)):
            [shown] = numbers(view.figures.cells[key, hz].text())
            assert shown == pytest.approx(truth["stage"][hz][key], abs=tolerance)
    assert view.figures.cells["t20_s", 8000].text() == ""
    read = {name: value for name, [value] in user.read_all(view, 5).items()}
    assert read == pytest.approx(
        {name: each[2000]["t20_s"] for name, each in truth.items()}, abs=0.03
    )

    before = view.figures.cells["t30_s", 1000].text()
    user.type(user.trace("stage").delay, "1.23")
    user.analysed()
    assert view.figures.cells["t30_s", 1000].text() == before

    user.click(user.trace("seats 2").shown)
    user.press("Ctrl+Shift+T")
    user.answer_dialog(tmp_path / "room.html")
    user.until(lambda: "Saved the report" in user.window.status.note.text())
    page = (tmp_path / "room.html").read_text("utf-8")
    assert ("seats 1" in page, "seats 2" in page, "stage" in page) == (True, False, True)


def test_a_sweep_shows_its_harmonics_and_how_long_it_gathered(user, tmp_path):
    amplitude, second, third = 0.2, 0.1, 0.2
    played = np.pad(amplitude / np.sqrt(2) * sweep(RATE), (RATE // 2, RATE))
    bent = played + second * played**2 + third * played**3
    noise = np.random.default_rng(0).normal(0, 1e-6, len(played))
    heard = convolve(bent, np.pad(room_response(RATE, 0.1, t60_s=0.1)[0], (480, 0))) + noise
    soundfile.write(tmp_path / "sweep.wav", np.c_[played, heard], RATE, "FLOAT")
    user.drop(tmp_path / "sweep.wav")
    user.wait_for_end()
    [gathered_s] = numbers(user.window.side.path_table.rows["gathered"].value.text())
    assert gathered_s == pytest.approx(4, abs=1)
    user.tab(user.views.top.tabs, "Distortion")
    user.controller.refresh()
    read = user.read_all(user.views.distortion, np.log10(1600))
    shares = {"Mic 1, 2nd": second * amplitude / 2, "Mic 1, 3rd": third * amplitude**2 / 4}
    for name, share in shares.items():
        assert read[name] == [
            pytest.approx(20 * np.log10(share), abs=1),
            pytest.approx(100 * share, rel=0.12),
        ]
    user.press("2")
    user.qtbot.wait(50)
    bar = user.views.top.tabs
    assert bar.width() >= bar.sizeHint().width()


def test_a_calibration_holds_for_a_finished_run_its_traces_and_the_next_run(
    analysed, recording, tmp_path
):
    user, plot = analysed, analysed.views.frequency.magnitude

    def level_db(colour):
        user.analysed()
        x, y = drawn(plot, colour)[0]
        return y[10**x > 4000].mean()

    user.press("2")
    plain_db = level_db(theme.MICS[0])
    (tmp_path / "mic.txt").write_text("20 3\n1000 3\n20000 3\n")
    user.press("Ctrl+K")
    user.answer_dialog(tmp_path / "mic.txt")
    assert level_db(theme.MICS[0]) == pytest.approx(plain_db - 3, abs=0.01)
    user.until(lambda: user.window.side.path_table.rows["calibration"].value.text() == "mic.txt")
    user.press("S")
    user.press("Space")
    user.wait_for_end()
    assert user.snapshot.settings.calibration.name == "mic.txt"
    user.press("Ctrl+Shift+K")
    assert level_db(theme.MICS[0]) == pytest.approx(plain_db, abs=0.01)
    assert level_db(theme.STORED[0]) == pytest.approx(plain_db - 3, abs=0.01)

    user.press("Ctrl+K")
    user.answer_dialog(recording.mic)
    assert recording.mic.name in user.message
