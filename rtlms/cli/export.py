"""`rtlms export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from rtlms.cli.options import CalibrationOption
from rtlms.cli.shell import printable, say
from rtlms.errors import UsageError
from rtlms.runs.storage import MAX_SECONDS
from rtlms.sources.files.calibration import read_calibration

if TYPE_CHECKING:
    from rtlms.snapshot import Snapshot

#: Ten times finer than the spacing of an FRD file's points.
MAX_SMOOTHING = 1000

ForceOption = Annotated[bool, Option("--force", help="Replace what is there.")]


def calibrated(snapshot: "Snapshot", file: Path | None) -> "Snapshot":
    """With this calibration in place of the one that it was stored with."""
    from rtlms.analysis import traces

    return traces.calibrated(snapshot, read_calibration(file)) if file else snapshot


def command(
    run_folder: Annotated[Path, Argument(metavar="RUN_FOLDER", show_default=False)],
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="[default: RUN_FOLDER/export]")
    ] = None,
    with_delay: Annotated[
        bool, Option("--with-delay", help="Start each WAV file at lag 0, not just before the echo.")
    ] = False,
    smoothing: Annotated[
        int,
        Option(
            metavar="N",
            min=0,
            max=MAX_SMOOTHING,
            help="Smooth FRD files over 1/N octave; 0 for not at all.",
        ),
    ] = 48,
    at: Annotated[
        float | None, Option(metavar="S", help="The path stored nearest this time. [default: last]")
    ] = None,
    calibration: CalibrationOption = None,
    force: ForceOption = False,
) -> None:
    """Write a run's paths for other programs.

    Each path becomes a mono impulse response for REW or a convolver, and an FRD file (Hz, dB,
    degrees). All coefficients go into one CSV and one NPZ file.
    """
    if at is not None and not 0 <= at <= MAX_SECONDS:
        raise UsageError(f"A run has no time {at:g} s.\nGive --at 0 to {MAX_SECONDS:,}.")

    from rtlms.reports.export import export_files, write_new
    from rtlms.runs import load_run

    run = load_run(run_folder)
    snapshot = run.snapshot if at is None else run.snapshot_at(at)
    files, left_out = export_files(calibrated(snapshot, calibration), with_delay, smoothing or None)
    folder = output or run_folder / "export"
    write_new({folder / name: content for name, content in files.items()}, force)
    for sentence in left_out:
        say(sentence)
    start_ms = 0 if with_delay else 1000 * snapshot.ir_offset_samples / snapshot.samplerate
    say(
        f"This is the path at {snapshot.frames / snapshot.samplerate:.1f} s. "
        f"The impulse responses start at a lag of {start_ms:z.2f} ms."
    )
    print(printable("\n".join(str(folder / name) for name in files)))
