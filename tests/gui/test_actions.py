"""What the user can do with the demo, recordings and run folders."""

import numpy as np
import pytest
import soundfile
from PyQt5.QtGui import QImage
from PyQt5.QtWidgets import (
    QAbstractButton,
    QAction,
    QComboBox,
    QLineEdit,
    QSlider,
    QSpinBox,
    QToolBar,
)

from rtlms.runs import load_run
from rtlms.runs.storage import Storage
from rtlms.settings import Settings
from rtlms.sources.device.setup import DEFAULT_LEVEL_DB
from rtlms.worker.replay import open_recording, replay
from rtlms_gui import theme
from tests.gui.user import drawn, marks
from tests.scripted import RATE, SETTINGS, Scripted


@pytest.mark.slow
def test_first_launch_offers_the_demo_which_tracks_within_ten_seconds(launch):
    user = launch()
    assert user.window.welcome.isVisible()
    assert user.engine.worker is None
    user.start_demo()
    before_ms, moved_at = user.reads("delay"), user.snapshot.frames
    user.click(user.sources.demo.move_mic)
    user.until(lambda: user.reads("delay") == pytest.approx(before_ms + 1000 / 343, abs=0.15))
    user.until(lambda: user.window.scene.analysis.misalignment_db < -20)
    assert user.snapshot.frames - moved_at < 10 * user.snapshot.samplerate

    user.wait_seconds(1.5)
    user.click(user.sources.demo.talker)
    user.until(lambda: "Double talk" in user.findings)
    assert user.window.scene.analysis.misalignment_db < -15
    user.window.close()
    assert not launch().window.welcome.isVisible()


def test_settings_change_in_the_running_stream(user):
    user.start_demo()
    source = user.engine.worker.source
    user.type(user.filter.tail, "128 ms")
    user.choose(user.filter.algorithm, "GRZA")
    user.type(user.filter.first.group, "16")
    user.type(user.filter.first.fields["mu"], "0.02")
    wanted = Settings("grza", 128, group_size=16, parameters={"mu": 0.02})
    user.until(lambda: user.snapshot.settings == wanted)
    assert (user.snapshot.momentary().path.shape[-1], user.snapshot.group_size) == (2048, 16)
    assert user.engine.worker.source is source
    user.until(lambda: "Settings changed" in marks(user.views.levels.levels))

    for field, text, cause in [
        (user.filter.tail, "long", "not a number"),
        (user.filter.tail, "1,000", "no commas"),
        (user.filter.tail, "99999", "out of range"),
        (user.filter.first.group, "2.5", "whole number"),
        (user.filter.first.fields["mu"], "-1", "mu"),
    ]:
        user.type(field, text)
        user.until(lambda cause=cause: cause in user.message)
        user.until(lambda: user.controller.tuning.settings == wanted)
        user.click(user.window.banner.dismiss)
    assert user.engine.running
    assert user.filter.tail.text() == "128 ms"


@pytest.mark.slow
def test_freeze_keeps_the_path_and_reset_forgets_it(user):
    user.start_demo()
    user.press("F")
    user.until(lambda: user.snapshot.settings.frozen)
    frozen = user.snapshot.path
    user.click(user.sources.demo.move_mic)
    user.wait_seconds(1)
    np.testing.assert_allclose(user.snapshot.path, frozen, atol=1e-3)
    user.press("F")

    user.press("P")
    user.until(lambda: "Paused" in user.window.status.state.text())
    user.press("R")
    user.until(lambda: user.reads("delay") is None)
    frames = user.snapshot.frames
    user.qtbot.wait(200)
    assert user.snapshot.frames == frames
    user.press("P")
    user.wait_for_erle(20)
    user.press("Space")
    user.until(lambda: user.engine.worker.finished)


def test_recording_thaws_a_frozen_filter(user):
    user.start_demo()
    user.press("F")
    assert user.controller.tuning.settings.frozen
    user.press("Ctrl+R")
    assert not user.window.commands.freeze.isChecked()
    assert not user.controller.tuning.settings.frozen


