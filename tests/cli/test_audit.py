"""`--processed`, from the command to the run folder, the gate and the report."""

import io
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from rtlms.cli.options import GateFlags
from rtlms.errors import UsageError
from rtlms.reports.run_page import report_page
from rtlms.runs import load_run
from rtlms.runs.encoding import plain
from rtlms.settings import Settings
from rtlms.sources.files.selection import Selection
from rtlms.worker.replay import open_recording, replay
from scenes import conversations as scene
from tests.reports.pages import Page
from tests.scripted import RATE, codes, rtlms

CALL = scene.converse(3, "far far both near", rates=(RATE,), turn_s=(3.0, 3.5))
GOOD = scene.attenuated(CALL, 30)
LEAKY = GOOD + scene.leaked(CALL, [("far", 4.0, 5.0, 3)])
PAIR = [Path("ref.wav"), Path("mic.wav")]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path, sound in zip(PAIR, (CALL.reference, CALL.mic), strict=True):
        soundfile.write(path, sound, RATE, "FLOAT")


def audited(output, folder="run", selection=None, rate=RATE):
    soundfile.write("out.wav", output, rate, "FLOAT")
    source, _ = open_recording(PAIR, selection, processed=Path("out.wav"))
    replay(source, Path(folder), Settings())
    return load_run(folder)


def test_a_file_at_its_own_rate_is_audited_stored_and_replayed_again():
    soundfile.write("out.flac", soxr.resample(0.5 * scene.delayed(LEAKY, 160), RATE, 44100), 44100)
    result = rtlms(
        "replay", *PAIR, "--processed", "out.flac", "-o", "run", "--fail-on", "echo_leak"
    )
    assert (result.returncode, "Your canceller" in result.stdout) == (3, True)
    run = load_run("run")
    audit = run.summary["mics"][0]["processed"]
    assert audit["latency_ms"] == pytest.approx(20, abs=0.1)
    assert audit["erle_db"] == pytest.approx(CALL.erle_db(LEAKY), abs=1)
    assert [4 < (each["start_s"] + each["end_s"]) / 2 < 5 for each in audit["leaks"]] == [True]
    assert plain(run.snapshot.mics[0].processed) == audit
    assert "from 44100 Hz" in run.summary["findings"][0]["message"]
    rows = run.metrics()
    talking = (rows["sounding"] == "near") & (rows["mic_db"] > rows["mic_db"].max() - 20)
    assert np.median((rows["processed_db"] - rows["mic_db"])[talking]) == pytest.approx(-6, abs=1)
    assert rtlms("replay", "run", "-o", "again").returncode == 0
    assert load_run("again").summary["mics"][0]["processed"] == audit


def test_a_channel_of_one_file_gives_what_a_file_of_its_own_does():
    soundfile.write("all.wav", np.c_[LEAKY, CALL.reference, CALL.mic], RATE, "FLOAT")
    source, _ = open_recording([Path("all.wav")], Selection(processed_channels=(1,), start_s=1))
    summary = replay(source, Path("one"), Settings())
    assert (
        summary["mics"]
        == audited(np.c_[LEAKY, GOOD], selection=Selection(start_s=1)).summary["mics"]
    )


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        (3, {}, "--processed FILE"),
        (2, {"processed_channels": (1,)}, "channels of their own"),
        (2, {"processed_channels": (2,)}, "no channel 2"),
    ],
)
def test_a_wrong_choice_names_its_cause(files, options, cause):
    with pytest.raises(UsageError, match=cause):
        open_recording((PAIR * 2)[:files], Selection(**options))


def test_a_file_that_ends_early_is_no_perfect_canceller():
    run = audited(scene.attenuated(CALL, 20)[: 4 * RATE])
    assert run.snapshot.mics[0].processed.erle_db == pytest.approx(20, abs=0.7)
    assert codes(run.summary) == {"processed_short", "double_talk"}
    assert np.isnan(run.metrics()["processed_db"][-1])


def test_the_gates_judge_the_users_canceller_and_a_call_without_echo_passes():
    def misses(summary, **gate):
        return len(GateFlags(**gate).misses(summary))

    echo_db = 10 * np.log10(np.mean(CALL.echo[CALL.echo_sounds()] ** 2))
    good, off = audited(GOOD, "good").summary, audited(CALL.mic, "off").summary
    gates = {"min_erle": 10, "max_echo_db": echo_db - 25, "fail_on": ["echo_leak,talker_cut"]}
    assert (misses(good, **gates), misses(off, **gates)) == (0, 3)
    assert misses(good, max_echo_db=echo_db - 35) == 1
    assert misses(audited(0 * GOOD, "silent").summary, **gates) == 4
    plain_run = replay(open_recording(PAIR)[0], Path("plain"), Settings())
    assert "processed" not in plain_run["mics"][0]
    assert [misses(plain_run, max_echo_db=echo_db - db) for db in (15, 70)] == [0, 1]
    soundfile.write("mic.wav", CALL.near, RATE, "FLOAT")
    headset = audited(CALL.near, "headset").summary
    assert (misses(headset, max_echo_db=-200), misses(headset, min_erle=0)) == (0, 1)


@pytest.mark.parametrize(
    ("output", "verdict"),
    [
        (GOOD, "Your canceller works."),
        (LEAKY, "Echo leaks through your canceller."),
        (scene.half_duplex(CALL, 40), "works half-duplex"),
        (0 * GOOD, "could not be judged"),
    ],
)
def test_the_page_leads_with_the_verdict_and_the_timeline_and_holds_no_audio(output, verdict):
    page = Page(report_page(audited(output)))
    places = [page.text.index(each) for each in (verdict, "Timeline", "Findings", "Figures")]
    assert places == sorted(places)
    assert len(page.files("image/jpeg")) == 3
    assert "audio" not in page.tags
    assert all(link.startswith("data:image/") for link in page.links)


def test_clips_are_the_worst_moment_of_each_signal_in_step():
    run = audited(scene.delayed(LEAKY, 2000))
    assert rtlms("report", "run", "--with-audio").returncode == 0
    file, [leak] = Path("run/report.html"), run.snapshot.mics[0].processed.leaks
    clips = [
        soundfile.read(io.BytesIO(each))[0] for each in Page(file.read_bytes()).files("audio/wav")
    ]
    span = slice(round((leak.start_s - 0.7) * RATE), round((leak.end_s + 0.7) * RATE))
    gain = clips[0].std() / CALL.mic[span].std()
    np.testing.assert_allclose(clips[0], gain * CALL.mic[span], atol=1e-3)
    np.testing.assert_allclose(clips[2], gain * LEAKY[span], atol=1e-3)
    assert clips[1].std() < 0.1 * clips[0].std()
    assert file.stat().st_mode & 0o077 == 0


def test_without_its_recordings_a_run_still_has_a_page_but_no_clips():
    audited(LEAKY)
    Path("out.wav").unlink()
    result = rtlms("report", "run", "--with-audio")
    assert (result.returncode, "no longer there" in result.stderr) == (1, True)
    page = Page(report_page(load_run("run")))
    assert (len(page.files("image/jpeg")), "has moved or changed" in page.text) == (1, True)
    assert "Echo leaks through" in page.text


def test_a_call_without_echo_has_no_lane_for_one():
    assert "Echo\n" in Page(report_page(audited(GOOD, "echo"))).text
    soundfile.write("mic.wav", CALL.near, RATE, "FLOAT")
    text = Page(report_page(audited(CALL.near))).text
    assert ("Echo\n" in text, "no echo for your canceller" in text) == (False, True)
