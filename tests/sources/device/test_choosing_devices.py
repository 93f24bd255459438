from dataclasses import replace

import pytest

from rtlms.errors import RtlmsError, UsageError
from rtlms.sources.device.devices import Device, find_device, make_plan
from rtlms.sources.device.setup import DeviceSetup

BUILT_IN = Device(0, "HDA Intel: Analog (hw:0,0)", "ALSA", 2, 2, 48000, True, True)
HDMI = Device(1, "HDA Intel: HDMI (hw:0,3)", "ALSA", 0, 8, 48000, False, False)
USB = Device(2, "USB Audio 2 (hw:1,0)", "ALSA", 4, 0, 44100, False, False)
USB_ON_JACK = Device(3, "USB Audio 2 capture", "JACK", 4, 0, 48000, False, False)
DEVICES = [BUILT_IN, HDMI, USB, USB_ON_JACK]


@pytest.mark.parametrize(
    ("wanted", "found"),
    [(None, BUILT_IN), ("0", BUILT_IN), (" 2 ", USB), ("usb", USB), ("USB jack", USB_ON_JACK)],
)
def test_an_input_goes_by_default_number_or_words(wanted, found):
    assert find_device(wanted, "input", DEVICES) == found


def test_a_wrong_or_ambiguous_name_lists_the_choices():
    with pytest.raises(UsageError, match=r"(?s)matches no sound input.*2  USB Audio"):
        find_device("hdmi", "input", DEVICES)
    with pytest.raises(UsageError, match=r"(?s)more than one.*Analog.*HDMI"):
        find_device("intel", "output", DEVICES)
    with pytest.raises(RtlmsError, match="--demo"):
        find_device(None, "input", [HDMI])


def test_the_plan_takes_the_inputs_own_rate_and_one_channel_each_way():
    plan = make_plan(DeviceSetup(input_device="usb"), DEVICES, probe_channels=1)
    assert (plan.samplerate, plan.mic_channels, plan.reference_channels) == (44100, (1,), (1,))
    assert make_plan(DeviceSetup(), DEVICES, probe_channels=2).reference_channels == (1, 2)


def test_a_recorded_reference_plays_nothing_and_is_no_microphone():
    plan = make_plan(DeviceSetup(reference_channels=(1,)), DEVICES, 1)
    assert (plan.output, plan.reference, plan.mic_channels) == (None, None, (2,))
    plan = make_plan(DeviceSetup(input_device="2", reference_device="0"), DEVICES, 1)
    assert (plan.output, plan.reference, plan.reference_channels) == (None, BUILT_IN, (1, 2))
    with pytest.raises(UsageError, match="both a reference and a microphone"):
        make_plan(DeviceSetup(reference_channels=(1,), mic_channels=(1, 2)), DEVICES, 1)
    with pytest.raises(UsageError, match="has 2 inputs, so there is no channel 3"):
        make_plan(DeviceSetup(mic_channels=(3,)), DEVICES, 1)


def test_a_device_that_returns_under_another_number_is_found_and_no_other_stands_in():
    plan = make_plan(DeviceSetup(input_device="2"), DEVICES, 1)
    returned = replace(USB, index=5, name="USB Audio 2 (hw:2,0)")
    assert plan.found_again([BUILT_IN, returned]).input == returned
    with pytest.raises(RtlmsError, match="not there"):
        plan.found_again([BUILT_IN, replace(USB_ON_JACK, index=2)])


def test_a_processed_signal_needs_an_input_or_a_device_of_its_own():
    plan = make_plan(DeviceSetup(processed_channels=(1,)), DEVICES, 1)
    assert (plan.mic_channels, plan.input_channels, plan.processed) == ((2,), (2, 1), None)
    plan = make_plan(DeviceSetup(processed_device="usb"), DEVICES, 1)
    assert (plan.input_channels, plan.processed_channels, plan.processed) == ((1,), (1,), USB)
    for options, cause in [
        ({"processed_device": "0"}, "microphones' device too"),
        ({"processed_channels": (1,), "mic_channels": (1,)}, "a channel of its own"),
        ({"processed_device": "usb", "processed_channels": (1, 2)}, "2 processed channels"),
    ]:
        with pytest.raises(UsageError, match=cause):
            make_plan(DeviceSetup(**options), DEVICES, 1)
