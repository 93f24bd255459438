"""The room report, from other programs' impulse responses and from runs."""

import re
from statistics import fmean, stdev

import numpy as np
import pytest
import soundfile

from rtlms.analysis.path import read_octaves, read_path
from rtlms.errors import UsageError
from rtlms.reports.room_page import room_page
from rtlms.sources.files.responses import read_response
from rtlms.sources.simulated.synthetic import room_response
from scenes.rooms import true_figures
from tests.reports.pages import Page
from tests.scripted import rtlms

RATE = 16000
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def response(t60_s=0.6, seed=0):
    return room_response(RATE, 1.5, t60_s=t60_s, seed=seed)[0].astype(float)


def saved(file, taps, noise_db=None, fade_s=0.0):
    """As a measuring program does it: a second of lead, steady noise, and perhaps a faded end."""
    taps = np.pad(taps / np.abs(taps).max() / 2, (RATE, 0))
    if noise_db is not None:
        taps += np.random.default_rng(0).normal(0, 10 ** (noise_db / 20) / 2, len(taps))
    taps *= np.minimum(np.arange(len(taps), 0, -1) / (fade_s * RATE + 1), 1)
    file.parent.mkdir(exist_ok=True)
    soundfile.write(file, taps, RATE, "PCM_24")
    return file


@pytest.mark.slow
@pytest.mark.parametrize("fade_s", [0, 0.3])
@pytest.mark.parametrize(("noise_db", "given"), [(None, 2), (-80, 2), (-68, 1), (-50, 0)])
def test_a_files_noise_never_lengthens_its_decay(tmp_path, noise_db, given, fade_s):
    snapshot = read_response(saved(tmp_path / "ir.wav", response(), noise_db, fade_s))
    octaves, reading = read_octaves(snapshot), read_path(snapshot)
    for hz, truth in true_figures(response(), RATE).items():
        for key in "t20_s", "t30_s", "c50_db", "c80_db":
            got, allowed = (
                getattr(octaves[hz], key).value,
                0.05 * truth[key] if "_s" in key else 0.5,
            )
            assert got is None or abs(got - truth[key]) < allowed, (hz, key)
    assert [each.value is not None for each in (reading.t20_s, reading.t30_s)] == [
        given > 0,
        given > 1,
    ]
    assert reading.direct_ms == pytest.approx(1000 + np.abs(response()).argmax() / 16, abs=0.1)


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.zeros(100), "only silence"),
        (np.array([1, np.nan]), "no numbers"),
        (np.random.default_rng(0).normal(0, 0.1, 3 * RATE), "run rtlms replay first"),
        (np.eye(1, 61 * RATE)[0], "within 60 s"),
        (np.eye(17), "17 channels"),
    ],
)
def test_what_is_no_impulse_response_is_refused(tmp_path, samples, cause):
    soundfile.write(tmp_path / "ir.wav", samples, RATE, "FLOAT")
    with pytest.raises(UsageError, match=cause):
        read_response(tmp_path / "ir.wav")


def test_the_page_gives_each_position_and_their_mean_and_spread(tmp_path):
    names = "<b>stalls", "$\\balcony$", "_box"
    results = {
        name: read_response(saved(tmp_path / "ir.wav", response(t60_s, seed)))
        for seed, (name, t60_s) in enumerate(zip(names, (0.5, 0.6, 0.8), strict=True))
    }
    results["noisy"] = read_response(saved(tmp_path / "ir.wav", response(), -40))
    page = Page(room_page(results))
    rows = page.text.partition("T20 by octave")[2].partition("T30 by octave")[0]
    times = [read_octaves(results[name])[1000].t20_s.value for name in names]
    assert times == pytest.approx((0.5, 0.6, 0.8), rel=0.1)
    expected = [*(f"{each:.2f} s" for each in (*times, fmean(times), stdev(times))), "3"]
    for label, cell in zip(
        (*names, "Mean", "Standard deviation", "Positions"), expected, strict=True
    ):
        assert re.split(r"\n+", rows.partition(label)[2])[5] == cell
    assert "over 3 of 4 positions" in page.text
    assert re.search("noisy: Withheld at .* Noise hides", page.text)
    assert all(link.startswith("data:image/svg") for link in page.links)


@pytest.mark.slow
def test_the_command_takes_runs_and_files_and_replaces_no_other_report(tmp_path):
    played = np.random.default_rng(1).normal(0, 0.05, 6 * RATE)
    pair = np.c_[played, np.convolve(played, response(0.4)[:8000])[: len(played)]]
    soundfile.write(tmp_path / "pair.wav", pair, RATE, "FLOAT")
    rtlms("replay", "pair.wav", "--preset", "room", "-o", "seat", cwd=tmp_path)
    files = [saved(tmp_path / row / "ir.wav", response(0.4, seed)) for seed, row in enumerate("ab")]
    assert rtlms("report", "seat", *files, files[0], cwd=tmp_path).stdout == "room-report.html\n"
    text = Page(content := (tmp_path / "room-report.html").read_bytes()).text
    assert float(re.search(r"reverberation time is (\S+) s", text)[1]) == pytest.approx(
        0.4, abs=0.03
    )
    assert ("3 of 3 positions" in text, "a/ir.wav" in text, str(tmp_path) in text) == (
        True,
        True,
        False,
    )
    assert rtlms("report", files[0], cwd=tmp_path).returncode == 2
    assert (tmp_path / "room-report.html").read_bytes() == content
