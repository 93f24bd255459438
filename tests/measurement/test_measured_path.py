"""The measured path, against paths that are known."""

import tracemalloc

import numpy as np
import pytest
from scipy.signal import firwin, resample

from rtlms.analysis.response import frequency_response
from rtlms.identifier import Identifier
from rtlms.settings import Settings
from rtlms.sources.device.probe import sweep
from rtlms.sources.simulated import synthetic
from scenes import rooms
from scenes.calls import RATE, decibels, echo_of, frames, hiss, identify, noise, room, speech


def sweeps(count, seconds=2.0):
    return 0.05 * np.tile(np.pad(sweep(RATE, seconds), (0, frames(0.8))), count)


SIGNALS = {
    "sweep": lambda: sweep(RATE, 1.5),
    "pink": lambda: rooms.pink(RATE, 8),
    "speech": lambda: speech(8),
    "music": lambda: synthetic.music(RATE, 8).astype(float),
}


def error_db(result, recording):
    return recording.error_db(result.snapshot.path[0, 0], result.snapshot.ir_offset_samples)


def converted():
    """The room behind a converter's filter: no resampler can move what lies at half the rate."""
    return np.convolve(room(), firwin(63, 0.8, window=("kaiser", 8)))


@pytest.mark.parametrize("snr_db", [10, 40])
@pytest.mark.parametrize("kind", SIGNALS)
def test_it_beats_both_classical_methods_and_states_its_error(kind, snr_db):
    recording = rooms.record(SIGNALS[kind](), room(length_s=0.23), RATE, snr_db, 0.256)
    result = identify(recording.reference, recording.mic)
    assert error_db(result, recording) < min(recording.deconvolution_db(), recording.welch_db())
    assert abs(recording.overstated_db(result.snapshot)) < 2
    assert result.snapshot.mics[0].measured.swept == (kind == "sweep")


@pytest.mark.parametrize(
    "signal", [lambda: rooms.pink(RATE, 9), lambda: speech(9), lambda: sweeps(3)]
)
def test_a_talker_for_a_third_of_the_time_is_left_out(signal):
    arguments = signal(), room(length_s=0.23), RATE, 35, 0.256
    quiet, talking = rooms.record(*arguments), rooms.record(*arguments, talk=speech(4, seed=7))
    errors = [error_db(identify(each.reference, each.mic), each) for each in (quiet, talking)]
    assert errors[1] < errors[0] + 3


def test_the_band_that_a_talker_spoils_in_one_sweep_is_not_trusted():
    recording = rooms.record(sweep(RATE, 3), room(), RATE, 40, 0.256, talk=speech(4, seed=7))
    mic = recording.mic + 3 * (
        recording.mic - rooms.record(sweep(RATE, 3), room(), RATE, 40, 0.256).mic
    )
    response = frequency_response(identify(recording.reference, mic).snapshot, fraction=3)
    assert not response.trusted[(response.hz > 200) & (response.hz < 550)].any()
    assert response.trusted[response.hz > 1200].all()


@pytest.mark.slow
@pytest.mark.parametrize("ppm", [0, 100])
def test_ten_times_as_long_gives_a_tenth_of_the_error_in_flat_memory(ppm):
    reference = rooms.pink(RATE, 300) * 0.2
    echo = rooms.drifting(echo_of(reference, converted()), ppm)
    mic, identifier, held = echo + hiss(echo, -10), Identifier(RATE), []
    tracemalloc.start()
    for part in np.split(np.c_[reference, mic], 10):
        identifier.process(*part.T)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    identifier.flush()
    short = identify(reference[: frames(30)], mic[: frames(30)]).snapshot
    errors = [
        rooms.shifted_error_db(each.path[0, 0], converted())
        for each in (short, identifier.snapshot())
    ]
    assert errors[1] < errors[0] - 7
    assert identifier.snapshot().mics[0].measured.seconds > 295
    assert min(held[5:]) < max(held[:5]) + 500_000


def test_it_goes_on_across_a_jump_of_the_delay():
    reference = noise(20)
    echo = np.r_[echo_of(reference)[: frames(9)], echo_of(reference, delay_ms=95)[frames(9) :]]
    result = identify(reference, echo + hiss(echo, -20))
    assert result.snapshot.mics[0].measured.seconds > 18
    assert result.misalignment(room(), delay_ms=95) < -38.5


@pytest.mark.parametrize("moved_s", [3, 11, 17])
@pytest.mark.parametrize("after", [lambda: room(seed=5, distance_m=2.5), lambda: 0.5 * room()])
def test_it_starts_again_when_the_path_moves(moved_s, after):
    reference, cut = speech(moved_s + 5), frames(moved_s)
    echo = np.r_[echo_of(reference)[:cut], echo_of(reference, after())[cut:]]
    result = identify(reference, echo + hiss(echo, -40))
    assert result.snapshot.mics[0].measured.seconds < 5
    assert result.misalignment(after()) < -20


def test_a_band_that_was_played_and_not_heard_is_known_and_one_that_was_not_played_is_not():
    low = firwin(255, 500, fs=RATE, window=("kaiser", 9))
    played = np.convolve(noise(8), firwin(255, 3000, fs=RATE, window=("kaiser", 12)), "same")
    echo = echo_of(played, np.convolve(room(), low))
    error = identify(played, echo + hiss(echo)).snapshot.response_error[0]
    assert np.isfinite(error[3:290]).all()
    assert np.isinf(error[330:]).all()


