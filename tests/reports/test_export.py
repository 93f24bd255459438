import io

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.errors import RtlmsError, UsageError
from rtlms.reports.export import export_files, frd_file, impulse_response_file
from rtlms.runs import load_run
from rtlms.runs.storage import Storage
from rtlms.sources.simulated.synthetic import convolve
from rtlms.worker.replay import replay
from tests.analysis.paths import snapshot_of
from tests.scripted import RATE, SETTINGS, Scripted, echo_pair, rtlms

PULSE = np.r_[np.zeros(40), 0.5 * 0.6 ** np.arange(460)]


@pytest.fixture
def run(tmp_path):
    replay(Scripted(4, mics=2), tmp_path / "run", SETTINGS, Storage(path_interval_s=1))
    return tmp_path / "run"


def test_the_wav_with_its_delay_convolves_the_reference_into_the_echo(run):
    assert rtlms("export", run, "--with-delay").returncode == 0
    reference, mic = echo_pair(4, mics=2)
    for number in (1, 2):
        taps, rate = soundfile.read(run / f"export/ir_mic{number}_with_delay_8000Hz.wav")
        left = mic[:, number - 1] - convolve(reference[:, 0], taps)
        assert (rate, taps.ndim) == (RATE, 1)
        assert left.std() < 0.03 * mic.std()


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    mics=st.integers(1, 3),
    references=st.integers(1, 2),
    offset=st.integers(-40, 5000),
    scale=st.sampled_from([1e-6, 1, 32768]),
)
def test_every_form_holds_the_same_taps_at_the_same_lags(mics, references, offset, scale):
    gains = scale * np.arange(1, mics * references + 1).reshape(mics, references, 1)
    snapshot = snapshot_of(gains * PULSE, 44100, offset=offset)
    files, left_out = export_files(snapshot)
    table = np.genfromtxt(io.BytesIO(files["coefficients.csv"]), delimiter=",", names=True)
    archive = np.load(io.BytesIO(files["coefficients.npz"]))
    np.testing.assert_array_equal(archive["path"], snapshot.path)
    np.testing.assert_array_equal(table["lag_samples"], offset + np.arange(500))
    np.testing.assert_allclose(table["lag_ms"], table["lag_samples"] / 44.1, atol=1e-5)
    assert (archive["samplerate"], archive["ir_offset_samples"], left_out) == (44100, offset, [])
    for mic, reference in np.ndindex(mics, references):
        name = f"mic{mic + 1}" + (f"_ref{reference + 1}" if references > 1 else "")
        taps = snapshot.path[mic, reference]
        np.testing.assert_array_equal(table[name].astype(np.float32), taps)
        np.testing.assert_array_equal(samples(files[f"ir_{name}_44100Hz.wav"]), taps)
        delayed = samples(impulse_response_file(snapshot, mic + 1, reference + 1, with_delay=True))
        assert (delayed.argmax(), delayed.max()) == (offset + 40, taps.max())


def samples(wav):
    return soundfile.read(io.BytesIO(wav), dtype="float32")[0]


def test_the_frd_file_is_the_analytic_response_over_the_band_that_was_measured():
    text = frd_file(snapshot_of(PULSE, 16000, band_hz=(0, 4000), offset=160)).decode()
    hz, db, degrees = np.loadtxt(text.splitlines(), comments="*").T
    delay_ms = float(text.split("a delay of ")[1].split()[0])
    truth = 0.5 / (1 - 0.6 * np.exp(-2j * np.pi * hz / 16000))
    truth *= np.exp(2j * np.pi * hz * (delay_ms - 12.5) / 1000)
    assert (np.diff(hz) > 0).all()
    assert hz[0] < 50 < 3300 < hz[-1] < 4000
    np.testing.assert_allclose(db, 20 * np.log10(abs(truth)), atol=0.3)
    np.testing.assert_allclose(degrees, np.angle(truth, deg=True), atol=2)


def test_a_microphone_without_an_echo_is_left_out_and_named():
    snapshot = snapshot_of([[PULSE], [PULSE]], 16000)
    snapshot.path[0] = 0
    files, left_out = export_files(snapshot)
    assert {name for name in files if "mic" in name} == {"ir_mic2_16000Hz.wav", "response_mic2.frd"}
    assert "microphone 1" in left_out[0]
    snapshot.path[1] = 0
    with pytest.raises(RtlmsError, match="No echo"):
        export_files(snapshot)


def test_a_negative_delay_is_not_cut_off_in_silence():
    with pytest.raises(UsageError, match="negative delay"):
        export_files(snapshot_of(PULSE, 16000, offset=-300), with_delay=True)


def test_an_earlier_path_replaces_an_export_only_by_force(run):
    assert rtlms("export", run).returncode == rtlms("export", run).returncode == 0
    before = {file: file.read_bytes() for file in (run / "export").iterdir()}
    refused = rtlms("export", run, "--at", 2.1)
    assert (refused.returncode, "--force" in refused.stderr) == (2, True)
    assert before == {file: file.read_bytes() for file in (run / "export").iterdir()}
    assert "the path at 2.0 s" in rtlms("export", run, "--at", 2.1, "--force").stderr
    exported = np.load(run / "export/coefficients.npz")["path"]
    np.testing.assert_array_equal(exported, load_run(run).snapshot_at(2).path)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["export", "nowhere"], 1, "does not exist"),
        (["export", "run", "--at", "nan"], 2, "no time nan"),
        (["export", "run", "-o", "run/ir.wav"], 1, "cannot be written"),
        (["report", "run/summary.json"], 1, "summary.json"),
        (["report", "run", "run/ir.wav", "--with-audio"], 2, "no audio"),
        (["report", "run", "-o", "run/ir.wav"], 2, "exists"),
    ],
)
@pytest.mark.slow
def test_a_wrong_place_or_time_names_its_cause(run, arguments, status, cause):
    result = rtlms(*arguments, cwd=run.parent)
    assert (result.returncode, cause in result.stderr) == (status, True), result.stderr
