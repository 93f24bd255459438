"""`rtlms experiment` as a user runs it."""

import csv
import json
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from matplotlib.image import imread

from rtlms.cli import main
from rtlms.filters import registry

OWN_FILTER = """
import numpy as np
from rtlms.filters import AdaptiveFilter

class Mine(AdaptiveFilter):
    def __init__(self, taps, mu):
        super().__init__(taps)
        self.mu = mu

    def adapt(self, reference, mic):
        for error, u in zip(mic, self.regressors(reference)):
            error -= np.tensordot(self.w, u)
            self.w += self.mu * np.multiply.outer(error, u)
        return mic
"""


@pytest.fixture
def experiment(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, beside path.txt. Returns its status and all it said."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_added", {})
    Path("path.txt").write_text("0.5\n-0.25\n0\n0.125\n")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["rtlms", "experiment", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


def rows(file):
    return list(csv.DictReader(Path(file).read_text("utf-8-sig").splitlines()))


@pytest.mark.slow
def test_jin_writes_figures_and_tables_in_which_the_model_fits(experiment):
    assert experiment("jin --runs 5 --jobs 1 -o out")[0] == 0
    curves = rows("out/curves.csv")
    assert {row["quantity"] for row in curves} == {"msd_db", "mu", "lambda"}
    assert np.isfinite([float(row["value"]) for row in curves]).all()
    for name in {row["figure"] for row in curves}:
        assert imread(f"out/{name}.png").std() > 0.05
    gaps = [float(row["value"]) for row in rows("out/summary.csv") if "RMS" in row["column"]]
    assert len(gaps) == 3
    assert max(gaps) < 1


def test_the_users_filter_runs_in_other_processes_and_the_stored_command_repeats_it(experiment):
    Path("my $_$.py").write_text(OWN_FILTER)
    filters = "--filter 'my $_$.py:Mine,mu=0.02' --filter 'LMS, mu = 0.02'"
    status, said = experiment(f"compare path.txt {filters} --seconds 0.1 --runs 3 --jobs 2 -o a")
    assert status == 0, said
    own, built_in = np.split(np.array([float(row["value"]) for row in rows("a/summary.csv")]), 2)
    np.testing.assert_allclose(own, built_in, atol=0.01)
    command = json.loads(Path("a/settings.json").read_text())["command"]
    assert experiment(command.removeprefix("rtlms experiment") + " --jobs 1 -o b")[0] == 0
    assert rows("a/curves.csv") == rows("b/curves.csv")


def test_audio_files_at_unequal_rates_give_the_path_its_change_and_the_signal(experiment):
    rng = np.random.default_rng(0)
    for name in "one", "two":
        soundfile.write(f"{name}.wav", rng.normal(size=(40, 2)) / 9, 8000, "FLOAT")
    soundfile.write("signal.flac", rng.normal(size=11025) / 9, 22050)
    scene = "one.wav --then two.wav --signal signal.flac --seconds 2"
    assert experiment(f"compare {scene} --filter gs-lms --filter nlms --jobs 1 -o out")[0] == 0
    late = [row for row in rows("out/summary.csv") if "quarter" in row["column"]]
    assert [row["table"][:13] for row in late[::2]] == ["From 0 to 1 s", "From 1 to 2 s"]
    assert all(float(row["value"]) > 25 for row in late)


@pytest.mark.parametrize("wild", ["lms,mu=3", "lms,mu=1e308"])
def test_a_filter_that_diverges_is_named_and_the_others_are_kept(experiment, wild):
    status, said = experiment(f"compare path.txt --filter {wild} --filter grza --jobs 1 -o out")
    assert (status, f"Diverged, and so left out: {wild}." in said) == (1, True)
    assert {row["filter"] for row in rows("out/curves.csv")} == {"grza"}


def test_more_jobs_than_cores_take_one_for_each_core(experiment, monkeypatch):
    monkeypatch.setattr("rtlms.experiments.simulation.cpu_count", lambda: 1)
    assert experiment(f"compare path.txt --filter lms --seconds 0.1 --jobs {10**30}")[0] == 0


@pytest.mark.parametrize("value", ["1e308", "-1e308", "inf", "nan"])
@pytest.mark.parametrize("option", ["--seconds", "--snr-db", "--then path.txt --change-s"])
def test_a_wild_number_is_refused(experiment, option, value):
    status, said = experiment(f"compare path.txt {option}={value}")
    assert (status, "\nGive " in said) == (2, True), said


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("jin --runs 0", "runs is 0"),
        ("compare path.txt --runs 1000000000000", "limit of 100,000"),
        ("yu --runs 100001", "limit of 100,000"),
        ("jin --jobs -1", "jobs is -1"),
        ("compare path.txt --filter grza,group_size=1e308", "past the limit"),
        ("jin --seed -1", "seed is -1"),
        ("yu --figure 2", "figure 2"),
        ("compare path.txt --filter rls", "no algorithm 'rls'"),
        ("compare path.txt --filter lms,group_size=2", "can't have groups"),
        ("compare path.txt --taps 9000000", "past the limit"),
        ("compare path.txt --signal voice.wav", "no signal or file"),
        ("jin -o .", "overwrit"),
    ],
)
def test_wrong_usage_gets_one_message_and_leaves_nothing(experiment, line, message):
    status, said = experiment(line)
    assert (status, message in said) == (2, True), said
    assert [file.name for file in Path().iterdir()] == ["path.txt"]
