"""Room to see, on a small screen."""

import shutil
from pathlib import Path

import pytest
from PyQt5.QtGui import QCursor, QPainter, QPicture

from rtlms.settings import Settings

pytestmark = pytest.mark.slow


def labels(plot):
    """The numbers that the upright axis really paints."""
    with QPainter(_picture := QPicture()) as painter:
        return [text for _, _, text in plot.item.getAxis("left").generateDrawSpecs(painter)[2]]


def test_every_plot_keeps_its_numbers_at_1280_by_720_also_under_a_banner(analysed):
    user, window = analysed, analysed.window
    user.press("S")
    user.press("2")
    user.qtbot.wait(50)
    assert user.views.frequency.magnitude.box.height() >= 190
    window.banner.say("A cause.\nAnd its remedy.")
    user.click_plot(user.views.levels.levels, 4)
    for upper in user.views.top.views:
        for lower in user.views.bottom.views:
            user.press(upper.key)
            user.press(lower.key)
            user.qtbot.wait(40)
            plots = [each for each in (*upper.plots, *lower.plots) if each.widget.isVisible()]
            assert all(len(labels(plot)) >= 2 for plot in plots), (upper.title, lower.title)
            assert (window.width(), window.height()) == (1280, 720)


def test_one_key_fills_the_window_and_gives_the_layout_back(analysed, launch):
    user, views = analysed, analysed.views
    QCursor.setPos(0, 0)
    user.press("2")
    user.qtbot.wait(50)
    before = views.frequency.size(), views.levels.size()
    user.press("X")
    user.until(lambda: views.frequency.width() > 1250 and views.frequency.height() > 570)
    user.press("8")
    user.until(lambda: views.spectrogram.height() > 570 and not views.top.isVisible())
    user.press("5")
    user.press("Esc")
    user.until(lambda: (views.frequency.size(), views.levels.size()) == before)
    user.press("X")
    user.window.close()
    assert launch().window.side.isVisible()


def test_controls_appear_with_the_job_that_needs_them(user, recording):
    views, side = user.views, user.window.side

    def tabs():
        bar = views.bottom.tabs
        return [bar.tabText(index) for index in range(bar.count()) if bar.isTabVisible(index)]

    user.start_demo()
    assert "Misalignment" in tabs()
    hidden = views.gate, views.frequency.reference, side.lists.tabs, user.filter.second
    assert not any(each.isVisible() for each in hidden)
    for key in "S2":
        user.press(key)
    user.choose(user.filter.compared, "GRZA")
    assert all(each.isVisible() for each in hidden)
    user.drop(recording.reference, recording.mic)
    user.wait_for_end()
    assert "Misalignment" not in tabs()
    user.press("9")
    user.until(lambda: views.bottom.tabs.rect().contains(views.bottom.tabs.tabRect(4)))
    assert "true path" in views.misalignment.hint.text()


def test_the_first_releases_settings_open_whole(launch, tmp_path):
    """Its user had dragged the border between the panes to the middle."""
    shutil.copy(Path(__file__).with_name("released.ini"), tmp_path / "window.ini")
    for _ in range(2):
        user = launch()
        views = user.views
        assert user.controller.tuning.settings == Settings("grza", 128, parameters={"mu": 0.01})
        assert (views.top.view, views.bottom.view) == (views.frequency, views.waveform)
        assert views.frequency.smoothing.currentData() == 12
        assert user.sources.device.mic_channels.text() == "1,2"
        assert views.top.height() == pytest.approx(views.bottom.height(), abs=4)
        user.window.close()
