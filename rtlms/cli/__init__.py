"""The `rtlms` command. Its modules import the heavy libraries only once a command runs."""

import atexit
import gc


def main() -> None:
    atexit.register(gc.freeze)  # spares a tenth of a second of collecting Numba's objects
    from rtlms.cli.app import app
    from rtlms.cli.shell import run_app

    run_app(app)
