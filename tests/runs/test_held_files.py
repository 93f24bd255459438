"""Windows' rules for files that another program has open. `.ci/wine` has the real ones."""

import errno
import fcntl
import json
import os
import sys
from io import FileIO
from pathlib import Path

import numpy as np
import pytest
import soundfile

from rtlms.runs import disk, load_run
from rtlms.runs.storage import Storage
from rtlms.worker.replay import replay
from tests.scripted import RATE, SETTINGS, Scripted, audio, codes, wait_for

RESULTS = {"summary.json", "ir.wav", "snapshot.npz"}


@pytest.fixture
def other_program(monkeypatch):
    """The files that it `holds` cannot be renamed or deleted, nor those it `locks` written."""

    class Program:
        holds, locks = set(), set()

    def refusing(function, names):
        def call(*paths, **options):
            if any(isinstance(p, Path) and p.name in names() and p.exists() for p in paths):
                raise PermissionError(errno.EACCES, "Access is denied")
            return function(*paths, **options)

        return call

    for name in "replace", "unlink":
        refused = refusing(getattr(Path, name), lambda: Program.holds | Program.locks)
        monkeypatch.setattr(Path, name, refused)
    monkeypatch.setattr(disk, "FileIO", refusing(FileIO, lambda: Program.locks))
    monkeypatch.setattr(disk, "BRIEF_HOLD_S", 0)
    return Program


def test_held_results_end_up_to_date_under_their_own_names(tmp_path, other_program):
    other_program.holds = RESULTS | {".run.json.tmp"}
    summary = replay(Scripted(2), tmp_path, SETTINGS)
    assert json.loads((tmp_path / "summary.json").read_text()) == summary
    assert (summary["complete"], summary["frames"], codes(summary)) == (True, 2 * RATE, set())
    assert soundfile.read(tmp_path / "ir.wav")[0].max() == pytest.approx(0.5, abs=0.01)
    assert not list(tmp_path.glob("*_newer*"))


def test_locked_results_are_stored_beside_them_and_read_from_there(tmp_path, other_program):
    other_program.locks = RESULTS | {"summary_newer.json"}
    summary = replay(Scripted(2), tmp_path, SETTINGS)
    run = load_run(tmp_path)
    assert (run.summary, run.snapshot.frames) == (summary, 2 * RATE)
    assert "ir_newer.wav" in " ".join(each["message"] for each in summary["findings"])
    assert soundfile.read(tmp_path / "ir_newer.wav")[0].max() == pytest.approx(0.5, abs=0.01)


def test_a_locked_stand_in_never_hides_a_newer_result(tmp_path, other_program):
    file = tmp_path / "summary.json"
    for step, locks in enumerate([[], [file.name], ["summary_newer.json"], []]):
        other_program.locks = set(locks)
        written = disk.replace_or_stand_in(file, b"%d" % step, durable=False, insist=True)
        assert max(tmp_path.iterdir(), key=lambda each: len(each.name)) == written
        assert written.read_bytes() == b"%d" % step
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize("released", [False, True])
def test_a_held_part_ends_no_capped_run_and_goes_once_released(tmp_path, other_program, released):
    def release():
        wait_for(lambda: not (tmp_path / "capture-0002.wav").exists())
        other_program.holds = set()

    other_program.holds = {"capture.wav"}
    source = Scripted(30, {25 * RATE: release} if released else {}, block=4000)
    source.script[5 * RATE] = lambda: wait_for((tmp_path / "capture-0003.wav").exists)
    replay(source, tmp_path, SETTINGS, Storage(max_bytes=1_000_000))
    run = load_run(tmp_path)
    assert (tmp_path / "capture.wav").exists() != released
    span = run.audio_span("capture")
    assert len(span) > 5 * RATE
    np.testing.assert_array_equal(audio(run, "capture")[:, 1:], source.mic[span.start :])


@pytest.mark.parametrize("offered", [True, False])
def test_on_macos_the_drive_is_flushed_where_it_can_be(monkeypatch, offered):
    calls = []

    def control(descriptor, command):
        if not offered:
            raise OSError(errno.ENOTSUP, "Operation not supported")
        calls.append((descriptor, command))

    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        patch.setattr(fcntl, "fcntl", control)
        patch.setattr(os, "fsync", calls.append)
        disk.sync(7)
    assert calls == [(7, 51) if offered else 7]
