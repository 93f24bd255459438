import contextlib
import shutil

import pytest

from rtlms.sources.simulated.synthetic import room_response


@pytest.fixture
def virtual_room():
    """Starts a `VirtualRoom` that lasts for the test: `room = virtual_room(mics=2)`."""
    if not shutil.which("jackd"):
        pytest.skip("the virtual room needs jackd2")
    from scenes.virtual_room import VirtualRoom

    with contextlib.ExitStack() as stack:

        def start(path=None, *, mics=1, samplerate=48_000, length_s=0.1, **options):
            if path is None:
                path = room_response(samplerate, length_s, t60_s=0.15, mics=mics)
            return stack.enter_context(VirtualRoom(path, samplerate, **options))

        yield start


@pytest.fixture
def pulse_server():
    """Starts a `PulseServer` that lasts for the test: `server = pulse_server(channels=4)`."""
    if not (shutil.which("pulseaudio") and shutil.which("pactl")):
        pytest.skip("needs pulseaudio, pulseaudio-utils and libasound2-plugins")
    from scenes.pulse_server import PulseServer

    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(PulseServer(**options))


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    """Tests that run against the clock share one process, so that no two of them compete."""
    for item in items:
        if {"virtual_room", "pulse_server"} & {*item.fixturenames}:
            item.add_marker(pytest.mark.slow)
        if {"virtual_room", "pulse_server", "application"} & {*item.fixturenames}:
            item.add_marker(pytest.mark.xdist_group("real_time"))
