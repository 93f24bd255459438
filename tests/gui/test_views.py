"""What the window shows of recordings whose truth is known."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from PyQt5.QtCore import QPoint

from rtlms.sources.simulated.synthetic import convolve, room_response
from rtlms_gui import theme
from scenes.rooms import true_figures
from tests.gui.user import LEFT, drawn, marks

EXAMPLES = Path(__file__).parents[2] / "recordings"
FIRST, SECOND = theme.MICS[:2]
pytestmark = pytest.mark.slow


def take(folder, reference, *mics, samplerate=16_000):
    soundfile.write(folder / "take.wav", np.column_stack([reference, *mics]), samplerate, "FLOAT")
    return folder / "take.wav"


def noise(frames, rms=0.1, seed=0):
    return np.random.default_rng(seed).normal(0, rms, frames).astype(np.float32)


def test_coefficients_are_drawn_in_ms_with_delay_reflection_and_groups(analysed, recording):
    view = analysed.views.impulse
    [(x, y)] = drawn(view.plot, FIRST)
    assert len(x) < analysed.snapshot.path.shape[-1]  # decimated, and yet both peaks are whole
    assert (x[y.argmax()], x[y.argmin()]) == pytest.approx((55, 65), abs=0.3)
    assert (y.max(), y.min()) == pytest.approx((recording.DIRECT, recording.REFLECTION), abs=0.01)
    assert marks(view.plot)["Delay 55.00 ms"].y == pytest.approx(recording.DIRECT, abs=0.01)
    assert marks(view.plot)["+10.0 ms · 3.43 m"].x == pytest.approx(65, abs=0.1)
    bands = view.plot.bands.items
    assert all(any(band.left <= ms <= band.right for band in bands) for ms in (55, 65))
    assert sum(band.right - band.left for band in bands) < 128
    assert analysed.read_at(view, 65) == pytest.approx([65, -0.2, -14], rel=0.03)

    analysed.press("D")
    [(x, y)] = drawn(view.plot, FIRST)
    assert (x[y.argmax()], y.max()) == pytest.approx((55, -6.02), abs=0.5)


def test_each_microphone_keeps_its_colour_and_can_be_chosen(analysed, recording):
    window = analysed.window
    [(x, y)] = drawn(window.views.impulse.plot, SECOND)
    assert x[y.argmax()] == pytest.approx(recording.SECOND_MS, abs=0.3)
    assert drawn(window.views.levels.erle, SECOND)
    assert [meter.colour for meter in window.side.meters.meters[1:]] == [FIRST, SECOND]
    assert analysed.reads("delay") == recording.AFTER_MS
    analysed.press("N")
    analysed.until(lambda: analysed.reads("delay") == recording.SECOND_MS)
    analysed.click(window.side.overlay)
    analysed.until(lambda: not drawn(window.views.impulse.plot, FIRST))


def test_timeline_has_levels_erle_and_events(analysed, recording):
    view = analysed.views.levels
    second = recording.heard[16_000 * 4 : 16_000 * 5, 0]
    mic_db, floor_db = 10 * np.log10(np.mean(second**2)), 20 * np.log10(5e-4)
    [(time_s, level)] = drawn(view.levels, theme.REFERENCE)
    assert np.interp(4.5, time_s, level) == pytest.approx(mic_db, abs=1)
    assert np.interp(4.5, *drawn(view.levels, FIRST)[0]) == pytest.approx(floor_db, abs=3)
    assert np.interp(4.5, *drawn(view.erle, FIRST)[0]) == pytest.approx(mic_db - floor_db, abs=3)
    assert analysed.read_at(view, 4.5) == pytest.approx([0, 4.5, mic_db - floor_db], abs=3)
    expected = {"Reference": -20, "Microphone": mic_db, "Residual": floor_db}
    levels = {name: level for name, [level] in analysed.read_all(view, 4.5).items()}
    assert levels == pytest.approx(expected, abs=3)

    moves = [mark.x for mark in view.levels.marks.items if mark.text == "Path moved"]
    assert recording.MOVE_S <= min(moves) <= recording.MOVE_S + 2.5
    start, end = recording.TALK_S
    assert "Double talk" in marks(view.levels)
    assert any(band.left < end and band.right > start for band in view.levels.bands.items)
    assert "Path moved" in analysed.findings
    assert "Lost frames 0" in analysed.window.status.lost.text()
    assert analysed.window.status.load.text().endswith("%")


def test_error_waveform_zooms_to_single_samples(analysed, recording):
    view = analysed.views.waveform
    analysed.press("6")
    [(_, mic)], [(time_s, residual)] = drawn(view.plot, theme.FAINT), drawn(view.plot, FIRST)
    assert (mic.min(), mic.max()) == (recording.heard[:, 0].min(), recording.heard[:, 0].max())
    assert np.abs(residual[(time_s > 4) & (time_s < 5)]).max() < 0.005

    analysed.choose(analysed.views.span, "Last 50 ms")
    analysed.window.resize(1800, 720)
    analysed.until(lambda: len(drawn(view.plot, theme.FAINT)[0][0]) >= 1600)
    [(_, mic)] = drawn(view.plot, theme.FAINT)
    np.testing.assert_array_equal(mic[::2][-790:], recording.heard[-790:, 0])
    assert len(analysed.read_at(view, 11.98)) == 4


def test_step_size_and_attraction_are_those_of_the_filter(user, recording):
    user.choose(user.filter.algorithm, "GRZA")
    user.type(user.filter.first.fields["mu"], "0.01")
    user.type(user.filter.first.fields["rho"], "1e-7")
    user.drop(recording.reference, recording.mic)
    user.wait_for_end()
    user.press("7")
    view = user.views.adaptation
    assert drawn(view.step, FIRST)[0][1][-1] == pytest.approx(-2)
    assert drawn(view.attraction, FIRST)[0][1][-1] == pytest.approx(-7)
    assert user.read_at(view, 5)[2:] == pytest.approx([0.01, 1e-7])


def test_response_is_that_of_the_two_taps_and_can_be_smoothed(analysed, recording):
    view = analysed.views.frequency

    def trusted(plot):
        x, y = drawn(plot, FIRST)[-1]
        return 10 ** x[np.isfinite(y)], y[np.isfinite(y)]

    analysed.press("2")
    analysed.choose(view.smoothing, "None")
    analysed.until(lambda: drawn(view.magnitude, FIRST) and len(trusted(view.magnitude)[0]) > 600)
    hz, magnitude = trusted(view.magnitude)
    true = recording.DIRECT + recording.REFLECTION * np.exp(-2j * np.pi * hz * 0.01)
    assert np.median(np.abs(magnitude - 20 * np.log10(np.abs(true)))) < 0.2
    assert np.median(np.abs(trusted(view.phase)[1] - np.angle(true, deg=True))) < 2
    hertz, level, _, trust = analysed.read_at(view, 2)
    assert (hertz, level, trust) == pytest.approx((100, 20 * np.log10(0.3), 100), abs=1.5)

    analysed.choose(view.smoothing, "1/1 oct")
    analysed.until(lambda: len(trusted(view.magnitude)[0]) < 600)
    hz, magnitude = trusted(view.magnitude)
    assert magnitude[hz > 1000] == pytest.approx(10 * np.log10(0.5**2 + 0.2**2), abs=0.3)


def test_response_fades_where_the_reference_is_silent(user, tmp_path):
    spectrum = np.fft.rfft(noise(80_000))
    spectrum[len(spectrum) // 2 :] = 0
    played = np.fft.irfft(spectrum)
    user.drop(take(tmp_path, played, 0.5 * np.roll(played, 400) + noise(80_000, 1e-3, 1)))
    user.wait_for_end()
    user.press("2")
    plot = user.views.frequency.magnitude
    user.until(lambda: drawn(plot, FIRST))
    (x, faded), (_, solid) = drawn(plot, FIRST)
    assert np.isfinite(faded).all()
    assert np.isfinite(solid[(10**x > 200) & (10**x < 3000)]).all()
    assert np.isnan(solid[10**x > 5500]).all()


def test_decay_and_drift_of_a_known_room(user, tmp_path):
    path = noise(4000, seed=2) * 10 ** (-3 * np.arange(4000) / (0.2 * 16_000)) * 0.2
    path[0] = 0.15
    played = noise(128_000)
    user.drop(take(tmp_path, played, np.roll(convolve(played, path), 320) + noise(128_000, 1e-5)))
    user.wait_for_end()
    middle_s = np.mean([true_figures(path, 16_000)[hz]["t20_s"] for hz in (500, 1000)])
    assert user.reads("decay") == pytest.approx(middle_s, abs=0.01)
    assert user.window.side.path_table.rows["polarity"].value.text() == "normal"
    user.press("3")
    view = user.views.decay
    user.until(lambda: drawn(view.plot, FIRST))
    [(ms, level)] = drawn(view.plot, FIRST)
    assert np.interp(100, ms, level) - np.interp(50, ms, level) == pytest.approx(-15, abs=1.5)
    assert user.read_at(view, 100) == pytest.approx([100, np.interp(100, ms, level)], abs=1)

    user.drop(EXAMPLES / "call_mic.wav", EXAMPLES / "call_ref.wav")
    user.wait_for_end()
    assert user.reads("drift") == pytest.approx(80, abs=15)


def test_waterfall_shows_the_move(analysed, recording):
    view = analysed.views.waterfall
    analysed.press("4")
    left, right = view.plot.x_span
    picture = view.image.image
    peaks_ms = left + (picture.argmax(axis=1) + 0.5) * (right - left) / picture.shape[1]
    assert peaks_ms[len(picture) // 4] == pytest.approx(recording.BEFORE_MS, abs=0.7)
    assert peaks_ms[-1] == pytest.approx(recording.AFTER_MS, abs=0.7)
    assert analysed.read_at(view, 150)[2] == pytest.approx(150, abs=1)


def test_true_path_is_drawn_where_it_is_known(user):
    user.drop(EXAMPLES / "line_ref.wav", EXAMPLES / "line_mic.wav")
    user.wait_for_end()
    view, truth = user.views.impulse, soundfile.read(EXAMPLES / "line_true_path.wav")[0]
    heights = np.concatenate([y for _, y in drawn(view.plot, theme.TRUTH)])
    assert (heights.min(), heights.max()) == pytest.approx((truth.min(), truth.max()))
    assert float(user.window.side.path_table.rows["truth"].value.text().split()[0]) < -25
    user.click(view.truth)
    user.until(lambda: not drawn(view.plot, theme.TRUTH))


def test_meters_read_levels_and_hold_a_clip_that_is_long_over(user, tmp_path):
    played = noise(64_000)
    clean = 0.1 * np.roll(played, 160)
    clipped = clean.copy()
    clipped[20_000:24_000] = np.clip(100 * clipped[20_000:24_000], -1, 1)
    user.drop(take(tmp_path, played, clean, clipped))
    user.wait_for_end()
    meters = user.window.side.meters
    assert [meter.level_db for meter in meters.meters] == pytest.approx([-20, -40, -40], abs=1)
    assert [meter.clipped for meter in meters.meters] == [False, False, True]
    user.qtbot.mouseClick(meters, LEFT, pos=QPoint(meters.width() - 5, 50))
    user.settle()
    assert not meters.meters[2].clipped


def test_without_an_echo_every_view_says_so_and_no_figure_is_given(user):
    user.drop(EXAMPLES / "headset_ref.wav", EXAMPLES / "headset_mic.wav")
    user.wait_for_end()
    assert [user.reads(name) for name in ("delay", "erle", "decay")] == [None] * 3
    assert "No echo" in user.findings
    assert not user.window.commands.export_path.isEnabled()
    for key in "12340":
        user.press(key)
        user.until(lambda: "echo" in user.views.top.view.hint.text())


def test_sixteen_microphones_and_two_references_fit_at_1280_by_720(user, tmp_path):
    played = np.c_[noise(16_000), noise(16_000, seed=1)]
    paths = room_response(8000, 0.03, mics=16)
    heard = convolve(played[:, 0], paths) + 0.5 * np.roll(convolve(played[:, 1], paths), 20, 0)
    soundfile.write(tmp_path / "ref.wav", played, 8000, "FLOAT")
    soundfile.write(tmp_path / "mic.wav", heard, 8000, "FLOAT")
    user.type(user.filter.tail, "50")
    user.drop(tmp_path / "mic.wav", tmp_path / "ref.wav")
    user.wait_for_end()
    user.choose(user.window.side.path_choice, "Mic 16, ref 2")
    for key in "H0987654321":
        user.press(key)
        user.settle()
        assert (user.window.width(), user.window.height()) == (1280, 720)
    assert len({each.colour for each in user.views.impulse.plot.drawn}) == 16
    assert user.views.impulse.plot.box.width() > 600
