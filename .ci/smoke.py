"""Use an installed rtlms as a newcomer would. Run it with that Python, in a scratch folder."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import rtlms
import rtlms_gui

CHECKOUT = Path(__file__).resolve().parents[1]
PROGRAMS = Path(sys.executable).parent
LINE_DELAY_MS = 42.1  # the truth, from recordings/README.md


def run(*arguments):
    subprocess.run([PROGRAMS / "rtlms", *arguments], check=True)


def first_mic(folder):
    """What the run's summary says so far, which is nothing at first."""
    file = Path(folder, "summary.json")
    return next(iter(json.loads(file.read_text())["mics"]), {}) if file.exists() else {}


def cancels_echo(folder):
    return (first_mic(folder).get("erle_db") or 0) > 10


def files_in(folder):
    found = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    return {file for file in found if "__pycache__" not in file.parts}


def check_contents():
    for package, source in (rtlms, CHECKOUT / "rtlms"), (rtlms_gui, CHECKOUT / "gui/rtlms_gui"):
        installed = Path(package.__file__).parent
        assert installed.is_relative_to(sys.prefix), installed
        assert not (differing := files_in(installed) ^ files_in(source)), differing


def check_terminal():
    recordings = CHECKOUT / "recordings"
    run("replay", recordings / "line_ref.wav", recordings / "line_mic.wav", "-o", "line")
    assert abs(first_mic("line")["delay_ms"] - LINE_DELAY_MS) < 0.2
    assert first_mic("line")["erle_db"] > 30
    run("report", "line")
    run("export", "line")
    run("log", "--demo", "--duration", "4", "-o", "terminal")
    assert cancels_echo("terminal")


def check_window():
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": str(Path.cwd())}
    command = [PROGRAMS / "rtlms-gui", "--demo", "-o", "window"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as window:
        deadline = time.monotonic() + 120
        while window.poll() is None and time.monotonic() < deadline:
            if worked := cancels_echo("window"):
                break
            time.sleep(0.2)
        window.terminate()
        complaints = window.communicate()[1]
    assert window.returncode == 0, complaints
    assert "Traceback" not in complaints, complaints
    assert worked, complaints


if __name__ == "__main__":
    check_contents()
    check_terminal()
    check_window()
    print(f"rtlms works on Python {sys.version.split()[0]}.")
