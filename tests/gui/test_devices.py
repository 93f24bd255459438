"""The Device tab: what it offers, and what it asks for."""

from dataclasses import replace

import numpy as np
import pytest

from rtlms.sources.device.devices import make_plan
from rtlms.sources.device.setup import DeviceSetup
from rtlms_gui.panels import device as panel
from tests.sources.device.test_other_platforms import ARRAY, HEADSET, SPEAKERS, WINDOWS


def offered(box):
    return [box.itemText(index) for index in range(box.count())]


def test_each_windows_device_is_offered_once_and_twins_can_be_told_apart(user, monkeypatch):
    devices = [*WINDOWS, replace(WINDOWS[12], index=15)]
    monkeypatch.setattr(panel, "list_devices", lambda: devices)
    page = user.sources.device
    user.click(user.window.welcome.device)
    for text, index in [(ARRAY, 11), (f"{HEADSET} #12", 12), (f"{HEADSET} #15", 15)]:
        user.choose(page.input, text)
        assert make_plan(page.setup(), devices, 1).input.index == index
    assert len(offered(page.input)) == 4
    assert offered(page.output) == ["System default", SPEAKERS]


@pytest.mark.parametrize(
    "setup",
    [
        DeviceSetup(reference_device="system"),
        DeviceSetup(reference_device="system", reference_channels=(2,)),
        DeviceSetup(reference_device="monitor"),
        DeviceSetup(reference_channels=(2,)),
    ],
)
def test_the_tab_asks_for_the_reference_that_the_command_line_named(user, setup):
    user.sources.device.show_setup(setup)
    assert user.sources.device.setup() == setup


def test_the_system_sound_shows_another_programs_echo(pulse_server, user):
    server = pulse_server(crossed=True)
    server.play(np.random.default_rng(0).normal(0, 0.05, (60 * server.samplerate, 2)))
    user.click(user.window.welcome.device)
    user.choose(user.sources.device.reference, "System sound")
    user.press("Space")
    user.wait_for_erle(30)
    assert user.snapshot.path.shape[:2] == (1, 2)
