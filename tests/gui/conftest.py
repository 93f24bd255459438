import os

import pytest
from PyQt5.QtCore import QSettings

from rtlms.identifier import warm_up
from rtlms.settings import Settings
from rtlms_gui import style
from rtlms_gui.controller import Controller
from rtlms_gui.model.memory import Memory
from tests.gui.user import Recording, User

# Qt's own screen in memory, so that the tests need none and never cover the developer's.
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.fixture(scope="session")
def application(qapp):
    style.apply(qapp)
    for algorithm in ("room-vp-grza", "nlms", "grza"):
        warm_up(Settings(algorithm))
    return qapp


@pytest.fixture
def launch(application, qtbot, tmp_path):
    """Opens a window. Those of one test share their settings file, as launches do."""
    controllers = []

    def open_window():
        store = QSettings(str(tmp_path / "window.ini"), QSettings.Format.IniFormat)
        controller = Controller(Memory(store))
        controllers.append(controller)
        controller.recording.runs_folder = tmp_path / "runs"
        window = controller.window
        window.resize(1280, 720)
        with qtbot.waitActive(window):
            window.show()
            window.activateWindow()
        return User(qtbot, controller)

    yield open_window
    for controller in controllers:
        controller.window.close()
        controller.window.deleteLater()
        assert controller.ended_cleanly


@pytest.fixture
def user(launch):
    return launch()


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    return Recording(tmp_path_factory.mktemp("recording"))


@pytest.fixture
def analysed(user, recording):
    """A user whose window has been through the whole of `recording`."""
    user.drop(recording.reference, recording.mic)
    user.wait_for_end()
    return user
