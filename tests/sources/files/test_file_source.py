import json
import os
import struct
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.errors import RtlmsError, UsageError
from rtlms.sources.files.reader import read_blocks
from rtlms.sources.files.selection import Selection
from rtlms.sources.files.source import FileSource

RATE = 16000


def tones(rate, frames, channels=1):
    """A sound whose value is known at every instant, and so at every rate."""
    time_s = np.arange(frames)[:, None, None] / rate
    hz = np.array([220, 1013, 2777]) + 37 * np.arange(channels)[:, None]
    return (0.2 * np.sin(2 * np.pi * hz * time_s).sum(axis=-1)).astype(np.float32)


def write(path, samples, rate=RATE, subtype="FLOAT", **options):
    soundfile.write(path, samples, rate, subtype, **options)
    return path


def drain(source, frames=4096):
    blocks = list(iter(lambda: source.read(frames), None))
    source.close()
    assert all(0 < len(block.mic) == len(block.reference) <= frames for block in blocks)
    return (np.concatenate([getattr(b, side) for b in blocks]) for side in ("reference", "mic"))


def codes(source):
    return [finding.code for finding in source.findings]


@pytest.fixture
def reference(tmp_path):
    return write(tmp_path / "far.wav", tones(RATE, 5 * RATE))


@pytest.mark.parametrize(
    ("container", "subtype", "endian"),
    [
        *(("WAV", kind, None) for kind in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "DOUBLE")),
        *(("WAV", kind, None) for kind in ("ULAW", "ALAW", "IMA_ADPCM", "MS_ADPCM", "GSM610")),
        ("WAV", "PCM_16", "BIG"),
        *((name, None, None) for name in ("WAVEX", "RF64", "W64", "AIFF", "CAF", "AU", "FLAC")),
        ("OGG", "VORBIS", None),
        ("OGG", "OPUS", None),
        ("MP3", None, None),
    ],
)
@pytest.mark.parametrize("start_s", [0, 0.7])
def test_blocks_of_any_format_equal_the_file_decoded_at_once(
    tmp_path, reference, container, subtype, endian, start_s, capfd
):
    path = write(
        tmp_path / "mic", tones(RATE, 30001), RATE, subtype, format=container, endian=endian
    )
    source = FileSource([reference, path], Selection(start_s=start_s))
    _, mic = drain(source, 441)
    whole = soundfile.read(path, 10**6, dtype="float32", always_2d=True)[0]
    np.testing.assert_allclose(mic, whole[round(start_s * RATE) :], atol=1e-6)
    assert source.findings == ()
    assert not capfd.readouterr().err


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    reference_rate=st.sampled_from([8000, 11025, 16000, 44100, 48000]),
    mic_rate=st.sampled_from([8000, 16000, 22050, 48000]),
    start_s=st.floats(0.1, 1.2),
    span_s=st.floats(0.001, 0.5),
    frames=st.integers(50, 70000),
)
def test_both_signals_keep_their_instants_at_any_rates_and_span(
    tmp_path_factory, reference_rate, mic_rate, start_s, span_s, frames
):
    folder = tmp_path_factory.mktemp("rates")
    paths = [
        write(folder / f"{name}.wav", tones(rate, 2 * rate), rate)
        for name, rate in (("far", reference_rate), ("mic", mic_rate))
    ]
    source = FileSource(paths, Selection(start_s=start_s, end_s=start_s + span_s))
    reference, mic = drain(source, frames)
    truth = tones(mic_rate, round((start_s + span_s) * mic_rate))[round(start_s * mic_rate) :]
    np.testing.assert_array_equal(mic, truth)
    np.testing.assert_allclose(reference, truth, atol=2e-3)
    assert (source.samplerate, source.frames) == (mic_rate, len(truth))
    assert codes(source) == ["resampled"] * (reference_rate != mic_rate)


def test_one_nan_stays_one_nan_through_the_resampler(tmp_path):
    samples = tones(RATE, 40000, 2)
    samples[20000, 1] = np.inf
    paths = write(tmp_path / "a.wav", samples), write(tmp_path / "b.wav", np.zeros(120000), 48000)
    reference, _ = drain(FileSource(paths))
    assert np.argwhere(~np.isfinite(reference)).tolist() == [[60000, 1]]


@pytest.mark.parametrize(
    ("frames", "expected"), [(1, []), (5 * RATE + 77, []), (7 * RATE + 1, ["reference_short"])]
)
def test_the_microphone_sets_the_length(tmp_path, reference, frames, expected):
    source = FileSource([reference, write(tmp_path / "mic.wav", tones(RATE, frames))])
    far, mic = drain(source)
    assert len(mic) == frames
    np.testing.assert_array_equal(far[: 5 * RATE], mic[: 5 * RATE])
    assert not far[5 * RATE :].any()
    assert codes(source) == expected


