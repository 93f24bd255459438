"""The canceller as applications call it."""

import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.canceller import EchoCanceller, playback
from rtlms.canceller.recording import RecordingCanceller
from rtlms.errors import UsageError
from rtlms.settings import Settings
from scenes.agent import cancel
from scenes.calls import RATE, decibels, echo_of, frames, hiss, noise, speech


def pcm(signal):
    return np.round(signal * 32768).astype(np.int16)


def call(seconds, delay_ms=40):
    echo = echo_of(speech(seconds), delay_ms=delay_ms)
    return speech(seconds), echo + hiss(echo)


@pytest.mark.parametrize("rate", [8000, 16_000, 22_050, 44_100, 48_000])
def test_with_nothing_played_the_output_is_the_input_at_most_20_ms_later(rate):
    canceller, mic = EchoCanceller(rate), pcm(speech(1, rate=rate))
    late = round(canceller.latency_ms * rate / 1000)
    assert canceller.latency_ms <= 20
    np.testing.assert_array_equal(canceller.process(mic), np.pad(mic, (late, 0))[: len(mic)])


@pytest.mark.parametrize(
    "form",
    [
        pcm,
        lambda x: pcm(x)[:, None],
        lambda x: pcm(x).tobytes(),
        lambda x: bytearray(pcm(x).tobytes()),
        lambda x: memoryview(pcm(x)),
        lambda x: pcm(x) / 32768,
        lambda x: (pcm(x) / 32768).astype(np.float32)[:, None],
        lambda x: np.repeat(pcm(x), 2)[::2],
    ],
)
def test_every_type_of_frame_comes_back_as_it_came_with_the_same_samples(form):
    played, mic = call(1.5)
    canceller, plain = EchoCanceller(RATE), EchoCanceller(RATE)
    canceller.play(form(played))
    plain.play(pcm(played))
    clean, given_mic = canceller.process(form(mic)), form(mic)
    assert (type(clean), np.shape(clean)) == (type(given_mic), np.shape(given_mic))
    if not isinstance(clean, np.ndarray):
        clean = np.frombuffer(clean, np.int16)
    else:
        assert clean.dtype == given_mic.dtype
    samples = pcm(clean) if clean.dtype.kind == "f" else clean
    np.testing.assert_array_equal(samples.ravel(), plain.process(pcm(mic)))


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.lists(st.integers(0, 900), min_size=1, max_size=5), st.sampled_from([1, 3]))
def test_the_output_does_not_depend_on_how_the_streams_are_cut(sizes, faster):
    played, mic = call(2)
    played = np.repeat(played, faster)
    whole, cut = (EchoCanceller(RATE, faster * RATE) for _ in range(2))
    whole.play(played)
    edges = np.cumsum(np.resize([*sizes, 41], 400))
    pieces = []
    for far, near in zip(np.split(played, faster * edges), np.split(mic, edges), strict=True):
        cut.play(far)
        pieces.append(cut.process(near))
        assert len(pieces[-1]) == len(near)
    np.testing.assert_array_equal(np.concatenate(pieces), whole.process(mic))


def test_the_caller_keeps_its_frames_and_may_reuse_them():
    played, mic = (each.astype(np.float32) for each in call(2))
    canceller, far, near = EchoCanceller(RATE), played.copy(), mic.copy()
    canceller.play(far)
    far[:] = 0
    clean = canceller.process(near)
    np.testing.assert_array_equal(near, mic)
    np.testing.assert_array_equal(clean[160:], cancel(played, mic, RATE).clean[:-160])


def test_playback_from_another_thread_loses_nothing():
    played, mic = call(3)
    canceller, ahead = EchoCanceller(RATE), threading.Semaphore(0)

    def feed():
        for block in played.reshape(-1, 80):
            canceller.play(block[:33])
            canceller.play(block[33:])
            canceller.snapshot()
            ahead.release()

    thread = threading.Thread(target=feed)
    thread.start()
    clean = [canceller.process(block) for block in mic.reshape(-1, 80) if ahead.acquire()]
    thread.join()
    np.testing.assert_array_equal(np.ravel(clean)[160:], cancel(played, mic, RATE).clean[:-160])


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (lambda: EchoCanceller(0), "out of range"),
        (lambda: EchoCanceller(16_000, 24_000.5), "whole number"),
        (lambda: EchoCanceller(16_000, playback_channels=3), "3 channels"),
        (lambda: EchoCanceller(16_000, tail_ms=0), "tail of 0 ms"),
        (lambda: EchoCanceller(8000).process(b"abc"), "3 bytes"),
        (lambda: EchoCanceller(8000).process(np.zeros(8, np.int32)), "int32"),
        (lambda: EchoCanceller(8000).process([0.0]), "list"),
        (lambda: EchoCanceller(8000).play(np.zeros((8, 2))), r"shape \(8, 2\)"),
        (lambda: EchoCanceller(1000).play(np.zeros(601_000)), "601 s"),
    ],
)
def test_what_cannot_be_used_is_refused_with_its_cause(wrong, cause):
    with pytest.raises(UsageError, match=cause):
        wrong()


