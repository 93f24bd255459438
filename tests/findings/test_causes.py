"""Each fault is named for what it is, and nothing else is."""

import re

import numpy as np
import pytest

from rtlms.identifier import Identifier
from scenes import faults
from scenes.calls import RATE, echo_of, frames, hiss, identify, room, speech


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("fault", [None, *faults.FAULTS])
def test_a_lone_fault_gives_its_finding_and_no_other(fault, seed):
    call = faults.draw(seed, (fault,) if fault else (), "speech")
    result = identify(call.reference, call.mic, rate=call.samplerate)
    assert result.codes == call.codes
    said = " ".join(event.data.get("message", "") for event in result.events)
    assert not re.search(r"-0\.0+ |-\d{3} dB", said)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("noise", "noise"),
        ("talker", "talker"),
        ("gate", "gain_changes"),
        ("changing path", "path_changes"),
    ],
)
@pytest.mark.slow
def test_a_lone_cause_has_most_of_the_residual(fault, cause):
    call = faults.draw(0, (fault,), "speech")
    assert (
        identify(call.reference, call.mic, rate=call.samplerate).snapshot.mics[0].shares[cause]
        > 0.6
    )


def test_what_no_evidence_explains_is_left_unexplained():
    """The echo's own level modulates a noise that no filter and no polynomial can follow."""
    echo = echo_of(speech(12))
    result = identify(
        speech(12), echo * (1 + 0.15 * np.random.default_rng(0).normal(size=len(echo)))
    )
    assert result.snapshot.mics[0].shares["unexplained"] > 0.6
    assert not result.codes


def test_a_quiet_recording_with_an_offset_does_not_clip():
    echo = echo_of(speech(8))
    mic = np.round(((echo + hiss(echo)) * 0.03 + 0.01) * 32768) / 32768
    assert "mic_clipping" not in identify(speech(8), mic).codes


def turns():
    """An agent that is digitally silent between its turns, and a caller who talks in them."""
    time_s = np.arange(frames(16)) / RATE
    return speech(16) * (time_s % 8 < 4), speech(16, seed=7) * (time_s % 8 > 5.2)


@pytest.mark.parametrize("delay_ms", [30, 700, 2500])
@pytest.mark.slow
def test_swapped_signals_are_named_at_any_delay(delay_ms):
    agent, caller = turns()
    echo = echo_of(agent, room(distance_m=2.0), delay_ms)
    assert identify(echo + caller + hiss(echo), agent).codes == {"swapped"}


@pytest.mark.parametrize("path", [np.array([0.5, 0.2]), room()], ids=["line", "room"])
def test_a_late_reference_is_not_taken_for_a_swap(path):
    agent, caller = turns()
    echo = echo_of(agent, path, delay_ms=-50)
    assert identify(agent, echo + caller + hiss(echo)).codes == {"reference_late"}


def test_the_channel_that_is_the_reference_is_named():
    heard = echo_of(speech(8), room(mics=3, distance_m=2.0))
    heard += hiss(heard)
    identifier = Identifier(RATE, mics=3, mic_channels=(2, 3, 4))
    identifier.process(heard[:, 0], np.c_[heard[:, 1], speech(8), heard[:, 2]])
    identifier.flush()
    [finding] = identifier.snapshot().findings
    assert finding.code == "swapped"
    assert finding.message.endswith("--reference-channels 3.")