@pytest.mark.parametrize(
    ("named_references", "named_mics", "references", "mics"),
    [
        (None, None, [1], [2, 3, 4]),
        ((3, 2), None, [3, 2], [1, 4]),
        (None, (1, 3), [2], [1, 3]),
        ((4,), (2,), [4], [2]),
    ],
)
def test_channels_that_are_not_named_are_the_ones_left_over(
    tmp_path, named_references, named_mics, references, mics
):
    path = write(tmp_path / "capture.wav", np.tile([1.0, 2, 3, 4], (10, 1)))
    reference, mic = drain(FileSource([path], Selection(named_references, named_mics)))
    assert (reference[0].tolist(), mic[0].tolist()) == (references, mics)


def test_two_stereo_files_are_never_mixed_down(tmp_path):
    stereo = tones(RATE, 100, 2)
    paths = write(tmp_path / "a.wav", stereo), write(tmp_path / "b.wav", -stereo)
    reference, mic = drain(FileSource(paths))
    np.testing.assert_array_equal(np.hstack([reference, mic]), np.hstack([stereo, -stereo]))


@pytest.mark.parametrize(
    ("channels", "rate", "selection", "cause"),
    [
        (1, RATE, {}, "has 1 channel"),
        (2, RATE, {"mic_channels": (3,)}, "no channel 3"),
        (2, RATE, {"mic_channels": (0,)}, "no channel 0"),
        (2, RATE, {"mic_channels": (1, 2)}, "channels of their own"),
        (3, RATE, {"mic_channels": (2, 2)}, "twice"),
        (3, RATE, {"mic_channels": (1,), "reference_channels": (1,)}, "channels of their own"),
        (4, RATE, {"reference_channels": (1, 2, 3)}, "reference has 3 channels"),
        (18, RATE, {}, "17 microphone channels"),
        (2, 123, {}, "123 Hz"),
        (2, 768000, {}, "768000 Hz"),
        (2, RATE, {"start_s": 1}, "past the end"),
        (2, RATE, {"start_s": 1e30}, "past the end"),
        (2, RATE, {"start_s": -1}, "out of range"),
        (2, RATE, {"start_s": 2, "end_s": 1}, "later than --start"),
        (2, RATE, {"raw_samplerate": 8000}, "both its rate and"),
        (2, RATE, {"raw_samplerate": 8000, "raw_format": "s13"}, "s16le"),
    ],
)
def test_an_impossible_choice_names_its_cause(tmp_path, channels, rate, selection, cause):
    path = write(tmp_path / "capture.wav", np.zeros((100, channels)), rate)
    with pytest.raises(UsageError, match=cause):
        FileSource([path], Selection(**selection))


