"""What the paths say, as plain data for `summary.json`."""

from dataclasses import asdict
from typing import Any

from rtlms.analysis.figure import Figure
from rtlms.analysis.path import read_path
from rtlms.analysis.response import frequency_response
from rtlms.snapshot import Snapshot

#: The figures of a `PathReading`, by their keys in `summary.json`.
FIGURES = ("polarity", "erl_db", "edt_s", "t20_s", "c50_db", "drr_db")


def describe_paths(snapshot: Snapshot) -> list[list[dict[str, Any]]]:
    """For each microphone, a description of its path from each reference."""
    mics, references, _ = snapshot.path.shape
    return [
        [describe_path(snapshot, mic + 1, reference + 1) for reference in range(references)]
        for mic in range(mics)
    ]


def describe_path(snapshot: Snapshot, mic: int = 1, reference: int = 1) -> dict[str, Any]:
    """A figure that is withheld is None, and `withheld` has its reason under the same key."""
    reading = read_path(snapshot, mic, reference)
    figures: dict[str, Figure] = {key: getattr(reading, key) for key in FIGURES}
    octaves = []
    if response := frequency_response(snapshot, mic, reference, 1, points_per_octave=1):
        columns = response.hz, response.magnitude_db, response.trust, response.trusted
        octaves = [
            {"hz": round(hz), "gain_db": _rounded(db if ok else None), "trust": _rounded(trust)}
            for hz, db, trust, ok in zip(*(column.tolist() for column in columns), strict=True)
        ]
    return {
        "reference": reference,
        "band_hz": reading.band_hz and [round(edge) for edge in reading.band_hz],
        "direct_ms": _rounded(reading.direct_ms),
        **{key: _rounded(figure.value) for key, figure in figures.items()},
        "withheld": {key: figure.reason for key, figure in figures.items() if figure.reason},
        "reflections": [
            {key: _rounded(value) for key, value in asdict(reflection).items()}
            for reflection in reading.reflections
        ],
        "octaves": octaves,
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)
