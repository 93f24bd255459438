"""The user's own comparison from Python, and the text files that it reads."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rtlms.errors import RtlmsError, UsageError
from rtlms.experiments.comparison import compare
from rtlms.experiments.simulation import Runs
from rtlms.experiments.text import read_numbers
from rtlms.filters import LMS

PATH = np.array([0.5, -0.25, 0, 0.125])
ONCE = Runs(1, jobs=1)


@pytest.mark.parametrize("snr_db", [10, 40])
def test_lms_ends_where_theory_puts_it(snr_db):
    lms = LMS(32, 0.005)
    outcome = compare({"lms": lms}, [PATH, 3 * PATH], seconds=1, snr_db=snr_db, runs=Runs(50, 0, 1))
    misalignment, _, reduction = outcome.tables[0].rows["lms"]
    expected = snr_db - 10 * np.log10(0.005 * 32 / (2 - 0.005 * 34))
    assert misalignment == pytest.approx(-expected, abs=0.5)
    assert reduction == pytest.approx(expected, abs=0.5)
    assert not lms.weights.any()


@pytest.mark.parametrize("signal", ["white", "coloured", "speech", "music", [1, -2, 0.5]])
def test_filters_get_identical_samples_and_a_seed_repeats_them(signal):
    def rows(seed):
        filters = {name: LMS(4, 0.01) for name in "ab"}
        return (
            compare(filters, PATH, signal=signal, seconds=1, runs=Runs(2, seed, 1)).tables[0].rows
        )

    first = rows(0)
    assert first["a"] == first["b"] == rows(0)["a"] != rows(1)["a"]


def test_the_path_changes_at_its_time():
    still = LMS(4, 0, weights=PATH)
    outcome = compare({"still": still}, PATH, then=-PATH, change_s=0.31, seconds=1, runs=ONCE)
    before, after = (table.rows["still"] for table in outcome.tables)
    assert before[1] > 100
    np.testing.assert_allclose(after, 20 * np.log10([2, 0.5, 0.5]), atol=1e-3)


def test_taps_that_the_filter_lacks_count_against_it():
    outcome = compare({"short": LMS(2, 1e-3)}, PATH, seconds=1, runs=ONCE)
    share = PATH[3] ** 2 / (PATH @ PATH)
    assert outcome.tables[0].rows["short"][0] == pytest.approx(10 * np.log10(share), abs=0.1)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"path": [0, 0]}, "silent"),
        ({"then": [PATH, PATH]}, "1 and 2 channels"),
        ({"then": PATH, "change_s": 11}, "outside the run"),
        ({"change_s": 1}, "no second path"),
        ({"signal": "pink"}, "no signal 'pink'"),
        ({"seconds": 1e9}, "out of range"),
        ({"snr_db": np.nan}, "below the echo"),
    ],
)
def test_a_scene_that_cannot_be_run_is_refused(keywords, message):
    with pytest.raises(UsageError, match=message):
        compare({"lms": LMS(4, 0.01)}, **{"path": PATH} | keywords)


def read(folder, text):
    (folder / "path.txt").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_numbers(folder / "path.txt")


@pytest.mark.parametrize(
    "text",
    [
        "0.5\n-0.25\n0\n1.25e-1",
        "\ufeff0.5\r\n\r\n\N{MINUS SIGN}.25 # a remark\r\n0\r\n0.125\r\n",
        "0.5, -0.25, 0, 0.125",
        'My room\n"tap"\n"0.5"\n"-0.25"\n"0"\n"0.125"\n,\n',
        "lag_samples,lag_ms,mic\n-1,-0.02083,0.5\n0,0.0,-0.25\n1,0.02083,0\n2,0.04167,0.125",
        "tap\ttime\n0.5\t0\n-0.25\t0.1\n0\t0.2\n0.125\t0.3",
        "lag;tap\n0;0,5\n1;-0,25\n2;0\n3;0,125",
        "* Impulse response\n0.5 // Peak value\n4 // Length\n* Data start\n0.5\n-0.25\n0\n0.125",
    ],
)
def test_text_as_users_save_it_gives_the_same_path(tmp_path, text):
    np.testing.assert_array_equal(read(tmp_path, text), [PATH])


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(arrays(float, (5, 3), elements=st.floats(-1e6, 1e6)), st.sampled_from(" \t,;"))
def test_columns_are_channels_with_any_separator(tmp_path_factory, taps, separator):
    taps[0] = taps[-1]  # so that no column is a count
    np.savetxt(file := tmp_path_factory.mktemp("text") / "path.csv", taps, delimiter=separator)
    np.testing.assert_array_equal(read_numbers(file), taps.T)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,5\n-0,25\n", "decimal commas"),
        ("0.5\n0.2 0.1\n", "Line 2 "),
        ("tap\nn/a\n0.2\n", "Line 2 "),
        ("0.5\n#DIV/0!\n0.2\n", "Line 2 "),
        ("0.5x\n0.2\n", "Line 1 "),
        ("0.5\n\nend\n", "Line 3 "),
        ("0.5\n0.2".encode("utf-16"), "not UTF-8"),
    ],
)
def test_text_that_is_ambiguous_or_broken_names_the_cause(tmp_path, text, message):
    with pytest.raises(RtlmsError, match=message):
        read(tmp_path, text)
