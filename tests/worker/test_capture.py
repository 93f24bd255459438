"""Whatever a device delivers reaches the capture, however far behind the filter is."""

import os
import shutil
import threading
import time

import numpy as np
import pytest

from rtlms.identifier import Identifier
from rtlms.runs import load_run
from rtlms.runs.storage import Storage
from rtlms.sources.source import Block, Gap
from rtlms.worker import Listener, Worker, intake, thread
from rtlms.worker.replay import open_recording, replay
from tests.scripted import RATE, SETTINGS, Scripted, audio, codes, wait_for


class Device(Scripted):
    """Delivers the frames up to `until`, and once closed those up to `buffered` too."""

    def __init__(self, seconds, script=None):
        super().__init__(seconds, script, live=True)
        self.until = self.buffered = self.frames
        self.emptied = False
        self.gaps = {at: item.frames for at, item in self.script.items()}

    @property
    def backlog(self):
        unread = range(self.position, self.buffered if self.closed else self.until)
        return len(unread) - sum(frames for at, frames in self.gaps.items() if at in unread)

    def read(self, frames):
        if left := (self.buffered if self.closed else self.until) - self.position:
            return super().read(min(frames, left))
        self.emptied = self.position == self.frames
        time.sleep(0.01)
        return Block(self.reference[:0], self.mic[:0])

    def delivered(self):
        frames = np.hstack([self.reference, self.mic])
        for at, count in self.gaps.items():
            frames[at : at + count] = 0
        return frames

    def residual(self):
        """What a filter with all the time in the world makes of it."""
        identifier, pieces, start = Identifier(RATE, SETTINGS), [], 0
        for at, count in [*self.gaps.items(), (self.frames, 0)]:
            pieces.append(identifier.process(self.reference[start:at], self.mic[start:at]))
            pieces.append(identifier.skip(count) if count else identifier.flush())
            start = at + count
        return np.concatenate(pieces)


class Stall(Listener):
    """Holds the worker from its first residual until `go` is set."""

    def __init__(self):
        self.begun, self.go = threading.Event(), threading.Event()

    def audio(self, mic, residual):
        self.begun.set()
        assert self.go.wait(60)


def stalled(device, folder, storage=None):
    """A worker that is stuck near the start, while all of the device's frames have come."""
    worker = Worker(device, SETTINGS, stall := Stall())
    if folder:
        worker.record(folder, storage)
    device.until = RATE // 2
    worker.start()
    assert stall.begun.wait(60)
    device.until = device.frames
    wait_for(lambda: device.emptied)
    return worker, stall


def replayed(folder):
    source, settings = open_recording([folder])
    replay(source, folder / "again", settings)
    return load_run(folder / "again")


def check_nothing_is_lost(folder, device):
    np.testing.assert_array_equal(audio(load_run(folder), "capture"), device.delivered())
    again = replayed(folder)
    np.testing.assert_array_equal(audio(again, "residual"), device.residual())
    assert again.summary["dropped_frames"] == sum(device.gaps.values())
    assert "replay_needed" not in codes(again.summary)


def advice(run):
    [message] = [f["message"] for f in run.summary["findings"] if f["code"] == "replay_needed"]
    return message


def test_a_stop_leaves_the_backlog_in_the_capture_and_says_how_to_finish(tmp_path, monkeypatch):
    monkeypatch.setattr(thread, "DRAIN_S", 0)
    device = Device(10, {3 * RATE: Gap(RATE)})
    worker, stall = stalled(device, tmp_path)
    assert "--tail-ms" in worker.status.warning
    worker.ask_to_stop()
    wait_for(lambda: device.closed)  # the probe stops although the filter is stuck
    stall.go.set()
    assert worker.wait(60)
    run = load_run(tmp_path)
    assert f"{10 - run.summary['duration_s']:.1f} s" in advice(run)
    assert f'rtlms replay "{tmp_path}"' in advice(run)
    assert run.summary["duration_s"] < 1
    check_nothing_is_lost(tmp_path, device)


def test_without_a_capture_what_a_stop_leaves_counts_as_lost(tmp_path, monkeypatch):
    monkeypatch.setattr(thread, "DRAIN_S", 0)
    worker, stall = stalled(Device(10, {3 * RATE: Gap(RATE)}), tmp_path, Storage(audio=False))
    worker.ask_to_stop()
    stall.go.set()
    assert worker.wait(60)
    summary = load_run(tmp_path).summary
    assert summary["frames"] + summary["dropped_frames"] == 10 * RATE
    assert "replay_needed" not in codes(summary)


