"""The set-up scripts' decisions, on a pretend machine. `.ci/run` uses them on a real one."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the scripts need a POSIX shell")


class Machine:
    """A checkout, and a PATH whose programs note their calls and do next to nothing."""

    def __init__(self, folder):
        self.checkout, self.programs, self.log = folder / "a clone", folder / "bin", folder / "log"
        shutil.copytree(ROOT / "scripts", self.checkout / "scripts")
        shutil.copy(ROOT / "pyproject.toml", self.checkout)
        self.programs.mkdir()
        for name in "cksum", "dirname", "env", "grep", "ln", "mkdir":
            (self.programs / name).symlink_to(shutil.which(name))
        for name in "apt-get", "python", "rtlms", "rtlms-gui":
            self.program(name)
        self.program("id", "echo 1000")
        self.program("sudo", '"$@"')
        self.program("uname", "echo Linux")
        self.program(
            "python3",
            f"[ \"$2\" != venv ] || {{ mkdir .venv; ln -s '{self.programs}' .venv/bin; }}",
        )

    def program(self, name, body=""):
        file = self.programs / name
        file.write_text(f"#!/bin/sh\necho {name} \"$@\" >>'{self.log}'\n{body}\n")
        file.chmod(0o755)

    def run(self, script, *arguments, status=0, **environment):
        self.log.write_text("")
        result = subprocess.run(
            ["/bin/sh", self.checkout / "scripts" / script, *arguments],
            env={"PATH": str(self.programs), **environment},
            capture_output=True,
            text=True,
        )
        assert result.returncode == status, result.stderr
        self.said = result.stderr
        return self.log.read_text()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_nothing_is_installed_twice_until_the_requirements_change(machine):
    assert "pip install" in machine.run("demo")
    assert "pip install" not in machine.run("demo")
    assert ".[test]" in machine.run("test")
    assert not re.search("pip install|sudo", machine.run("demo") + machine.run("test"))
    (machine.checkout / "pyproject.toml").write_text("changed")
    assert "pip install" in machine.run("demo")


def test_a_failed_install_stops_the_script_and_is_tried_again(machine):
    machine.program("python", '[ "$2" != pip ]')
    assert "--demo" not in machine.run("demo", status=1)
    machine.program("python")
    assert "pip install" in machine.run("demo")


def test_the_demo_uses_the_window_if_it_opens_and_otherwise_the_terminal(machine):
    assert "rtlms-gui" not in machine.run("demo")
    assert machine.run("demo", DISPLAY=":0").endswith("rtlms-gui --demo\n")
    machine.program("rtlms-gui", "exit 1")
    assert machine.run("demo", DISPLAY=":0").endswith("rtlms-gui --demo\nrtlms log --demo\n")


def test_only_the_tests_install_jack_and_they_get_the_arguments(machine):
    machine.program("apt-get", "echo Inst something")
    assert "jackd2" not in machine.run("demo")
    calls = machine.run("test", "-k", "ring")
    assert re.search("^sudo .*install .*jackd2", calls, re.MULTILINE)
    assert calls.endswith("python -m pytest -n auto --dist loadgroup -k ring\n")


@pytest.mark.parametrize("missing", ["sudo", "apt-get"])
def test_packages_that_cannot_be_installed_are_named_and_the_demo_runs(machine, missing):
    machine.program("apt-get", "echo Inst something")
    (machine.programs / missing).unlink()
    assert machine.run("demo").endswith("rtlms log --demo\n")
    assert "libportaudio2" in machine.said


def test_an_old_python_is_refused_with_the_version_that_is_needed(machine):
    machine.program("python3", "exit 1")
    machine.run("demo", status=1)
    assert "3.11 or newer" in machine.said


def test_the_script_the_manual_and_the_windows_message_name_the_same_libraries():
    def libraries(file):
        return set(
            re.findall(r"\blib(?:xcb|xkb|x11|gl|dbus|font)[\w.-]+", (ROOT / file).read_text())
        )

    assert "libxcb-icccm4" in libraries("scripts/setup")
    assert libraries("scripts/setup") == libraries("docs/install.md")
    assert libraries("scripts/setup") == libraries("gui/rtlms_gui/launch.py")
