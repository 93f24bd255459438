"""How much echo goes, and what must stay."""

import numpy as np
import pytest

from rtlms.settings import Settings
from rtlms.sources.simulated import synthetic
from scenes.calls import (
    RATE,
    call,
    decibels,
    echo_of,
    frames,
    hiss,
    identify,
    noise,
    room,
    speech,
)


def loudest_second_db(residual, mic):
    """By how much the residual passes the microphone over any second."""
    sums = [
        np.convolve(np.square(each).reshape(-1, 400).sum(axis=1), np.ones(20), "valid")
        for each in (residual, mic)
    ]
    return 10 * np.log10((sums[0] / sums[1]).max())


def test_noise_at_48_khz_gives_the_path_within_38_db():
    path = room(48_000, 0.2, t60_s=0.55)
    result, *_ = call(noise(8, rate=48_000), path, 137, noise_db=-35, rate=48_000)
    assert result.misalignment(path, 137) < -38
    assert result.snapshot.mics[0].erle_db == pytest.approx(35, abs=1)
    assert result.snapshot.drift_ppm == 0
    assert not result.codes


@pytest.mark.parametrize(("sound", "least_db"), [(synthetic.speech, 35), (synthetic.music, 25)])
@pytest.mark.parametrize("rate", [8000, 11_025, 16_000])
def test_speech_and_music_need_no_tuning(sound, least_db, rate):
    result, echo, near = call(sound(rate, 10, seed=rate), rate=rate)
    assert result.reduction(echo, near, 4) > least_db
    assert not result.codes


def test_a_long_tail_converges_on_a_noise_probe():
    path = room(length_s=0.95, t60_s=1.0)
    result, *_ = call(noise(10), path, noise_db=-45, settings=Settings(tail_ms=1000))
    assert result.misalignment(path) < -40


@pytest.mark.parametrize("seed", range(3))
def test_double_talk_leaves_the_learned_path_intact(seed):
    echo = echo_of(reference := speech(12, seed))
    near = hiss(echo)
    near[frames(5) : frames(10)] += speech(5, seed + 10) * echo.std() / synthetic.LEVEL
    result = identify(reference, echo + near)
    assert result.reduction(echo, near, 5, 10) > 20
    assert result.reduction(echo, near, 10, 12) > 30
    assert result.codes == {"double_talk"}
    assert 4.8 < result.times("double_talk")[0] < 7


@pytest.mark.parametrize("seed", range(3))
def test_a_talker_keeps_95_percent_beside_a_distorting_device(seed):
    echo = echo_of(np.tanh(12 * speech(10, seed)))
    talker = np.pad(speech(6, seed + 10), (frames(4), 0)) * echo.std() / synthetic.LEVEL
    result = identify(speech(10, seed), echo + talker + hiss(echo))
    assert result.residual @ talker / (talker @ talker) > 0.95


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("gain", [1, 10])
def test_a_talker_from_the_first_sample_never_makes_the_residual_louder(seed, gain):
    echo = echo_of(speech(8, seed))
    mic = echo + gain * speech(8, seed + 10) * echo.std() / synthetic.LEVEL
    assert loudest_second_db(identify(speech(8, seed), mic).residual, mic) < 1


def test_a_loudspeaker_that_is_switched_off_leaves_no_echo_of_our_own():
    echo = echo_of(speech(10))
    echo[frames(5) :] = 0
    mic = echo + hiss(echo, -20)
    assert (
        loudest_second_db(identify(speech(10), mic).residual[frames(5.3) :], mic[frames(5.3) :]) < 1
    )


@pytest.mark.parametrize("sound", [speech, noise])
@pytest.mark.parametrize(
    "moved", [room(distance_m=1.8), room(seed=4), 10 * room(), 0.2 * room()], ids=range(4)
)
@pytest.mark.slow
def test_a_moved_path_is_learned_again_and_reported(sound, moved):
    echo, at = echo_of(reference := sound(11)), frames(6)
    echo[at:] = echo_of(reference, moved)[at:]
    result = identify(reference, echo + (near := hiss(echo, -50)))
    assert result.reduction(echo, near, 8) > 25
    assert result.codes == {"path_moved"}
    assert result.times("path_moved") == [pytest.approx(6.2, abs=0.6)]


