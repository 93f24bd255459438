"""What the paths say, as plain data for `summary.json`."""

from dataclasses import asdict
from typing import Any

from rtlms.analysis.figure import NO_OCTAVE, Figure
from rtlms.analysis.octaves import ROOM_FIGURES, all_withheld
from rtlms.analysis.path import PathReader, path_readers
from rtlms.analysis.response import frequency_response
from rtlms.snapshot import Snapshot

#: The figures of a `PathReading`, by their keys in `summary.json`.
FIGURES = ("polarity", "erl_db", *ROOM_FIGURES, "drr_db")


def describe_paths(snapshot: Snapshot) -> list[list[dict[str, Any]]]:
    """For each microphone, a description of its path from each reference."""
    return [list(map(describe_path, readers)) for readers in path_readers(snapshot)]


def describe_path(path: PathReader) -> dict[str, Any]:
    """A figure that is withheld is None, and `withheld` has its reason under the same key."""
    reading, reference = path.reading, path.reference
    measured = path.snapshot.mics[path.mic - 1].measured
    return {
        "reference": reference,
        "band_hz": reading.band_hz and [round(edge) for edge in reading.band_hz],
        "direct_ms": _rounded(reading.direct_ms),
        **_figures(reading, FIGURES),
        "reflections": [
            {key: _rounded(value) for key, value in asdict(reflection).items()}
            for reflection in reading.reflections
        ],
        "octaves": _octaves(path),
        "distortion": [
            {key: value for key, value in asdict(row).items() if key != "reference"}
            for row in (measured.distortion if measured else ())
            if row.reference == reference
        ],
    }


def _octaves(path: PathReader) -> list[dict[str, Any]]:
    """Each has its gain. Those of room acoustics have its figures too."""
    response = frequency_response(path.snapshot, path.mic, path.reference, 1, points_per_octave=1)
    if response is None:
        return []
    rooms, rows = path.octaves, []
    columns = response.hz, response.magnitude_db, response.trust, response.trusted
    for hz, db, trust, ok in zip(*(column.tolist() for column in columns), strict=True):
        row = {"hz": round(hz), "gain_db": _rounded(db if ok else None), "trust": _rounded(trust)}
        room = next((each for centre, each in rooms.items() if abs(centre - hz) < 1), None)
        rows.append(row | _figures(room or all_withheld(NO_OCTAVE), ROOM_FIGURES))
    return rows


def _figures(reading: object, keys: tuple[str, ...]) -> dict[str, Any]:
    figures: dict[str, Figure] = {key: getattr(reading, key) for key in keys}
    return {
        **{key: _rounded(figure.value) for key, figure in figures.items()},
        "withheld": {key: figure.reason for key, figure in figures.items() if figure.reason},
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)