@pytest.mark.parametrize(
    ("name", "dtype", "scale"),
    [("s16le", "<i2", 2**15), ("s32be", ">i4", 2**31), ("f32le", "<f4", 1)],
)
def test_headerless_samples_go_beside_a_wav_file(tmp_path, reference, name, dtype, scale):
    truth = tones(RATE, 1000, 2)
    truth[0] = -1 / 2**15  # all bits set, which looks like the start of an MP3 frame
    (truth.astype(float) * scale).astype(dtype).tofile(tmp_path / "mic.pcm")
    selection = Selection(raw_samplerate=RATE, raw_format=name, raw_channels=2)
    far, mic = drain(FileSource([reference, tmp_path / "mic.pcm"], selection))
    np.testing.assert_allclose(mic, truth, atol=1e-4)
    np.testing.assert_array_equal(far, tones(RATE, 1000))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.wav", None, "No such file"),
        (".", None, "directory"),
        ("empty.wav", b"", "is empty"),
        ("notes.wav", b"These are notes, not audio.\n" * 9, "not audio"),
        ("stub.wav", b"RIFF\x24\x00\x01\x00WAVEfmt \x10\x00", "header is cut off"),
        ("dump.RAW", bytes(400), "--raw-samplerate"),
    ],
)
def test_a_file_without_audio_is_named_with_the_cause(tmp_path, reference, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(RtlmsError, match=cause) as caught:
        FileSource([reference, tmp_path / name])
    assert str(tmp_path / name) in str(caught.value)


def test_a_header_alone_is_refused(tmp_path, reference):
    with pytest.raises(RtlmsError, match="no samples"):
        FileSource([reference, write(tmp_path / "mic.wav", np.zeros(0))])


@pytest.mark.parametrize("suffix", ["wav", "rf64", "w64", "aiff", "au", "flac", "ogg", "mp3"])
@pytest.mark.parametrize("side", [0, 1])
def test_a_cut_off_file_is_read_as_far_as_it_goes(tmp_path, reference, suffix, side):
    noise = 0.1 * np.random.default_rng(0).standard_normal(5 * RATE)
    path = write(tmp_path / f"cut.{suffix}", noise, subtype=None)
    whole = soundfile.read(path, dtype="float32", always_2d=True)[0]
    os.truncate(path, int(0.7 * path.stat().st_size))
    source = FileSource([reference, path] if side else [path, reference])
    got = list(drain(source, 65536))[side]
    frames = np.flatnonzero(got)[-1] + 1
    assert 0.5 * len(whole) < frames < 0.71 * len(whole)
    np.testing.assert_allclose(got[:frames], whole[:frames], atol=1e-6)
    assert codes(source) == ["cut_off"]
    assert (
        f"cut.{suffix} is cut off or damaged at {frames / RATE:.2f} s" in source.findings[0].message
    )


@pytest.mark.parametrize(("stated", "expected"), [(0, ["cut_off"]), (0xFFFFFF00, [])])
def test_a_wav_file_whose_sizes_were_never_filled_in_is_read_whole(
    tmp_path, reference, stated, expected
):
    path = write(tmp_path / "mic.wav", tones(RATE, 9000, 2), subtype="PCM_24")
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, 4, stated + 36)
    struct.pack_into("<I", content, content.index(b"data") + 4, stated)
    path.write_bytes(content)
    source = FileSource([reference, path])
    np.testing.assert_allclose(list(drain(source))[1], tones(RATE, 9000, 2), atol=1e-6)
    assert codes(source) == expected


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize(
    ("form", "endian"),
    [
        *((form, "FILE") for form in ("WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "AU")),
        *[("WAV", "BIG"), ("CAF", "LITTLE"), ("AU", "LITTLE")],
    ],
)
def test_a_file_that_its_recorder_never_closed_is_read_whole(tmp_path, form, endian, subtype):
    path, sound = tmp_path / "killed", tones(RATE, 9000, 2)
    with soundfile.SoundFile(path, "w", RATE, 2, subtype, endian, form) as file:
        file.write(sound)
        unclosed = path.read_bytes()
    path.write_bytes(unclosed)
    source = FileSource([path])
    np.testing.assert_allclose(np.hstack(list(drain(source))), sound, atol=1e-4)
    assert codes(source) == ["cut_off"]


@pytest.mark.parametrize("form", ["WAV", "RF64", "W64"])
def test_samples_after_the_headers_last_update_are_read(tmp_path, form):
    sound = tones(RATE, 9000, 2)
    path = write(tmp_path / "killed", sound[:4000], format=form)
    path.write_bytes(path.read_bytes() + sound[4000:].tobytes())
    np.testing.assert_array_equal(np.hstack(list(drain(FileSource([path])))), sound)


@pytest.mark.parametrize("start", [b"iXML" + struct.pack("<I", 9000), b"ID3\3\0", b""])
def test_metadata_and_padding_after_the_samples_are_not_taken_for_sound(tmp_path, start):
    path = write(tmp_path / "tagged.wav", sound := tones(RATE, 4000, 2))
    path.write_bytes(path.read_bytes() + start + (b"x" if start else b"\0") * 9000)
    source = FileSource([path])
    np.testing.assert_array_equal(np.hstack(list(drain(source))), sound)
    assert codes(source) == []


@pytest.mark.parametrize("stated", [1 << 20, 0xFFFFFFFF])
def test_a_wav_file_past_4_gib_is_read_to_its_end(tmp_path, stated):
    path, ending = write(tmp_path / "long.wav", np.zeros((1, 8))), tones(RATE, 500, 8)
    offset, start = path.read_bytes().index(b"data") + 8, ((1 << 32) + (1 << 20)) // 32
    with path.open("r+b") as file:  # sparse, so it takes no room
        file.seek(offset - 4)
        file.write(struct.pack("<I", stated))
        file.seek(offset + 32 * start)
        file.write(ending.tobytes())
    source = FileSource([path], Selection(start_s=start / RATE))
    np.testing.assert_array_equal(np.hstack(list(drain(source))), ending)
    assert source.findings == ()


@pytest.mark.parametrize("name", ["salle à manger (2).WAV", "-会議 室.flac", "caf\udce9.wav"])
def test_a_description_reopens_the_same_samples_under_any_name(tmp_path, name):
    path = write(tmp_path / "plain.wav", tones(RATE, 9000, 3)).rename(tmp_path / name)
    source = FileSource([path], Selection(mic_channels=(1,), start_s=0.1, end_s=0.2))
    again = FileSource.reopen(json.loads(json.dumps(source.describe())))
    np.testing.assert_array_equal(
        np.hstack(list(drain(again))), tones(RATE, 3200, 3)[1600:, [1, 0]]
    )
    source.close()


def test_memory_does_not_grow_with_the_length(tmp_path):
    def peak_bytes(seconds):
        far = write(tmp_path / "far.flac", np.zeros(8000 * seconds), 8000, "PCM_16")
        mic = write(tmp_path / "mic.flac", np.zeros(RATE * seconds), RATE, "PCM_16")
        tracemalloc.start()
        source = FileSource([far, mic])
        while source.read(65536):
            pass
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(300) < 1.2 * peak_bytes(30)


def test_a_probe_file_comes_at_the_asked_rate(reference):
    played = np.concatenate(list(read_blocks(reference, 44100)))
    np.testing.assert_allclose(played[999:-999], tones(44100, 5 * 44100)[999:-999], atol=2e-3)


def test_microphones_have_channel_numbers_only_in_a_file_that_holds_the_reference_too(tmp_path):
    file = tmp_path / "three.wav"
    soundfile.write(file, np.zeros((100, 3)), 8000)
    for paths, expected in [([file], (1, 3)), ([file, file], None)]:
        source = FileSource(paths, Selection(reference_channels=(2,)))
        source.close()
        assert source.mic_channels == expected
