"""The identifier as a stream: blocks, gaps, settings and snapshots."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.errors import UsageError
from rtlms.identifier import Identifier
from rtlms.settings import Settings
from scenes.calls import RATE, decibels, echo_of, frames, hiss, identify, noise, speech
from scenes.standard import drifted


def eventful(delay_ms):
    """Drift, a talker, a dropout and an odd length."""
    echo = drifted(echo_of(speech(6), delay_ms=delay_ms), 150)
    echo[frames(2) : frames(3)] += 0.3 * speech(1, seed=3)
    mic = np.delete(echo + hiss(echo), np.arange(77) + frames(4.5))
    return speech(6)[: len(mic)], mic


@pytest.mark.parametrize(
    ("block", "delay_ms", "algorithm"),
    [
        (1, 40, "room-vp-grza"),
        (128, -60, "room-vp-grza"),
        (441, 40, "room-vp-grza"),
        (441, 40, "grza"),
    ],
)
def test_blocks_of_any_size_give_the_same_result(block, delay_ms, algorithm):
    signals, chosen = eventful(delay_ms), Settings(algorithm)
    whole, cut = identify(*signals, chosen), identify(*signals, chosen, block=block)
    assert len(whole.residual) == len(signals[1])
    np.testing.assert_array_equal(cut.residual, whole.residual)
    np.testing.assert_array_equal(cut.snapshot.path, whole.snapshot.path)
    assert (cut.events, cut.rows) == (whole.events, whole.rows)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.sampled_from([1000, 1234, 8000, 22_050]),
    st.integers(0, 9000),
    st.sampled_from([1.0, 3.0, 30.0, 256.0]),
    st.sampled_from([None, 1, 7, 5000]),
)
def test_any_stream_gives_a_finite_residual_of_its_own_length(rate, length, tail_ms, group_size):
    reference = noise(2)[:length]
    chosen = Settings(tail_ms=tail_ms, group_size=group_size)
    result = identify(reference, 0.5 * reference, chosen, rate, block=1000) if length else None
    residual = result.residual if result else Identifier(rate, chosen).flush()
    assert len(residual) == length
    assert np.isfinite(residual).all()


def test_a_residual_sample_does_not_depend_on_later_ones():
    reference, mic = eventful(40)
    changed = np.concatenate((mic[: frames(3.3)], noise(6)[frames(3.3) : len(mic)]))
    first, second = (identify(reference, each).residual[: frames(3.3)] for each in (mic, changed))
    np.testing.assert_array_equal(first, second)


def test_snapshots_change_nothing_and_cannot_be_changed():
    reference, mic = eventful(40)
    identifier, pieces = Identifier(RATE), []
    for at in range(0, len(mic), 500):
        pieces.append(identifier.process(reference[at : at + 500], mic[at : at + 500]))
        assert not identifier.snapshot().path.flags.writeable
    residual = np.concatenate([*pieces, identifier.flush()])
    np.testing.assert_array_equal(residual, identify(reference, mic).residual)


class Stream:
    """A noise probe that is fed in pieces."""

    def __init__(self, chosen=None):
        self.reference, self.identifier, self.at = noise(12), Identifier(RATE, chosen), 0
        self.mic = (echo := echo_of(self.reference)) + hiss(echo)

    def play(self, seconds):
        """Return the decibels removed meanwhile."""
        span = slice(self.at, self.at + frames(seconds))
        self.at = span.stop
        residual = self.identifier.process(self.reference[span], self.mic[span])
        return decibels(self.mic[span], residual)

    def change(self, **changes):
        self.identifier.configure(replace(self.identifier.settings, **changes))


def test_lost_frames_are_counted_and_not_learned_from():
    stream = Stream()
    stream.play(4)
    for _ in range(3):
        stream.identifier.skip(RATE)
    stream.at += 3 * RATE
    stream.play(0.4)
    assert stream.play(0.5) > 38
    snapshot = stream.identifier.snapshot()
    assert snapshot.dropped_frames == 3 * RATE
    assert snapshot.mics[0].erle_db > 38
    assert [each.code for each in snapshot.findings] == ["dropout"]


@pytest.mark.parametrize("change", [{"tail_ms": 400}, {"group_size": 5}, {"algorithm": "nlms"}])
def test_other_settings_keep_the_path(change):
    stream = Stream()
    stream.play(4)
    stream.change(**change)
    assert stream.play(0.3) > 33


def test_a_frozen_filter_keeps_its_path_and_a_reset_forgets_it():
    stream = Stream()
    stream.play(3)
    stream.change(frozen=True)
    before = stream.identifier.snapshot().path
    assert stream.play(2) > 35
    np.testing.assert_array_equal(stream.identifier.snapshot().path, before)
    stream.change(frozen=False)
    stream.identifier.reset()
    assert stream.identifier.snapshot().mics[0].delay_ms is None
    stream.play(3)
    assert stream.play(1) > 35


def test_erle_is_not_flattered_by_a_fast_filter():
    """Fresh weights predict much of a near-end tone from another in the reference."""
    turns = np.arange(frames(8))
    reference, whistle = noise(8) + 0.1 * np.sin(0.2 * turns), 0.01 * np.sin(0.2015 * turns)
    mic = (echo := echo_of(reference)) + whistle
    result = identify(reference, mic, Settings("nlms", delay_ms=40, parameters={"mu": 1.0}))
    possible_db = decibels(echo + whistle, whistle)
    assert decibels(mic[frames(4) :], result.residual[frames(4) :]) > possible_db + 3
    assert 0 < result.snapshot.mics[0].erle_db < possible_db + 0.5


@pytest.mark.parametrize(
    ("rate", "references", "mics", "tail_ms"),
    [(500, 1, 1, 256), (8000, 3, 1, 256), (8000, 1, 17, 256), (192_000, 2, 16, 5000)],
)
def test_streams_past_the_limits_are_refused(rate, references, mics, tail_ms):
    with pytest.raises(UsageError, match=r"\n"):
        Identifier(rate, Settings(tail_ms=tail_ms), references, mics)


@pytest.mark.slow
def test_warming_up_loads_every_kernel_that_a_stream_needs():
    """One that is first needed in mid-stream would stall a live run."""
    code = """
