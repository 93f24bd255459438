"""The window on a real PortAudio stream. A second stream listens to what is played in the room."""

import contextlib

import numpy as np
import pytest
from PyQt5.QtCore import Qt

from rtlms.runs import load_run
from rtlms.sources.device.setup import DeviceSetup
from rtlms.sources.device.source import DeviceSource
from rtlms.sources.simulated.synthetic import room_response
from rtlms.sources.source import Block
from tests.gui.user import marks

RATE = 16_000
SILENT_DB = -85


@pytest.fixture
def room(virtual_room):
    return virtual_room(room_response(RATE, 0.1, t60_s=0.15, mics=2), samplerate=RATE)


@pytest.fixture
def loudness(room, user):
    """The level in dBFS that the loudspeaker has over the next quarter of a second."""
    ear = DeviceSource(DeviceSetup(mic_channels=(1,), reference_channels=(2,)))

    def measure():
        while ear.backlog:
            ear.read(RATE)
        user.until(lambda: ear.backlog >= RATE // 4)
        block = ear.read(RATE)
        if not isinstance(block, Block):
            return measure()
        return 10 * np.log10(np.mean(block.mic**2))

    with contextlib.closing(ear):
        ear.start()
        yield measure


def choose_room(user):
    user.click(user.window.welcome.device)
    user.choose(user.sources.device.input, "Room")
    user.choose(user.sources.device.output, "Room")


def test_live_run_identifies_the_room_and_is_recorded(room, user, loudness, tmp_path):
    device = user.sources.device
    choose_room(user)
    user.type(device.mic_channels, "1,2")
    user.choose(device.reference, "Play pink noise")
    user.press("Ctrl+R")
    device.level.selectAll()
    user.qtbot.keyClicks(device.level, "-33")
    assert loudness() < SILENT_DB
    user.press("Space")
    user.until(lambda: user.snapshot and room.misalignment_db(user.snapshot.path) < -25)
    user.wait_for_erle(25)
    source, before_db = user.engine.worker.source, loudness()
    assert (source.setup.probe, source.setup.level_db) == ("pink", -33)

    user.type(device.level, "-48")
    user.until(lambda: loudness() == pytest.approx(before_db - 15, abs=2))
    device.level.setFocus()
    user.qtbot.keyClick(device.level, Qt.Key.Key_M)
    user.until(lambda: loudness() < SILENT_DB)
    user.press("Ctrl+M")
    user.until(lambda: loudness() > SILENT_DB + 10)
    user.type(user.filter.tail, "128")
    user.until(lambda: user.snapshot.settings.tail_ms == 128)
    assert user.engine.worker.source is source
    assert user.window.status.lost.text() == "Lost frames 0"

    user.press("Space")
    user.until(lambda: "Saved the run" in user.window.status.note.text())
    assert loudness() < SILENT_DB
    [folder] = (tmp_path / "runs").iterdir()
    assert room.misalignment_db(load_run(folder).snapshot.path) < -20


def test_missing_refusing_and_unplugged_devices_each_get_a_message(room, user, tmp_path):
    device = user.sources.device
    room.unplug()
    user.click(user.window.welcome.device)
    user.until(lambda: "No sound input was found" in user.message)
    room.plug()
    user.click(device.rescan)
    user.choose(device.input, "Room")
    assert not user.message

    user.choose(device.rate, "44.1 kHz")
    user.press("Space")
    user.until(lambda: "Room" in user.message)
    user.until(device.rate.isEnabled)
    user.choose(device.rate, "Device's own")
    user.press("Ctrl+R")
    user.press("Space")
    user.wait_for_erle(20)

    room.unplug()
    user.until(lambda: "device was lost" in user.message)
    user.until(lambda: "Frames lost" in marks(user.views.levels.levels))
    user.until(lambda: user.window.status.lost.text() != "Lost frames 0")
    room.plug()
    user.until(lambda: not user.message)
    room.unplug()
    user.window.close()
    [folder] = (tmp_path / "runs").iterdir()
    assert len(load_run(folder).audio_span("residual")) == user.engine.worker.status.frames


def test_listening_plays_the_microphone_or_the_quieter_residual(user, loudness):
    user.start_demo()
    assert loudness() < SILENT_DB
    user.choose(user.sources.listen, "Microphone")
    user.until(lambda: loudness() > -55)
    user.choose(user.sources.listen, "Residual")
    user.until(lambda: -89 < loudness() < -65)
    user.choose(user.sources.listen, "Microphone")
    user.until(lambda: loudness() > -55)
    user.press("M")
    user.until(lambda: loudness() < SILENT_DB)


def test_a_sweep_is_measured_live_and_a_processed_channel_is_taken(room, user):
    device = user.sources.device
    choose_room(user)
    user.choose(device.reference, "Play a repeated sweep")
    user.choose(device.processed, "Input channel")
    user.type(device.processed_channels, "2")
    user.press("Space")
    user.until(lambda: user.snapshot and user.snapshot.mics[0].measured)
    user.until(lambda: user.views.distortion.suits(user.window.scene))
    # The live plot has the measured path, since the filter learns nothing from a sweep.
    energy = pytest.approx(np.sum(room.path[0] ** 2), rel=0.05)
    user.until(lambda: np.sum(user.window.scene.chosen.shown.taps**2) == energy)
    assert user.engine.worker.source.setup.processed_channels == (2,)
    user.until(lambda: "Leak" in user.views.levels.lanes.shares)
