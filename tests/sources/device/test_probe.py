import itertools

import numpy as np
import pytest
import soundfile

from rtlms.errors import RtlmsError, UsageError
from rtlms.sources.device.probe import (
    FADE_IN_S,
    FADE_OUT_S,
    MAX_CREST,
    SWEEP_PAUSE_S,
    SWEEP_S,
    Playback,
    Probe,
)

RATE = 48_000


def played(name, channels=1, blocks=120):
    return np.concatenate(list(itertools.islice(Probe(str(name)).blocks(RATE, channels), blocks)))


@pytest.mark.parametrize(("name", "db_per_octave"), [("white", 3.01), ("pink", 0.0)])
def test_noise_has_its_level_and_colour_and_independent_channels(name, db_per_octave):
    noise = played(name, channels=2)
    np.testing.assert_allclose(noise.std(axis=0), 1, rtol=0.03)
    assert abs(np.corrcoef(noise.T)[0, 1]) < 0.04
    power = abs(np.fft.rfft(noise[:, 0])) ** 2
    hz = np.fft.rfftfreq(len(noise), 1 / RATE)
    octaves = [power[(hz >= low) & (hz < 2 * low)].sum() for low in 90 * 2 ** np.arange(8)]
    np.testing.assert_allclose(np.diff(10 * np.log10(octaves)), db_per_octave, atol=0.7)


def test_the_sweep_covers_the_band_evenly_in_octaves_and_the_channels_take_turns():
    turn, lead = round((SWEEP_S + SWEEP_PAUSE_S) * RATE), round(FADE_IN_S * RATE)
    first, second, third = played("sweep", channels=2)[lead : lead + 3 * turn].reshape(3, turn, 2)
    np.testing.assert_array_equal(first, second[:, ::-1])
    np.testing.assert_array_equal(first, third)
    assert not first[:, 1].any()
    assert first[: round(SWEEP_S * RATE), 0].std() == pytest.approx(1, rel=0.02)
    power, hz = abs(np.fft.rfft(first[:, 0])) ** 2, np.fft.rfftfreq(turn, 1 / RATE)
    octaves = [power[(hz >= low) & (hz < 2 * low)].sum() for low in 45 * 2 ** np.arange(9)]
    np.testing.assert_allclose(octaves, octaves[0], rtol=0.05)


def test_a_file_is_looped_at_the_stream_rate_and_its_pauses_do_not_raise_it(tmp_path):
    tone = 0.01 * np.sin(2 * np.pi * 1000 * np.arange(81920) / 16000)
    soundfile.write(tmp_path / "tone.wav", np.r_[tone, 0 * tone], 16000, "FLOAT")
    sound = played(tmp_path / "tone.wav", blocks=40)[:, 0]
    assert len(sound) > 2 * 6 * len(tone)
    assert sound[1000:200_000].std() == pytest.approx(1, rel=0.01)
    assert abs(np.fft.rfft(sound[:RATE])).argmax() == 1000


def test_a_quiet_file_with_one_bang_is_not_turned_up(tmp_path):
    sound = np.full(20_000, 1e-3)
    sound[5000] = 1
    soundfile.write(tmp_path / "bang.wav", sound, RATE, "FLOAT")
    assert played(tmp_path / "bang.wav", blocks=3).max() == pytest.approx(MAX_CREST)


def test_a_silent_or_unknown_probe_is_refused(tmp_path):
    soundfile.write(tmp_path / "silence.wav", np.zeros(100), RATE)
    with pytest.raises(RtlmsError, match="is silent"):
        Probe(str(tmp_path / "silence.wav"))
    with pytest.raises(UsageError, match="white, pink"):
        Probe("brown")


def test_playback_starts_silent_fades_both_ways_and_never_repeats_old_frames():
    playback = Playback(RATE, 1, RATE)
    playback.ring.write(np.ones((RATE, 1), np.float32))

    def take(blocks):
        return np.concatenate([playback.take(480).copy() for _ in range(blocks)])[:, 0]

    assert not take(2).any()
    playback.fade_to(0.5)
    time_s = np.arange(1, 50 * 480 + 1) / RATE
    np.testing.assert_allclose(take(50), 0.5 * np.minimum(time_s / FADE_IN_S, 1), atol=1e-5)
    playback.fade_to(0.1)
    falling = np.maximum(0.5 - 0.4 * time_s / FADE_OUT_S, 0.1)
    np.testing.assert_allclose(take(48), falling[: 48 * 480], atol=1e-5)
    assert not take(1).any()
