"""The canceller's output in a run folder, and for a listener."""

import numpy as np
import pytest
import soundfile

from rtlms.errors import UsageError
from rtlms.runs import load_run
from rtlms.runs.storage import Storage
from rtlms.sources.source import Gap
from rtlms.worker import Listener, Worker
from rtlms.worker.replay import replay
from scenes.agent import cancel
from tests.scripted import RATE, SETTINGS, Scripted, audio, echo_pair, rtlms


def expected(reference, mic):
    return cancel(reference[:, 0], mic, RATE, tail_ms=SETTINGS.tail_ms).clean


def test_clean_wav_is_the_cancellers_output_and_the_residual_stays_linear(tmp_path):
    source = Scripted(3.004, mics=2)
    replay(source, tmp_path / "with", SETTINGS, Storage(clean=True))
    replay(Scripted(3.004, mics=2), tmp_path / "without", SETTINGS)
    run, plain = load_run(tmp_path / "with"), load_run(tmp_path / "without")
    for clean, mic in zip(audio(run, "clean").T, source.mic.T, strict=True):
        np.testing.assert_array_equal(clean, expected(source.reference, mic))
    np.testing.assert_array_equal(audio(run, "residual"), audio(plain, "residual"))
    assert not (tmp_path / "without" / "clean.wav").exists()


def test_lost_frames_are_silence_in_their_place(tmp_path):
    replay(Scripted(3, {7000: Gap(5000)}), tmp_path, SETTINGS, Storage(clean=True))
    run = load_run(tmp_path)
    clean = audio(run, "clean")
    assert (len(clean), clean[7000:12_000].any()) == (len(audio(run, "residual")), False)


def test_a_recording_that_is_stopped_ends_with_the_residual_and_the_listener_hears_on(tmp_path):
    blocks = []

    class Ear(Listener):
        def clean_audio(self, clean):
            blocks.append(clean)
            if len(blocks) == 2:
                worker.stop_recording()

    source = Scripted(4)
    worker = Worker(source, SETTINGS, Ear(), snapshot_every_s=0.33)
    worker.suppress(True)
    worker.record(tmp_path, Storage(clean=True))
    worker.run()
    clean, heard = audio(load_run(tmp_path), "clean"), np.concatenate(blocks)
    assert 0 < len(clean) == len(audio(load_run(tmp_path), "residual")) < RATE
    np.testing.assert_array_equal(heard[: len(clean)], clean)
    assert len(heard) == pytest.approx(len(source.mic), abs=0.05 * RATE)


def test_a_run_without_audio_cannot_have_clean_wav():
    with pytest.raises(UsageError, match="--no-audio"):
        Storage(audio=False, clean=True)


@pytest.mark.slow
def test_replay_takes_the_option(tmp_path):
    soundfile.write(tmp_path / "call.wav", np.hstack(echo_pair(2)), RATE, "FLOAT")
    result = rtlms("replay", tmp_path / "call.wav", "-o", tmp_path / "run", "--suppress")
    assert result.returncode == 0, result.stderr
    assert soundfile.info(tmp_path / "run" / "clean.wav").frames == 2 * RATE
