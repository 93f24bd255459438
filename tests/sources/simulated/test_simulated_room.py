import numpy as np
import pytest

from rtlms.errors import UsageError
from rtlms.sources.simulated.source import SIGNALS, SimulatedRoom


def unexplained_db(room, frames=32000):
    """What the true path leaves of the last second at the microphones, against the echo."""
    block = room.read(frames)
    truth = room.true_path
    paths = np.pad(truth.path[:, 0], ((0, 0), (truth.ir_offset_samples, 0)))
    echo = np.array([np.convolve(block.reference[:, 0], path)[:frames] for path in paths]).T
    return 10 * np.log10(np.sum((block.mic - echo)[-16000:] ** 2) / np.sum(echo[-16000:] ** 2))


@pytest.mark.parametrize("signal", SIGNALS)
def test_the_true_path_explains_the_microphones_down_to_their_noise(signal):
    assert -48 < unexplained_db(SimulatedRoom(mics=2, signal=signal)) < -33


def test_moving_the_microphone_moves_the_true_path():
    room = SimulatedRoom()
    room.read(1000)
    room.distance_m = 2.5
    assert unexplained_db(room) < -30
    assert np.abs(room.true_path.path).argmax() == round(2.5 / 343 * 16000)
    with pytest.raises(UsageError, match="does not fit"):
        room.distance_m = 40


def test_the_talker_comes_and_goes():
    room = SimulatedRoom()
    room.talker = True
    assert unexplained_db(room) > -10
    room.talker = False
    assert unexplained_db(room) < -35


def test_the_sound_does_not_depend_on_the_block_size():
    whole, pieces = SimulatedRoom(), SimulatedRoom()
    joined = np.concatenate([pieces.read(frames).mic for frames in (1, 441, 5000, 2, 1024)])
    np.testing.assert_array_equal(joined, whole.read(len(joined)).mic)
