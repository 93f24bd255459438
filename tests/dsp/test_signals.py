"""The sample buffer, short-time spectra, floors and levels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.dsp.buffer import SampleBuffer
from rtlms.dsp.decibels import decibels
from rtlms.dsp.fir import convolve
from rtlms.dsp.smoothing import Cadence, track_floor
from rtlms.dsp.stft import overlap_add, stft


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 60)), min_size=1, max_size=12))
def test_an_excerpt_reads_what_the_buffer_held_and_zeros_around_it(steps):
    stream, buffer, taken = np.arange(1, 500, dtype=np.float32), SampleBuffer(1), []
    for frames, kept in steps:
        buffer.append(stream[None, buffer.stop : buffer.stop + frames])
        buffer.forget(buffer.stop - kept)
        taken.append((buffer.excerpt(), buffer.start, buffer.stop))
    for excerpt, start, stop in taken:
        expected = [n + 1 if start <= n < stop else 0 for n in range(-5, 500)]
        assert excerpt.read(-5, 500)[0].tolist() == expected


def test_overlap_add_undoes_the_stft_between_the_ends():
    signal, window = (
        np.random.default_rng(0).normal(size=(2, 100)),
        np.sin(np.arange(16) / 16 * np.pi),
    )
    back = overlap_add(stft(signal, window), window, 100)
    np.testing.assert_allclose(back[:, 8:88], signal[:, 8:88], atol=1e-5)


def test_a_floor_rises_at_its_stated_rate_and_falls_at_once():
    cadence, floor = Cadence(0.1), 1.0
    for _ in range(cadence.count(2)):
        floor = track_floor(floor, 1e6, cadence.slew(db_per_s=5), 0)
    assert decibels(floor) == pytest.approx(10, abs=0.01)
    assert track_floor(floor, 0.5, 2, 0) == 0.5


def test_silence_has_a_finite_level():
    assert (
        decibels(np.array([100.0, 0.0])).tolist() == [decibels(100.0), decibels(0.0)] == [20, -200]
    )


@settings(derandomize=True, deadline=None, max_examples=40)
@given(*(st.integers(1, most) for most in (3, 2, 2, 70, 90)))
def test_convolution_is_numpys_for_a_stack_of_references(count, mics, references, taps, frames):
    rng = np.random.default_rng(taps)
    stack = rng.normal(size=(count, references, taps - 1 + frames))
    weights = rng.normal(size=(mics, references, taps))
    expected = [
        sum(np.convolve(x, w, "valid") for x, w in zip(signals, paths, strict=True))
        for signals in stack
        for paths in weights
    ]
    np.testing.assert_allclose(convolve(stack, weights), expected, atol=1e-4)
