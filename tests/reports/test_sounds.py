import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.analysis.spectrogram import BANDS, mel
from rtlms.reports.sounds import COLUMNS, Picture

RATE = 2000


@settings(derandomize=True, max_examples=15, deadline=None)
@given(seconds=st.floats(2, 300), share=st.floats(0.1, 0.8), block=st.integers(500, 900_000))
def test_a_beep_is_drawn_at_its_time_and_pitch_in_a_picture_of_bounded_size(seconds, share, block):
    time_s = np.arange(round(seconds * RATE)) / RATE
    beep = np.sin(2 * np.pi * 400 * time_s) * (np.abs(time_s / seconds - share) < 0.02)
    picture = Picture(RATE, 1, start_s=5.0)
    for at in range(0, len(beep), block):
        picture.add(beep[at : at + block, None])
    power = 10 ** (picture.levels_db(0) / 10)
    columns = power.sum(axis=0)
    middle = (columns @ (np.arange(len(columns)) + 0.5)) / columns.sum() / len(columns)
    assert len(columns) <= 2 * COLUMNS
    assert middle * (picture.end_s - 5) == pytest.approx(share * seconds, abs=0.02 + seconds / 1000)
    assert power.sum(axis=1).argmax() == pytest.approx(BANDS * mel(400) / mel(RATE / 2), abs=4)
