"""Real PortAudio streams on the virtual room."""

import json
import os
import signal
import subprocess
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest
from scipy.signal import correlate

from rtlms.runs import load_run
from rtlms.settings import Settings
from rtlms.sources.device.player import Player
from rtlms.sources.device.setup import DEFAULT_LEVEL_DB, DeviceSetup
from rtlms.sources.device.source import DeviceSource
from rtlms.sources.simulated.synthetic import room_response
from rtlms.sources.source import Block
from rtlms.worker import Listener, Worker
from rtlms.worker.replay import open_recording, replay
from tests.scripted import RTLMS, audio, codes, rtlms, wait_for

RATE = 16_000


def replayed(folder):
    source, settings = open_recording([folder])
    replay(source, folder.with_name("again"), settings)
    return load_run(folder.with_name("again"))


def take(source, seconds):
    blocks = []
    while sum(map(len, blocks)) < seconds * source.samplerate:
        if isinstance(item := source.read(4096), Block):
            blocks.append(np.hstack([item.reference, item.mic]))
    return np.concatenate(blocks)


@contextmanager
def logging(folder, *options):
    """`rtlms log` in a process group of its own, and the JSON lines that it prints."""
    command = [*RTLMS, "log", "-o", folder, "--json", "--interval", "0.2", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            yield process, map(json.loads, process.stdout)
        finally:
            process.kill()


def until(lines, condition):
    return next(line for line in lines if condition(line))


def test_log_finds_the_path_at_the_devices_own_rate_and_its_folder_replays_exactly(
    virtual_room, tmp_path
):
    room = virtual_room(mics=2, samplerate=44_100)
    folder = tmp_path / "run"
    result = rtlms("log", "-o", folder, "--duration", 5, "--mic-channels", "1,2", "--min-erle", 25)
    assert result.returncode == 0, result.stderr
    assert "Audio is being stored" in result.stderr
    run = load_run(folder)
    assert (run.samplerate, run.summary["frames"]) == (44_100, 5 * 44_100)
    assert run.summary["dropped_frames"] == 0
    assert room.misalignment_db(run.snapshot.path) < -30
    played = audio(run, "capture")[:, 0]
    assert 20 * np.log10(played[44_100:].std()) == pytest.approx(DEFAULT_LEVEL_DB, abs=0.2)
    assert played[:1000].std() < 0.1 * played.std()
    np.testing.assert_array_equal(audio(replayed(folder), "residual"), audio(run, "residual"))


def test_a_sweep_measures_the_room_and_its_folder_replays_exactly(virtual_room, tmp_path):
    room, folder = virtual_room(samplerate=RATE, period=256), tmp_path / "run"
    result = rtlms("log", "-o", folder, "--duration", 5, "--probe", "sweep")
    assert result.returncode == 0, result.stderr
    run = load_run(folder)
    assert run.summary["findings"] == []
    assert room.misalignment_db(run.snapshot.path) < -30
    np.testing.assert_array_equal(replayed(folder).snapshot.path, run.snapshot.path)


def test_devices_are_listed_and_wrong_choices_leave_no_folder(virtual_room, tmp_path):
    room = virtual_room(mics=3, samplerate=44_100)
    [device] = map(json.loads, rtlms("devices", "--json").stdout.splitlines())
    assert (device["name"], device["inputs"], device["samplerate"]) == ("Room", 3, 44_100)
    for options, message in [
        (["--samplerate", 48_000], "such as 44100"),
        (["--device", "usb"], "0  Room"),
        (["--mic-channels", 4], "has 3 inputs"),
    ]:
        result = rtlms("log", "-o", tmp_path / "run", *options)
        assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    room.unplug()
    result = rtlms("log", "-o", tmp_path / "run")
    assert (result.returncode, "no sound input" in result.stderr) == (1, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "setup", [DeviceSetup(reference_channels=(2,)), DeviceSetup(reference_device="monitor")]
)
def test_another_programs_echo_is_identified_while_we_play_nothing(virtual_room, setup):
    room = virtual_room(samplerate=RATE, period=256, application=True)
    worker = Worker(DeviceSource(setup), Settings(), duration_s=3)
    worker.run()
    assert room.misalignment_db(worker.snapshot.path) < -25
    assert worker.snapshot.mics[0].erle_db > 20
    told = [finding.code for finding in worker.snapshot.findings]
    assert ("two_devices" in told) == bool(setup.reference_device)


def test_two_loudspeakers_give_every_cross_path(virtual_room):
    paths = [room_response(RATE, 0.05, mics=2, loudspeaker_shift_m=shift) for shift in (0, 1)]
    room = virtual_room(np.stack(paths, axis=1), samplerate=RATE)
    source = DeviceSource(DeviceSetup(output_channels=(1, 2), mic_channels=(1, 2)))
    worker = Worker(source, Settings(tail_ms=100), duration_s=3)
    worker.run()
    assert room.misalignment_db(worker.snapshot.path) < -25


def test_a_change_of_settings_does_not_reopen_the_stream(virtual_room, tmp_path):
    room = virtual_room(samplerate=RATE, period=256)
    worker = Worker(DeviceSource(DeviceSetup()), Settings(), duration_s=3)
    worker.record(tmp_path / "run")
    worker.start()
    wait_for(lambda: worker.status.frames > RATE)
    worker.configure(Settings(tail_ms=150))
    assert worker.wait(60)
    run = load_run(tmp_path / "run")
    assert (run.snapshot.settings.tail_ms, run.summary["dropped_frames"]) == (150, 0)
    assert room.misalignment_db(run.snapshot.path) < -25
    # A new stream would have faded its probe in again.
    assert audio(run, "capture")[RATE:, 0].reshape(-1, 400).std(axis=1).min() > 0.025
    np.testing.assert_array_equal(audio(replayed(run.folder), "residual"), audio(run, "residual"))


def test_level_and_mute_reach_the_room_and_so_does_the_player(virtual_room):
    virtual_room(np.ones((1, 1)), samplerate=RATE, period=256)

    def heard_becomes(rms):
        wait_for(lambda: take(source, 0.2)[:, 1].std() == pytest.approx(rms, rel=0.05, abs=1e-4))

    with closing(DeviceSource(DeviceSetup())) as source:
        source.start()
        source.set_level(-20)
        heard_becomes(0.1)
        source.set_muted(True)
        heard_becomes(0)
        with closing(Player(8000)) as player:
            player.play(0.2 * np.sin(np.arange(6000)))
            heard_becomes(0.2 / np.sqrt(2))


def test_a_worker_that_cannot_keep_up_says_so_before_it_loses_frames_and_stays_right(
    virtual_room, tmp_path, monkeypatch
):
    class Sluggish(Listener):
        def audio(self, mic, residual):
            time.sleep(1.6 * np.count_nonzero(mic) / RATE)

    monkeypatch.setattr("rtlms.worker.intake.BUFFER_S", 1)
    room = virtual_room(samplerate=RATE, period=256)
    worker = Worker(DeviceSource(DeviceSetup()), Settings(tail_ms=128), Sluggish())
    worker.record(tmp_path / "run")
    worker.start()
    wait_for(lambda: worker.status.dropped_frames)
    assert worker.stop(timeout=30)
    run = load_run(tmp_path / "run")
    told = [event.data.get("code", event.kind) for event in run.events()]
    assert told.index("too_slow") < told.index("gap")
    gaps = sum(event.data["frames"] for event in run.events() if event.kind == "gap")
    assert run.summary["dropped_frames"] == gaps
    assert room.misalignment_db(run.snapshot.path) < -25
    again = replayed(run.folder)
    assert again.summary["dropped_frames"] == 0
    assert room.misalignment_db(again.snapshot.path) < -25


def test_an_unplugged_device_is_told_reopened_with_another_latency_and_replayed(
    virtual_room, tmp_path
):
    room = virtual_room(samplerate=RATE, period=256)
    with logging(tmp_path / "run") as (process, lines):
        before = until(lines, lambda line: line["time_s"] > 1.5)
        room.unplug()
        lost = until(lines, lambda line: "device_lost" in codes(line))
        assert lost["dropped_frames"] < 3 * RATE
        room.plug(period=1024)
        back = until(lines, lambda line: "device_lost" not in codes(line))
        until(lines, lambda line: line["time_s"] > back["time_s"] + 3)
        os.killpg(process.pid, signal.SIGTERM)  # as a service manager does
        *_, last = lines
        assert process.wait(30) == 0
        messages = process.stderr.read()
    assert messages.index("device was lost") < messages.index("was reopened")
    run = load_run(tmp_path / "run")
    assert last["complete"]
    later_ms = last["mics"][0]["delay_ms"] - before["mics"][0]["delay_ms"]
    assert later_ms == pytest.approx(1000 * (1024 - 256) / RATE, abs=0.1)
    assert last["dropped_frames"] == run.summary["dropped_frames"] > RATE
    assert room.misalignment_db(run.snapshot.path) < -25
    np.testing.assert_array_equal(audio(replayed(run.folder), "residual"), audio(run, "residual"))


def test_a_device_that_never_returns_ends_the_run_on_time_with_whole_files(virtual_room, tmp_path):
    room = virtual_room(samplerate=RATE, period=256)
    with logging(tmp_path / "run", "--duration", "4") as (process, lines):
        next(lines)
        room.unplug()
        assert process.wait(60) == 1
        assert "ended while its device was lost" in process.stderr.read()
    run = load_run(tmp_path / "run")
    assert run.summary["complete"]
    assert "mic_silent" not in codes(run.summary)
    assert len(audio(run, "capture")) == len(audio(run, "residual")) == 4 * RATE


def test_a_kill_loses_under_two_seconds_stops_the_probe_and_leaves_a_run_that_replays(
    virtual_room, tmp_path
):
    room = virtual_room(samplerate=RATE, period=256)
    with logging(tmp_path / "run") as (process, lines):
        last = until(lines, lambda line: line["time_s"] > 3.5)
        process.kill()
    run = load_run(tmp_path / "run")
    residual = audio(run, "residual")
    assert not run.summary["complete"]
    stored = [len(residual), run.snapshot.frames, run.metrics()["time_s"][-1] * RATE]
    assert min(stored) > last["frames"] - 2 * RATE
    assert room.misalignment_db(run.snapshot.path) < -20
    np.testing.assert_array_equal(
        audio(replayed(run.folder), "residual")[: len(residual)], residual
    )
    with closing(DeviceSource(DeviceSetup())) as source:
        source.set_muted(True)
        source.start()
        assert take(source, 0.3)[-1000:, 1].std() < 1e-4


def test_a_suspension_is_counted_and_ctrl_c_ends_cleanly_with_no_audio_stored(
    virtual_room, tmp_path
):
    virtual_room(samplerate=RATE, period=256, patient=False)
    with logging(tmp_path / "run", "--no-audio") as (process, lines):
        until(lines, lambda line: line["time_s"] > 0.5)
        os.killpg(process.pid, signal.SIGSTOP)
        time.sleep(1)
        os.killpg(process.pid, signal.SIGCONT)
        until(lines, lambda line: line["dropped_frames"] > 0.9 * RATE or line["time_s"] > 5)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(30) == 0
        assert "No audio is stored" in process.stderr.read()
    summary = load_run(tmp_path / "run").summary
    assert summary["dropped_frames"] > 0.9 * RATE
    assert "xrun" in codes(summary)
    assert [path.name for path in tmp_path.rglob("*.wav")] == ["ir.wav"]


def test_a_microphone_that_gives_only_zeros_is_named_and_fails_the_gate(virtual_room, tmp_path):
    virtual_room(np.zeros((1, 1)), samplerate=RATE, noise_db=-np.inf)
    result = rtlms("log", "-o", tmp_path / "run", "--duration", 3, "--max-delay-ms", 500)
    assert result.returncode == 3
    assert "mic_silent" in codes(load_run(tmp_path / "run").summary)
    assert "permission" in result.stderr
    assert "muted" in result.stderr


def test_a_processed_input_is_audited_live_and_its_folder_replays_alike(virtual_room, tmp_path):
    path = room_response(RATE, 0.05)[0]
    virtual_room(np.stack([0.03 * path, path]), samplerate=RATE, period=256, application=True)
    channels = "--reference-channels", 3, "--processed-channels", 1
    result = rtlms("log", "-o", tmp_path / "run", "--duration", 5, *channels, "--min-erle", 29)
    assert (result.returncode, "Auditing input 1" in result.stderr) == (0, True), result.stderr
    run = load_run(tmp_path / "run")
    assert [each["role"] for each in run.info["channels"]] == ["reference", "mic", "processed"]
    audit = run.snapshot.mics[0].processed
    assert (audit.erle_db, audit.latency_ms) == pytest.approx((30.4, 0), abs=0.3)
    assert replayed(run.folder).snapshot.mics[0].processed == audit


@pytest.mark.parametrize("reference", [None, (2,)])
def test_a_processed_signal_comes_from_a_device_of_its_own(virtual_room, reference):
    """The monitor stands in for a canceller: the microphone hears it through the room."""
    virtual_room(np.array([[0.0, 0.5]]), samplerate=RATE, period=256, application=True)
    setup = DeviceSetup(reference_channels=reference, processed_device="monitor", level_db=-60)
    blocks = []
    with closing(DeviceSource(setup)) as source:
        source.start()
        while sum(map(len, blocks)) < 2 * RATE:
            if isinstance(item := source.read(4096), Block):
                blocks.append(item.columns())
    _, mic, processed = np.concatenate(blocks)[-RATE:].T
    assert correlate(mic, processed).max() / (processed @ processed) == pytest.approx(0.5, abs=0.06)
