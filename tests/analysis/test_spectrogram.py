import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.analysis.spectrogram import BANDS, Spectrogram, mel


@pytest.mark.parametrize(("rate", "column_s"), [(8000, 0), (44_100, 0), (48_000, 0.1)])
def test_a_tone_shows_at_its_time_and_pitch_and_noise_at_its_level(rate, column_s):
    time_s = np.arange(4 * rate) / rate
    tone = np.sin(2 * np.pi * 1000 * time_s) * np.exp(-(((time_s - 2.5) / 0.1) ** 2))
    noise = np.random.default_rng(0).normal(0, 0.1, len(tone))
    spectrogram = Spectrogram(rate, 2, column_s)
    of_tone, of_noise = spectrogram.add(np.array([tone, noise]))
    band, column = np.unravel_index(of_tone.argmax(), of_tone.shape)
    step_s = spectrogram.column_s
    assert (column + 0.5) * step_s == pytest.approx(2.5, abs=0.6 * step_s)
    assert band + 0.5 == pytest.approx(BANDS * mel(1000.0) / mel(rate / 2), abs=2)
    np.testing.assert_allclose(10 * np.log10(np.mean(10 ** (of_noise / 10), axis=1)), -20, atol=1.5)


@settings(derandomize=True, max_examples=20, deadline=None, database=None)
@given(st.lists(st.integers(0, 900), min_size=1, max_size=12), st.sampled_from([0, 0.05]))
def test_columns_do_not_depend_on_how_the_stream_is_cut(lengths, column_s):
    audio = np.random.default_rng(0).normal(size=(1, sum(lengths)))
    pieces = map(Spectrogram(8000, 1, column_s).add, np.split(audio, np.cumsum(lengths), axis=1))
    whole = Spectrogram(8000, 1, column_s).add(audio)
    np.testing.assert_allclose(np.concatenate(list(pieces), axis=2), whole, atol=1e-3)
