"""What comes out of the canceller in an agent's calls, against their known parts."""

import numpy as np
import pytest
import soxr

from rtlms.canceller import EchoCanceller, paced_tracker
from scenes.agent import active_rms, cancel, placed, utterances
from scenes.calls import decibels, echo_of, hiss, room, speech

RATE = 16_000


def voice(seconds, seed=0, rate=RATE):
    return speech(seconds, seed, rate)


def heard(played, delay_ms=60, path=None):
    return echo_of(played, path, delay_ms, RATE)


def span(start_s, stop_s=None):
    return slice(round(start_s * RATE), stop_s and round(stop_s * RATE))


def left_db(outcome, echo, start_s=0, stop_s=None):
    """The loudest 200 ms of the output, against the echo's usual level."""
    part = outcome.clean[span(start_s, stop_s)]
    blocks = part[: len(part) // 3200 * 3200].reshape(-1, 3200)
    return 20 * np.log10(blocks.std(axis=1).max() / active_rms(echo, RATE))


def clean_db(outcome, near, start_s, stop_s):
    part = span(start_s, stop_s)
    return decibels(near[part], (outcome.clean - near)[part])


@pytest.mark.parametrize("delay_ms", [0, 60, 700])
def test_the_far_end_alone_leaves_only_the_noise_from_its_first_word_on(delay_ms):
    played = placed({0.5: voice(6)}, 7, RATE)
    echo = heard(played, delay_ms)
    noise = hiss(echo, -35)
    outcome = cancel(played, echo + noise, RATE)
    levels = outcome.clean[span(0.25)].reshape(-1, 4000).std(axis=1) / noise.std()
    assert np.abs(20 * np.log10(levels)).max() < 4
    assert not outcome.active.any()


@pytest.mark.parametrize("playback_rate", [8000, 22_050, 24_000, 48_000])
def test_playback_may_have_another_rate(playback_rate):
    played = voice(5, rate=playback_rate)
    echo = heard(soxr.resample(played, playback_rate, RATE, "VHQ"), 10)
    near = placed({3: voice(2, 8)}, 5, RATE) + hiss(echo)
    assert clean_db(cancel(played, echo + near, RATE, playback_rate), near, 3, 5) > 20


def test_stereo_playback_has_a_path_from_each_loudspeaker():
    left, right = voice(7), voice(7, 3)
    echo = heard(left) + heard(right, 61, room(RATE, distance_m=1.4, seed=2))
    near = placed({5: voice(2, 7)}, 7, RATE) + hiss(echo)
    outcome = cancel(np.stack((left, right), axis=1), echo + near, RATE, playback_channels=2)
    assert left_db(outcome, echo, 0, 5) < -30
    assert clean_db(outcome, near, 5, 7) > 15


def test_a_talker_comes_through_double_talk_and_unchanged_after_playback():
    played = placed({0: voice(7)}, 14, RATE)
    echo = heard(played)
    near = placed({4: voice(10, 7) * active_rms(echo, RATE) / 0.06}, 14, RATE) + hiss(echo, -35)
    outcome = cancel(played, echo + near, RATE)
    assert clean_db(outcome, near, 4, 7) > 20
    np.testing.assert_array_equal(outcome.clean[span(11)], near[span(11)].astype(np.float32))


def test_with_headphones_the_talker_is_untouched_once_no_echo_has_shown():
    near = placed({3: voice(3, 7)}, 6, RATE)
    near += hiss(near)
    outcome = cancel(voice(6), near, RATE)
    assert clean_db(outcome, near, 3, 6) > 60
    assert 300 < outcome.alarms[0] < 320


def test_faint_interruptions_are_flagged_within_150_ms_and_only_they():
    echo, starts = heard(voice(16)), [3, 5.5, 8, 10.5, 13]
    words = [each for seed in range(7, 12) for each in utterances(voice(8, seed), RATE)]
    near = placed(dict(zip(starts, words, strict=False)), 16, RATE) * active_rms(echo, RATE) * 0.32
    active = cancel(voice(16), echo + near + hiss(echo), RATE).active
    for hop in (round(100 * start) for start in starts):
        assert active[hop : hop + 15].any()
        assert not active[hop - 90 : hop].any()


def test_a_knock_is_no_talker():
    echo, rng = heard(voice(8)), np.random.default_rng(0)
    knock = rng.normal(size=4000) * np.exp(-np.arange(4000) / 500) * 3 * echo.std()
    near = placed({3: knock, 5: knock, 6.5: knock}, 8, RATE) + hiss(echo)
    assert not cancel(voice(8), echo + near, RATE).active.any()


@pytest.mark.parametrize("change", ["move", "jump", "louder", "gate", "lost packets"])
def test_a_change_of_the_echo_is_covered_and_is_no_talker(change):
    played = voice(9)
    echo, later = heard(played), np.arange(9 * RATE) > 5 * RATE
    other = {
        "move": heard(played, path=room(RATE, distance_m=1.6, seed=5)),
        "jump": heard(played, 44),
        "louder": 2 * echo,
    }
    mic = np.where(later, other.get(change, echo), echo) + hiss(echo)
    if change == "gate":
        mic *= np.interp(np.arange(len(mic)) / 3000, np.arange(50), np.resize([1, 1, 0.05], 50))
    elif change == "lost packets":
        mic.reshape(-1, 320)[30::17] = 0
    outcome = cancel(played, mic, RATE)
    assert left_db(outcome, echo, 5.1) < -20  # its first 60 ms cannot be told from a talker
    assert not outcome.active.any()


def test_a_dc_offset_passes_and_costs_nothing():
    echo = heard(voice(6))
    outcome = cancel(voice(6) + 0.02, echo + hiss(echo) + 0.1, RATE)
    assert outcome.clean[span(3)].mean() == pytest.approx(0.1, abs=0.002)
    assert left_db(outcome, echo, 2) < -30


def test_turns_in_bursts_keep_the_path_though_each_starts_at_another_delay():
    turns = {0.2: voice(3), 4: voice(3, 1), 8: voice(3, 2), 12: voice(3, 3)}
    late_s = [0, 0.0237, -0.0121, 0.0502]
    echo = heard(placed({t + d: turns[t] for t, d in zip(turns, late_s, strict=True)}, 16, RATE))
    near = placed({13.5: voice(1.5, 7)}, 16, RATE) + hiss(echo)
    outcome = cancel(turns, echo + near, RATE)
    assert left_db(outcome, echo, 0, 13.4) < -25
    assert outcome.alarms[0] == pytest.approx(1360, abs=10)
    assert clean_db(outcome, near, 13.5, 15) > 20


@pytest.mark.parametrize("told", [True, False])
@pytest.mark.parametrize("next_s", [5.6, 6.5, 11])
def test_after_a_barge_in_the_next_turn_is_cancelled(told, next_s):
    first, second = voice(10), voice(4, 1)
    echo = heard(placed({0: first[span(0, 4.3)], next_s: second}, next_s + 4, RATE))
    near = placed({4: voice(1.5, 7), next_s + 2: voice(1.5, 8)}, next_s + 4, RATE) + hiss(echo)
    outcome = cancel({0: first, next_s: second} | ({4.3: None} if told else {}), echo + near, RATE)
    assert clean_db(outcome, near, 4, 5.5) > (20 if told else 12)
    assert left_db(outcome, echo, 5.6, next_s + 2) < -25
    assert clean_db(outcome, near, next_s + 2, next_s + 3.5) > 20


def test_bursts_that_are_queued_during_double_talk_are_kept():
    played = voice(9)
    echo = heard(played)
    near = placed({2.5: voice(3, 7)}, 9, RATE) + hiss(echo)
    bursts = {0: played[span(0, 3)], 0.5: played[span(3, 6)], 4: played[span(6)]}
    np.testing.assert_array_equal(
        cancel(bursts, echo + near, RATE).clean, cancel({0: played}, echo + near, RATE).clean
    )


def test_playback_that_comes_late_by_jitter_keeps_its_place():
    played, rng = voice(6), np.random.default_rng(0)
    echo = heard(played, 90)
    near = placed({4: voice(2, 7)}, 6, RATE) + hiss(echo)
    late = np.maximum.accumulate(np.r_[0, np.arange(1, 600) + rng.integers(0, 6, 599)])
    hops = played.reshape(600, -1)
    bursts = {hop / 100: hops[late == hop].ravel() for hop in np.unique(late)}
    assert clean_db(cancel(bursts, echo + near, RATE), near, 4, 6) > 25


def test_playback_that_began_seconds_before_the_microphone_is_found():
    played = voice(14)
    echo = heard(played)[span(2)]
    bursts = {hop / 100: each for hop, each in enumerate(played[span(2)].reshape(1200, -1))}
    outcome = cancel(bursts | {0: played[span(0, 2.01)]}, echo + hiss(echo), RATE)
    assert left_db(outcome, echo, 9) < -30


@pytest.mark.parametrize("ppm", [-900, 900])
@pytest.mark.slow
def test_a_queue_that_two_clocks_fill_or_drain_never_costs_the_path(ppm):
    rate, played = 8000, np.tile(speech(20), 6)
    echo = soxr.resample(echo_of(played, delay_ms=30), 1e6, 1e6 + ppm, "VHQ")[: 118 * rate]
    mic, canceller = echo + hiss(echo), EchoCanceller(rate)
    edges = np.round(np.arange(1, 11_801) * 80 / (1 + ppm * 1e-6)).astype(int)
    least = []
    for hop, (far, near) in enumerate(
        zip(np.split(played, edges), mic.reshape(-1, 80), strict=False)
    ):
        canceller.play(far)
        canceller.process(near)
        if hop > 1000 and hop % 100 == 0:
            least.append(canceller.snapshot().mics[0])
    assert min(each.erle_db for each in least) > 20
    assert all(-2 < each.delay_ms < 65 for each in least)


def test_no_hop_is_given_more_than_its_share_of_work(monkeypatch):
    """Through a lock, data reuse, a jump and a search of the whole buffer."""
    spent, step, follow = [], paced_tracker.PacedTracker.step, paced_tracker.PacedTracker._follow

    def counted(self):
        for cost in follow(self):
            yield cost
            spent[-1] += cost

    monkeypatch.setattr(paced_tracker.PacedTracker, "_follow", counted)
    monkeypatch.setattr(paced_tracker.PacedTracker, "step", lambda *a: spent.append(0) or step(*a))
    played = voice(16)
    echo = np.r_[heard(played)[span(0, 4)], heard(played, 200)[span(4, 7)], np.zeros(9 * RATE)]
    cancel(played, echo + hiss(echo), RATE)
    assert 0.8 < max(spent) / (160 * paced_tracker.WORK) < 1.3
