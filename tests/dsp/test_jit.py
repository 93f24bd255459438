"""The kernels' disk cache and their vector width, in real processes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CALLER = """
from rtlms.dsp.jit import kernel, on_compile
from callee import number

@kernel
def twice():
    return 2 * number()

with on_compile(lambda: print("compiling", end=" ")):
    print(twice())
"""


def run(folder, number, **environment):
    if not (folder / "caller.py").exists():  # some releases of Numba go by its date
        (folder / "caller.py").write_text(CALLER)
    (folder / "callee.py").write_text(
        f"from rtlms.dsp.jit import kernel\n@kernel(inline=True)\ndef number(): return {number}"
    )
    command = [sys.executable, "-B", folder / "caller.py"]
    environment = os.environ | {"NUMBA_CACHE_DIR": ""} | environment
    return subprocess.check_output(command, env=environment, text=True).strip()


@pytest.mark.slow
def test_a_kernel_compiles_once_and_again_when_a_callee_changes(tmp_path):
    assert [run(tmp_path, number) for number in (1, 1, 4)] == ["compiling 2", "2", "compiling 8"]


@pytest.mark.slow
def test_an_install_that_cannot_be_written_uses_the_users_cache_or_none(tmp_path):
    (tmp_path / "__pycache__").touch()  # unlike a permission, a file in the way stops root too
    home = {name: str(tmp_path / "home") for name in ("HOME", "XDG_CACHE_HOME")}
    assert [run(tmp_path, 1, **home) for _ in range(2)] == ["compiling 2", "2"]
    assert run(tmp_path, 1, **dict.fromkeys(home, str(tmp_path / "__pycache__"))) == "compiling 2"


@pytest.mark.slow
def test_the_vector_width_of_other_processors_gives_the_same_filters(tmp_path):
    code = """
from rtlms.dsp import simd
simd.LANES = 24 - simd.LANES
from tests.filters import cases
from tests.filters.published import test_equations
for name in cases.NAMES:
    for shape in (128, 8, 1, 1), (203, 5, 1, 2), (301, 130, 2, 2):
        test_equations.check_against_the_plain_loop(name, *shape)
from tests.filters.room import test_room_filter
test_room_filter.test_the_kernel_is_the_plain_recursion()
test_room_filter.test_any_taps_and_group_size_find_the_path()
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    root = Path(__file__).parents[2]
    assert subprocess.run([sys.executable, "-c", code], env=environment, cwd=root).returncode == 0


def cut_off(content):
    return content[: len(content) // 2]


def with_a_hole(content):
    middle = len(content) // 4
    return content[:middle] + bytes(200) + content[middle + 200 :]


@pytest.mark.slow
def test_a_damaged_cache_compiles_again_and_is_mended(tmp_path):
    run(tmp_path, 1)
    for suffix, damage in ("nbi", cut_off), ("nbc", cut_off), ("nbc", with_a_hole):
        [file] = tmp_path.glob(f"__pycache__/*.{suffix}")
        file.write_bytes(damage(file.read_bytes()))
        assert [run(tmp_path, 1) for _ in range(2)] == ["compiling 2", "2"]


@pytest.mark.slow
def test_an_index_that_names_another_kernels_code_is_not_believed(tmp_path):
    assert [run(tmp_path, number) for number in (1, 4)] == ["compiling 2", "compiling 8"]
    first, second = sorted(tmp_path.glob("__pycache__/*.nbc"))
    second.write_bytes(first.read_bytes())
    assert run(tmp_path, 4) == "compiling 8"


MEMBER = """
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.jit import kernel

@compiled
class Member(Compiled):
    {}

    @kernel
    def read(self):
        return self.value + {}
"""
OWNER = """
from rtlms.dsp.compiled import Compiled, compiled
from rtlms.dsp.jit import kernel
from member import Member

@compiled
class Owner(Compiled):
    member: Member

    @kernel
    def read(self):
        return self.member.read()

(owner := Owner()).member = Member()
owner.member.value = 10
print(owner.read())
"""


@pytest.mark.slow
def test_a_method_compiles_again_when_a_members_code_or_layout_changes(tmp_path):
    (tmp_path / "owner.py").write_text(OWNER)
    environment = os.environ | {"NUMBA_CACHE_DIR": ""}
    for fields, more in ("value: int", 1), ("value: int", 2), ("other: int; value: int", 2):
        (tmp_path / "member.py").write_text(MEMBER.format(fields, more))
        command = [sys.executable, "-B", tmp_path / "owner.py"]
        assert int(subprocess.check_output(command, env=environment)) == 10 + more
