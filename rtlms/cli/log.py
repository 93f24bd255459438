"""`rtlms log`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from rtlms.cli.options import ChannelFlags, DeviceFlags, FilterFlags, GateFlags, StorageFlags
from rtlms.cli.shell import loading
from rtlms.cli.terminal import JsonOption
from rtlms.errors import UsageError
from rtlms.runs.storage import Storage, check_seconds
from rtlms.settings import DEMO_SAMPLERATE, check_stream
from rtlms.sources.channels import channels_text
from rtlms.sources.device.setup import PROBES, SYSTEM, DeviceSetup

if TYPE_CHECKING:
    from rtlms.sources.device.devices import Plan
    from rtlms.sources.source import Source

DEMO_DURATION_S = 8.0


def command(
    store: StorageFlags,
    devices: DeviceFlags,
    channels: ChannelFlags,
    filter: FilterFlags,
    gate: GateFlags,
    duration: Annotated[
        float | None,
        Option(metavar="S", help="Stop after this long. [default: at Ctrl-C]", show_default=False),
    ] = None,
    demo: Annotated[
        bool,
        Option("--demo", help=f"Use a simulated room, for {DEMO_DURATION_S:g} s by default."),
    ] = False,
    json: JsonOption = False,
    interval: Annotated[float, Option(metavar="S", help="Time between the JSON lines.")] = 1.0,
) -> None:
    """Identify the echo path live, and store the run.

    Quiet noise is played on the default output and the default input is the microphone, unless
    options say otherwise. Ctrl-C or SIGTERM ends the run cleanly.
    """
    check_seconds("--duration", duration)
    check_seconds("--interval", interval)
    folder, storage, settings = store.folder(), store.storage(), filter.settings()
    setup = devices.setup(channels, filter)

    source: Source
    if demo:
        source = _demo_room(devices, setup)
        duration = duration or DEMO_DURATION_S
        doing = f"A simulated room at {source.samplerate} Hz; nothing is played or recorded."
    else:
        from rtlms.sources.device.source import DeviceSource

        source = DeviceSource(setup)
        doing = _doing(source.plan, setup)

    with loading():
        from rtlms.cli.job import run_job

    ending = f"Running for {duration:g} s; Ctrl-C stops early." if duration else "Ctrl-C stops."
    run_job(
        source,
        settings,
        folder,
        storage,
        gate,
        json=json,
        interval_s=interval,
        duration_s=duration,
        live=True,
        realtime=demo,
        greeting="\n".join([doing, _storing(source, folder, storage), ending]),
    )


def _demo_room(devices: DeviceFlags, setup: DeviceSetup) -> "Source":
    chosen = devices != DeviceFlags(samplerate=devices.samplerate)
    if chosen or setup.processed_channels or not setup.plays:
        raise UsageError(
            "--demo uses no device and brings its own probe.\nLeave out either it or those options."
        )
    from rtlms.sources.simulated.source import SimulatedRoom

    samplerate = DEMO_SAMPLERATE if setup.samplerate is None else setup.samplerate
    mics = len(setup.mic_channels or (1,))
    check_stream(samplerate, 1, mics)
    return SimulatedRoom(samplerate, mics)


def _doing(plan: "Plan", setup: DeviceSetup) -> str:
    def numbers(kind: str, channels: tuple[int, ...]) -> str:
        return f"{kind}{'s' * (len(channels) > 1)} {channels_text(channels)}"

    if plan.output:
        probe = PROBES.get(setup.probe, setup.probe)
        where = f"{numbers('output', plan.reference_channels)} of '{plan.output.name}'"
        reference = f"Playing {probe} at {setup.level_db:g} dB on {where}."
    elif setup.records_system and plan.reference and plan.reference.name != SYSTEM:
        reference = f"Playing nothing: the reference is what is played on '{plan.reference.name}'."
    else:
        device = plan.reference or plan.input
        where = f"{numbers('input', plan.reference_channels)} of '{device.name}'"
        reference = f"Playing nothing: the reference is {where}."
    mics = f"{numbers('input', plan.mic_channels)} of '{plan.input.name}'"
    lines = [reference, f"Listening to {mics} at {plan.samplerate} Hz."]
    if plan.processed_channels:
        name = (plan.processed or plan.input).name
        lines.append(f"Auditing {numbers('input', plan.processed_channels)} of '{name}'.")
    return "\n".join(lines)


def _storing(source: "Source", folder: Path, storage: Storage) -> str:
    if not storage.audio:
        return f"No audio is stored; the figures and paths go to {folder}"
    channels = source.references + (2 + storage.clean) * source.mics + source.processed
    rate = 4 * channels * source.samplerate * 3600
    cap = f", up to {storage.max_bytes / 1e6:,.0f} MB" if storage.max_bytes else ""
    size = f"{rate / 1e9:.1f} GB an hour{cap}"
    return f"Audio is being stored in {folder} ({size}); --no-audio stores none."
