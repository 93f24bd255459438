from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile

from rtlms.reports.history import read_history
from rtlms.reports.run_page import report_page
from rtlms.runs import load_run
from rtlms.sources.files.source import FileSource
from rtlms.sources.source import Gap
from rtlms.worker.replay import replay
from tests.reports.pages import Page
from tests.scripted import RATE, SETTINGS, Scripted, echo_pair, rtlms

pytestmark = pytest.mark.filterwarnings("error")


def run_of(folder, reference, mic, name="mic.wav"):
    soundfile.write(folder / "far.wav", reference, RATE, "FLOAT")
    soundfile.write(folder / name, mic, RATE, "FLOAT")
    replay(FileSource([folder / "far.wav", folder / name]), folder / "run", SETTINGS)
    return load_run(folder / "run")


def drawings(page):
    """The source of each plot. Matplotlib notes each label's text in a comment."""
    prefix = "image/svg+xml"
    assert all(link.startswith("data:image/") for link in page.links)
    sources = [source.decode() for source in page.files(prefix)]
    assert all(ElementTree.fromstring(source).tag.endswith("svg") for source in sources)
    return sources


def test_the_page_stands_alone_and_keeps_a_name_as_text(tmp_path):
    name = "<i>salle & café $x_$.wav"
    run = run_of(tmp_path, *echo_pair(4), name)
    assert rtlms("report", run.folder).stdout.strip() == str(run.folder / "report.html")
    page = Page((run.folder / "report.html").read_bytes())
    assert "The echo path is well identified." in page.text
    assert "50.00 ms" in page.text
    assert f"{run.summary['mics'][0]['erle_db']:.1f} dB" in page.text
    assert name in page.text
    assert str(tmp_path) not in page.text
    assert not page.tags & {"i", "script", "link"}
    assert "First arrivals" in drawings(page)[0]
    assert len(page.files("image/jpeg")) == 2
    assert page.text.index("Timeline") < page.text.index("Figures")


@pytest.mark.parametrize(
    ("seconds", "gains", "verdict", "plots"),
    [
        (4, [0], "No echo path was identified.", 0),
        (0.001, [1], "No echo path was identified.", 0),
        (4, [1, 0, 1], "No echo was found in 1 of 3 microphones.", 1),
        (4, [0.2], "some sound remains", 1),
        (4, [0.05], "much of the sound remains", 1),
    ],
)
def test_the_verdict_follows_the_worst_microphone(tmp_path, seconds, gains, verdict, plots):
    reference, echo = echo_pair(seconds, len(gains))
    mic = echo * gains + np.random.default_rng(9).normal(0, 0.002, echo.shape)
    page = Page(report_page(run_of(tmp_path, reference, mic)))
    assert verdict in page.text
    assert len(drawings(page)) == plots


@pytest.mark.parametrize("identical", [False, True])
def test_each_distinct_reference_has_its_plots(tmp_path, identical):
    left, right = echo_pair(4), echo_pair(4, seed=0 if identical else 1)
    run = run_of(tmp_path, np.hstack([left[0], right[0]]), left[1] + right[1])
    page = Page(report_page(run))
    assert ("from reference 2" in page.text) != identical
    assert len(drawings(page)) == 2 - identical


def test_a_gap_and_a_change_of_settings_are_shown(tmp_path):
    script = {2 * RATE: Gap(400), 3 * RATE: replace(SETTINGS, tail_ms=48)}
    replay(Scripted(4, script), tmp_path / "run", SETTINGS)
    page = Page(report_page(load_run(tmp_path / "run")))
    assert "Frames lost: 400." in page.text
    assert "48 ms, 384 taps" in page.text
    assert "G, frames lost; S, new settings." in page.text


@pytest.mark.parametrize("block_rows", [333, 100_000])
def test_a_long_history_is_the_mean_of_each_stretch(block_rows):
    time_s = np.repeat(np.arange(5001, 8201) / 10, 2)  # the first 500 s were pruned
    columns = {
        "time_s": time_s,
        "mic": np.tile([1.0, 2], 3200),
        "mic_db": np.tile([-20.0, -200, -200, -200], 1600),
        "erle_db": np.tile([10, np.nan, np.nan, np.nan, 20, np.nan, 30, np.nan], 800),
        "delay_ms": time_s,
    }
    blocks = (
        {name: values[at : at + block_rows] for name, values in columns.items()}
        for at in range(0, 6400, block_rows)
    )
    history = read_history(blocks, ["mic_db", "erle_db", "delay_ms"], 2, 820, max_stretches=800)
    np.testing.assert_allclose(history["delay_ms"], history["time_s"])
    np.testing.assert_allclose(history["time_s"], [500.25 + 0.4 * np.arange(800)] * 2)
    np.testing.assert_allclose(history["mic_db"], np.tile([[-23.01], [-200]], 800), atol=0.01)
    np.testing.assert_allclose(history["erle_db"], np.tile([[20], [np.nan]], 800))


def test_a_history_without_a_limit_is_the_runs_own_rows(tmp_path):
    replay(Scripted(4, mics=2), tmp_path / "run", SETTINGS)
    run, names = load_run(tmp_path / "run"), ["mic_db", "erle_db", "mu"]
    history, rows = read_history(run.metric_blocks(), names, 2, 4), run.metrics()
    for name in ["time_s", *names]:
        np.testing.assert_allclose(history[name].T.ravel(), rows[name])
