"""The list of commands."""

from typing import Annotated

import typer

from rtlms.cli import batch, devices, experiment, export, log, replay, report
from rtlms.cli.shell import as_command, new_app

app = new_app("Identify the echo path from a loudspeaker to microphones, live or from recordings.")
for module in (replay, log, devices, export, report, batch):
    app.command(module.__name__.rpartition(".")[2])(as_command(module.command))
app.add_typer(experiment.app, name="experiment")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"rtlms {version('rtlms')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    pass
