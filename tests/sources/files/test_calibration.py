import json

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.errors import UsageError
from rtlms.runs import load_run
from rtlms.sources.files.calibration import MAX_ROWS, read_calibration
from tests.scripted import RATE, echo_pair, rtlms

SAME = {
    "UMIK": '"Sens Factor =-.667dB, SERNO: 7000000"\r\n"Auto-generated 90-degree calibration file"'
    "\r\n20.5\t-1.25\r\n1000.000\t0.0000\r\n12500\t2.5\r\n",
    "Dayton": "*1000Hz\t-38.6\n\n20.50\t-1.25\n1000.00\t0.0\n12500.00\t2.5\n",
    "FRD": "* Freq(Hz) SPL(dB) Phase(degrees)\n 20.5 -1.25 0\n1e3  0 0\n12500 +2.5 0",
    "CSV": "\ufeffFrequency (Hz),Gain (dB)\n20.5,-1.25\n1000,0\n12500,2.5\n,\n",
    "decimal commas": "Nr. 7;\nFrequenz;Pegel\n20,5;\N{MINUS SIGN}1,25\n1000;0\n12.500,0;2,5\n",
    "spaces and decimal commas": "20,5 -1,25\r1000 0,0\r12500 2,5\r",
    "other columns": ',gain_db,hz\n0,-1.25,20.5\n1,0,1000\n2,"2,5",12500\n',
    "kilohertz, falling": "kHz, dB\n12.5, 2.5\n1, 0\n0.0205, -1.25\nEnd of data\n",
    "units": "0 Hz -60 dB\n20.5 Hz -1.25 dB\n1 kHz 0 dB\n12.5kHz 2.5dB\n",
}


def read(folder, text):
    (file := folder / "mic.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_calibration(file)


@pytest.mark.parametrize("form", SAME)
def test_every_usual_form_gives_the_same_calibration(tmp_path, form):
    calibration = read(tmp_path, SAME[form])
    assert calibration.hz == pytest.approx((20.5, 1000, 12500))
    assert (calibration.db, calibration.degrees) == ((-1.25, 0, 2.5), (0, 0, 0))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no calibration"),
        ("20 -1\n", "holds no calibration"),
        ("20 -1\n100 n/a\n1000 0\n", "Line 2 .* reads '100 n/a'"),
        ("20 -1\n1OO 0\n1000 0\n", "Line 2 .* reads '1oo 0'"),
        ("20\t-1\n500\t0\n1,000\t0\n", "Line 3 .* 1 Hz after 500 Hz"),
        ("20,5,-1,25\n1000,5,0,5\n", "Line 1"),
        ("hz,db\nn/a,-1\n100,0\n1000,0\n", "Line 2"),
        ("hz,db,phase\n20,-1,#N/A\n100,0,0\n", "Line 2"),
        ("20 -1\n20 -2\n30 0\n", "Line 2 .* each frequency once"),
        ("20 -1\n1000 0\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_that_is_wrong_or_ambiguous_names_the_cause(tmp_path, text, cause):
    with pytest.raises(UsageError, match=f"(?s){cause}"):
        read(tmp_path, text)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("0123456789 \t\n,.;-e\"'khzdb*", max_size=60))
def test_any_text_is_read_in_order_or_refused(tmp_path_factory, text):
    try:
        calibration = read(tmp_path_factory.getbasetemp(), text)
    except UsageError:
        return
    assert list(calibration.hz) == sorted(calibration.hz)
    assert calibration.hz[0] > 0
    assert np.isfinite([calibration.db, calibration.degrees]).all()


def test_an_analysers_many_rows_are_thinned_evenly(tmp_path):
    hz = np.arange(1, 48000) / 2
    calibration = read(tmp_path, "".join(f"{each} {np.log10(each)}\n" for each in hz))
    assert len(calibration.hz) <= MAX_ROWS + 1
    np.testing.assert_allclose(
        np.interp(hz[9:], calibration.hz, calibration.db), np.log10(hz[9:]), atol=1e-3
    )


@pytest.mark.slow
def test_it_is_taken_out_of_the_response_and_stays_with_the_run(tmp_path):
    soundfile.write(tmp_path / "pair.wav", np.column_stack(echo_pair(4)), RATE, "FLOAT")
    (tmp_path / "mic.frd").write_text("250 -2 0\n1000 4 30\n")
    for arguments in (
        ["replay", "pair.wav", "-o", "plain"],
        ["replay", "pair.wav", "-o", "run", "--calibration", "mic.frd"],
        ["replay", "run", "-o", "again"],
        ["export", "plain"],
        ["export", "plain", "-o", "later", "--calibration", "mic.frd"],
        ["export", "again"],
    ):
        assert (result := rtlms(*arguments, cwd=tmp_path)).returncode == 0, result.stderr
    plain, later, again = (
        np.loadtxt(tmp_path / each / "response_mic1.frd", comments="*")
        for each in ("plain/export", "later", "again/export")
    )
    np.testing.assert_array_equal(later, again)
    share = np.interp(np.log(plain[:, 0]), np.log([250, 1000]), [0, 1])
    np.testing.assert_allclose(plain[:, 1] - later[:, 1], 6 * share - 2, atol=0.05)
    np.testing.assert_allclose((plain[:, 2] - later[:, 2] + 180) % 360 - 180, 30 * share, atol=0.01)
    paths = [load_run(tmp_path / name).snapshot.path for name in ("plain", "run")]
    np.testing.assert_array_equal(*paths)
    gains = [
        json.loads((tmp_path / name / "summary.json").read_text())["mics"][0]["paths"][0][
            "octaves"
        ][-1]
        for name in ("plain", "run")
    ]
    assert gains[0]["gain_db"] - gains[1]["gain_db"] == pytest.approx(4, abs=0.01)
