"""The `rtlms-gui` command. Qt is imported only once the options are known to be right."""

from pathlib import Path
from typing import Annotated

import typer

from rtlms.cli.options import (
    ChannelFlags,
    DeviceFlags,
    FileFlags,
    FilterFlags,
    StorageFlags,
    option,
)
from rtlms.cli.shell import as_command, new_app, run_app
from rtlms.errors import RtlmsError, UsageError
from rtlms.settings import DEMO_SAMPLERATE

WITHOUT_WINDOW = "rtlms replay and rtlms log do the same job in the terminal."


def command(
    filter: FilterFlags,
    channels: ChannelFlags,
    files: FileFlags,
    device: DeviceFlags,
    storage: StorageFlags,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE",
            help="A reference and a microphone file, one file that holds both, or a run folder.",
            show_default=False,
        ),
    ] = None,
    processed: Annotated[
        Path | None, option("FILE", "Your own canceller's output, to audit it.")
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Run a simulated room, which needs no hardware.")
    ] = False,
) -> None:
    """Watch an echo path being identified, from a sound device, recordings or a simulated room.

    Nothing is played until you press Start, and nothing is stored without -o or Record.
    """
    settings, selection = filter.settings(), files.selection(channels)
    kept, folder = storage.storage(), storage.output and storage.folder()
    live = device != DeviceFlags(samplerate=device.samplerate if demo else None)
    if demo + bool(paths) + live > 1:
        raise UsageError(
            "More than one source is given.\nGive --demo, or files, or options for a device."
        )
    if (not paths and (processed or files != FileFlags())) or (
        demo and (channels.reference_channels or channels.processed_channels)
    ):
        raise UsageError("Some of these options concern files, but none is given.\nName the files.")
    room = device.samplerate or DEMO_SAMPLERATE, len(selection.mic_channels or [1])
    if demo:
        settings.check_stream(room[0], 1, room[1])
    live |= not demo and not paths and (channels != ChannelFlags() or filter.preset is not None)
    setup = device.setup(channels, filter) if live else None

    try:
        from rtlms_gui import launch
    except ImportError as error:
        raise RtlmsError(
            f"The window needs PyQt5, which could not be loaded ({error}).\n"
            f"Install it with: pip install PyQt5 pyqtgraph. Without it, {WITHOUT_WINDOW}"
        ) from error
    application = launch.application(WITHOUT_WINDOW)

    from rtlms_gui.controller import Controller
    from rtlms_gui.model.memory import Memory

    controller = Controller(Memory())
    window, sources = controller.window, controller.window.sources
    controller.configure(filter.settings(controller.tuning.settings))
    controller.recording.storage, controller.recording.next_folder = kept, folder
    window.commands.record.setChecked(folder is not None)
    window.show()
    window.activateWindow()
    if setup:
        sources.device.show_setup(setup)
    if demo:
        sources.demo.furnish(*room)
        controller.start_demo()
    elif paths:
        controller.open(paths, selection, processed, filter.settings)
    else:
        if setup or sources.page is sources.device:
            controller.use_device()
        controller.engine.warm_up(controller.tuning.settings)
    launch.run(application, controller)


def main() -> None:
    app = new_app()
    app.command()(as_command(command))
    run_app(app)
