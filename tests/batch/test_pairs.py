"""The kinds of call that a batch finds."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from rtlms.batch.pairs import find_pairs, split_processed


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names, channels=1):
    for file in (Path("corpus", name) for name in names):
        file.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(file, np.zeros((10, channels)), 8000, format="WAV")


def found(processed=None):
    """The calls' names, and those of the files that have a problem."""
    pairs = find_pairs(Path("corpus"), processed)
    calls = (filter(None, (p.reference, p.mic, p.processed)) for p in pairs if not p.problem)
    return (
        {" + ".join(file.name for file in files) for files in calls},
        {(pair.mic or pair.reference).name for pair in pairs if pair.problem},
    )


def test_what_asterisk_sent_out_is_the_reference():
    make("1699.42-in.wav", "1699.42-out.wav", "b-IN.gsm", "b-OUT.gsm", "lone-in.wav")
    calls = {"1699.42-out.wav + 1699.42-in.wav", "b-OUT.gsm + b-IN.gsm"}
    assert found() == (calls, {"lone-in.wav"})


def test_a_stereo_file_is_a_call_unless_it_is_ours_or_a_part_of_a_pair():
    make("one.wav", "check-in.wav", "a_target.wav", "one_true_path.wav", channels=2)
    make("old/capture.wav", channels=2)
    make("a_ref.wav", "a_mic.wav", "mono.wav", "one_aec.wav", "other/b_ref.wav", "other/b_mic.wav")
    make("other/notes.wav")
    Path("corpus/old/run.json").touch()
    calls = {"one.wav + one.wav + one_aec.wav", "check-in.wav + check-in.wav"}
    assert found() == (calls | {"a_ref.wav + a_mic.wav", "b_ref.wav + b_mic.wav"}, {"mono.wav"})


def test_a_third_file_goes_by_its_word():
    make(*(f"{name}_{word}.wav" for name in "abcde" for word in ("ref", "mic")))
    make("a_processed.flac", "b_out.wav", "c_mic_enh.wav", "d_aec.wav", "d_proc.wav")
    make("a_v2.wav", "b-V2.wav")
    thirds = {"a": " + a_processed.flac", "b": " + b_out.wav", "c": " + c_mic_enh.wav", "e": ""}
    calls = {f"{name}_ref.wav + {name}_mic.wav{third}" for name, third in thirds.items()}
    assert found() == (calls, {"d_mic.wav"})
    for word in "v2", "_v2", "*_V2.wav":
        calls = {"a_ref.wav + a_mic.wav + a_v2.wav", "b_ref.wav + b_mic.wav + b-V2.wav"}
        assert found(word) == (calls, {"c_mic.wav", "d_mic.wav", "e_mic.wav"})


def test_a_folder_of_outputs_has_them_under_the_microphones_names():
    make("x/a_lpb.wav", "x/a_mic.wav", "b_lpb.wav", "b_mic.wav", "cleaned/x/a_mic.flac")
    assert found("corpus/cleaned") == ({"a_lpb.wav + a_mic.wav + a_mic.flac"}, {"b_mic.wav"})


@pytest.mark.parametrize(
    ("names", "processed"),
    [
        ("z_far.wav y_mic.wav a_aec.wav", True),
        ("z_far.wav y_mic.wav a_out.wav", True),
        ("z-out.wav z-in.wav", False),
        ("call.wav call_processed.wav", True),
    ],
)
def test_dropped_files_find_their_places(names, processed):
    files = [Path(name) for name in names.split()]
    expected = (files[:-1], files[-1]) if processed else (files, None)
    assert split_processed(files) == split_processed(files[::-1]) == expected
