"""What the commands have in common towards the shell: options in groups, messages, exit status."""

import dataclasses
import errno
import functools
import gc
import inspect
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import typer

from rtlms.errors import RtlmsError, UsageError

FAILED, WRONG_USAGE, THRESHOLD_MISSED = 1, 2, 3
#: Windows numbers Ctrl-C and Ctrl-Break below it, and logging off and shutting down above.
_CTRL_CLOSE_EVENT = 2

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


def abandon(stream: TextIO) -> None:
    """Send the rest of a stream nowhere. Python would fail on it as it exits, with status 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _WindowsPipe(io.FileIO):
    """Windows calls it an invalid argument when the reader has gone."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
            raise


def stop_signals() -> list[int]:
    """Ctrl-C, SIGTERM, and Windows' Ctrl-Break or, unless under nohup, a closed terminal."""
    if sys.platform == "win32":
        return [signal.SIGINT, signal.SIGTERM, signal.SIGBREAK]
    hang_up = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []
    return [signal.SIGINT, signal.SIGTERM, *hang_up]


@contextmanager
def before_console_closes(finish: Callable[[], object]) -> Iterator[None]:
    """On Windows, call `finish` on another thread when the console is closed. It gets 5 s.

    A signal handler would be too late: the process ends as soon as Python has noted the signal.
    """
    if sys.platform == "win32":
        import ctypes

        def handle(event: int) -> bool:
            if closing := event >= _CTRL_CLOSE_EVENT:
                finish()
            return closing

        handler = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)(handle)
        ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, True)
        try:
            yield
        finally:
            ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, False)
    else:
        yield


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


@contextmanager
def loading() -> Iterator[None]:
    """For heavy imports. They make no garbage, and looking for it would add a tenth to a start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def run_app(app: typer.Typer) -> None:
    """Run the app, and turn an error into its message and its exit status."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # a daemon's, or on Windows a window's
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    out = sys.__stdout__
    if sys.platform == "win32" and out and out is sys.stdout and not out.isatty():
        pipe = io.BufferedWriter(_WindowsPipe(out.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(pipe, out.encoding, line_buffering=True)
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
    finally:
        try:
            sys.stderr.flush()
        except OSError:
            abandon(sys.stderr)
