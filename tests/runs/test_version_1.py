"""Every release must open `version_1/`, which the first release wrote. Never write it again.

It is `echo_pair(1.5)` under a cap of 1 MB, with 200 frames lost at 1 s and the tail changed from 32
to 24 ms at 1.25 s.
"""

from pathlib import Path

import numpy as np
import pytest

from rtlms.runs import load_run
from tests.scripted import DELAY_SAMPLES, RATE, audio, rtlms

FOLDER = Path(__file__).with_name("version_1")


def test_every_part_of_it_loads():
    run = load_run(FOLDER)
    assert (run.samplerate, run.references, run.mics, run.settings.tail_ms) == (RATE, 1, 1, 32)
    assert (run.summary["mics"][0]["delay_ms"], run.summary["dropped_frames"]) == (50, 200)
    marks = [(each.sample, each.kind) for each in run.events() if each.kind in ("gap", "settings")]
    assert marks == [(8000, "gap"), (10_000, "settings")]
    np.testing.assert_allclose(run.metrics()["time_s"], np.arange(1, 16) / 10)
    assert run.metrics()["sounding"].tolist() == [""] * 15
    mic = run.snapshot.mics[0]
    assert mic.erle_db == mic.recent_erle_db == run.summary["mics"][0]["erle_db"]
    for snapshot, taps in [(run.snapshot_at(0.9), 256), (run.snapshot, 192)]:
        assert snapshot.path.shape == (1, 1, taps)
        assert snapshot.path[0, 0, DELAY_SAMPLES - snapshot.ir_offset_samples] == pytest.approx(
            0.5, abs=0.01
        )
    capture, residual = audio(run, "capture"), audio(run, "residual")
    assert (capture.shape, residual.shape) == ((12_000, 2), (12_000, 1))
    assert not capture[8000:8200].any()
    assert residual[-1000:].std() < 0.05 * capture[-1000:, 1].std()


def test_it_replays_exports_and_reports(tmp_path):
    for command, output in [("replay", "again"), ("export", "paths"), ("report", "run.html")]:
        result = rtlms(command, FOLDER, "-o", tmp_path / output)
        assert result.returncode == 0, result.stderr
    again = load_run(tmp_path / "again")
    assert (again.summary["dropped_frames"], again.snapshot.settings.tail_ms) == (200, 24)
    assert again.summary["mics"][0]["delay_ms"] == pytest.approx(50, abs=0.1)
    assert list((tmp_path / "paths").glob("*8000*.wav"))
    page = (tmp_path / "run.html").read_text(encoding="utf-8")
    assert "50.00 ms. In the last seconds, the filter removed 40.2 dB" in page
    assert "The whole run" not in page
