"""Work that is cut into pieces gives what the plain computation does."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.dsp.fir import convolve_long
from rtlms.dsp.work import PIECE, finish, pieces


@settings(derandomize=True, max_examples=50)
@given(st.integers(0, 3000), st.integers(1, 3 * PIECE))
def test_pieces_cover_every_item_once_and_in_order(count, samples_each):
    items = range(count)
    assert [each for run in pieces(count, samples_each) for each in items[run]] == list(items)


def test_a_long_convolution_is_the_plain_one_and_pauses():
    rng = np.random.default_rng(0)
    reference = rng.normal(size=(2, 2 * PIECE + 500)).astype(np.float32)
    weights = rng.normal(size=(1, 2, 99)).astype(np.float32)
    plain = sum(np.convolve(*each, "valid") for each in zip(reference, weights[0], strict=True))
    np.testing.assert_allclose(finish(convolve_long(reference, weights))[0], plain, atol=1e-3)
    assert len(list(convolve_long(reference, weights))) == 3
