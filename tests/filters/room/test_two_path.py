"""Two-path control: its decisions on scripted errors, and what they do for the whole filter."""

import numpy as np
import pytest

from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.jit import kernel
from rtlms.filters import RoomVPGRZA
from rtlms.filters.room import two_path
from rtlms.filters.room.two_path import TwoPathControl
from scenes.calls import RATE, decibels, echo_of, frames, hiss, room, speech


@compiled
class Scripted(Compiled):
    """Stands in for a filter. The echo has an energy of 1, and the near end adds its error."""

    mic_energy: float
    echo_energy: float
    error_energy: float
    excess: float
    copies: int

    def show(self, error, alarming=False):
        self.mic_energy, self.echo_energy, self.error_energy = 1 + error, 1, error
        self.excess = 100 if alarming else 1

    @kernel
    def copy_from(self, other):
        self.copies += 1

    @kernel
    def assume_moved(self):
        self.excess = 1


@pytest.fixture
def pair():
    first, second = Scripted(), Scripted()
    control = TwoPathControl(first, second)

    def play(blocks, first_error, second_error, alarming=True):
        for _ in range(blocks):
            first.show(first_error, alarming)
            second.show(second_error)
            control.decide()
        return (control.foreground, control.background)[: 1 + control.background_runs]

    return first, second, play


def test_the_background_rests_while_the_error_is_as_modelled(pair):
    first, second, play = pair
    assert play(100, 1.0, 0.001, alarming=False) == (first,)
    assert second.copies == 0


def test_a_background_that_does_far_better_takes_over_within_a_fifth_of_a_second(pair):
    first, second, play = pair
    assert play(6, 1.0, 0.05) == (second, first)
    assert play(100, 1.0, 0.05) == (second,)


def test_a_background_that_gains_little_from_a_talker_never_takes_over(pair):
    first, _, play = pair
    assert all(play(1, 1.0, 0.8)[0] is first for _ in range(300))


def test_the_old_foreground_comes_back_when_the_talker_stops(pair):
    first, second, play = pair
    assert play(6, 1.0, 0.05)[0] is second
    assert play(6, 0.001, 0.05, alarming=False)[0] is first


def reduction(echo, near, span):
    left = RoomVPGRZA(2048, samplerate=RATE).process(speech(10), echo + near) - near
    return decibels(echo[span], left[span])


def test_it_speeds_up_recovery_from_a_move_and_costs_nothing_under_a_talker(monkeypatch):
    still = echo_of(speech(10), delay_ms=4)
    moved = np.r_[still[: frames(6)], echo_of(speech(10), room(seed=4), 4)[frames(6) :]]
    talker = np.pad(speech(4, seed=10), (frames(6), 0)) * still.std() / speech(4, seed=10).std()
    scenes = (moved, hiss(still)), (still, hiss(still) + talker)
    span = slice(frames(7), frames(9))
    both = [reduction(*scene, span) for scene in scenes]
    monkeypatch.setattr(two_path, "ALARM_EXCESS", np.inf)
    alone = [reduction(*scene, span) for scene in scenes]
    assert both[0] > alone[0] + 6
    assert both[1] > alone[1] - 1
