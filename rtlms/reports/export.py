"""A learned path in the forms that other programs read. Microphones and references count from 1."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np

from rtlms.analysis.arrivals import direct_sound
from rtlms.analysis.response import frequency_response
from rtlms.arrays import Floats
from rtlms.errors import RtlmsError, UsageError
from rtlms.runs.encoding import ir_file
from rtlms.runs.parts import OWNER_ONLY
from rtlms.snapshot import Snapshot

#: Twice the spacing of an FRD file's points, so that no peak falls between two of them.
DEFAULT_FRACTION = 48
#: Trust is judged over this fraction of an octave, so that a narrow notch is not left out.
_TRUST_FRACTION = 3
_POINTS_PER_OCTAVE = 96


def impulse_response_file(
    snapshot: Snapshot, mic: int = 1, reference: int = 1, with_delay: bool = False
) -> bytes:
    """A mono float32 WAV file, not normalised, from lag `ir_offset_samples` or else from lag 0."""
    taps, offset = _taps(snapshot, mic, reference), snapshot.ir_offset_samples
    if with_delay:
        if offset + direct_sound(taps, snapshot.samplerate).tap < 0:
            raise UsageError(
                f"Microphone {mic} hears the sound before the reference has it, and a WAV file "
                "cannot hold a negative delay.\nExport it without its delay."
            )
        taps = np.pad(taps, (offset, 0)) if offset >= 0 else taps[-offset:]
    return ir_file(replace(snapshot, path=taps[None, None]))


def frd_file(
    snapshot: Snapshot, mic: int = 1, reference: int = 1, fraction: float | None = DEFAULT_FRACTION
) -> bytes:
    """Lines of Hz, dB and degrees, for the frequencies at which the response can be trusted."""
    _taps(snapshot, mic, reference)
    response, coarse = (
        frequency_response(snapshot, mic, reference, each, _POINTS_PER_OCTAVE)
        for each in (fraction, _TRUST_FRACTION)
    )
    if response is None or coarse is None or not coarse.trusted.any():
        raise RtlmsError(
            f"No part of microphone {mic}'s frequency response stands clear of the noise.\n"
            "Measure for longer or louder."
        )
    smoothing = f"smoothed over 1/{fraction:g} octave" if fraction else "not smoothed"
    if calibration := snapshot.settings.calibration:
        smoothing += f", calibrated by {calibration.name.encode('ascii', 'replace').decode()}"
    header = (
        f"rtlms: microphone {mic}, reference {reference}, {snapshot.samplerate} Hz, {smoothing}\n"
        f"The phase is without a delay of {response.delay_ms:.4f} ms\n"
        "Frequencies that were not measured 10 dB above their error are left out\n"
        "Freq(Hz) Gain(dB) Phase(degrees)"
    )
    rows = np.c_[response.hz, response.magnitude_db, response.phase_deg][coarse.trusted]
    file = io.BytesIO()
    np.savetxt(file, rows, "%.3f", header=header, comments="* ")
    return file.getvalue()


def coefficients_csv(snapshot: Snapshot) -> bytes:
    """A row for each tap and a column for each path, with digits enough to restore float32."""
    names = path_names(snapshot)
    taps = snapshot.path.reshape(len(names), -1)
    lags = snapshot.ir_offset_samples + np.arange(taps.shape[1])
    file = io.BytesIO()
    np.savetxt(
        file,
        np.c_[lags, 1000 * lags / snapshot.samplerate, taps.T],
        ["%d", "%.5f", *["%.9g"] * len(names)],
        ",",
        header=",".join(["lag_samples", "lag_ms", *names.values()]),
        comments="",
    )
    return file.getvalue()


def coefficients_npz(snapshot: Snapshot) -> bytes:
    file = io.BytesIO()
    np.savez(
        file,
        path=snapshot.path,
        samplerate=snapshot.samplerate,
        ir_offset_samples=snapshot.ir_offset_samples,
        response_error=snapshot.response_error,
    )
    return file.getvalue()


def path_names(snapshot: Snapshot) -> dict[tuple[int, int], str]:
    """`mic1`, or `mic1_ref2` if there are two references, by microphone and reference."""
    mics, references, _ = snapshot.path.shape
    return {
        (mic, reference): f"mic{mic}" + f"_ref{reference}" * (references > 1)
        for mic in range(1, mics + 1)
        for reference in range(1, references + 1)
    }


def export_files(
    snapshot: Snapshot, with_delay: bool = False, fraction: float | None = DEFAULT_FRACTION
) -> tuple[dict[str, bytes], list[str]]:
    """Every export by its file name, and a sentence on each one that had to be left out."""
    if not snapshot.path.any():
        raise RtlmsError(
            "No echo was found in this run, so it has no path to export.\n"
            "Its findings say why: see rtlms report."
        )
    files, left_out = {}, []
    ending = f"{'_with_delay' * with_delay}_{snapshot.samplerate}Hz.wav"
    for (mic, reference), name in path_names(snapshot).items():
        try:
            files[f"ir_{name}{ending}"] = impulse_response_file(
                snapshot, mic, reference, with_delay
            )
            files[f"response_{name}.frd"] = frd_file(snapshot, mic, reference, fraction)
        except UsageError:
            raise
        except RtlmsError as error:
            left_out.append(str(error).partition("\n")[0])
    files["coefficients.csv"] = coefficients_csv(snapshot)
    files["coefficients.npz"] = coefficients_npz(snapshot)
    return files, left_out


def write_new(files: dict[Path, bytes], overwrite: bool = False, private: bool = False) -> None:
    """Write all of the files, or none if one would replace something else.

    Only their owner may read `private` ones, as with a run's own audio.
    """
    for file, content in files.items():
        if not overwrite and file.is_file() and file.read_bytes() != content:
            raise UsageError(
                f"{file} exists, with other content.\nChoose another place with -o, or add --force."
            )
    for file, content in files.items():
        try:
            if not file.parent.exists():
                file.parent.mkdir(parents=True)
            if private and (file.is_file() or not file.exists()):
                file.touch(OWNER_ONLY)
                file.chmod(OWNER_ONLY)
            file.write_bytes(content)
        except OSError as error:
            raise RtlmsError(
                f"{file} cannot be written: {error.strerror}.\nChoose another place."
            ) from error


def _taps(snapshot: Snapshot, mic: int, reference: int) -> Floats:
    taps: Floats = snapshot.path[mic - 1, reference - 1]
    if not taps.any():
        origin = f" of reference {reference}" * (snapshot.path.shape[1] > 1)
        raise RtlmsError(
            f"No echo{origin} was found in microphone {mic}, so it has no path to export.\n"
            "The findings say why."
        )
    return taps
