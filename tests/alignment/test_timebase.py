"""Reading a signal between its samples."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import resample

from rtlms.alignment.timebase import shifted
from scenes.calls import noise


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(-40, 40))
def test_a_fractional_shift_matches_the_spectrum(eighths):
    fine = resample(np.pad(noise(0.02), 100), 8 * 2 * 360)  # two to a sample: half the band
    smooth = fine[::8].astype(np.float32)
    moved = shifted(smooth, eighths / 8, len(smooth))
    np.testing.assert_allclose(moved[60:-60], np.roll(fine, -eighths)[::8][60:-60], atol=1e-4)
