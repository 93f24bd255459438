"""The second job: going through a call, moment by moment."""

import numpy as np
import pytest
import soundfile
from PyQt5.QtCore import Qt

from rtlms.analysis.spectrogram import BANDS, mel
from rtlms.identifier import Identifier
from rtlms.runs import load_run
from rtlms.settings import Settings
from rtlms.sources.simulated.synthetic import LEVEL, convolve
from rtlms.worker.replay import open_recording, replay
from rtlms_gui import theme
from rtlms_gui.model import moments
from rtlms_gui.model.sound import FLOOR_DB, STEP_DB
from scenes.conversations import attenuated, converse, leaked, plan_leaks
from tests.gui.user import drawn

pytestmark = pytest.mark.slow


def lit(lanes, name, start_s, end_s):
    share = lanes.shares[name]
    times = np.linspace(*lanes.x_span, len(share))
    return share[(times > start_s) & (times < end_s)].mean()


def level_db(view, kind, time_s, hz, samplerate=16_000):
    """What the picture shows there."""
    picture, (left, right) = view.images[kind].image, view.plots[0].x_span
    column = int(picture.shape[1] * (time_s - left) / (right - left))
    return FLOOR_DB + STEP_DB * picture[int(BANDS * mel(hz) / mel(samplerate / 2)), column]


@pytest.fixture
def stored(user, recording, tmp_path):
    """A user who has reopened a run of `recording`. It has paths from 10 and 12 s only."""
    for file in (recording.reference, recording.mic):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    files = [tmp_path / file.name for file in (recording.reference, recording.mic)]
    replay(open_recording(files)[0], tmp_path / "run", Settings())
    user.drop(tmp_path / "run")
    user.until(lambda: user.reads("delay") == recording.AFTER_MS)
    return user


def test_lanes_say_who_is_sounding_and_dragging_scrubs(analysed, recording):
    user, view = analysed, analysed.views.levels
    start, end = recording.TALK_S
    assert lit(view.lanes, "Echo", 1, 12) > 0.95
    assert lit(view.lanes, "Near", start + 0.1, end) > 0.6
    assert lit(view.lanes, "Near", 1, 5.9) == 0
    [(time_s, level)] = drawn(view.levels, theme.SHADE)
    assert level[time_s > 0.2] == pytest.approx(-20, abs=1)

    seen = []
    for time_s in user.drag(view.levels, 2, 3, 5.5, 9):
        assert user.window.scene.inspected_s == pytest.approx(time_s, abs=0.06)
        user.settle()
        seen.append(user.reads("delay"))
    assert seen == [recording.BEFORE_MS, recording.BEFORE_MS, recording.AFTER_MS]
    assert view.levels.x_span == (0, 12)
    user.press(",")
    assert user.window.scene.inspected_s == 8.9
    [*user.drag(view.levels, 6, 5, 4, keys=Qt.KeyboardModifier.ShiftModifier)]
    assert view.levels.x_span[0] > 1
    assert user.window.scene.inspected_s == 8.9


def test_the_spectrogram_keeps_a_near_tone_and_loses_the_echo(user, recording, tmp_path):
    played, rate = soundfile.read(recording.reference)
    time_s = np.arange(len(played)) / rate
    tone = 0.02 * np.sin(2 * np.pi * 1000 * time_s) * (np.abs(time_s - 8) < 0.5)
    noise = np.random.default_rng(1).normal(0, 3e-5, len(played))
    heard = convolve(played, recording.path(50)) + tone + noise
    soundfile.write(tmp_path / "call.wav", np.c_[played, heard], rate, "FLOAT")
    user.drop(tmp_path / "call.wav")
    user.wait_for_end()
    user.press("8")
    view = user.views.spectrogram
    # A sine's power, over the window's bandwidth of 1.5 bins in 256.
    tone_db = 10 * np.log10(0.02**2 / 2 * 256 / 1.5)
    assert level_db(view, "residual", 8, 1000) == pytest.approx(tone_db, abs=2)
    assert level_db(view, "residual", 5, 1000) < -70
    echo_db = [level_db(view, "mic", at_s, 5000) for at_s in np.arange(2, 7, 0.1)]
    assert np.median(echo_db) == pytest.approx(10 * np.log10(0.29 * 0.01), abs=3)


@pytest.mark.parametrize("budget", [moments.RECORDING_BYTES, 1])
def test_a_click_on_a_reopened_run_shows_that_very_moment(request, monkeypatch, recording, budget):
    monkeypatch.setattr(moments, "RECORDING_BYTES", budget)
    monkeypatch.setattr("rtlms_gui.model.archive.AHEAD_S", 3.0 * (budget > 1))
    user = request.getfixturevalue("stored")
    played = soundfile.read(recording.reference, dtype="float32")[0]
    for time_s in (6.3, 5.2, 8.4):
        user.click_plot(user.views.levels.levels, time_s)
        user.until(lambda at=time_s: user.window.scene.inspected_s == at)
        user.until(lambda: not user.window.scene.caveat)
        then, frames = Identifier(16_000, mics=2), round(time_s * 16_000)
        then.process(played[:frames], recording.heard[:frames])
        shown = user.window.scene.chosen.shown.snapshot
        np.testing.assert_array_equal(shown.path, then.snapshot().momentary().path)
    user.press("6")
    user.until(lambda: user.engine.history.sounds.get("mic", None))
    user.until(lambda: user.engine.history.sounds["mic"].end_s == 12)
    user.controller.refresh()
    assert drawn(user.views.waveform.plot, theme.FAINT)[0][1].max() == recording.heard[:, 0].max()


