import os
import resource
import subprocess
import threading

import numpy as np
import pytest
import soundfile

from rtlms.identifier import warm_up
from rtlms.runs import load_run
from rtlms.sources.source import Gap
from rtlms.worker import Worker, recorder
from rtlms.worker.replay import open_recording, replay
from tests.scripted import RATE, SETTINGS, Scripted, audio, codes, echo_pair, rtlms, wait_for


@pytest.mark.slow
def test_log_at_a_file_size_limit_fails_clearly_and_leaves_a_run_that_replays(tmp_path):
    warm_up(SETTINGS)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_001, 200_001))

    result = rtlms("log", "--demo", "--duration", 600, "-o", tmp_path / "run", preexec_fn=limit)
    assert result.returncode == 1
    assert "reached the size limit" in result.stderr
    run = load_run(tmp_path / "run")
    assert not run.summary["complete"]
    source, settings = open_recording([run.folder])
    replay(source, tmp_path / "again", settings)
    residual = audio(run, "residual")
    assert len(residual) > 20_000
    again = audio(load_run(tmp_path / "again"), "residual")
    np.testing.assert_array_equal(again[: len(residual)], residual)


def test_replay_on_a_full_disk_fails_clearly_and_what_was_written_opens(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = 'mount -t tmpfs -o size=1m none disk && "$@"; status=$?; cp -r disk/. .; exit $status'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if subprocess.run([*on_small_disk, "true"], cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("no small file system can be mounted here")
    soundfile.write(tmp_path / "call.wav", np.hstack(echo_pair(60)), RATE)
    result = rtlms("replay", "call.wav", "-o", "disk/run", prefix=on_small_disk, cwd=tmp_path)
    assert result.returncode == 1
    assert "the disk is full" in result.stderr
    run = load_run(tmp_path / "run")
    residual = audio(run, "residual")
    assert len(residual) > 20 * RATE
    assert residual[-RATE:].std() < 1e-3
    assert run.metrics()["time_s"][-1] > 20
    assert not run.summary["complete"]


def test_a_stalled_disk_never_holds_up_a_live_source_and_the_hole_is_marked(tmp_path, monkeypatch):
    source = Scripted(12, {5 * RATE: Gap(300)}, live=True)
    worker = Worker(source, SETTINGS)
    monkeypatch.setattr(recorder, "LIVE_QUEUE_BYTES", 300_000)
    worker.record(tmp_path / "run")
    disk_answers = threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: disk_answers.wait(60))

    def recover():
        disk_answers.set()
        wait_for(lambda: len(load_run(tmp_path / "run").audio_span("capture")) > 2 * RATE)

    def keep_pace():
        wait_for(lambda: worker.status.frames == source.position)

    source.script = dict.fromkeys(range(0, 12 * RATE, RATE // 2), keep_pace) | source.script
    source.script[10 * RATE] = recover
    worker.run()

    run = load_run(tmp_path / "run")
    assert "disk_slow" in codes(run.summary)
    assert run.summary["dropped_frames"] == 300
    expected, lost = source.mic.copy(), np.zeros(12 * RATE, bool)
    for gap in (event for event in run.events() if event.kind == "gap"):
        lost[gap.sample : gap.sample + gap.data["frames"]] = True
    expected[lost] = 0
    assert lost[3 * RATE : 10 * RATE].all()
    assert not lost[-RATE:].any()
    np.testing.assert_array_equal(audio(run, "capture")[:, 1:], expected)
    again = replay(open_recording([run.folder])[0], tmp_path / "again", SETTINGS)
    assert "audio_unstored" in codes(again)
    assert again["dropped_frames"] == lost.sum()
    assert again["mics"][0]["erle_db"] > 30


def test_a_failed_recording_does_not_stop_the_identification(tmp_path):
    source = Scripted(12)
    worker = Worker(source, SETTINGS)
    worker.record(tmp_path / "run")
    (tmp_path / "run" / "paths").rmdir()
    worker.start()
    assert worker.wait(60)
    assert (worker.error, worker.snapshot.frames) == (None, 12 * RATE)
    assert "What was written so far opens" in str(worker.recording_error)
