"""The loopback stream's Windows half, against a stand-in for the SoundCard library."""

import sys
import warnings
from unittest.mock import MagicMock

import numpy as np
import pytest

from rtlms.errors import RtlmsError
from rtlms.sources.device import system

RATE, PERIOD = 48_000, 480


@pytest.fixture
def soundcard(monkeypatch):
    library = MagicMock()
    monkeypatch.setitem(sys.modules, "soundcard", library)
    monkeypatch.setattr(system, "_WINDOWS", True)
    return library


def test_made_up_zeros_are_left_out_discontinuities_are_flagged_and_only_silence_is_played(
    soundcard,
):
    speaker = soundcard.default_speaker()
    player, recorder = speaker.player(), soundcard.get_microphone().recorder()
    player.buffersize, player.currentpadding = RATE, RATE - PERIOD
    recorder.deviceperiod = (PERIOD / RATE, 0.003)
    sound, silence, made_up = np.ones((PERIOD, 2)), np.zeros((PERIOD, 2)), np.zeros((2000, 2))
    blocks, received = [sound, made_up, silence, 2 * sound, sound], []

    def record():
        if blocks[0][0, 0] == 2:
            warnings.warn("data discontinuity in recording", RuntimeWarning, stacklevel=1)
        if len(blocks) == 1:
            stream.stop()
        return blocks.pop(0)

    recorder.record = record
    stream = system.LoopbackStream(RATE, lambda flag, block: received.append((flag, block[0, 0])))
    stream.start()
    stream.close()
    assert received == [(False, 1), (False, 0), (True, 2), (False, 1)]
    soundcard.get_microphone.assert_called_with(speaker.id, include_loopback=True)
    assert [call.args[0].tolist() for call in player.play.call_args_list] == [[0] * PERIOD] * 5


@pytest.mark.parametrize(
    ("error", "cause"),
    [(RuntimeError("Error 0x8889000a"), "0x8889000a"), (AssertionError(), "format")],
)
def test_an_output_that_cannot_be_recorded_gets_a_cause_and_a_remedy(soundcard, error, cause):
    soundcard.get_microphone().recorder.side_effect = error
    with pytest.raises(RtlmsError, match=f"{cause}.\nCheck"):
        system.LoopbackStream(RATE, print)
