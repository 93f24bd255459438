"""What the user is told, and that nothing false is said."""

import re

import numpy as np
import pytest

from rtlms.settings import Settings
from scenes.calls import RATE, call, echo_of, frames, hiss, identify, noise, room, speech

LIMITS = {"tail_too_short", "nonlinear", "noise_limited"}


def tones(*hz):
    return sum(0.1 * np.sin(2 * np.pi * each * np.arange(frames(6)) / RATE) for each in hz)


@pytest.mark.parametrize("hz", [(440,), (1000,), (697, 1209)])
def test_a_tone_gives_no_delay(hz):
    result, *_ = call(tones(*hz))
    assert result.delay_ms is None
    assert all(row.delay_ms is None for row in result.rows)
    assert result.codes == {"no_reliable_delay"}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sound", [speech, noise])
def test_an_unrelated_microphone_passes_untouched(sound, seed):
    mic = sound(8, seed + 20)
    result = identify(speech(8, seed), mic)
    assert result.delay_ms is None
    assert result.snapshot.mics[0].erle_db is None
    assert result.codes == {"no_echo"}
    np.testing.assert_array_equal(result.residual, mic.astype(np.float32))


@pytest.mark.parametrize("seconds", [0.05, 0.5, 4])
def test_silence_on_either_side_is_named(seconds):
    sound, silence = noise(seconds), np.zeros(frames(seconds))
    assert identify(silence, sound).codes == {"reference_silent"}
    muted = identify(sound, silence)
    assert muted.codes == {"mic_silent"}
    assert re.search("muted.*permission", muted.message("mic_silent"))


def test_a_few_samples_are_too_short_and_not_silent():
    assert identify(noise(0.002), noise(0.002)).codes == {"no_reliable_delay"}


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("side", [0, 1])
def test_a_bad_sample_is_located_and_the_rest_identified(side, bad):
    signals = [noise(5), (echo := echo_of(noise(5))) + hiss(echo)]
    signals[side][12_345] = bad
    result = identify(*signals)
    assert "frame 12345" in result.message("bad_samples")
    assert ("reference", "microphone")[side] in result.message("bad_samples")
    assert np.isfinite(result.residual).all()
    assert result.misalignment(room()) < -35


@pytest.mark.parametrize("delay_ms", [8, 120, 800])
@pytest.mark.parametrize("sound", [speech, noise])
@pytest.mark.slow
def test_swapped_signals_are_named(sound, delay_ms):
    echo = echo_of(sound(6), room(distance_m=2.0), delay_ms)
    codes = identify(echo + hiss(echo), sound(6)).codes
    assert "swapped" in codes
    assert not codes & {"reference_late", "no_echo"}


@pytest.mark.parametrize("sound", [speech, noise])
@pytest.mark.parametrize("t60_s", [1.0, 2.0])
@pytest.mark.slow
def test_the_tail_that_is_advised_is_long_enough(sound, t60_s):
    path = room(length_s=2.0, t60_s=t60_s, distance_m=3.0)
    result, *_ = call(sound(12), path)
    needed = int(re.search(r"--tail-ms (\d+)", result.message("tail_too_short"))[1])
    missed = np.square(path[frames(needed / 1000) :]).sum() / np.square(path).sum()
    cut = np.square(path[frames(0.256) :]).sum() / np.square(path).sum()
    assert missed < cut / 5
    assert needed < 1000 * t60_s


def test_a_lone_late_echo_is_cancelled_with_no_longer_tail():
    path = np.pad(room(), (0, frames(0.5)))
    path[frames(0.6)] = 0.08
    result, *_ = call(noise(8), path)
    assert result.codes == {"second_echo"}
    assert "640 ms" in result.message("second_echo")
    assert result.misalignment(path) < -35


@pytest.mark.parametrize("sound", [speech, noise])
@pytest.mark.parametrize(
    "distort",
    [lambda x: np.tanh(15 * x), lambda x: np.clip(x, -0.06, 0.06), lambda x: x + 3 * x * x],
    ids=["soft", "hard", "even"],
)
def test_a_distorting_loudspeaker_is_told_from_noise(sound, distort):
    echo = echo_of(distort(sound(10)))
    assert identify(sound(10), echo + hiss(echo)).codes & LIMITS == {"nonlinear"}


@pytest.mark.parametrize("sound", [speech, noise])
@pytest.mark.parametrize("noise_db", [-20, -5])
def test_noise_is_told_from_distortion(sound, noise_db):
    result, *_ = call(sound(10), noise_db=noise_db)
    assert result.codes == {"noise_limited"}


def test_noise_that_comes_and_goes_is_still_noise():
    echo = echo_of(speech(10))
    gusts = np.repeat(np.random.default_rng(0).uniform(0.4, 1.6, 50), frames(0.2))
    result = identify(speech(10), echo + gusts * hiss(echo, -8))
    assert result.codes & LIMITS == {"noise_limited"}


def test_a_slow_filter_is_not_taken_for_distortion():
    result, *_ = call(speech(8), settings=Settings("lms", parameters={"mu": 0.002}))
    assert "nonlinear" not in result.codes


def test_a_frozen_filter_with_a_stated_delay_finds_nothing():
    result, echo, near = call(noise(4), settings=Settings(delay_ms=40, frozen=True))
    assert result.delay_ms is None
    np.testing.assert_allclose(result.residual, echo + near, atol=1e-7)
