"""The `rtlms` command, timed as a user meets it: start-up included."""

import os
import subprocess
import sys
import time

#: The exit status of a run that misses its gate.
THRESHOLD_MISSED = 3
#: An install has its bytecode, which a clone gets on its first run.
_UNSET = {"PYTHONDONTWRITEBYTECODE": ""}


def rtlms(*arguments, **environment):
    """Run it, and return the seconds that it took."""
    command, started = [sys.executable, "-m", "rtlms", *map(str, arguments)], time.perf_counter()
    done = subprocess.run(command, capture_output=True, env=os.environ | _UNSET | environment)
    if done.returncode not in (0, THRESHOLD_MISSED):
        raise RuntimeError(done.stderr.decode())
    return time.perf_counter() - started