def test_without_its_audio_a_run_gives_that_moments_figures_and_names_the_path(
    stored, recording, tmp_path
):
    user = stored
    (tmp_path / recording.mic.name).unlink()
    user.click_plot(user.views.levels.levels, 4.3)
    user.until(lambda: "no longer there" in user.window.scene.caveat)
    assert user.window.scene.caveat.startswith("The path is that of 0:10.0.")
    user.settle()
    rows = load_run(tmp_path / "run").metrics()
    [erle_db] = rows["erle_db"][(rows["time_s"] == 4.3) & (rows["mic"] == 1)]
    assert user.reads("erle") == pytest.approx(erle_db, abs=0.06)
    assert user.reads("delay") == recording.BEFORE_MS
    assert "Path moved" not in user.findings
    assert not user.message


def test_a_processed_file_shows_its_level_and_its_leaks_live_and_reopened(user, tmp_path):
    call = converse(3)
    leaks = plan_leaks(call, 3)
    output = attenuated(call, 40) + leaked(call, leaks)
    for name, samples in {"ref": call.reference, "mic": call.mic, "theirs": output}.items():
        soundfile.write(tmp_path / f"call_{name}.wav", samples, call.samplerate, "FLOAT")
    user.drop(tmp_path / "call_mic.wav", tmp_path / "call_ref.wav")
    user.wait_for_end()
    assert "Leak" not in user.views.levels.lanes.shares
    user.press("Ctrl+R")
    user.pick(user.sources.files.processed, "A file…")
    user.answer_dialog(tmp_path / "call_theirs.wav")
    user.wait_for_end()
    assert user.sources.listen.findText("Processed") > 0

    for reopened in (False, True):
        if reopened:
            user.until(lambda: not user.window.commands.record.isChecked())
            user.drop(*(tmp_path / "runs").iterdir())
            user.until(lambda: user.engine.archive)
        user.press("5")
        user.settle()
        view = user.views.levels
        assert user.reads("processed") == pytest.approx(call.erle_db(output), abs=1.5)
        assert user.window.side.audit.rows["Leaks"].value.text().startswith(f"{len(leaks)} leaks")
        assert all(lit(view.lanes, "Leak", a + 0.1, b - 0.1) > 0.8 for _, a, b, _ in leaks)
        assert lit(view.lanes, "Leak", 0, leaks[0][1] - 0.3) == 0
        [(time_s, level)] = drawn(view.levels, theme.PROCESSED)
        at_s = round(leaks[0][1] + 0.25, 1)
        true_db = 10 * np.log10(np.mean(output[call.between(at_s - 0.1, at_s)] ** 2))
        assert np.interp(at_s, time_s, level) == pytest.approx(true_db, abs=0.1)
        user.press("8")
        user.until(user.views.spectrogram.images["processed"].isVisible)


def test_the_menu_writes_the_report_of_recordings_and_of_a_run(stored, recording, tmp_path):
    user = stored
    for name in ("run.html", "files.html"):
        user.press("Ctrl+Shift+R")
        user.answer_dialog(tmp_path / name)
        user.until(lambda name=name: name in user.window.status.note.text())
        assert f"{recording.AFTER_MS}.00" in (tmp_path / name).read_text("utf-8")
        user.drop(recording.reference, recording.mic)
        user.wait_for_end()
    user.tab(user.sources.tabs, "Demo")
    user.press("Space")
    user.wait_seconds(0.1)
    user.press("Ctrl+Shift+R")
    assert "press Record" in user.message


def test_listening_to_the_suppressed_output_plays_the_talker_without_the_echo(user, monkeypatch):
    played = []

    class Speaker:
        def __init__(self, samplerate):
            self.play = played.append

        def close(self):
            pass

    def heard_db():
        user.wait_seconds(1)
        played.clear()
        user.wait_seconds(2)
        return 10 * np.log10(np.mean(np.concatenate(played) ** 2))

    monkeypatch.setattr("rtlms_gui.model.monitor.Player", Speaker)
    user.start_demo()
    user.choose(user.sources.listen, "Suppressed")
    user.until(lambda: played, 120)
    assert heard_db() < user.snapshot.mics[0].level_db - 30
    user.click(user.sources.demo.talker)
    assert heard_db() == pytest.approx(20 * np.log10(0.3 * LEVEL), abs=5)
