"""The bounded stores and the decimation, against plain lists."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms_gui.model.sound import Sound
from rtlms_gui.model.stores import Rolling, Thinned
from rtlms_gui.views.plot import Plot
from rtlms_gui.views.view import reduced

quick = settings(derandomize=True, max_examples=40, deadline=None, database=None)


@quick
@given(st.integers(1, 400), st.lists(st.integers(0, 700), max_size=30))
def test_rolling_keeps_the_end_and_never_rewrites_what_it_gave_out(keep, lengths):
    rolling, count, given_out = Rolling(1, keep), 0, []
    for length in lengths:
        rolling.append([np.arange(count, count + length)])
        count += length
        given_out.append((count, *rolling.state))
    for count, dropped, values in given_out:
        assert values[0].tolist() == list(range(dropped, count))
        assert min(keep, count) <= len(values[0]) <= 1.5 * keep + 1000


@quick
@given(st.integers(1, 600), st.integers(8, 100), st.floats(-10, 700))
def test_thinned_spans_the_run_within_its_budget(count, budget, wanted):
    thinned = Thinned(budget)
    for number in range(count):
        thinned.add(number, number, 1)
    kept = [item for _, item, _ in thinned.entries]
    assert (kept[0], kept[-1], len(kept)) == (0, count - 1, min(count, budget))
    assert abs(thinned.nearest(wanted) - wanted) == min(abs(each - wanted) for each in kept)


@quick
@given(st.lists(st.integers(1, 9000), min_size=1, max_size=12))
def test_outline_has_the_extremes_however_the_audio_is_cut(lengths):
    audio = np.random.default_rng(0).normal(size=(sum(lengths), 1)).astype(np.float32)
    sound = Sound(4000, 1)
    for block in np.split(audio, np.cumsum(lengths)[:-1]):
        sound.add(block)
    steps = audio[: len(audio) // 100 * 100].reshape(-1, 100)
    assert sound.outline.values[0].tolist() == [f(step) for step in steps for f in (min, max)]


@pytest.fixture(scope="module")
def plot(application):
    return Plot("")


@quick
@given(st.integers(2, 200_000), st.floats(0, 1), st.floats(0, 1), st.floats(0, 1))
def test_decimation_hides_no_peak_at_any_zoom(plot, length, where, left, right):
    values, peak = np.zeros(length, np.float32), round(where * (length - 1))
    values[peak] = -1
    span = peak - 1 - left * peak, peak + 1 + right * (length - peak)
    plot.follow(x=span)
    x, low, _ = reduced(plot, 0, 1, values)
    assert low.min() == -1
    assert abs(x[low.argmin()] - peak) <= (span[1] - span[0]) / plot.pixels + 1