def test_a_replayed_runs_changes_are_shown_until_it_ends_and_the_users_own_hold(user, tmp_path):
    replay(Scripted(30, {RATE // 2: Settings(tail_ms=48)}), tmp_path / "run", SETTINGS)
    user.drop(tmp_path / "run")
    user.until(lambda: user.filter.tail.text() == "32 ms")
    user.choose(user.filter.algorithm, "NLMS")
    user.choose(user.sources.files.speed, "Real time")
    user.press("Space")
    user.until(lambda: user.filter.tail.text() == "48 ms")
    assert user.engine.worker.settings == Settings("nlms", 48)
    user.press("Space")
    assert (user.filter.tail.text(), user.filter.algorithm.currentText()) == ("32 ms", "NLMS")


@pytest.mark.slow
def test_second_algorithm_gives_what_it_gives_alone(user, recording, tmp_path):
    user.choose(user.filter.compared, "NLMS")
    user.drop(recording.reference, recording.mic)
    user.wait_for_end()
    source, _ = open_recording([recording.reference, recording.mic])
    replay(source, tmp_path / "alone", Settings("nlms"))
    alone = load_run(tmp_path / "alone").snapshot
    [(_, taps)] = drawn(user.views.impulse.plot, theme.COMPARED)
    assert taps.max() == alone.path[0].max()
    assert drawn(user.views.levels.erle, theme.COMPARED)
    readouts, mic = user.window.readouts, alone.mics[0]
    assert readouts.erle.note.text() == f"NLMS: {mic.recent_erle_db:.1f} dB"
    assert readouts.whole_run.note.text() == f"NLMS: {mic.erle_db:.1f} dB"


@pytest.mark.slow
def test_files_open_in_either_order_and_play_at_either_speed(user, recording):
    user.tab(user.sources.tabs, "Files")
    user.choose(user.sources.files.speed, "Real time")
    user.press("Ctrl+O")
    user.answer_dialog(recording.mic, recording.reference)
    user.wait_seconds(0.5)
    assert user.engine.worker.realtime
    assert user.engine.running
    assert "take_mic.wav" in user.window.windowTitle()
    user.choose(user.sources.files.speed, "Full speed")
    assert not user.engine.worker.realtime
    user.wait_for_end()
    assert user.reads("delay") == recording.AFTER_MS

    user.type(user.sources.files.mic_channels, "2")
    user.press("Space")
    user.wait_for_end()
    assert (len(user.snapshot.mics), user.reads("delay")) == (1, recording.SECOND_MS)


def test_files_in_the_wrong_order_can_be_swapped(user, tmp_path):
    played = np.random.default_rng(0).normal(0, 0.1, 24_000)
    soundfile.write(tmp_path / "a.wav", 0.5 * np.roll(played, 160), 8000)
    soundfile.write(tmp_path / "b.wav", played, 8000)
    user.drop(tmp_path / "a.wav", tmp_path / "b.wav")
    user.wait_for_end()
    assert user.reads("delay") != 20
    user.click(user.sources.files.swap)
    user.wait_for_end()
    assert user.reads("delay") == 20


@pytest.mark.slow
def test_clicked_moment_can_be_stored_and_overlaid(analysed, recording):
    user, plot = analysed, analysed.views.impulse.plot
    user.click_plot(user.views.levels.erle, 4)
    user.until(lambda: user.reads("delay") == recording.BEFORE_MS)
    assert user.window.scene.inspected_s == pytest.approx(4, abs=0.1)
    user.press("S")
    user.press("Esc")
    user.until(lambda: user.reads("delay") == recording.AFTER_MS)
    peaks = [x[y.argmax()] for c in (theme.STORED[0], theme.MICS[0]) for x, y in drawn(plot, c)]
    assert peaks == pytest.approx([recording.BEFORE_MS, recording.AFTER_MS], abs=0.3)
    user.press("2")
    user.until(lambda: drawn(user.views.frequency.magnitude, theme.STORED[0]))
    user.press("Shift+S")
    user.until(lambda: not drawn(user.views.frequency.magnitude, theme.STORED[0]))


@pytest.mark.slow
def test_run_folder_shows_its_history_and_replays(user, recording, tmp_path):
    source, _ = open_recording([recording.reference, recording.mic])
    replay(source, tmp_path / "run", Settings(tail_ms=100), Storage(path_interval_s=2))
    user.drop(tmp_path / "run")
    user.until(lambda: user.reads("delay") == recording.AFTER_MS)
    assert "Stored run" in user.window.status.state.text()
    assert user.filter.tail.text() == "100 ms"
    assert "Path moved" in marks(user.views.levels.levels)
    user.click_plot(user.views.levels.levels, 4.3)
    user.until(lambda: user.reads("delay") == recording.BEFORE_MS)
    user.press("Space")
    user.wait_for_end()
    np.testing.assert_array_equal(user.snapshot.path, load_run(tmp_path / "run").snapshot.path)


@pytest.mark.slow
def test_closing_finishes_a_recording_which_replays_exactly(user, tmp_path):
    user.start_demo()
    unrecorded = user.engine.history
    user.press("Ctrl+R")
    user.until(lambda: "Recording" in user.window.status.state.text())
    user.until(lambda: user.window.scene.history is not unrecorded)
    user.until(lambda: user.engine.history.end_s > 1)
    user.drop(tmp_path)
    assert "being recorded" in user.message
    user.window.close()
    [folder] = (tmp_path / "runs").iterdir()
    run = load_run(folder)
    assert len(run.audio_span("capture")) == user.engine.worker.status.frames > 0
    replay(open_recording([folder])[0], tmp_path / "again", run.settings)
    assert (folder / "residual.wav").read_bytes() == (tmp_path / "again/residual.wav").read_bytes()


def test_recording_into_an_unusable_folder_leaves_the_run_going(user, tmp_path):
    (tmp_path / "runs").write_text("in the way")
    user.start_demo()
    user.press("Ctrl+R")
    assert "runs" in user.message
    assert not user.window.commands.record.isChecked()
    user.wait_seconds(0.2)


@pytest.mark.slow
def test_exports_hold_what_is_on_view(analysed, recording, tmp_path):
    user = analysed
    user.press("N")
    user.press("Ctrl+E")
    user.answer_dialog(tmp_path / "path")
    taps, samplerate = soundfile.read(tmp_path / "path.wav", dtype="float32")
    assert samplerate == recording.SAMPLERATE
    np.testing.assert_array_equal(taps, user.snapshot.path[1, 0])

    user.press("Ctrl+Shift+E")
    user.answer_dialog(tmp_path / "response.frd")
    hz, level, _ = np.loadtxt(tmp_path / "response.frd", comments="*").T
    assert level[hz > 4000] == pytest.approx(10 * np.log10(0.5**2 + 0.2**2), abs=0.5)

    user.press("Ctrl+P")
    user.answer_dialog(tmp_path / "view.png")
    assert QImage(str(tmp_path / "view.png")).size() == user.window.plots.size()
    assert "view.png" in user.window.status.note.text()

    (tmp_path / "dangling.png").symlink_to(tmp_path / "missing" / "view.png")
    user.press("Ctrl+P")
    user.answer_dialog(tmp_path / "dangling.png")
    assert "cannot be written" in user.message


@pytest.mark.slow
def test_bad_files_get_a_message_and_the_window_goes_on(user, recording, tmp_path):
    (tmp_path / "<b>notes.wav").write_text("no audio")
    (tmp_path / "empty.wav").touch()
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged" / "run.json").write_text("{")
    for paths, cause in [
        ([tmp_path / "<b>notes.wav"], "<b>notes.wav"),
        ([tmp_path / "empty.wav"], "empty"),
        ([tmp_path / "missing.wav"], "missing.wav"),
        ([recording.reference], "1 channel"),
        ([recording.reference, *[recording.mic] * 3], "4"),
        ([tmp_path], "not a run"),
        ([tmp_path / "damaged"], "damaged"),
    ]:
        user.drop(*paths)
        user.until(lambda: user.message)
        assert cause in user.message
        assert "Unexpected" not in user.message
    user.drop(recording.reference, recording.mic)
    user.wait_for_end()
    assert user.reads("delay") == recording.AFTER_MS


@pytest.mark.parametrize(("level_db", "restored_db"), [(-12, DEFAULT_LEVEL_DB), (-50, -50)])
def test_settings_and_layout_are_remembered_but_no_loud_level(launch, level_db, restored_db):
    user = launch()
    user.press("F1")
    user.choose(user.filter.algorithm, "NLMS")
    user.type(user.filter.tail, "500")
    user.sources.device.level.setValue(level_db)
    for key in ("D", "3", "6", "F9"):
        user.press(key)
    user.window.close()

    user = launch()
    assert user.controller.tuning.settings == Settings("nlms", 500)
    assert user.sources.device.level.value() == restored_db
    assert user.views.impulse.in_db
    assert user.views.top.view is user.views.decay
    assert user.views.bottom.view is user.views.waveform
    assert not user.window.side.isVisible()
    assert user.engine.worker is None


@pytest.mark.parametrize("value", ["{", "7", '"{\\"tail_ms\\": -1}"', "null", "NaN", "a, b"])
def test_damaged_settings_read_as_defaults(launch, tmp_path, value):
    launch().window.close()
    lines = (tmp_path / "window.ini").read_text().splitlines()
    damaged = [line.split("=")[0] + f"={value}" * ("=" in line) for line in lines]
    (tmp_path / "window.ini").write_text("\n".join(damaged))
    user = launch()
    assert user.controller.tuning.settings == Settings()
    assert user.sources.device.level.value() == DEFAULT_LEVEL_DB


def test_every_control_has_a_tooltip_and_no_key_is_taken_twice(user):
    window = user.window
    kinds = (QAbstractButton, QComboBox, QLineEdit, QSlider, QSpinBox)
    controls = [
        each
        for each in window.centralWidget().findChildren(kinds)
        if not isinstance(each.parent(), QSpinBox) and not each.objectName().startswith("Scroll")
    ]
    assert len(controls) > 30
    assert [each for each in controls if not each.toolTip()] == []
    buttons = [each for each in window.findChild(QToolBar).actions() if each.text()]
    assert all(each.shortcut().toString() in each.toolTip() for each in buttons)
    keys = [key.toString() for each in window.findChildren(QAction) for key in each.shortcuts()]
    assert len(keys) == len(set(keys)) > 20