def test_digital_silence_has_no_erle_and_does_no_harm():
    reference = np.concatenate((np.zeros(frames(5)), speech(6), np.zeros(frames(60)), speech(2, 1)))
    echo = echo_of(reference)
    echo[np.abs(echo) < 1e-9] = 0
    near = (echo != 0) * hiss(echo, -30)
    result = identify(reference, echo + near)
    assert result.reduction(echo, near, 8, 11) > 35
    assert result.reduction(echo, near, 71) > 35
    assert all(row.erle_db is None for row in result.rows if row.time_s < 5 or 12 < row.time_s < 71)


@pytest.mark.parametrize(
    ("played", "heard", "offsets"),
    [
        (1e-3, 1, (0, 0)),
        (1, 1e-3, (0, 0)),
        (32768, 1, (0, 0)),
        (1, 32768, (0, 0)),
        (1e-3, -32768, (0, 0)),
        (1, -1, (0, 0)),
        (1, 1, (0.2, 0)),
        (1, 1, (0, -0.1)),
    ],
)
@pytest.mark.slow
def test_scale_offset_and_polarity_do_not_matter(played, heard, offsets):
    plain, echo, near = call(speech(10))
    result = identify(played * speech(10) + offsets[0], heard * (echo + near) + offsets[1])
    reduction = result.reduction(heard * echo, heard * near + offsets[1], 3)
    assert reduction == pytest.approx(plain.reduction(echo, near, 3), abs=0.5)
    path = result.snapshot.path.ravel()
    assert np.sign(path[np.abs(path).argmax()]) == np.sign(heard)


@pytest.mark.parametrize("sign", [1, -1])
def test_clipping_is_reported_and_the_path_survives(sign):
    echo = echo_of(noise(7))
    mic, loud = echo + hiss(echo), slice(frames(4), frames(6))
    mic[loud] = sign * np.minimum(sign * 40 * noise(2, seed=1) + sign * mic[loud], 1.0)
    result = identify(noise(7), mic)
    assert "mic_clipping" in result.codes
    assert result.misalignment(room()) < -38


def test_a_stereo_reference_and_two_microphones_give_all_four_paths():
    paths = [room(mics=2, loudspeaker_shift_m=shift) for shift in (0.0, 0.8)]
    reference = np.stack((noise(6, 1), noise(6, 2)), axis=1)
    echo = sum(echo_of(played, path) for played, path in zip(reference.T, paths, strict=True))
    result = identify(reference, echo + hiss(echo))
    for side, mic in np.ndindex(2, 2):
        assert result.misalignment(paths[side][mic], mic=mic, reference=side) < -35


def test_identical_reference_channels_count_as_one():
    echo = echo_of(noise(5))
    result = identify(np.stack((noise(5), noise(5)), axis=1), echo + hiss(echo))
    assert result.snapshot.path.shape[:2] == (1, 1)
    assert result.misalignment(room()) < -35
    assert result.codes == {"identical_references"}


@pytest.mark.slow
def test_sixteen_microphones_share_a_time_origin_and_a_dead_one_does_no_harm():
    paths = room(mics=16)
    mic = (echo := echo_of(noise(5), paths)) + hiss(echo)
    mic[:, 4], mic[:, 9] = 0, noise(5, seed=7)
    result = identify(noise(5), mic)
    for m in set(range(16)) - {4, 9}:
        assert result.misalignment(paths[m], mic=m) < -33
    found = {(each.code, each.mic) for each in result.snapshot.findings}
    assert found == {("mic_silent", 5), ("no_echo", 10)}
    np.testing.assert_array_equal(result.residual[:, 9], mic[:, 9].astype(np.float32))


def test_a_signal_that_is_its_own_echo_is_cancelled():
    result = identify(speech(5), speech(5))
    assert decibels(speech(5)[RATE:], result.residual[RATE:]) > 35
    assert result.delay_ms == 0
