"""Stored traces on disk."""

import json
from dataclasses import replace

import numpy as np
import pytest

from rtlms.analysis.traces import single
from rtlms.errors import RtlmsError
from rtlms.runs.traces import StoredTrace, delete_trace, load_trace, save_trace, trace_files
from tests.results import two_echoes


@pytest.fixture
def trace():
    return StoredTrace(single(two_echoes()), 'Süb "1" / ..', "#b7a6f2", False, -1.25, 3, True)


def test_a_trace_comes_back_as_it_was_last_saved(trace, tmp_path):
    save_trace(tmp_path / "new", replace(trace, delay_ms=7))
    save_trace(tmp_path / "new", trace)
    [found] = map(load_trace, trace_files(tmp_path / "new"))
    assert {**vars(found), "measured": None} == {**vars(trace), "measured": None}
    np.testing.assert_array_equal(found.measured.path, trace.measured.path)
    assert found.snapshot.path.min() == pytest.approx(-0.5 * 10 ** (3 / 20))
    assert found.snapshot.mics[0].delay_ms == 48.75
    delete_trace(tmp_path / "new", found)
    assert not list((tmp_path / "new").iterdir())


@pytest.mark.parametrize(
    "change",
    [
        {"delay_ms": "1"},
        {"delay_ms": 1e9},
        {"gain_db": float("nan")},
        {"visible": 1},
        {"colour": "red; }"},
        {"name": None},
        {"format_version": "1"},
    ],
)
def test_a_bad_value_is_refused(trace, tmp_path, change):
    save_trace(tmp_path, trace)
    [file] = trace_files(tmp_path)
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(RtlmsError, match="damaged"):
        load_trace(file)


def test_unknown_keys_are_passed_over_but_a_cut_path_is_refused(trace, tmp_path):
    save_trace(tmp_path, trace)
    [file] = trace_files(tmp_path)
    file.write_text(json.dumps(json.loads(file.read_text()) | {"later": 1}), "utf-8-sig")
    assert load_trace(file).name == trace.name
    file.with_suffix(".npz").write_bytes(file.with_suffix(".npz").read_bytes()[:200])
    with pytest.raises(RtlmsError, match="damaged"):
        load_trace(file)


def test_a_folder_that_cannot_be_made_gets_a_message(trace, tmp_path):
    (tmp_path / "traces").touch()
    with pytest.raises(RtlmsError, match="cannot be saved"):
        save_trace(tmp_path / "traces", trace)
