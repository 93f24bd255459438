"""What the paths say, as plain data for `summary.json` and as lines for people."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from rtlms.analysis.figure import Figure
from rtlms.analysis.path import read_path
from rtlms.analysis.response import frequency_response
from rtlms.snapshot import Snapshot

#: Each figure's key, its name for people, and how its value is written.
FIGURES = {
    "polarity": ("polarity", "{:+d}"),
    "erl_db": ("echo return loss", "{:.1f} dB"),
    "edt_s": ("EDT", "{:.2f} s"),
    "t20_s": ("T20", "{:.2f} s"),
    "c50_db": ("C50", "{:.1f} dB"),
    "drr_db": ("direct to reverberant", "{:.1f} dB"),
}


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


def figure_text(description: Mapping[str, Any], key: str) -> str | None:
    """One of `FIGURES` with its unit, or None if it is withheld."""
    if (value := description[key]) is None:
        return None
    if key == "polarity":
        return "normal" if value > 0 else "inverted"
    return FIGURES[key][1].format(value)


def reflection_text(reflection: Mapping[str, float]) -> str:
    return "+{after_ms:.1f} ms ({extra_m:.2f} m, {level_db:.0f} dB)".format(**reflection)


def withheld_texts(description: Mapping[str, Any]) -> list[str]:
    """Each reason once, after the names of the figures that it concerns."""
    names: dict[str, list[str]] = {}
    for key, reason in description["withheld"].items():
        names.setdefault(reason, []).append(FIGURES[key][0])
    return [f"{', '.join(concerned)}. {reason}" for reason, concerned in names.items()]


def path_lines(description: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Labelled lines for the terminal. There are none if nothing is known of the path."""
    if description["band_hz"] is None:
        return []

    def given(*keys: str) -> list[str]:
        texts = {key: figure_text(description, key) for key in keys}
        return [f"{FIGURES[key][0]} {text}" for key, text in texts.items() if text]

    band = "measured from {} to {} Hz".format(*description["band_hz"])
    strongest = sorted(description["reflections"], key=lambda item: -item["level_db"])[:3]
    arrivals = [reflection_text(item) for item in description["reflections"] if item in strongest]
    lines = [
        ("Path", ", ".join([*given("polarity", "erl_db"), band])),
        ("Reflections", ", ".join(arrivals)),
        ("Room", ", ".join(given("t20_s", "edt_s", "c50_db", "drr_db"))),
        *(("Withheld", text) for text in withheld_texts(description)),
    ]
    return [line for line in lines if line[1]]
