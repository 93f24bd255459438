"""Choosing devices on lists like those that PortAudio gives on Windows, macOS and Linux."""

import pytest

from rtlms.errors import RtlmsError, UsageError
from rtlms.sources.device.devices import (
    ALSA,
    CORE_AUDIO,
    JACK,
    LOOPBACK_API,
    WASAPI,
    Device,
    distinct,
    find_device,
    make_plan,
    with_one_default,
)
from rtlms.sources.device.setup import DeviceSetup

ARRAY, SPEAKERS = "Microphone Array (Realtek(R) Audio)", "Speakers (Realtek(R) Audio)"
HEADSET = "Headset (Jabra Hands-Free)"
DIRECT, KERNEL = "Windows DirectSound", "Windows WDM-KS"


def described(*rows):
    """Rows of name, host API, inputs, outputs, rate and whether it is its API's default."""
    return [
        Device(index, name, api, ins, outs, rate, default and ins > 0, default and outs > 0)
        for index, (name, api, ins, outs, rate, default) in enumerate(rows)
    ]


WINDOWS = described(
    ("Microsoft Sound Mapper - Input", "MME", 2, 0, 44100, False),
    (ARRAY[:31], "MME", 4, 0, 44100, True),
    (HEADSET, "MME", 1, 0, 44100, False),
    ("Microsoft Sound Mapper - Output", "MME", 0, 2, 44100, False),
    (SPEAKERS, "MME", 0, 6, 44100, True),
    ("Primary Sound Capture Driver", DIRECT, 2, 0, 44100, True),
    (ARRAY, DIRECT, 4, 0, 44100, False),
    (HEADSET, DIRECT, 1, 0, 44100, False),
    ("Primary Sound Driver", DIRECT, 0, 2, 44100, True),
    (SPEAKERS, DIRECT, 0, 6, 44100, False),
    (SPEAKERS, WASAPI, 0, 6, 48000, True),
    (ARRAY, WASAPI, 4, 0, 48000, True),
    (HEADSET, WASAPI, 1, 0, 16000, False),
    ("Microphone Array (Realtek HD Audio Mic input)", KERNEL, 2, 0, 44100, True),
    ("Speakers (Realtek HD Audio output)", KERNEL, 0, 2, 44100, True),
)
MAC = described(
    ("MacBook Pro Microphone", CORE_AUDIO, 1, 0, 48000, True),
    ("MacBook Pro Speakers", CORE_AUDIO, 0, 2, 48000, True),
    ("Scarlett 2i2 USB", CORE_AUDIO, 2, 2, 44100, False),
    ("BlackHole 2ch", CORE_AUDIO, 2, 2, 48000, False),
)
LINUX = described(
    ("HDA Intel PCH: Analog (hw:0,0)", ALSA, 2, 2, 44100, False),
    ("USB Audio (hw:1,0)", ALSA, 8, 8, 48000, False),
    ("sysdefault", ALSA, 128, 128, 48000, False),
    ("surround51", ALSA, 0, 2, 44100, False),
    ("default", ALSA, 32, 32, 44100, True),
    ("system", JACK, 2, 2, 48000, True),
    ("Synth", JACK, 2, 2, 48000, False),
)
MIXER = Device(-1, SPEAKERS, LOOPBACK_API, 2, 0, 48000, False, False)


def plan(devices, **setup):
    return make_plan(DeviceSetup(**setup), devices, probe_channels=1)


@pytest.mark.parametrize(
    ("wanted", "index"),
    [(None, 11), (ARRAY, 11), ("array", 11), (HEADSET, 12), ("jabra mme", 2), (ARRAY[:31], 1)],
)
def test_on_windows_one_name_gives_one_device(wanted, index):
    assert find_device(wanted, "input", WINDOWS).index == index


@pytest.mark.parametrize("devices", [WINDOWS, MAC, LINUX])
def test_every_input_is_found_by_its_full_name_and_gets_an_output_of_its_own_api(devices):
    for device in (each for each in devices if each.inputs):
        chosen = plan(devices, input_device=device.full_name)
        assert (chosen.input, chosen.output.host_api) == (device, device.host_api)
    assert plan(WINDOWS, input_device="6", output_device="speakers").output.index == 9


