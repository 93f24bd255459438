"""A run that stores no capture is repeated from the very recordings that made it, or not at all."""

import json
import os
import shutil

import numpy as np
import pytest
import soundfile

from rtlms.errors import RtlmsError
from rtlms.runs import load_run
from rtlms.worker.replay import open_recording, replay
from tests.scripted import RATE, SETTINGS, Scripted, audio, echo_pair


def residual(origin, folder):
    replay(open_recording([origin])[0], folder, SETTINGS)
    return audio(load_run(folder), "residual")


@pytest.fixture
def call(tmp_path):
    file = tmp_path / "work/audio/call.wav"
    file.parent.mkdir(parents=True)
    soundfile.write(file, np.hstack(echo_pair(1)), RATE)
    return file


def test_a_file_with_one_sample_changed_is_refused_even_through_another_run(call, tmp_path):
    residual(call, tmp_path / "first")
    residual(tmp_path / "first", tmp_path / "second")
    before, content = call.stat(), bytearray(call.read_bytes())
    content[len(content) // 2] ^= 1
    call.write_bytes(content)
    os.utime(call, ns=(before.st_atime_ns, before.st_mtime_ns))
    for run in "first", "second":
        with pytest.raises(RtlmsError, match=r"call\.wav, which has changed"):
            open_recording([tmp_path / run])


def test_a_touched_or_moved_file_still_replays(call, tmp_path):
    first = residual(call, tmp_path / "work/runs/first")
    os.utime(call, (0, 0))
    np.testing.assert_array_equal(residual(tmp_path / "work/runs/first", tmp_path / "a"), first)
    moved = (tmp_path / "work").rename(tmp_path / "moved")
    np.testing.assert_array_equal(residual(moved / "runs/first", tmp_path / "b"), first)
    away = (moved / "audio/call.wav").rename(moved / "call.wav")
    with pytest.raises(RtlmsError, match="no longer there"):
        open_recording([moved / "runs/first"])
    away.rename(moved / "runs/call.wav")
    np.testing.assert_array_equal(residual(moved / "runs/first", tmp_path / "c"), first)


def test_another_run_in_the_place_of_the_replayed_one_is_refused(tmp_path):
    replay(Scripted(1), tmp_path / "live", SETTINGS)
    residual(tmp_path / "live", tmp_path / "again")
    shutil.rmtree(tmp_path / "live")
    replay(Scripted(2), tmp_path / "live", SETTINGS)
    with pytest.raises(RtlmsError, match="live, which has changed"):
        open_recording([tmp_path / "again"])


def test_a_run_without_fingerprints_replays(call, tmp_path):
    first = residual(call, tmp_path / "run")
    info = load_run(tmp_path / "run").info
    del info["fingerprints"], info["folder"]
    (tmp_path / "run/run.json").write_text(json.dumps(info))
    np.testing.assert_array_equal(residual(tmp_path / "run", tmp_path / "again"), first)
