"""The terminal, the report and a batch's table say the same of a result."""

import re
from pathlib import Path

import pytest

from rtlms.batch import table
from rtlms.batch.jobs import Result
from rtlms.batch.pairs import Pair
from rtlms.cli.terminal import result_text
from rtlms.reports.run_page import report_page
from rtlms.snapshot import Finding
from tests.reports.pages import Page
from tests.results import stored_as, two_echoes


def told(snapshot, folder):
    """The texts of the terminal, the report and a batch's page."""
    run = stored_as(snapshot, folder / "run")
    rows = table.ranked_rows([Result(Pair(Path("a_ref.wav"), Path("a_mic.wav")), run.summary)])
    table.write_tables(rows, folder, folder, 0)
    pages = report_page(run), (folder / table.HTML).read_bytes()
    return result_text(run.summary, Path("run")), *(Page(each).text for each in pages)


def test_each_states_the_whole_run_and_not_its_last_moments(tmp_path):
    for text in told(two_echoes(), tmp_path):
        for figure in (
            *("46.0 dB", "31.0 dB, at 0:02.5", "0.8 s", "-26.0 dBFS", "50.0 to 450.0 ms"),
            *("50.00 ms, 3050.00 ms", "distortion 70%, noise 20%, unexplained 10%"),
        ):
            assert figure in text
        assert "2.9 dB" not in text


def test_a_loud_talker_does_not_hide_what_else_is_left(tmp_path):
    shares = {"talker": 0.8, "noise": 0.15, "unexplained": 0.05}
    for text in told(two_echoes(shares=shares), tmp_path):
        assert "noise 75%, unexplained 25%, besides near-end sound (80% of the residual)" in text


def test_one_delay_and_one_echo_are_told_once(tmp_path):
    for text in told(two_echoes(delay_range_ms=(50.0, 50.0), echoes_ms=(50.0,)), tmp_path):
        assert not re.search("50.0 to|Separate echoes", text)


def test_a_withheld_erle_has_its_reason_which_stays_text(tmp_path):
    reason = "The echo <b>never</b> sounded alone."
    for text in told(two_echoes(erle_db=None, worst=None, erle_withheld=reason), tmp_path):
        assert "withheld" in text
        assert reason in text
        assert "well identified" not in text


def test_silence_has_no_level_and_zero_no_sign(tmp_path):
    snapshot = two_echoes(erle_db=-0.01, echo_db=-182.0, delay_ms=-0.001, delay_range_ms=None)
    for text in told(snapshot, tmp_path):
        assert "0.0 dB" in text
        assert not re.search(r"-182|-200|-0(\.0+)? ", text)


@pytest.mark.parametrize(
    ("figures", "code", "verdict"),
    [
        ({}, "echo_stopped", "The echo path is well identified."),
        ({}, "tail_too_short", "as far as the tail reaches"),
        ({}, "swapped", "No echo path was identified."),
        ({"delay_ms": None}, "no_reliable_delay", "cannot tell its path"),
        ({"erle_db": 8.0}, "nonlinear", "What remains there is mostly distortion."),
        ({"erle_db": 8.0, "shares": {"talker": 0.9, "noise": 0.1}}, "double_talk", "mostly noise"),
    ],
)
def test_the_verdict_agrees_with_the_findings(tmp_path, figures, code, verdict):
    assert verdict in told(two_echoes([Finding(code, "So it is.")], **figures), tmp_path)[1]
