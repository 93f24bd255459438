"""Every echo is found and cancelled, wherever it lies."""

import numpy as np
import pytest
from scipy.signal import butter, lfilter, sosfilt

from rtlms.alignment.echoes import echo_onsets
from rtlms.analysis.path import read_path
from rtlms.settings import Settings
from scenes.calls import RATE, call, echo_of, frames, hiss, identify, noise, room, speech
from scenes.standard import drifted

PEAK_MS = np.abs(room()).argmax() * 1000 / RATE


def echoes(*parts):
    """A path from lag 0 with a (delay in ms, gain, response) for each echo."""
    path = np.zeros(frames(max(part[0] for part in parts) / 1000 + 0.2))
    for delay_ms, gain, response in parts:
        path[frames(delay_ms / 1000) :][: len(response)] += gain * response
    return path


@pytest.mark.parametrize("sound", [speech, noise])
@pytest.mark.parametrize(
    "parts",
    [
        [(5, 0.1, np.ones(1)), (480, 1, room())],
        [(40, 1, room()), (2700, 0.4, room(seed=2))],
        [(40, 1, room()), (230, 0.5, room(seed=2))],
        [(40, 0.5, room(seed=1)), (600, 1, room()), (1300, 0.5, room(seed=2))],
    ],
    ids=["crosstalk", "far apart", "at the tail's end", "three"],
)
@pytest.mark.slow
def test_separate_echoes_are_all_cancelled_and_all_in_the_path(sound, parts):
    result, echo, near = call(sound(16), path := echoes(*parts), delay_ms=0)
    assert result.reduction(echo, near, 12) > 33
    assert result.misalignment(path, 0) < -25
    assert result.delay_ms == pytest.approx(
        next(ms for ms, gain, _ in parts if gain == 1) + PEAK_MS
    )
    assert result.snapshot.mics[0].echoes_ms == pytest.approx([part[0] for part in parts], abs=4)
    assert result.codes == {"second_echo"}


def test_the_room_is_read_from_the_strongest_echo_alone():
    one, two = (
        read_path(
            call(noise(10), echoes((40, 1, room()), *more), delay_ms=0, noise_db=-60)[0].snapshot
        )
        for more in ([], [(900, 0.5, room(seed=2))])
    )
    assert two.drr_db.value == pytest.approx(one.drr_db.value, abs=0.5)
    assert two.direct_ms == pytest.approx(one.direct_ms, abs=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_reverberation_is_one_echo(seed):
    path = room(length_s=0.5, t60_s=0.2 + 0.2 * seed, distance_m=0.5 + 0.5 * seed, seed=seed)
    assert len(echo_onsets(np.pad(path, (100, 0))[None], RATE)) == 1


def test_a_delay_that_was_given_is_not_overridden_by_a_stronger_echo():
    path = echoes((5, 0.2, np.ones(1)), (600, 1, room()))
    result, *_ = call(noise(10), path, delay_ms=0, settings=Settings(delay_ms=5))
    assert result.delay_ms == 5
    assert result.snapshot.path.shape[2] == Settings().taps(RATE)
    assert "603 ms" in result.message("second_echo")


def test_a_wrong_delay_that_was_given_is_kept_and_the_right_one_named():
    result, *_ = call(noise(6), delay_ms=900, settings=Settings(delay_ms=100))
    assert result.delay_ms is None
    assert "903 ms" in result.message("no_echo")


@pytest.mark.parametrize("delay_ms", [1500, 2990])
def test_a_long_delay_is_found(delay_ms):
    result, echo, near = call(speech(12), delay_ms=delay_ms)
    assert result.delay_ms == pytest.approx(delay_ms + PEAK_MS)
    assert result.reduction(echo, near, 7) > 33
    assert not result.codes


@pytest.mark.parametrize("ppm", [-1000, 1000])
def test_the_fastest_drift_is_followed(ppm):
    echo = drifted(echo_of(speech(12)), ppm)
    result = identify(speech(12), echo + hiss(echo))
    assert result.snapshot.drift_ppm == pytest.approx(ppm, abs=3)
    assert result.snapshot.mics[0].erle_db > 28


def test_a_subwoofer_is_found_and_its_polarity_withheld():
    reference = lfilter([0.2], [1, -0.98], noise(8))
    speaker = butter(4, (30, 120), "bandpass", fs=RATE, output="sos")
    echo = sosfilt(speaker, echo_of(reference))
    result = identify(reference, echo + hiss(echo, -30), Settings(tail_ms=700))
    assert result.snapshot.mics[0].erle_db > 20
    assert "narrow" in read_path(result.snapshot).polarity.reason


def test_a_loop_has_no_delay_unless_its_first_round_was_heard():
    reference = np.tile(noise(0.6), 20)
    mic = (echo := echo_of(reference, delay_ms=200)) + hiss(echo)
    assert identify(reference, mic).delay_ms == pytest.approx(200 + PEAK_MS)
    midway = identify(reference[frames(3) :], mic[frames(3) :])
    assert midway.delay_ms is None
    assert midway.codes == {"no_reliable_delay"}
    assert midway.snapshot.mics[0].erle_db > 30


@pytest.mark.parametrize("algorithm", ["room-vp-grza", "nlms"])
def test_lost_packets_are_named_and_not_learned(algorithm):
    kept = np.repeat(np.random.default_rng(0).random(400) > 0.2, 160)
    echo = echo_of(noise(8))
    result = identify(noise(8), (echo + hiss(echo)) * kept, Settings(algorithm))
    assert result.misalignment(room()) < -35
    assert not result.residual[~kept].any()
    assert result.codes == {"packet_loss"}
    assert float(result.message("packet_loss").split("%")[0]) == pytest.approx(20, abs=3)


@pytest.mark.slow
def test_recovery_from_a_move_is_as_quick_as_a_cold_start():
    """One run differs from another by a few decibels, so the mean must be level."""
    leads, at = [], frames(8)
    for seed in range(8):
        reference = speech(18, seed)
        moved = echo_of(reference, room(seed=seed + 1, distance_m=1.5))
        echo, near = np.r_[echo_of(reference)[:at], moved[at:]], hiss(moved)
        warm = identify(reference, echo + near).reduction(echo, near, 10)
        cold = identify(reference[at:], (moved + near)[at:]).reduction(moved[at:], near[at:], 2)
        leads.append(warm - cold)
    assert np.mean(leads) > -1
    assert min(leads) > -6
