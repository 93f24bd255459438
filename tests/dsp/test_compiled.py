"""Classes that Python and kernels share, and what kernels do in place of NumPy."""

import copy
import pickle

import numpy as np
import pytest
import scipy.fft
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.arrays import Floats
from rtlms.dsp import fft, rows
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.jit import kernel

seeded = settings(derandomize=True, deadline=None, max_examples=40)


@compiled
class Tally(Compiled):
    used: bool
    count: int
    mean: float
    sums: Floats

    def __init__(self, dtype=np.float32):
        self.sums, self.note = np.zeros((2, 3, 4), dtype), "Python's own"

    @kernel
    def add(self, value):
        self.used, self.count = True, self.count + 1
        self.mean += (value - self.mean) / self.count
        self.sums[1, 2, -1] += value


@compiled
class Turns(Compiled):
    now: Tally
    next: Tally

    def __init__(self, dtype=np.float32):
        self.now, self.next = Tally(dtype), Tally(dtype)

    @kernel
    def add(self, value):
        self.now.add(value)
        self.now, self.next = self.next, self.now


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_python_and_kernels_see_the_same_fields(dtype):
    turns = Turns(dtype)
    first, second = turns.now, turns.next
    assert (first.used, first.count, first.mean) == (False, 0, 0.0)
    second.count, second.mean = 1, 10.0
    for value in 1.0, 2.0, 4.0:
        turns.add(value)
    assert (turns.now, turns.next) == (second, first)
    assert (first.used, first.count, first.mean, second.mean) == (True, 2, 2.5, 6.0)
    assert first.sums[1, 2, 3] == first.sums.sum() == 5


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_by_itself(copied):
    turns = Turns()
    turns.add(1.0)
    other = copied(turns)
    other.add(2.0)
    other.add(4.0)
    assert (turns.next.sums.sum(), turns.now.count) == (1, 0)
    assert (other.next.sums.sum(), other.now.mean, other.now.note) == (5, 2, "Python's own")


@pytest.mark.parametrize(
    "array", [np.zeros((2, 3, 4)), np.zeros(4, np.float32), np.zeros((2, 3, 8), "f")[..., ::2]]
)
def test_a_field_takes_no_array_that_its_kernels_would_misread(array):
    with pytest.raises(TypeError, match="sums must"):
        Tally().sums = array


@seeded
@given(st.lists(st.integers(-9, 9), min_size=1, max_size=70), st.data())
def test_ranks_peaks_and_smoothing_are_numpys(numbers, data):
    values, rank = np.array(numbers, float), data.draw(st.integers(0, len(numbers) - 1))
    assert rows.ranked(values.copy(), rank) == sorted(numbers)[rank]
    assert rows.largest(values) == np.abs(values).argmax()
    window, out = np.array([1.0, 2, 5, 2, 1]), np.empty_like(values)
    rows.smooth(values, window, out)
    np.testing.assert_allclose(out, np.convolve(values, window)[2:-2])


@seeded
@given(st.integers(2, 90), st.none() | st.integers(2, 90), st.sampled_from("fd"))
def test_transforms_are_scipys_for_any_size_and_layout(length, size, dtype):
    signals = np.random.default_rng(length).normal(size=(length, 3, 2)).astype(dtype).T
    signals.flags.writeable = False
    spectra = scipy.fft.rfft(signals)
    for ours, theirs in (
        (fft.rfft(signals, size), scipy.fft.rfft(signals, size)),
        (fft.irfft(spectra, size), scipy.fft.irfft(spectra, size)),
        (fft.dct4(signals[0, 0]), scipy.fft.dct(signals[0, 0], 4, norm="ortho")),
    ):
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