def test_each_device_is_offered_once_and_one_of_each_kind_is_the_default():
    assert [each.name for each in distinct("input", WINDOWS)] == [ARRAY, HEADSET]
    assert [each.index for each in distinct("output", LINUX)] == [0, 1, 4, 5, 6]
    assert distinct("input", WINDOWS[:5]) == WINDOWS[:3]
    with pytest.raises(UsageError, match=r"one of:\n  11  Microphone.*\n  12  Headset.*$"):
        find_device("webcam", "input", WINDOWS)
    for devices, defaults in [(WINDOWS, [10, 11]), (LINUX, [4])]:
        marked = with_one_default(devices)
        assert [e.index for e in marked if e.default_input or e.default_output] == defaults


@pytest.mark.parametrize(
    ("devices", "mic", "output", "duplex", "rates"),
    [
        (WINDOWS, None, None, False, (48000, 48000)),
        (WINDOWS, "jabra", None, False, (16000, 48000)),
        (WINDOWS, "array", "speakers mme", False, (48000, 44100)),
        (MAC, None, None, False, (48000, 48000)),
        (MAC, "scarlett", None, False, (44100, 48000)),
        (MAC, "scarlett", "scarlett", True, (44100, 44100)),
        (LINUX, None, None, False, (44100, 44100)),
        (LINUX, "usb", None, False, (48000, 48000)),
        (LINUX, "usb", "usb", True, (48000, 48000)),
        (LINUX, "usb", "system", False, (48000, 48000)),
        (LINUX, "system", "synth", True, (48000, 48000)),
    ],
)
def test_only_one_clock_makes_one_stream_and_each_device_keeps_its_rate(
    devices, mic, output, duplex, rates
):
    chosen = plan(devices, input_device=mic, output_device=output)
    assert (chosen.duplex, (chosen.samplerate, chosen.reference_samplerate)) == (duplex, rates)


@pytest.mark.parametrize(
    ("device", "direction", "channel", "mixer", "width"),
    [
        (WINDOWS[11], "input", 1, 0, 4),
        (WINDOWS[10], "output", 1, 0, 6),
        (WINDOWS[4], "output", 1, 0, 2),
        (MAC[0], "input", 1, 0, 1),
        (MAC[1], "output", 1, 0, 2),
        (LINUX[1], "input", 3, 0, 3),
        (LINUX[4], "output", 1, 0, 2),
        (LINUX[4], "output", 1, 6, 6),
        (LINUX[5], "output", 1, 0, 1),
    ],
)
def test_a_stream_is_wide_enough_not_to_be_mixed(device, direction, channel, mixer, width):
    assert device.width(direction, [channel], mixer) == width


@pytest.mark.parametrize(
    ("devices", "found"), [([*WINDOWS, MIXER], MIXER), ([*LINUX, MIXER], MIXER), (MAC, MAC[3])]
)
def test_system_is_both_sides_of_the_mixer_or_of_a_loopback_driver(devices, found):
    chosen = plan(devices, reference_device="System")
    assert (chosen.reference, chosen.reference_channels, chosen.output) == (found, (1, 2), None)


@pytest.mark.parametrize(
    ("devices", "mic", "remedy"),
    [
        (MAC[:3], None, "Install BlackHole"),
        (MAC, "blackhole", "--input-device"),
        (WINDOWS, None, "Connect a sound output"),
        (LINUX[:5], None, "pipewire-pulse"),
        (LINUX, "system", "pipewire-pulse"),
    ],
)
def test_where_system_cannot_be_recorded_the_remedy_fits_the_platform(devices, mic, remedy):
    with pytest.raises(RtlmsError, match=remedy):
        plan(devices, input_device=mic, reference_device="system")


def test_without_a_mixer_system_is_still_jacks_sound_card():
    assert plan(LINUX, input_device="usb", reference_device="system").reference == LINUX[5]


def test_a_reopened_system_reference_is_the_default_output_of_that_moment():
    headphones = Device(-1, "Headphones", LOOPBACK_API, 2, 0, 48000, False, False)
    chosen = plan([*WINDOWS, MIXER], reference_device="system")
    assert chosen.found_again([*WINDOWS, headphones]).reference == headphones