def test_samples_that_are_no_numbers_count_as_zero():
    played, mic = (each.copy() for each in call(4))
    played[frames(2)], mic[frames(2.2)], mic[frames(2.4)] = np.nan, np.inf, 1e30
    clean = cancel(played, mic, RATE).clean
    assert np.isfinite(clean).all()
    assert decibels(clean[frames(3) :], mic[frames(3) :]) < -30


def test_the_snapshot_has_the_delay_and_the_erle_once_there_is_an_echo():
    assert EchoCanceller(RATE).snapshot().mics[0].delay_ms is None
    snapshot = cancel(*call(4, delay_ms=300), RATE).canceller.snapshot()
    assert snapshot.mics[0].delay_ms == pytest.approx(303, abs=1)
    assert 20 < snapshot.mics[0].erle_db < 45
    assert snapshot.frames == pytest.approx(frames(4), abs=frames(0.3))
    unrelated = cancel(speech(4), noise(4, seed=5), RATE).canceller.snapshot().mics[0]
    assert (unrelated.delay_ms, unrelated.erle_db) == (None, None)


@pytest.mark.parametrize("block", [77, 30_000])
def test_a_recording_gets_the_cancellers_own_output_in_step_with_the_microphone(block):
    played, mic = (each[:-13].astype(np.float32) for each in call(2))
    mics = np.stack((mic, -0.5 * mic), axis=1)
    canceller = RecordingCanceller(RATE, Settings(), 1, 2)
    blocks = (slice(at, at + block) for at in range(0, len(mic), block))
    pieces = [canceller.process(played[each, None], mics[each]) for each in blocks]
    clean = np.concatenate([*pieces, canceller.flush()])
    then_silence = np.pad(played, (0, frames(0.03)))  # as `flush` plays, or tracking would wait
    for column, heard in zip(clean.T, mics.T, strict=True):
        np.testing.assert_array_equal(column, cancel(then_silence, heard, RATE).clean)


def test_a_recording_whose_microphone_leads_is_cancelled_too():
    played, mic = call(5, delay_ms=-200)
    canceller = RecordingCanceller(RATE, Settings(), 1, 1)
    clean = np.concatenate([canceller.process(played[:, None], mic[:, None]), canceller.flush()])
    assert len(clean) == len(mic)
    assert decibels(clean[frames(2) : frames(4.5), 0], mic[frames(2) : frames(4.5)]) < -30


def test_playback_that_nobody_processes_does_not_pile_up(monkeypatch):
    monkeypatch.setattr(playback, "MAX_QUEUE_S", 5)
    canceller, second = EchoCanceller(RATE), noise(1)
    tracemalloc.start()
    for _ in range(100):
        canceller.play(second)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 7 * 4 * RATE


@pytest.mark.slow
def test_memory_is_flat():
    played, mic = call(10)
    canceller, held = EchoCanceller(RATE, 2 * RATE), []
    tracemalloc.start()
    for _ in range(9):
        canceller.play(np.repeat(played[: frames(8)], 2))
        canceller.process(mic)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held[6:]) < max(held[2:6]) + 100_000


@pytest.mark.slow
def test_it_loads_no_window_or_sound_card_and_nothing_is_loaded_after_it_is_made():
    program = """
import gc, sys
import numpy as np
from numba.core.dispatcher import Dispatcher
from rtlms.canceller import EchoCanceller

EchoCanceller(16000)
assert not {"PyQt5", "pyqtgraph", "sounddevice", "matplotlib"} & set(sys.modules)
from scenes import agent, standard

def loaded():
    kernels = (each for each in gc.get_objects() if isinstance(each, Dispatcher))
    return {(each.__name__, types) for each in kernels for types in each.signatures}, {*sys.modules}

material = standard.generated(0)
scenes = [standard.make(name, material) for name in ("drift", "move", "dropout", "double talk")]
before = loaded()
for scene in scenes:
    second_echo = np.roll(scene.echo, 12_000) if scene.name == "drift" else 0
    agent.cancel(scene.reference, scene.mic + second_echo, 16000).canceller.snapshot()
stereo = np.stack((scene.reference, scene.near), axis=1).repeat(3, axis=0)
agent.cancel(stereo, scene.mic.clip(-0.1, 0.1), 16000, 48000, playback_channels=2)
assert loaded() == before, [now - then for now, then in zip(loaded(), before)]
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