import gc, numpy as np
from rtlms.dsp.jit import Kernel
from rtlms.identifier import warm_up
from scenes import calls, faults
from tests import test_identifier
def loaded():
    kernels = [each for each in gc.get_objects() if type(each) is Kernel]
    return {(each.__name__, str(signature)) for each in kernels for signature in each.signatures}
warm_up()
before, (reference, mic) = loaded(), test_identifier.eventful(-60)
calls.identify(np.c_[reference, np.roll(reference, 999)], np.c_[mic, mic], block=333)
calls.identify(reference, mic)
for call in map(faults.draw, range(20)):
    calls.identify(call.reference, call.mic, rate=call.samplerate)
sweep = np.sin(900 * np.exp(np.arange(24_000) / 7500)) * (np.arange(24_000) < 19_000)
calls.identify(sweep, calls.echo_of(sweep) + calls.noise(3) / 1000)
assert before and loaded() == before, loaded() - before
"""
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], check=True)


def test_blocks_give_one_result_through_digital_silence_lost_packets_and_a_second_echo():
    reference = noise(8) * (np.arange(frames(8)) % frames(1.37) < frames(0.9))
    echo = np.tanh(20 * echo_of(reference)) + echo_of(reference, delay_ms=700)
    kept = np.repeat(np.random.default_rng(0).random(400) > 0.05, 160)
    whole, cut = (identify(reference, echo * kept, block=block) for block in (None, 331))
    np.testing.assert_array_equal(cut.residual, whole.residual)
    assert (cut.events, cut.rows, cut.snapshot.mics) == (
        whole.events,
        whole.rows,
        whole.snapshot.mics,
    )
