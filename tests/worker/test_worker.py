import threading
import time
from dataclasses import replace

import numpy as np
import pytest

from rtlms.errors import RtlmsError, UsageError
from rtlms.identifier import Identifier
from rtlms.settings import Settings
from rtlms.snapshot import Event, Finding, Metrics
from rtlms.sources.source import Gap
from rtlms.worker import Listener, Worker
from rtlms.worker.pace import Pace
from tests.scripted import DELAY_SAMPLES, RATE, SETTINGS, Scripted, wait_for


class Ear(Listener):
    def __init__(self):
        self.items, self.compared, self.blocks, self.snapshots, self.refusals = [], [], [], [], []
        self.item, self.compared_item = self.items.append, self.compared.append
        self.snapshot, self.refused = self.snapshots.append, self.refusals.append

    def audio(self, mic, residual):
        self.blocks.append(np.stack([mic, residual]))

    def events(self, kind):
        return [item for item in self.items if isinstance(item, Event) and item.kind == kind]


def test_the_listener_gets_what_the_identifier_alone_would_give():
    source, ear = Scripted(3.01, mics=2), Ear()
    worker = Worker(source, SETTINGS, ear, snapshot_every_s=0.7)
    worker.run()

    items = []
    alone = Identifier(RATE, SETTINGS, 1, 2, items.append)
    residual = np.concatenate([alone.process(source.reference, source.mic), alone.flush()])
    np.testing.assert_array_equal(np.concatenate(ear.blocks, axis=1), [source.mic, residual])
    assert ear.items == items
    np.testing.assert_allclose([s.frames / RATE for s in ear.snapshots], [0.7, 1.4, 2.1, 2.8], 0.2)
    assert worker.snapshot.mics[1].delay_ms == pytest.approx(1000 * DELAY_SAMPLES / RATE, abs=0.1)
    assert source.closed


def test_a_duration_is_kept_to_the_frame_even_inside_a_gap():
    worker = Worker(Scripted(3, {7000: Gap(5000)}), SETTINGS, duration_s=1.0)
    worker.run()
    assert (worker.snapshot.frames, worker.snapshot.dropped_frames) == (RATE, 1000)


def test_a_second_identifier_joins_in_mid_stream_on_the_same_clock():
    source, ear = Scripted(4), Ear()
    worker = Worker(source, SETTINGS, ear)
    source.script[RATE] = lambda: worker.compare(replace(SETTINGS, algorithm="nlms"))
    worker.run()
    first, second = (
        {round(row.time_s, 3): row.mic_db for row in items if isinstance(row, Metrics)}
        for items in (ear.items, ear.compared)
    )
    assert min(second) == 1.1
    assert second == pytest.approx({time_s: first[time_s] for time_s in second}, abs=0.1)
    assert worker.compared_snapshot.settings.algorithm == "nlms"
    assert worker.compared_snapshot.mics[0].erle_db > 20


def test_bad_settings_are_refused_and_the_old_ones_go_on():
    source, ear = Scripted(1), Ear()
    worker = Worker(source, SETTINGS, ear)
    source.script[2000] = lambda: worker.configure(replace(SETTINGS, algorithm="nonesuch"))
    worker.run()
    assert [type(error) for error in ear.refusals] == [UsageError]
    assert worker.settings == worker.snapshot.settings == SETTINGS
    assert worker.snapshot.frames == RATE


def test_a_sources_findings_become_events_and_stay_in_the_snapshot():
    source, ear = Scripted(1), Ear()
    source.script[1000] = lambda: setattr(source, "findings", (Finding("hum", "It hums."),))
    over = Finding("hum", "It hummed.", active=False)
    source.script[3000] = lambda: setattr(source, "findings", (over,))
    worker = Worker(source, SETTINGS, ear)
    worker.run()
    hums = [event for event in ear.events("finding") if event.data["code"] == "hum"]
    assert [(event.sample, event.data["active"]) for event in hums] == [(1000, True), (3000, False)]
    assert over in worker.snapshot.findings


def test_an_error_on_the_thread_reaches_the_owner():
    source = Scripted(1, {2000: lambda: 1 / 0})
    worker = Worker(source, SETTINGS)
    worker.start()
    assert worker.wait(60)
    assert isinstance(worker.error.__cause__, ZeroDivisionError)
    assert source.closed
    with pytest.raises(RtlmsError):
        worker.raise_error()


def test_pause_holds_the_stream_but_not_commands_and_real_time_holds_it_back():
    worker = Worker(Scripted(60), SETTINGS, realtime=True)
    started = time.monotonic()
    worker.start()
    wait_for(lambda: worker.status.frames > RATE // 2)
    worker.paused = True
    worker.configure(replace(SETTINGS, frozen=True))
    wait_for(lambda: worker.snapshot and worker.snapshot.settings.frozen)
    frames = worker.status.frames
    assert frames / RATE < time.monotonic() - started + 0.3
    time.sleep(0.1)
    assert (worker.status.state, worker.status.frames) == ("paused", frames)
    assert worker.stop(timeout=30)
    assert worker.snapshot.frames == frames


def test_a_recording_that_begins_as_the_worker_ends_is_not_left_open(tmp_path):
    source = Scripted(1)
    worker = Worker(source, SETTINGS)
    making_the_folder = threading.Event()
    source.script[RATE] = making_the_folder.wait

    def describe():
        making_the_folder.set()
        wait_for(lambda: source.closed)
        worker.wait(0.3)
        return {"kind": "test"}

    source.describe = describe
    worker.start()
    recorder = worker.record(tmp_path / "run")
    assert worker.wait(60)
    assert (recorder.done, worker.status.recording, list(tmp_path.iterdir())) == (True, None, [])
    with pytest.raises(RtlmsError, match="nothing left"):
        worker.record(tmp_path / "run")


def test_overload_is_told_within_two_seconds_with_what_to_reduce_and_a_spike_is_not():
    pace, settings = Pace(48_000, mics=8), Settings(tail_ms=1000)

    def work(blocks, load, backlog):
        for _ in range(blocks):
            pace.measure(1024, load * 1024 / 48_000)
            pace.judge(backlog, settings)

    work(100, 0.3, 0)
    work(1, 70, 70_000)
    work(100, 0.3, 30_000)
    assert not pace.findings
    work(45, 2.0, 30_000)
    assert "300 ms (--tail-ms)" in pace.findings[0].message
    assert "2 of the 8 microphones" in pace.findings[0].message
    work(100, 0.5, 0)
    assert not pace.findings[0].active