def test_a_run_may_end_in_clipping_at_the_end_of_an_interval():
    mic = echo_of(noise(3))
    assert "mic_clipping" in identify(noise(3), np.clip(mic, -mic.std(), mic.std())).codes


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("quiet_s", [5, 10.5, 19])
def test_a_talker_over_a_references_dither_is_no_path(quiet_s):
    reference = np.pad(speech(6), (frames(quiet_s), 0)) + 2e-4 * noise(quiet_s + 6, seed=3)
    echo = echo_of(reference)
    mic = echo + hiss(echo) + np.pad(speech(quiet_s, seed=7), (0, frames(6)))
    assert identify(reference, mic).misalignment(room()) < -28


def test_a_muted_loudspeaker_is_left_out():
    echo = echo_of(noise(16))
    near = hiss(echo, -30)
    echo[frames(4) : frames(7)] = echo[frames(13) :] = 0
    result = identify(noise(16), echo + near)
    assert result.misalignment(room()) < -44


def test_each_microphone_and_each_reference_has_its_own():
    played = np.c_[noise(6), 0.8 * noise(6) + 0.6 * noise(6, seed=1)]
    paths = room(mics=2), room(mics=2, seed=3, distance_m=2.0)
    echo = sum(echo_of(played[:, r], paths[r]) for r in (0, 1))
    result = identify(played, np.c_[echo + hiss(echo, -30), hiss(echo[:, 0], seed=4)])
    for mic, reference in np.ndindex(2, 2):
        assert result.misalignment(paths[reference][mic], mic=mic, reference=reference) < -33
    assert result.snapshot.mics[2].measured is None
    assert not result.snapshot.path[2].any()


@pytest.mark.parametrize("delay_ms", [-200, 3, 510, 2800])
def test_another_programs_sweep_needs_no_option(delay_ms):
    time_s = np.arange(frames(3)) / RATE
    linear = np.pad(0.5 * np.sin(2 * np.pi * (30 + 650 * time_s) * time_s), (frames(2), frames(4)))
    echo = echo_of(linear, delay_ms=delay_ms)
    result = identify(linear, echo + hiss(echo))
    assert result.delay_ms == delay_ms + np.abs(room()).argmax() * 1000 / RATE
    assert result.misalignment(room(), delay_ms) < -25
    assert result.codes == ({"reference_late"} if delay_ms < 0 else set())
    assert not any(row.double_talk for row in result.rows)
    assert result.snapshot.mics[0].erle_db is None


def test_a_sweep_without_an_echo_has_no_path():
    result = identify(sweeps(1), hiss(sweeps(1)))
    assert result.codes == {"no_echo"}
    assert not result.snapshot.path.any()


@pytest.mark.parametrize("ppm", [0, 100, -400])
def test_repeated_sweeps_are_averaged_on_two_clocks_too(ppm):
    echo = rooms.drifting(echo_of(sweeps(8), converted()), ppm)
    mic, once = echo + hiss(echo, -25), len(sweeps(1))
    one, eight = (identify(sweeps(8)[:stop], mic[:stop]).snapshot for stop in (once, None))
    assert (eight.drift_ppm or 0) == pytest.approx(ppm, abs=0.5)
    assert rooms.shifted_error_db(eight.path[0, 0], converted()) < -35
    assert (
        decibels(eight.response_error[0, 20:-20] ** 0.5, one.response_error[0, 20:-20] ** 0.5) < -7
    )


@pytest.mark.slow
def test_a_long_sweep_and_many_sweeps_are_measured_whole():
    for reference in (sweeps(1, 50), sweeps(20)):
        echo = echo_of(reference)
        result = identify(reference, echo + hiss(echo, -20))
        assert result.misalignment(room()) < -36


def test_a_sweep_gives_its_harmonics():
    """For a tone of amplitude a, x + p x² + q x³ has harmonics of p a / 2 and q a² / 4."""
    fine = np.pad(0.5 / np.sqrt(2) * sweep(4 * RATE, 6), (0, 4 * RATE))[: frames(4 * 4.3)]
    fine = np.pad(fine * np.minimum(np.arange(len(fine))[::-1] / 400, 1), (0, 4 * RATE))
    reference, heard = (
        resample(each, len(fine) // 4) for each in (fine, fine + 0.04 * fine**2 + 0.05 * fine**3)
    )
    mic = echo_of(heard, np.ones(1))
    rows = identify(reference, mic + hiss(mic, -60)).snapshot.mics[0].measured.distortion
    inside = [row for row in rows if 100 <= row.hz <= 1000]
    assert [row.second_db for row in inside] == pytest.approx([-40] * len(inside), abs=1)
    assert [row.third_db for row in inside] == pytest.approx([-50.1] * len(inside), abs=1)
    assert all(row.third_db is None for row in rows if row.hz > RATE / 6)
    clean = echo_of(reference)
    rows = identify(reference, clean + hiss(clean, -40)).snapshot.mics[0].measured.distortion
    assert {row.second_db for row in rows} | {row.third_db for row in rows} == {None}


def test_looking_at_it_changes_nothing():
    echo = echo_of(speech(21))
    mic, identifier, gathered = echo + hiss(echo), Identifier(RATE), []
    for part in np.array_split(np.c_[speech(21), mic], 42):
        identifier.process(*part.T)
        identifier.snapshot(preview=True)
        gathered.append(identifier.snapshot().mics[0].measured is not None)
    identifier.flush()
    assert gathered == [False] * 37 + [True] * 5
    np.testing.assert_array_equal(
        identifier.snapshot().path, identify(speech(21), mic).snapshot.path
    )


def test_a_published_filter_keeps_its_own_weights():
    echo = echo_of(noise(4))
    snapshot = identify(noise(4), echo + hiss(echo), Settings("vp-grza")).snapshot
    assert snapshot.mics[0].measured is None
    assert snapshot.octave_error is None
