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
