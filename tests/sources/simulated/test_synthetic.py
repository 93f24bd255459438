import numpy as np
import pytest
from pyroomacoustics.experimental import measure_rt60

from rtlms.sources.simulated import synthetic


@pytest.mark.parametrize(("rate", "t60_s"), [(8000, 0.3), (44100, 0.6), (16000, 1.5)])
def test_a_room_decays_as_asked_and_sound_takes_its_time(rate, t60_s):
    paths = synthetic.room_response(rate, t60_s, t60_s=t60_s, distance_m=2, mics=2, spacing_m=1.5)
    assert measure_rt60(paths[0], rate, 20) == pytest.approx(t60_s, rel=0.1)
    assert np.abs(paths).argmax(axis=1) == pytest.approx(np.array([2, 2.5]) / 343 * rate, abs=1)


def test_a_small_move_changes_the_tail_a_little_and_a_large_one_wholly():
    here, near, far = (
        synthetic.room_response(16000, distance_m=metres)[0, 1000:] for metres in (1, 1.001, 2)
    )
    assert np.corrcoef(here, near)[0, 1] > 0.99
    assert abs(np.corrcoef(here, far)[0, 1]) < 0.2


@pytest.mark.parametrize("make", [synthetic.speech, synthetic.music])
@pytest.mark.parametrize("rate", [4000, 16000, 44100])
def test_a_sound_is_repeatable_coloured_and_within_full_scale(make, rate):
    sound = make(rate, 3.21, seed=4)
    np.testing.assert_array_equal(sound, make(rate, 3.21, seed=4))
    assert (sound.dtype, len(sound)) == (np.float32, round(3.21 * rate))
    assert sound.std() == pytest.approx(synthetic.LEVEL, rel=0.01)
    assert np.abs(sound).max() < 1
    assert abs(np.corrcoef(sound, make(rate, 3.21, seed=5))[0, 1]) < 0.2
    power = np.abs(np.fft.rfft(sound)) ** 2
    assert power[:3210].sum() > 0.6 * power.sum()  # below 1 kHz


def test_speech_pauses():
    power = np.mean(synthetic.speech(16000, 20).reshape(-1, 1600) ** 2, axis=1)
    assert 0.05 < np.mean(power < 1e-4 * power.mean()) < 0.3


def test_convolve_equals_the_direct_sum():
    signal, paths = synthetic.music(8000, 0.3), synthetic.room_response(8000, 0.05, mics=2)
    direct = np.array([np.convolve(signal, path)[: len(signal)] for path in paths]).T
    np.testing.assert_allclose(synthetic.convolve(signal, paths), direct, atol=1e-7)
