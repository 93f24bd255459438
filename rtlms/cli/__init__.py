"""The `rtlms` command. Its modules import the heavy libraries only once a command runs."""

import atexit
import gc


def main() -> None:
    atexit.register(gc.freeze)  # spares a tenth of a second of collecting Numba's objects
    try:
        from rtlms.cli.app import app
        from rtlms.cli.shell import run_app
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    run_app(app)
