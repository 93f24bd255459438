"""The commands and the source on a private PulseAudio server. Other programs are the witnesses."""

import time
from contextlib import closing

import numpy as np
import pytest

from rtlms.runs import load_run
from rtlms.settings import Settings
from rtlms.sources.device.player import Player
from rtlms.sources.device.setup import DEFAULT_LEVEL_DB, DeviceSetup
from rtlms.sources.device.source import DeviceSource
from rtlms.sources.source import Block
from rtlms.worker import Worker
from tests.scripted import audio, codes, rtlms, wait_for

#: The rate that ALSA's plugin claims. At any other the server resamples.
RATE = 44_100
PROBE_RMS = 10 ** (DEFAULT_LEVEL_DB / 20)


def noise(*levels):
    return np.random.default_rng(0).normal(0, 1, (40 * RATE, len(levels))) * levels


def take(source, seconds=0.3):
    """The next (frames, references + mics)."""
    blocks = [np.empty((0, source.references + source.mics))]

    def enough():
        if isinstance(item := source.read(RATE), Block):
            blocks.append(np.hstack([item.reference, item.mic]))
        return sum(map(len, blocks)) >= seconds * source.samplerate

    wait_for(enough)
    return np.concatenate(blocks)


def test_twenty_starts_of_twenty_find_the_echo(pulse_server, tmp_path):
    pulse_server()
    for start in range(20):
        folder, gate = tmp_path / str(start), ("--max-delay-ms", 400, "--fail-on", "device_lost")
        result = rtlms("log", "-o", folder, "--duration", 2, "--tail-ms", 32, *gate)
        assert result.returncode == 0, result.stderr
        summary = load_run(folder).summary
        # A machine that starves the driver moves the echo, and the whole run's ERLE counts that.
        assert "xrun" in codes(summary) or summary["mics"][0]["erle_db"] > 20, result.stderr


@pytest.mark.parametrize(("channels", "output"), [(2, 1), (2, 2), (4, 1)])
def test_one_output_leaves_the_others_silent(pulse_server, channels, output):
    heard = pulse_server(samplerate=RATE, channels=channels).listen()
    setup = DeviceSetup(output_channels=None if output == 1 else (output,))
    with closing(DeviceSource(setup)) as source:
        source.start()
        wait_for(lambda: heard().any())
        wait_for(lambda: heard()[-RATE:, output - 1].std() == pytest.approx(PROBE_RMS, rel=0.05))
    assert not np.delete(heard(), output - 1, axis=1).any()


@pytest.mark.parametrize("channels", [2, 4])
def test_input_1_does_not_hear_the_other_inputs(pulse_server, channels):
    server = pulse_server(samplerate=RATE, channels=channels)
    server.play(noise(0.001, *[0.1] * (channels - 1)))
    with closing(DeviceSource(DeviceSetup())) as source:
        source.set_muted(True)
        source.start()
        wait_for(lambda: take(source)[:, 1].all())
        assert take(source, 1)[:, 1].std() == pytest.approx(0.001, rel=0.2)


def test_the_player_sounds_on_the_first_two_outputs_only(pulse_server):
    heard = pulse_server(samplerate=RATE, channels=4).listen()
    with closing(Player(16_000)) as player:

        def loud():
            player.play(0.2 * np.sin(np.arange(1600)))
            return abs(heard()).max(initial=0) > 0.19

        wait_for(loud)
    np.testing.assert_array_equal(heard()[:RATE, 0], heard()[:RATE, 1])
    assert not heard()[:, 2:].any()


def test_the_system_reference_finds_another_programs_echo(pulse_server, tmp_path):
    pulse_server(samplerate=RATE, crossed=True).play(noise(0.02, 0.05))
    options = "--reference-device", "system", "--tail-ms", 32, "--duration", 4, "--min-erle", 30
    result = rtlms("log", "-o", tmp_path / "run", *options)
    assert result.returncode == 0, result.stderr
    assert "what is played on 'Speakers'" in result.stderr
    run = load_run(tmp_path / "run")
    # Both sides are the other program's alone, and the microphone hears only the second.
    levels = np.median(audio(run, "capture").reshape(20, -1, 3).std(axis=1), axis=0)
    np.testing.assert_allclose(levels, [0.02, 0.05, 0.05], rtol=0.05)
    np.testing.assert_allclose(np.linalg.norm(run.snapshot.path[0], axis=1), [0, 1], atol=0.05)
    assert "device_lost" not in codes(run.summary)


def test_a_reference_that_stalls_beside_a_running_microphone_is_counted_as_lost(
    pulse_server, tmp_path
):
    server = pulse_server(samplerate=RATE)
    server.control("load-module", "module-null-sink", "sink_name=other", f"rate={RATE}")
    server.control("set-default-source", "other.monitor")
    server.play(noise(0.05, 0.05))
    worker = Worker(DeviceSource(DeviceSetup(reference_device="system")), Settings(tail_ms=32))
    worker.record(tmp_path / "run")
    worker.start()
    wait_for(lambda: worker.status.frames > RATE)
    server.control("suspend-sink", "speakers", "1")
    time.sleep(0.6)
    server.control("suspend-sink", "speakers", "0")
    wait_for(lambda: worker.status.dropped_frames > RATE / 2)
    end = worker.status.frames + RATE
    wait_for(lambda: worker.status.frames > end)
    assert worker.stop(timeout=30)
    run = load_run(tmp_path / "run")
    zeros = np.sum(audio(run, "capture")[RATE:, 0] == 0)
    assert zeros == pytest.approx(run.summary["dropped_frames"], abs=0.05 * RATE)
    assert codes(run.summary) & {"out_of_step", "device_lost"}  # the second, if we were held up


def test_the_system_reference_returns_with_its_server(pulse_server):
    server = pulse_server(samplerate=RATE, crossed=True)
    with closing(DeviceSource(DeviceSetup(reference_device="system"))) as source:
        source.start()
        assert not take(source).any()
        server.stop()
        wait_for(lambda: source.lost)
        server.start()
        server.play(noise(0.02, 0.05))
        wait_for(lambda: take(source).std(axis=0) == pytest.approx([0.02, 0.05, 0.05], rel=0.05))
        assert not source.lost
