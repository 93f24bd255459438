import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile

from rtlms.cli import main
from rtlms.runs import load_run
from rtlms.sources.simulated.synthetic import convolve, room_response
from tests.scripted import RATE, RTLMS, audio, echo_pair, rtlms


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `rtlms` in this process, beside far.wav, near.wav and both in call.wav."""
    monkeypatch.chdir(tmp_path)
    reference, mic = echo_pair(4)
    for name, samples in [("far", reference), ("near", mic), ("call", np.hstack([reference, mic]))]:
        soundfile.write(f"{name}.wav", samples, RATE, "FLOAT")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["rtlms", *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


def test_two_files_one_file_and_the_run_folder_give_one_result(command):
    status, out, err = command("replay far.wav near.wav -o a")
    assert (status, "50.00 ms" in out, "The run is in a" in out) == (0, True, True), err
    assert command("replay call.wav -o b")[0] == command("replay a -o c")[0] == 0
    first, *others = (audio(load_run(name), "residual") for name in "abc")
    np.testing.assert_array_equal(others, [first, first])
    assert not load_run("a").audio_span("capture")


def test_the_option_that_swapped_channels_are_told_to_give_mends_them(command):
    noise = np.random.default_rng(0).normal(0, 0.1, (3, 8 * RATE)).astype(np.float32)
    reference = noise[0] * (np.arange(8 * RATE) % (2 * RATE) < RATE)  # silent between its turns
    echo = convolve(reference, np.pad(room_response(RATE, 0.1, mics=2), ((0, 0), (400, 0))))
    mics = echo + 0.01 * noise[1:].T
    soundfile.write("three.wav", np.column_stack([mics, reference]), RATE, "FLOAT")
    status, out, _ = command("replay three.wav -o a --mic-channels 3 --fail-on swapped")
    assert (status, "--reference-channels 3" in out) == (3, True), out
    assert command("replay three.wav -o b --reference-channels 3 --fail-on swapped")[0] == 0


def test_fail_on_gates_a_replay_by_its_findings(command):
    soundfile.write("silent.wav", np.zeros(4 * RATE), RATE)
    assert command("replay far.wav near.wav -o a --fail-on mic_silent,no_echo")[0] == 0
    status, _, err = command("replay far.wav silent.wav -o b --fail-on drift,mic_silent")
    assert (status, "--fail-on mic_silent" in err, "drift" in err) == (3, True, False)
    assert command("log --demo -o c --fail-on silence")[0] == 2
    assert not Path("c").exists()


WILD_FLOATS, WILD_INTEGERS = ["1e308", "-1e308", "inf", "nan"], ["9" * 19, "9" * 400, "-1"]


@pytest.mark.parametrize(
    ("line", "values"),
    [
        *(
            (f"replay call.wav --{name}", WILD_FLOATS)
            for name in ("start", "end", "tail-ms", "delay-ms", "path-interval")
        ),
        ("replay call.wav --min-erle", ["inf", "nan"]),
        ("replay call.wav --max-delay-ms", ["inf", "nan", "-1"]),
        ("replay call.wav --algorithm grza --group-size", WILD_INTEGERS),
        ("replay call.wav --raw-channels", WILD_INTEGERS),
        ("replay call.wav --max-disk", WILD_INTEGERS),
        ("batch . --start", WILD_FLOATS),
        ("export run --at", WILD_FLOATS),
        ("export run --smoothing", WILD_INTEGERS),
    ],
)
def test_a_wild_number_is_wrong_usage_and_stores_nothing(command, tmp_path, line, values):
    for value in values:
        status, _, err = command(f"{line}={value} -o out")
        assert status == 2, err
        assert not (tmp_path / "out").exists()


def test_without_an_output_each_run_gets_a_new_folder(command, tmp_path):
    assert command("replay call.wav --end 1")[0] == command("replay call.wav --end 1")[0] == 0
    assert len(list(tmp_path.glob("rtlms-*/summary.json"))) == 2


@pytest.mark.parametrize(
    ("gate", "status", "message"),
    [
        ("--min-erle 20 --max-delay-ms 51", 0, ""),
        ("--min-erle 60", 3, "Missed --min-erle 60"),
        ("--max-delay-ms 49", 3, "delay is 50.00 ms"),
        ("--end 0.01 --min-erle 0", 3, "ERLE is unknown"),
    ],
)
def test_the_gate_sets_the_exit_status_and_the_run_is_kept(command, gate, status, message):
    result = command(f"replay call.wav -o run {gate}")
    assert (result[0], message in result[2]) == (status, True)
    assert load_run("run").summary["complete"]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("replay near.wav", 2, "Give two files"),
        ("replay missing.wav near.wav", 1, "missing.wav"),
        ("replay .", 1, "has no run.json"),
        ("replay call.wav -o far.wav", 2, "is a file"),
        ("replay call.wav -o far.wav/run", 1, "cannot be made"),
        ("replay call.wav --tail-ms nan", 2, "out of range"),
        ("replay call.wav --algorithm rls", 2, "room-vp-grza"),
        ("replay call.wav --algorithm nlms --param rho=1", 2, "rho"),
        ("replay call.wav --param mu", 2, "mu=0.01"),
        ("replay call.wav --max-disk 500", 2, "with its unit"),
        ("replay call.wav --min-erle nan", 2, "finite"),
        ("log --duration 0", 2, "--duration"),
        ("log --demo --duration 1e308", 2, "--duration"),
        ("log --demo --interval nan", 2, "--interval"),
        ("log --demo --path-interval 1e308", 2, "--path-interval"),
        ("log --level-db 0", 2, "out of range"),
        ("log --reference-channels 2 --probe pink", 2, "nothing is played"),
        ("log --demo --device 1", 2, "--demo uses no device"),
        ("log --demo --samplerate 0", 2, "out of range"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(command, tmp_path, line, status, message):
    result, out, err = command(line)
    assert (result, out, message in err) == (status, "", True), err
    assert len(err.splitlines()) <= 2
    assert len(list(tmp_path.iterdir())) == 3


def test_a_finding_is_in_the_terminal_the_summary_and_the_events(command):
    soundfile.write("other.wav", echo_pair(4, seed=1)[1], RATE)
    status, out, _ = command("replay far.wav other.wav -o run")
    run = load_run("run")
    [finding] = [each for each in run.summary["findings"] if each["code"] == "no_echo"]
    assert (status, finding["message"] in out) == (0, True)
    assert finding in [event.data for event in run.events()]


def test_the_room_preset_gives_each_microphones_decay(command):
    path = room_response(RATE, 0.8, t60_s=0.6, distance_m=2, mics=2)
    reference = echo_pair(20)[0]
    soundfile.write("room.wav", np.c_[reference, convolve(reference[:, 0], path)], RATE, "FLOAT")
    _, out, _ = command("replay room.wav --preset room -o run")
    decays = [float(seconds) for seconds in re.findall(r"T20 ([\d.]+) s", out)]
    assert decays == pytest.approx([0.6, 0.6], rel=0.15)


def test_an_earlier_run_is_never_overwritten(command):
    command("replay call.wav -o run --end 1")
    status, _, err = command("replay call.wav -o run")
    assert (status, "already holds an earlier run" in err) == (2, True)
    assert load_run("run").summary["frames"] == RATE


@pytest.mark.slow
def test_the_demo_streams_json_alone_on_standard_output(command):
    status, out, err = command("log --demo --duration 2 --interval 0.5 --json -o run")
    *lines, last = (json.loads(line, parse_constant=pytest.fail) for line in out.splitlines())
    assert status == 0
    np.testing.assert_allclose([line["time_s"] for line in lines], [0.5, 1, 1.5, 2], atol=0.15)
    assert last["mics"] == load_run("run").summary["mics"]
    assert last["mics"][0]["delay_ms"] == pytest.approx(43, abs=2)
    assert "Audio is being stored" in err


@pytest.mark.parametrize("messages", [subprocess.DEVNULL, subprocess.STDOUT])
def test_log_ends_cleanly_when_its_reader_goes(tmp_path, messages):
    line = [*RTLMS, "log", "--demo", "--duration", "600", "--json", "-o", tmp_path, "--interval=.1"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=messages) as process:
        next(each for each in process.stdout if each.startswith(b"{"))
        process.stdout.close()
        assert process.wait(60) == 0
    assert load_run(tmp_path).summary["complete"]


@pytest.mark.parametrize("redirection", [">&- 2>&-", "2>/dev/full"])
@pytest.mark.slow
def test_a_run_needs_nowhere_to_print(tmp_path, redirection):
    shell = ["sh", "-c", f'"$@" {redirection}', "sh"]
    rtlms("log", "--demo", "--duration", 0.3, "-o", tmp_path, prefix=shell)
    summary = load_run(tmp_path).summary
    assert (summary["complete"], summary["duration_s"]) == (True, 0.3)


@pytest.mark.slow
def test_a_terminal_gets_a_status_line(tmp_path):
    ours, theirs = pty.openpty()
    line = [*RTLMS, "log", "--demo", "--duration", "1", "-o", tmp_path]
    shown = b""
    with subprocess.Popen(line, stdout=theirs, stderr=theirs), suppress(OSError):
        os.close(theirs)
        while True:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert b"\r0:00 of 0:01" in shown
    assert b"lost 0" in shown


def imported(*arguments):
    result = rtlms(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_help_and_replay_import_only_what_they_need(command):
    assert not imported("--help") & {"numpy", "rich.console"}
    heavy = {"scipy.signal", "scipy.stats", "matplotlib", "sounddevice", "PyQt5"}
    assert not imported("replay", "call.wav") & heavy
