"""Files as users have them, all the way to the run folder."""

import os

import numpy as np
import pytest
import soundfile
import soxr

from rtlms.runs import load_run
from rtlms.sources.files.selection import Selection
from rtlms.sources.files.source import FileSource
from rtlms.worker.replay import replay
from tests.scripted import RATE, SETTINGS, audio, codes, echo_pair, rtlms


@pytest.fixture
def replayed(tmp_path):
    def run(reference, mic, rates=(RATE, RATE), suffix="wav", subtype="FLOAT", keep=1, **selection):
        paths = [tmp_path / f"{name}.{suffix}" for name in ("haut parleur", "entrée 1")]
        for path, samples, rate in zip(paths, (reference, mic), rates, strict=True):
            soundfile.write(path, samples, rate, subtype)
        os.truncate(paths[1], int(keep * paths[1].stat().st_size))
        replay(FileSource(paths, Selection(**selection)), tmp_path / "run", SETTINGS)
        return load_run(tmp_path / "run")

    return run


def identified(run, erle_db=25):
    mics = run.summary["mics"]
    return all(abs(mic["delay_ms"] - 50) < 0.01 and mic["erle_db"] > erle_db for mic in mics)


@pytest.mark.parametrize(
    ("suffix", "erle_db"), [("wav", 25), ("flac", 25), ("aiff", 25), ("ogg", 3), ("mp3", 3)]
)
def test_every_format_gives_the_same_delay(replayed, suffix, erle_db):
    assert identified(replayed(*echo_pair(4), suffix=suffix, subtype=None), erle_db)


def test_headerless_pcm_gives_the_result_of_its_wav_file(replayed, tmp_path):
    reference, mic = ((32768 * each).astype("<i2") for each in echo_pair(3))
    np.hstack([mic, reference]).tofile(tmp_path / "dump.pcm")
    options = "--raw-samplerate 8000 --raw-format s16le --raw-channels 2 --reference-channels 2"
    rtlms("replay", "dump.pcm", "-o", "raw", "--tail-ms", 32, *options.split(), cwd=tmp_path)
    wav, raw = replayed(reference, mic, subtype="PCM_16"), load_run(tmp_path / "raw")
    np.testing.assert_array_equal(audio(raw, "residual"), audio(wav, "residual"))


@pytest.mark.parametrize(("side", "value"), [(0, np.nan), (1, np.nan), (0, -np.inf), (1, np.inf)])
def test_one_sample_that_is_not_finite_is_placed_and_the_rest_identified(replayed, side, value):
    pair = echo_pair(5)
    pair[side][round(1.25 * RATE)] = value
    run = replayed(*pair)
    assert any("1.25" in finding["message"] for finding in run.summary["findings"])
    assert identified(run)
    assert np.isfinite(audio(run, "residual")).all()


@pytest.mark.parametrize(("far", "near"), [(32000, 30011), (31013, 32000), (32000, 7), (7, 9001)])
def test_the_residual_has_the_microphones_length(replayed, far, near):
    reference, mic = echo_pair(4)
    assert audio(replayed(reference[:far], mic[:near]), "residual").shape == (near, 1)


def test_a_16_khz_reference_goes_with_a_48_khz_microphone(replayed):
    reference = np.random.default_rng(0).normal(0, 0.1, 3 * 16000)
    mic = 0.5 * np.r_[np.zeros(2400), soxr.resample(reference, 16000, 48000)[:-2400]]
    mic += np.random.default_rng(1).normal(0, 5e-4, len(mic))
    run = replayed(reference, mic, rates=(16000, 48000))
    assert (run.samplerate, "resampled" in codes(run.summary)) == (48000, True)
    assert identified(run, 20)


def test_a_stereo_reference_and_two_microphones_give_four_paths(replayed):
    rng = np.random.default_rng(0)
    reference, gains = rng.normal(0, 0.1, (4 * RATE, 2)), np.array([[0.5, 0.2], [-0.1, 0.4]])
    mic = np.pad(reference, ((400, 0), (0, 0)))[:-400] @ gains.T
    run = replayed(reference, mic + rng.normal(0, 5e-4, mic.shape))
    paths = soundfile.read(run.folder / "ir.wav")[0]
    np.testing.assert_allclose(paths[400 - run.summary["ir_offset_samples"]], gains.flat, atol=0.01)


def test_identical_reference_channels_count_as_one(replayed):
    reference, mic = echo_pair(4)
    run = replayed(np.hstack([reference, reference]), mic)
    assert run.snapshot.path.shape[:2] == (1, 1)
    assert run.snapshot.path.max() == pytest.approx(0.5, abs=0.01)


def test_a_cut_off_file_is_identified_and_named(replayed):
    run = replayed(*echo_pair(6), keep=0.5)
    assert identified(run)
    assert "cut_off" in codes(run.summary)
    assert run.summary["duration_s"] == pytest.approx(3, abs=0.01)


def test_only_the_chosen_span_counts(replayed):
    reference, mic = echo_pair(6)
    mic[: 2 * RATE] = mic[5 * RATE :] = 0.3
    run = replayed(reference, mic, start_s=2, end_s=5)
    assert identified(run)
    assert len(audio(run, "residual")) == 3 * RATE
