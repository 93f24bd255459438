"""What phones, browsers and telephone exchanges record."""

import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from rtlms.errors import RtlmsError
from rtlms.sources.files.selection import Selection
from rtlms.sources.files.source import FileSource
from scenes.containers import RATE, encode
from tests.sources.files.test_file_source import codes, drain, tones, write


@pytest.mark.parametrize(
    ("name", "codec", "container", "options"),
    [
        ("phone.m4a", "aac", "ipod", {}),
        ("lossless.M4A", "alac", "ipod", {}),
        ("chrome.webm", "libopus", "webm", {"live": "1"}),
        ("closed.webm", "libopus", "webm", {}),
        ("firefox.webm", "libopus", "ogg", {}),
        ("rtp:café 1.mka", "flac", "matroska", {}),
    ],
)
@pytest.mark.parametrize("start_s", [0, 0.7])
def test_each_channel_keeps_its_instants(tmp_path, name, codec, container, options, start_s, capfd):
    sound = tones(RATE, 2 * RATE, 2)
    path = encode(tmp_path / name, sound, codec, container, **options)
    source = FileSource([path], Selection(start_s=start_s))
    got, truth = np.hstack(list(drain(source, 4410))), sound[round(start_s * RATE) :]
    assert 0 <= len(got) - len(truth) < 0.03 * RATE  # a codec fills up its last frame
    assert (got[: len(truth)] - truth).std() < 0.06 * truth.std()  # one sample's shift is 0.2
    assert (source.samplerate, source.findings, capfd.readouterr().err) == (RATE, (), "")


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.webm", "libopus", {}),
        ("a.m4a", "aac", {"movflags": "empty_moov", "frag_duration": "200000"}),
    ],
)
def test_a_cut_off_file_is_read_as_far_as_it_goes(tmp_path, name, codec, options):
    path = encode(tmp_path / name, tones(RATE, 4 * RATE, 2), codec, **options)
    os.truncate(path, path.stat().st_size // 2)
    source = FileSource([path])
    assert 1.5 * RATE < len(next(drain(source))) < 2.2 * RATE
    assert codes(source) == ["cut_off"]


def test_an_unclosed_file_or_a_playlist_is_refused_with_the_cause(tmp_path):
    unclosed = encode(tmp_path / "a.m4a", tones(RATE, RATE, 2), "aac")
    os.truncate(unclosed, unclosed.stat().st_size // 2)
    write(tmp_path / "other.wav", tones(RATE, RATE, 2))
    (playlist := tmp_path / "b.webm").write_text("ffconcat version 1.0\nfile other.wav\n")
    for path in unclosed, playlist:
        with pytest.raises(RtlmsError, match=f"{path.name} holds no audio"):
            FileSource([path])


@pytest.mark.parametrize(
    ("suffix", "rate", "subtype"),
    [
        ("sln", 8000, "PCM_16"),
        ("sln16", 16000, "PCM_16"),
        ("ulaw", 8000, "ULAW"),
        ("alaw", 8000, "ALAW"),
        ("gsm", 8000, "GSM610"),
    ],
)
def test_an_exchanges_headerless_files_go_by_their_suffix(tmp_path, suffix, rate, subtype):
    path, sound = tmp_path / f"call-in.{suffix}", tones(rate, rate)
    soundfile.write(path, sound, rate, subtype, format="RAW")
    source = FileSource([path, path])
    error = (next(drain(source)) - sound).std() / sound.std()
    assert (source.samplerate, error < (0.5 if suffix == "gsm" else 0.02)) == (rate, True)


def test_a_wav_file_does_not_load_ffmpeg(tmp_path):
    path = write(tmp_path / "a.wav", tones(RATE, 100, 2))
    program = (
        "import sys, rtlms.cli.job, rtlms.worker.replay as r; from pathlib import Path\n"
        "r.open_recording([Path(sys.argv[1])]); assert 'av' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, path], check=True)
