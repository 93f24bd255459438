"""Every later release must open `version_2/`. Never write it again.

It is `echo_pair(2)` under a cap of 1 MB, with 200 frames lost at 1.5 s.
"""

from pathlib import Path

import pytest

from rtlms.runs import load_run
from tests.scripted import DELAY_SAMPLES, audio, rtlms

FOLDER = Path(__file__).with_name("version_2")


def test_every_part_of_it_loads():
    run = load_run(FOLDER)
    stored, mic = run.summary["mics"][0], run.snapshot.mics[0]
    assert (run.info["format_version"], run.has_whole_run_figures) == (2, True)
    assert stored["erle_db"] == mic.erle_db == pytest.approx(38.8, abs=0.01)
    assert stored["worst"] == vars(mic.worst)
    assert (mic.delay_range_ms, mic.echoes_ms) == ((50, 50), (50,))
    assert sum(mic.shares.values()) == pytest.approx(1)
    assert run.metrics()["sounding"][5:15].tolist() == ["echo"] * 10
    assert [each.sample for each in run.events() if each.kind == "gap"] == [12_000]
    for snapshot in (run.snapshot_at(1.2), run.snapshot):
        tap = snapshot.path[0, 0, DELAY_SAMPLES - snapshot.ir_offset_samples]
        assert tap == pytest.approx(0.5, abs=0.01)
    assert (audio(run, "capture").shape, audio(run, "residual").shape) == ((16_000, 2), (16_000, 1))


def test_it_replays_exports_and_reports(tmp_path):
    for command, output in [("replay", "again"), ("export", "paths"), ("report", "run.html")]:
        result = rtlms(command, FOLDER, "-o", tmp_path / output)
        assert result.returncode == 0, result.stderr
    again = load_run(tmp_path / "again").summary
    assert (again["dropped_frames"], again["mics"][0]["delay_ms"]) == (200, pytest.approx(50))
    assert list((tmp_path / "paths").glob("*8000*.wav"))
    assert "The whole run" in (tmp_path / "run.html").read_text(encoding="utf-8")
