import runpy
from pathlib import Path

import numpy as np
import pytest
import soundfile
from pyroomacoustics.experimental import measure_rt60

from rtlms.runs import load_run
from rtlms.sources.files.source import FileSource
from rtlms.sources.simulated.synthetic import convolve
from tests.scripted import rtlms

ROOT = Path(__file__).parents[1]
RECORDINGS = ROOT / "recordings"


def test_the_script_makes_the_stored_recordings(tmp_path):
    runpy.run_path(ROOT / "scripts/make_recordings.py")["main"](tmp_path)
    stored = sorted(RECORDINGS.glob("*.wav"))
    assert [file.name for file in stored] == sorted(file.name for file in tmp_path.iterdir())
    for file in stored:
        made = soundfile.read(tmp_path / file.name)[0]
        np.testing.assert_allclose(made, soundfile.read(file)[0], atol=1e-4)


@pytest.mark.parametrize(
    ("names", "last_s", "explained_db"),
    [("call_ref call_mic", 0.25, 20), ("room", 10, 44), ("line_ref line_mic", 4, 34)],
)
def test_the_true_path_explains_the_end_of_its_recording(names, last_s, explained_db):
    source = FileSource([RECORDINGS / f"{name}.wav" for name in names.split()])
    block, truth = source.read(source.frames), source.true_path
    source.close()
    path = np.pad(truth.path[0, 0], (truth.ir_offset_samples, 0))
    end = slice(-round(last_s * source.samplerate), None)
    left = block.mic[end, 0] - convolve(block.reference[:, 0], path)[end]
    assert 20 * np.log10(block.mic[end].std() / left.std()) > explained_db


@pytest.mark.parametrize("options", [["--preset", "room"], ["--tail-ms", 150]])
@pytest.mark.slow
def test_the_rooms_t20_is_right_with_the_preset_and_withheld_with_a_short_tail(tmp_path, options):
    rtlms("replay", RECORDINGS / "room.wav", "-o", tmp_path, *options)
    said = load_run(tmp_path).summary["mics"][0]["paths"][0]
    path, rate = soundfile.read(RECORDINGS / "room_true_path.wav")
    assert said["polarity"] == 1
    assert said["direct_ms"] == pytest.approx(30 + 2 / 0.343, abs=0.05)
    if "--preset" in options:
        assert said["t20_s"] == pytest.approx(measure_rt60(path, rate, 20), rel=0.05)
        assert said["erl_db"] == pytest.approx(-10 * np.log10(np.sum(path**2)), abs=0.3)
    else:
        assert said["t20_s"] is None
        assert "--tail-ms" in said["withheld"]["t20_s"]
