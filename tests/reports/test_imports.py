"""What a command loads is most of what a short one takes."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("module", ["export", "run_page", "room_page"])
def test_exports_and_pages_need_neither_numba_nor_scipy(module):
    program = f"import sys, rtlms.reports.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numba", "scipy"} & set(loaded)
