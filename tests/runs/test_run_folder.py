import csv
import json
import stat
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import wavfile

from rtlms.errors import RtlmsError, UsageError
from rtlms.runs import load_run
from rtlms.runs.storage import Storage
from rtlms.runs.writer import Batch, RunWriter
from rtlms.snapshot import Metrics
from rtlms.sources.source import Block, Gap, Reset
from rtlms.worker import Worker
from rtlms.worker.replay import open_recording, replay
from tests.results import stored_as, two_echoes
from tests.scripted import DELAY_SAMPLES, RATE, SETTINGS, Scripted, audio, codes


def stored(source, folder, storage=None):
    replay(source, folder, SETTINGS, storage)
    return load_run(folder)


def replayed(run, **options):
    source, first_settings = open_recording([run.folder], **options)
    folder = run.folder.with_name(run.folder.name + "-again")
    replay(source, folder, first_settings)
    return load_run(folder)


def test_other_programs_read_the_files_and_the_path_makes_the_echo(tmp_path):
    source = Scripted(4.01, mics=2)
    run = stored(source, tmp_path / "run", Storage(path_interval_s=1))
    summary = json.loads((run.folder / "summary.json").read_text(), parse_constant=pytest.fail)
    rate, capture = wavfile.read(run.folder / "capture.wav")
    assert rate == summary["samplerate"] == RATE
    np.testing.assert_array_equal(capture, np.hstack([source.reference, source.mic]))
    assert soundfile.read(run.folder / "residual.wav")[0].shape == source.mic.shape

    ir, offset = wavfile.read(run.folder / "ir.wav")[1], summary["ir_offset_samples"]
    for number, mic in enumerate(source.mic.T):
        echo = np.roll(np.convolve(source.reference[:, 0], ir[:, number]), offset)
        assert (mic - echo[: len(mic)])[RATE:].std() < 0.02 * mic.std()

    with (run.folder / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["time_s"], row["mic"]) for row in rows[1:3]] == [("0.100", "2"), ("0.200", "1")]
    erle = [float(row["erle_db"] or "nan") for row in rows]
    np.testing.assert_array_equal(run.metrics()["erle_db"], erle)
    assert len(run.path_frames()) == 4
    assert run.snapshot_at(2.2).frames / RATE == pytest.approx(2, abs=0.15)
    for name in ("capture.wav", "residual.wav"):
        assert stat.S_IMODE((run.folder / name).stat().st_mode) == 0o600


def test_the_stored_snapshot_is_the_workers_own(tmp_path):
    worker = Worker(Scripted(2), SETTINGS)
    worker.record(tmp_path)
    worker.run()
    expected = replace(worker.snapshot, coefficients=None)
    np.testing.assert_equal(vars(load_run(tmp_path).snapshot), vars(expected))


def test_whole_run_figures_and_a_long_path_are_stored_but_not_the_coefficients(tmp_path):
    snapshot = two_echoes()
    run = stored_as(snapshot, tmp_path / "run")
    np.testing.assert_equal(vars(run.snapshot), vars(replace(snapshot, coefficients=None)))
    mic = run.summary["mics"][0]
    assert mic["worst"] == {"start_s": 2.5, "end_s": 3.5, "erle_db": 31.04}
    assert (mic["delay_range_ms"], mic["echoes_ms"]) == ([50, 450], [50, 3050])
    np.testing.assert_array_equal(wavfile.read(run.folder / "ir.wav")[1], snapshot.path[0, 0])
    assert (run.folder / "snapshot.npz").stat().st_size < snapshot.path.nbytes / 4


def test_who_is_sounding_is_the_last_column_and_reads_back_as_text(tmp_path):
    kinds = ["nobody", "echo", "near", "both"]
    rows = [Metrics(0.1, 1, -20, -30, -60, *[None] * 5, False, kind) for kind in kinds]
    writer = RunWriter(tmp_path, Scripted(1), SETTINGS, Storage(), capture=False)
    assert load_run(tmp_path).metrics()["sounding"].tolist() == []
    writer.append(Batch(0, 0, items=rows))
    writer.close()
    assert (tmp_path / "metrics.csv").read_text().splitlines()[0].endswith(",double_talk,sounding")
    metrics = load_run(tmp_path).metrics()
    assert (metrics["sounding"].tolist(), metrics["mic_db"].tolist()) == (kinds, [-30] * 4)


HAPPENINGS = st.one_of(
    st.builds(Gap, st.integers(1, 3000)),
    st.just(Reset()),
    st.sampled_from([{"frozen": True}, {"tail_ms": 20.0}, {"algorithm": "nlms"}, {}]).map(
        lambda change: replace(SETTINGS, **change)
    ),
)


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.dictionaries(st.integers(0, 3 * RATE), HAPPENINGS, max_size=5), st.integers(100, 3000))
@pytest.mark.slow
def test_a_replay_and_its_replay_repeat_gaps_resets_and_settings_exactly(script, block):
    with tempfile.TemporaryDirectory() as folder:
        run = stored(Scripted(3.5, script, block=block), Path(folder, "run"))
        for again in (first := replayed(run), replayed(first)):
            np.testing.assert_array_equal(audio(again, "residual"), audio(run, "residual"))
            assert again.events() == run.events()
            assert again.summary == run.summary


def test_options_given_to_a_replay_hold_over_the_stored_changes(tmp_path):
    run = stored(Scripted(2, {RATE: replace(SETTINGS, frozen=True)}), tmp_path / "run")
    again = replayed(run, adjust=lambda stored: replace(stored, tail_ms=50))
    assert again.snapshot.settings == replace(SETTINGS, frozen=True, tail_ms=50)


