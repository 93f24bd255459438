"""`rtlms-gui` as a process."""

import os
import pkgutil
import signal
import subprocess
import sys
import time

import pytest

from rtlms.runs import load_run
from rtlms_gui import model

COMMAND = [sys.executable, "-c", "from rtlms_gui.app import main; main()"]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses X11's and XDG's variables")


@pytest.fixture
def environment(tmp_path):
    return os.environ | {"XDG_CONFIG_HOME": str(tmp_path), "QT_QPA_PLATFORM": "offscreen"}


@pytest.mark.slow
def test_options_reach_the_run_and_a_signal_finishes_its_folder(application, environment, tmp_path):
    options = ["--tail-ms", "64", "--algorithm", "nlms", "--mic-channels", "1,2", "--no-audio"]
    folder = tmp_path / "run"
    arguments = [*COMMAND, "--demo", "--samplerate", "8000", *options, "-o", folder]
    with subprocess.Popen(arguments, env=environment | {"QT_SCALE_FACTOR": "2"}) as process:
        deadline = time.monotonic() + 60
        while process.poll() is None and time.monotonic() < deadline:
            if (folder / "summary.json").exists() and load_run(folder).summary["duration_s"] > 0:
                break
            time.sleep(0.1)
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    run = load_run(folder)
    assert (run.samplerate, run.mics, run.settings.algorithm) == (8000, 2, "nlms")
    assert run.snapshot.path.shape == (2, 1, 512)
    assert run.summary["complete"]
    assert not list(folder.glob("capture*"))


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--demo", "a.wav"], 2, "More than one source"),
        (["--tail-ms", "0"], 2, "out of range"),
        (["--algorithm", "best"], 2, "best"),
        (["--demo", "--mic-channels", "1-17"], 2, "17"),
        (["--start", "3"], 2, "files"),
        (["--demo"], 1, "no screen"),
    ],
)
def test_what_cannot_work_gets_one_message(environment, arguments, status, cause):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XDG_SESSION_TYPE", "QT_QPA_PLATFORM"):
        environment.pop(name, None)
    result = subprocess.run(
        [*COMMAND, *arguments], env=environment, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == status
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_the_model_loads_no_widgets():
    """import-linter cannot tell one part of PyQt5 from another."""
    names = [each.name for each in pkgutil.iter_modules(model.__path__, "rtlms_gui.model.")]
    program = f"import sys, {', '.join(names)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "rtlms_gui.model.engine" in loaded
    assert "PyQt5.QtWidgets" not in loaded


def test_this_pyqt_keeps_its_arguments():
    """5.15.12 and 5.15.13 do not, and then crash at random as the first window opens."""
    program = "from PyQt5.QtCore import QCoreApplication as A; a = A(['x']); print(a.arguments())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "['x']\n"