def test_what_overflows_is_skipped_by_the_filter_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(intake, "BUFFER_S", 2)
    monkeypatch.setattr(thread, "DRAIN_S", 60)
    device = Device(10, {5 * RATE: Gap(300)})
    worker, stall = stalled(device, tmp_path)
    assert worker.status.backlog_s <= 2
    stall.go.set()
    assert worker.stop(timeout=60)
    run = load_run(tmp_path)
    skipped = sum(each.data["frames"] for each in run.events() if each.data.get("captured"))
    assert 7 * RATE < skipped == run.summary["dropped_frames"] - 300
    assert f"{skipped / RATE:.1f} s" in advice(run)
    check_nothing_is_lost(tmp_path, device)


def test_a_kill_behind_a_stuck_filter_leaves_all_of_the_capture(tmp_path, monkeypatch):
    monkeypatch.setattr(intake, "BUFFER_S", 2)
    device = Device(10, {5 * RATE: Gap(300)})
    worker, stall = stalled(device, tmp_path / "run")
    wait_for(lambda: len(load_run(tmp_path / "run").audio_span("capture")) == 10 * RATE)
    shutil.copytree(tmp_path / "run", tmp_path / "as a kill leaves it")
    stall.go.set()
    assert worker.stop(timeout=60)
    check_nothing_is_lost(tmp_path / "as a kill leaves it", device)


def test_the_capture_is_synced_behind_a_stuck_filter(tmp_path, monkeypatch):
    synced = set()
    monkeypatch.setattr("rtlms.runs.writer.SYNC_S", 0)
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_size))
    worker, stall = stalled(Device(3), tmp_path)
    wait_for(lambda: len(load_run(tmp_path).audio_span("capture")) == 3 * RATE)
    wait_for(lambda: (tmp_path / "capture.wav").stat().st_size in synced)
    assert worker.status.frames < RATE
    stall.go.set()
    assert worker.stop(timeout=60)


def test_the_result_so_far_says_when_the_capture_is_far_ahead(tmp_path, monkeypatch):
    monkeypatch.setattr(thread, "CHECKPOINT_S", 0)
    device = Device(10)
    worker, stall = stalled(device, tmp_path)
    wait_for(lambda: len(load_run(tmp_path).audio_span("capture")) == 10 * RATE)
    stall.go, go = threading.Event(), stall.go
    go.set()  # for one block
    wait_for(lambda: "replay_needed" in codes(load_run(tmp_path).summary))
    stall.go.set()
    wait_for(lambda: worker.status.frames == 10 * RATE)
    assert worker.stop(timeout=60)
    assert "replay_needed" not in codes(load_run(tmp_path).summary)


def test_a_stop_takes_the_sound_behind_a_gap_in_the_devices_own_buffer(tmp_path, monkeypatch):
    monkeypatch.setattr(thread, "DRAIN_S", 60)
    device = Device(4, {2 * RATE: Gap(RATE)})
    device.until = RATE
    worker = Worker(device, SETTINGS)
    worker.record(tmp_path)
    worker.start()
    wait_for(lambda: worker.status.frames == RATE)
    assert worker.stop(timeout=60)
    check_nothing_is_lost(tmp_path, device)
    np.testing.assert_array_equal(audio(load_run(tmp_path), "residual"), device.residual())


def test_a_recording_in_mid_stream_ends_where_the_sound_was_and_not_the_filter(tmp_path):
    device = Device(6, {3 * RATE: Gap(300)})
    worker, stall = stalled(device, None)
    recorder = worker.record(tmp_path)
    worker.stop_recording()
    stall.go.set()
    wait_for(lambda: worker.status.source_frames == 6 * RATE)
    assert worker.stop(timeout=60)
    run = load_run(tmp_path)
    assert recorder.frames >= 5.5 * RATE
    np.testing.assert_array_equal(audio(run, "capture"), device.delivered()[-recorder.frames :])
    np.testing.assert_array_equal(audio(replayed(tmp_path), "residual"), audio(run, "residual"))


def test_a_device_is_closed_once_it_has_recorded_the_duration():
    device = Device(3, {RATE: Gap(500)})
    worker = Worker(device, SETTINGS, stall := Stall(), duration_s=2)
    worker.start()
    wait_for(lambda: device.closed)
    stall.go.set()
    assert worker.wait(60)
    assert (worker.snapshot.frames, worker.status.warning) == (2 * RATE, None)


def test_a_devices_error_comes_after_its_frames(tmp_path):
    worker = Worker(Scripted(2, {RATE: lambda: 1 / 0}, live=True), SETTINGS)
    worker.record(tmp_path)
    with pytest.raises(Exception, match="ZeroDivisionError"):
        worker.run()
    run = load_run(tmp_path)
    assert len(audio(run, "capture")) == len(audio(run, "residual")) == RATE
