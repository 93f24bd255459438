"""Path-change detection tells a jump, a move and a talker apart, whichever filter runs."""

import numpy as np
import pytest

from rtlms.settings import Settings
from rtlms.tracking.tracker import Tracker
from scenes.calls import RATE, echo_of, frames, hiss, noise, room, speech

AT = frames(5)


def track(reference, mic, algorithm="room-vp-grza"):
    intervals = []
    tracker = Tracker(RATE, Settings(algorithm), 1, 1, intervals.append)
    tracker.process(*(each[:, None].astype(np.float32) for each in (reference, mic)))
    tracker.flush()
    return intervals


def changes(reference, later, algorithm="room-vp-grza"):
    """The jumps and moves that are found when the microphone hears `later` from 5 s on."""
    echo = echo_of(reference)
    intervals = track(reference, np.r_[echo[:AT], later[AT:]] + hiss(echo), algorithm)
    return [each for interval in intervals for each in interval.changes if each.kind != "lock"]


@pytest.mark.parametrize("algorithm", ["room-vp-grza", "nlms"])
@pytest.mark.parametrize("samples", [-200, 3, 1500])
def test_a_jump_is_measured_to_the_sample(algorithm, samples):
    [change] = changes(noise(8), echo_of(noise(8), delay_ms=40 + samples / 8), algorithm)
    assert (change.kind, round(change.samples)) == ("jump", samples)
    assert change.frame == pytest.approx(AT, abs=frames(0.2))


@pytest.mark.parametrize("algorithm", ["room-vp-grza", "nlms"])
def test_another_room_is_a_move(algorithm):
    [change] = changes(noise(8), echo_of(noise(8), room(seed=4, distance_m=2.0)), algorithm)
    assert change.kind == "move"
    assert change.frame == pytest.approx(AT, abs=frames(0.2))


@pytest.mark.parametrize("gain", [0.3, 1, 3])
@pytest.mark.parametrize("seed", range(2))
def test_a_talker_is_neither(gain, seed):
    echo, talker = echo_of(speech(8, seed)), speech(8, seed + 10)
    assert changes(speech(8, seed), echo + gain * talker * echo.std() / talker.std()) == []


def test_intervals_tile_the_stream_and_cannot_be_changed():
    reference = noise(10.03).astype(np.float32)
    intervals = track(reference, echo_of(reference))
    assert [each.start for each in intervals[1:]] == [each.stop for each in intervals[:-1]]
    assert intervals[-1].stop == len(reference)
    for each in intervals[:-1]:  # long after they were handed out
        played = each.reference.raw(each.start, each.stop)
        np.testing.assert_array_equal(played[0], reference[each.start : each.stop])
        assert not played.flags.writeable
        assert not each.estimate.weights.flags.writeable
    with pytest.raises(AttributeError):
        intervals[0].active = False
