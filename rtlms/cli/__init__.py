"""The `rtlms` command. Its modules import the heavy libraries only once a command runs."""


def main() -> None:
    from rtlms.cli.app import app
    from rtlms.cli.shell import run_app

    run_app(app)