def test_a_recording_from_mid_stream_to_mid_stream_replays_exactly(tmp_path):
    source = Scripted(5)
    source.needs_capture = False
    worker = Worker(source, SETTINGS)
    source.script = {
        9001: lambda: worker.record(tmp_path / "run"),
        20_000: lambda: worker.configure(replace(SETTINGS, frozen=True)),
        30_003: worker.stop_recording,
    }
    worker.run()
    run = load_run(tmp_path / "run")
    np.testing.assert_array_equal(audio(run, "capture")[:, 1:], source.mic[9001:30_003])
    np.testing.assert_array_equal(audio(replayed(run), "residual"), audio(run, "residual"))
    assert run.summary["complete"]
    assert worker.status.source_frames == 5 * RATE


def test_a_cap_holds_throughout_and_what_is_left_replays_with_the_settings_of_its_time(tmp_path):
    folder, sizes = tmp_path / "run", []

    def measure():
        sizes.append(sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()))

    source = Scripted(60, {RATE: replace(SETTINGS, tail_ms=24.0), 2 * RATE: Gap(100)}, block=4000)
    writer = RunWriter.append
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RunWriter, "append", lambda *given: (writer(*given), measure()))
        run = stored(source, folder, Storage(max_bytes=1_000_000, path_interval_s=0.5))
    assert 800_000 < max(sizes) <= 1_000_000
    span = run.audio_span("capture")
    assert 0 < span.start < span.stop == 60 * RATE
    np.testing.assert_array_equal(audio(run, "capture")[:, 1:], source.mic[span.start :])
    assert len(run.metrics()["time_s"]) == 600
    again = replayed(run)
    assert "audio_pruned" in codes(again.summary)
    assert (again.settings.tail_ms, again.summary["dropped_frames"]) == (24, 0)
    assert again.summary["mics"][0]["erle_db"] > 30


@pytest.mark.slow
def test_a_capture_past_four_gibibytes_opens_whole(tmp_path):
    """Most of it is a gap, so that the test costs little disk."""
    source = Scripted(0.5, mics=7)
    block = Block(source.reference, source.mic)
    ends = [4000, 62_502_000, 2**32 // 32 + 10_000]  # the second lies across two parts
    writer = RunWriter(tmp_path, source, SETTINGS, Storage(), capture=True)
    for end in ends:
        writer.append(Batch(end, 0, block))
    writer.close()
    run = load_run(tmp_path)
    assert run.audio_span("capture") == range(ends[-1])
    position, found = 0, []
    for frames in run.audio("capture", blocksize=1 << 14):
        if any(position < end < position + len(frames) + 4000 for end in ends):
            found.append(frames[frames.any(axis=1)])
        position += len(frames)
    assert position == ends[-1]
    np.testing.assert_array_equal(np.concatenate(found)[:, 1:], np.tile(source.mic, (3, 1)))


def test_a_run_without_audio_has_its_result_and_says_why_it_cannot_be_replayed(tmp_path):
    run = stored(Scripted(2), tmp_path / "run", Storage(audio=False))
    assert [path.name for path in run.folder.glob("*.wav")] == ["ir.wav"]
    assert run.summary["mics"][0]["delay_ms"] == pytest.approx(DELAY_SAMPLES / 8, abs=0.1)
    with pytest.raises(RtlmsError, match="stored without audio"):
        replayed(run)


@pytest.mark.parametrize("name", ["run.json", "ir.wav", "capture-0007.wav"])
def test_nothing_is_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UsageError, match="never overwritten"):
        stored(Scripted(0.1), tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_a_folder_whose_name_is_not_valid_text_replays(tmp_path):
    run = stored(Scripted(1), tmp_path / "caf\udce9")
    np.testing.assert_array_equal(audio(replayed(run), "residual"), audio(run, "residual"))


def test_a_run_that_never_starts_leaves_no_folder(tmp_path):
    with pytest.raises(UsageError):
        replay(Scripted(1), tmp_path / "run", replace(SETTINGS, parameters={"nonesuch": 1}))
    assert not list(tmp_path.iterdir())


def test_the_ragged_ends_of_a_power_cut_are_read_past(tmp_path):
    run = stored(Scripted(3, {RATE: Gap(10)}), tmp_path / "run")
    residual, events = audio(run, "residual"), run.events()
    for name, ragged in [("metrics.csv", b"3.100,1,-2"), ("events.jsonl", b'{"sam\0\0\0')]:
        with (run.folder / name).open("ab") as file:
            file.write(ragged)
    capture = run.folder / "capture.wav"
    capture.write_bytes(capture.read_bytes()[: -8 * 1000 - 3])
    (run.folder / "capture-0002.wav").touch()
    assert (len(run.metrics()["time_s"]), run.events()) == (30, events)
    np.testing.assert_array_equal(audio(replayed(run), "residual"), residual[:-1001])


def test_a_folder_that_is_no_run_or_a_newer_one_is_named(tmp_path):
    with pytest.raises(RtlmsError, match=r"has no run\.json"):
        load_run(tmp_path)
    for text, message in [
        ('{"format_version": 3}', "Upgrade"),
        ("[1", "damaged"),
        ("[]", "damaged"),
    ]:
        (tmp_path / "run.json").write_text(text)
        with pytest.raises(RtlmsError, match=message):
            load_run(tmp_path)
