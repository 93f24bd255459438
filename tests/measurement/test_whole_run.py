"""The result of ordinary calls, whose truth is known, rests on all of the recording."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from rtlms.identifier import Identifier
from rtlms.measurement.ledger import Entry, Ledger
from rtlms.settings import Settings
from scenes.calls import RATE, decibels, echo_of, frames, hiss, identify, noise, room, speech

PEAK_MS = 40 + np.abs(room()).argmax() * 1000 / RATE


def seconds(signal):
    return np.arange(len(signal)) / RATE


def talker(echo, spans, db=0, seed=10):
    """A voice without pauses that sounds over each (start, stop)."""
    voice, time_s = speech(60, seed), seconds(echo)
    pieces = voice.reshape(-1, 160)
    voice = pieces[pieces.std(axis=1) > 0.3 * voice.std()].ravel()[: len(echo)]
    on = sum((time_s > start) & (time_s < stop) for start, stop in spans)
    return voice * on * (echo.std() / voice.std() * 10 ** (db / 20))


def test_a_call_that_ends_in_double_talk_keeps_its_erle_and_its_path():
    echo = echo_of(speech(16))
    mic = echo + hiss(echo)
    alone = identify(speech(16)[: frames(10)], mic[: frames(10)]).snapshot.mics[0]
    result = identify(speech(16), mic + talker(echo, [(10, 16)]))
    state = result.snapshot.mics[0]
    assert state.erle_db == pytest.approx(alone.erle_db, abs=1)
    assert 35 < state.erle_db < 42
    assert state.shares["talker"] > 0.99
    assert result.misalignment(room()) < -25
    assert result.codes == {"double_talk"}


@pytest.mark.parametrize("sound", [speech, noise])
@pytest.mark.parametrize("unplayed_s", [0.1, 0.3, 4])
def test_sound_that_was_never_played_spoils_nothing(sound, unplayed_s):
    reference = sound(14)[: frames(9.3 + unplayed_s)]
    echo = echo_of(reference * (seconds(reference) < 9.3))
    result = identify(reference, echo + hiss(echo))
    assert result.misalignment(room()) < -28
    assert result.delay_ms == PEAK_MS
    assert result.snapshot.mics[0].erle_db > 33
    assert result.codes == ({"echo_stopped"} if unplayed_s > 1 else set())


@pytest.mark.parametrize("muted", ["loudspeaker", "microphone"])
def test_the_estimate_stops_within_a_fifth_of_a_second_of_a_mute_and_comes_back(muted):
    reference = noise(12)
    on = np.abs(seconds(reference) - 7) > 2
    echo = echo_of(reference) * on
    near = hiss(echo) * (on if muted == "microphone" else 1)
    result = identify(reference, echo + near)
    leaked = (result.residual - near)[frames(5.2) : frames(6.2)]
    assert np.std(leaked) < 0.03 * echo[on].std()
    assert result.reduction(echo, near, 9.3, 10.3) > 35
    assert result.codes == {"echo_stopped" if muted == "loudspeaker" else "mic_silent"}


@pytest.mark.parametrize("db", [0, -15])
def test_interruptions_are_marked_within_a_third_of_a_second(db):
    echo, spans = echo_of(noise(16)), [(4.03, 5), (8.07, 9.5), (12.5, 13.2)]
    rows = identify(noise(16), echo + hiss(echo) + talker(echo, spans, db)).rows
    marks = [row.time_s for row in rows if row.sounding == "both"]
    assert all(any(start < at <= start + 0.3 for at in marks) for start, _ in spans)
    assert all(any(start < at < stop + 0.5 for start, stop in spans) for at in marks)
    assert marks == [row.time_s for row in rows if row.double_talk]


def test_turns_are_told_apart_though_the_reference_has_a_noise_floor():
    time_s = np.arange(frames(24)) / RATE
    reference = talker(noise(24), [(0, 4), (8, 12), (16, 20)], seed=3)
    reference += 0.06 * lfilter([0.2], [1, -0.98], noise(24, seed=5))
    echo = echo_of(reference)
    near = hiss(echo, -45) + talker(echo, [(4.7, 6.5), (12.7, 14.5), (20.7, 22.5)])
    result = identify(reference, echo + near)
    for start, stop, who in (0.5, 4, "echo"), (5.1, 6.5, "near"), (7.1, 8, "nobody"):
        labels = [r.sounding for r in result.rows if r.time_s > 8 and start < r.time_s % 8 < stop]
        assert labels.count(who) > 0.9 * len(labels)
    alone = (time_s > 2) & (time_s % 8 < 4)
    truth = decibels((echo + near)[alone], result.residual[alone])
    assert result.snapshot.mics[0].erle_db == pytest.approx(truth, abs=3)
    assert not result.codes


def test_the_worst_second_and_the_range_of_the_delay_show_a_passing_jump():
    time_s = seconds(reference := noise(14))
    echo = np.where(np.abs(time_s - 8) < 2, echo_of(reference, delay_ms=440), echo_of(reference))
    state = identify(reference, echo + hiss(echo)).snapshot.mics[0]
    assert state.delay_ms == PEAK_MS
    assert state.delay_range_ms == pytest.approx((PEAK_MS, PEAK_MS + 400))
    assert any(state.worst.start_s <= at + 0.1 and at < state.worst.end_s for at in (6, 10))
    assert state.worst.erle_db < 15
    assert state.converged_s < 1.5
    assert state.echo_db == pytest.approx(20 * np.log10(echo.std()), abs=0.5)


def test_noise_takes_its_true_share_and_a_steady_run_has_nothing_unexplained():
    echo = echo_of(speech(14))
    state = identify(speech(14), echo + hiss(echo, -15)).snapshot.mics[0]
    assert state.shares["noise"] > 0.8
    assert sum(state.shares.values()) == pytest.approx(1)


def test_a_frozen_filter_gains_no_trust():
    mic = (echo := echo_of(noise(16))) + hiss(echo, -20)
    identifier = Identifier(RATE)
    identifier.process(noise(16)[: frames(3)], mic[: frames(3)])
    identifier.configure(Settings(frozen=True))
    before = identifier.snapshot().response_error
    identifier.process(noise(16)[frames(3) : frames(8)], mic[frames(3) : frames(8)])
    np.testing.assert_array_equal(identifier.snapshot().response_error, before)
    identifier.process(noise(16)[frames(8) :], mic[frames(8) :])
    identifier.flush()
    assert identifier.snapshot().mics[0].measured.seconds == pytest.approx(3, abs=0.1)


def test_another_algorithm_starts_the_score_afresh():
    mic = (echo := echo_of(noise(12))) + hiss(echo)
    identifier, half = Identifier(RATE), frames(8)
    identifier.process(noise(12)[:half], mic[:half])
    identifier.configure(replace(identifier.settings, algorithm="nlms", parameters={"mu": 1.8}))
    assert identifier.snapshot().mics[0].erle_db is None
    left = identifier.process(noise(12)[half:], mic[half:])
    assert identifier.snapshot().mics[0].erle_db == pytest.approx(
        decibels(mic[half:], left), abs=1.5
    )


def test_without_the_echo_alone_the_erle_is_withheld_with_its_reason():
    state = identify(speech(5), noise(5, seed=7)).snapshot.mics[0]
    assert (state.erle_db, state.erle_withheld) == (None, "No echo was found.")


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(40, 1500), st.integers(0, 99))
def test_the_ledger_sums_as_a_plain_loop_does_in_flat_memory(count, seed):
    rng, ledger = np.random.default_rng(seed), Ledger()
    residuals, alone = rng.uniform(1, 1.5, count), rng.random(count) < 0.8
    alone[:3], residuals[:3] = True, 1e4  # not yet converged
    for n in range(count):
        time_s = (n + 1) / 10
        ledger.add(Entry(time_s, 1, 1e4, residuals[n]) if alone[n] else Entry(time_s, talker=5))
    counted = residuals[3:][alone[3:]]
    assert ledger.totals.sums.residual == pytest.approx(counted.sum())
    assert ledger.totals.sums.alone == len(counted)
    worst = max(counted[n : n + 10].mean() for n in range(len(counted) - 9))
    assert ledger.totals.worst.erle_db == pytest.approx(10 * np.log10(1e4 / worst), abs=0.3)
    assert ledger._rows < 450
    assert len(ledger._open) < 700  # with its spare rows


def test_the_echo_before_the_first_lock_is_no_near_end():
    echo = echo_of(speech(2))
    rows = identify(speech(2), echo + hiss(echo)).rows
    assert {row.sounding for row in rows} <= {"echo", "nobody"}


def test_a_reflection_that_becomes_the_largest_tap_is_a_move_and_no_dropout():
    before, after = room(), 0.4 * room(seed=4)
    after[np.abs(after).argmax() + frames(0.025)] = 2.5 * np.abs(after).max()
    echoes = [echo_of(noise(8), path) for path in (before, after)]
    echo = np.r_[echoes[0][: frames(4)], echoes[1][frames(4) :]]
    assert identify(noise(8), echo + hiss(echo)).codes == {"path_moved"}
