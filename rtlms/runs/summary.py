"""The result of a run, as `summary.json` holds it."""

from typing import Any

from rtlms.analysis.describe import describe_paths
from rtlms.runs.encoding import plain
from rtlms.snapshot import Snapshot

#: The fields of a `MicState` that are its result, and not its levels of the moment.
_MIC_FIGURES = (
    *("delay_ms", "erle_db", "erle_withheld", "recent_erle_db", "worst", "converged_s", "echo_db"),
    *("delay_range_ms", "echoes_ms", "sounding_s", "shares", "measured"),
)


def summarize(snapshot: Snapshot, complete: bool = True) -> dict[str, Any]:
    """The figures of a snapshot. A run that goes on, or was cut short, is not `complete`.

    Only a complete run's paths are read for reflections and decay, which takes some time.
    """
    summary: dict[str, Any] = plain(
        {
            "complete": complete,
            "samplerate": snapshot.samplerate,
            "frames": snapshot.frames,
            "duration_s": snapshot.frames / snapshot.samplerate,
            "ir_offset_samples": snapshot.ir_offset_samples,
            "drift_ppm": snapshot.drift_ppm,
            "dropped_frames": snapshot.dropped_frames,
            "mics": [
                {"mic": number}
                | {name: getattr(mic, name) for name in _MIC_FIGURES}
                | ({"processed": mic.processed} if mic.processed else {})
                for number, mic in enumerate(snapshot.mics, 1)
            ],
            "findings": snapshot.findings,
        }
    )
    for mic in summary["mics"]:
        if mic["measured"]:
            del mic["measured"]["distortion"]  # each path has its own
    if complete:
        for mic, paths in zip(summary["mics"], describe_paths(snapshot), strict=True):
            mic["paths"] = plain(paths)
    return summary
