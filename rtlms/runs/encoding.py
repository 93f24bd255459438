"""How settings, snapshots and rows look on disk, in both directions."""

import dataclasses
import io
import json
import math
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rtlms.settings import Settings
from rtlms.snapshot import (
    Cut,
    Distortion,
    Finding,
    Leak,
    Measured,
    Metrics,
    MicState,
    Processed,
    Snapshot,
    Stretch,
)

#: The columns of `metrics.csv` that every run has, all of them numbers.
METRICS_NUMBERS = (
    *("time_s", "mic", "reference_db", "mic_db", "residual_db", "erle_db", "delay_ms"),
    *("drift_ppm", "mu", "rho", "double_talk"),
)


def plain(value: Any) -> Any:
    """`value` in the types that JSON has. A number that is not finite becomes None."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if dataclasses.is_dataclass(value):
        return plain(vars(value))
    return str(value) if isinstance(value, Path) else value


def json_document(value: Any) -> bytes:
    return (json.dumps(plain(value), indent=2) + "\n").encode()


def json_line(value: Any) -> str:
    return json.dumps(plain(value)) + "\n"


def metrics_header(audited: bool) -> str:
    """An `audited` run has a processed signal."""
    return ",".join([*METRICS_NUMBERS, "sounding", *["processed_db"] * audited]) + "\n"


def metrics_line(row: Metrics, audited: bool = False) -> str:
    """A line of `metrics.csv`. What is unknown is left empty."""
    processed = f",{_cell(row.processed_db, '.2f')}" if audited else ""
    return (
        f"{row.time_s:.3f},{row.mic},{row.reference_db:.2f},{row.mic_db:.2f},{row.residual_db:.2f},"
        f"{_cell(row.erle_db, '.2f')},{_cell(row.delay_ms, '.3f')},{_cell(row.drift_ppm, '.2f')},"
        f"{_cell(row.mu, '.4g')},{_cell(row.rho, '.4g')},{int(row.double_talk)},{row.sounding}"
        f"{processed}\n"
    )


def _cell(value: float | None, form: str) -> str:
    return "" if value is None else format(value, f"z{form}")


def wav_header(samplerate: int, channels: int, frames: int) -> bytes:
    """The start of a float32 WAV file.

    It is made here because libsndfile states a file's length only on closing it, which a killed
    process never does, and because it does not tell a full disk from other errors.
    """
    width = 4 * channels
    size = frames * width
    return (
        struct.pack("<4sI4s", b"RIFF", 50 + size, b"WAVE")
        + struct.pack("<4sIHHI", b"fmt ", 18, 3, channels, samplerate)
        + struct.pack("<IHHH", samplerate * width, width, 32, 0)
        + struct.pack("<4sII4sI", b"fact", 4, frames, b"data", size)
    )


def ir_file(snapshot: Snapshot) -> bytes:
    """`ir.wav`: a channel for each path, microphone by microphone."""
    paths = snapshot.path.reshape(-1, snapshot.path.shape[-1])
    return wav_header(snapshot.samplerate, *paths.shape) + paths.T.astype("<f4").tobytes()


def snapshot_file(snapshot: Snapshot) -> bytes:
    """An NPZ file with the snapshot's arrays, and everything else as JSON text in `state`."""
    members: dict[str, Any] = {
        name: value for name, value in vars(snapshot).items() if isinstance(value, np.ndarray)
    }
    state = {name: value for name, value in vars(snapshot).items() if name not in members}
    del state["coefficients"]
    # Compressing pays only for the zeros between separate echoes.
    mostly_zeros = 2 * np.count_nonzero(snapshot.path) < snapshot.path.size
    save = np.savez_compressed if mostly_zeros else np.savez
    file = io.BytesIO()
    save(file, state=np.bytes_(json_line(state)), **members)
    return file.getvalue()


def read_snapshot(path: Path) -> Snapshot:
    with np.load(path) as archive:
        fields = dict(archive)
    fields |= json.loads(fields.pop("state").item())
    fields["settings"] = Settings(**fields["settings"])
    fields["mics"] = [_read_mic(mic) for mic in fields["mics"]]
    fields["findings"] = [Finding(**finding) for finding in fields["findings"]]
    return Snapshot(**_frozen(fields))


def _read_mic(fields: dict[str, Any]) -> MicState:
    fields.setdefault("recent_erle_db", fields["erle_db"])  # which is what version 1's ERLE was
    if fields.get("worst"):
        fields["worst"] = Stretch(**fields["worst"])
    if measured := fields.get("measured"):
        measured["distortion"] = [Distortion(**each) for each in measured["distortion"]]
        fields["measured"] = Measured(**_frozen(measured))
    if audit := fields.get("processed"):
        audit["leaks"] = [Leak(**_frozen(each)) for each in audit["leaks"]]
        audit["cuts"] = [Cut(**each) for each in audit["cuts"]]
        fields["processed"] = Processed(**_frozen(audit))
    return MicState(**_frozen(fields))


def _frozen(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(each) if isinstance(each, list) else each for name, each in fields.items()}
