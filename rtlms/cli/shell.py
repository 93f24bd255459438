"""What the commands have in common towards the shell: options in groups, messages, exit status."""

import dataclasses
import functools
import inspect
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import typer

from rtlms.errors import RtlmsError, UsageError

FAILED, WRONG_USAGE, THRESHOLD_MISSED = 1, 2, 3

#: A name from a file or a device must not be able to steer the terminal.
_CONTROL_CHARACTERS = {code: "?" for code in [*range(32), *range(127, 160)] if code != ord("\n")}


def printable(text: str) -> str:
    return text.translate(_CONTROL_CHARACTERS)


def say(message: str) -> None:
    """Print a message on standard error."""
    write_aside(printable(message) + "\n")


def write_aside(text: str) -> None:
    """Write to standard error. A run outlasts a terminal that has gone or a log that is full."""
    with suppress(OSError):
        print(text, end="", file=sys.stderr, flush=True)


def new_app(help: str | None = None) -> typer.Typer:
    """An app with plain help text, which appears in a third of the time that Rich's takes."""
    return typer.Typer(
        help=help,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """Give Typer the fields of each dataclass parameter as options, and `function` the groups."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        group = parameter.annotation
        if isinstance(group, type) and dataclasses.is_dataclass(group):
            groups[name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(function)
    def command(**values: Any) -> None:
        grouped = {
            name: group(**{each.name: values.pop(each.name) for each in dataclasses.fields(group)})
            for name, group in groups.items()
        }
        function(**values, **grouped)

    keywords = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in parameters]
    command.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def run_app(app: typer.Typer) -> None:
    """Run the app, and turn an error into its message and its exit status."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # a daemon's, or on Windows a window's
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error already is
    try:
        app()
    except RtlmsError as error:
        say(str(error))
        sys.exit(WRONG_USAGE if isinstance(error, UsageError) else FAILED)
    except OSError as error:
        say(
            f"{error.filename}: {error.strerror}."
            if error.filename
            else f"{error.strerror or error}."
        )
        sys.exit(FAILED)
