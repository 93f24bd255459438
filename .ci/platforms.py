"""Check rtlms on another system: platforms.py arm|windows SCRATCH PYTHON_COMMAND...

`.ci/arm` and `.ci/wine` run this on the machine's own Python, which makes the figures to match.
"""

import json
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import soundfile

HERE = Path(__file__).resolve().parent
RECORDINGS = HERE.parent / "recordings"
#: Sums are rounded in another order there, so figures may differ by this much.
TOLERANCES = {"delay_ms": 0.01, "erle_db": 0.1, "drift_ppm": 0.5}
#: The most by which the paths and the residuals may differ, against the path and the microphone.
DIFFERENCE_DB = -50
#: Only against a hang: a busy machine takes a tenth of it.
TIMEOUT_S = 1800


def run(python, *arguments):
    """All three streams are pipes, without which Python does not start under Wine."""
    command = [*python, *map(str, arguments)]
    result = subprocess.run(command, input=b"", capture_output=True, timeout=TIMEOUT_S)
    output = (result.stdout + result.stderr).decode(errors="replace")
    assert result.returncode == 0, f"{command} exited with {result.returncode}:\n{output}"
    return output


def figures(folder):
    summary = json.loads((folder / "summary.json").read_bytes())
    return summary | summary["mics"][0]


def samples(file):
    with file.open("rb") as stream:
        return soundfile.read(stream)[0]


def check_replay(python, scratch, name, *options):
    files = [RECORDINGS / f"{name}_{side}.wav" for side in ("ref", "mic")]
    here, there = scratch / f"{name} here", scratch / f"{name} là 会議"
    for each, folder in ([sys.executable], here), (python, there):
        run(each, "-m", "rtlms", "replay", *files, *options, "-o", folder)
    ours, theirs = figures(here), figures(there)
    assert ours["delay_ms"] is not None, "No echo was found, so there is nothing to compare."
    for key in "complete", "frames", "ir_offset_samples":
        assert theirs[key] == ours[key], (key, theirs[key], ours[key])
    for key, tolerance in TOLERANCES.items():
        print(f"{name}: {key} {theirs[key]}, and here {ours[key]}")
        assert theirs[key] == ours[key] or abs(theirs[key] - ours[key]) <= tolerance
    for file, scale in ("ir.wav", here / "ir.wav"), ("residual.wav", files[1]):
        difference = np.sum((samples(there / file) - samples(here / file)) ** 2)
        difference_db = 10 * np.log10(difference / np.sum(samples(scale) ** 2) + 1e-30)
        print(f"{name}: {file} differs by {difference_db:.0f} dB")
        assert difference_db < DIFFERENCE_DB


def check_container(python, scratch):
    """FFmpeg's wheel decodes there what it encodes here."""
    sound = np.c_[tuple(samples(RECORDINGS / f"line_{side}.wav") for side in ("ref", "mic"))]
    file, folder = scratch / "line là.m4a", scratch / "container"
    with av.open(str(file), "w") as output:
        track = output.add_stream("alac", 8000, layout="stereo")
        frame = av.AudioFrame.from_ndarray(sound.astype(np.float32).reshape(1, -1), "flt", "stereo")
        frame.sample_rate, frame.pts = 8000, 0
        output.mux([*track.encode(frame), *track.encode(None)])
    run(python, "-m", "rtlms", "replay", file, "-o", folder)
    print(f"m4a: delay_ms {figures(folder)['delay_ms']}")
    assert figures(folder)["delay_ms"] == figures(scratch / "line here")["delay_ms"]


def main(system, scratch, *python):
    check_replay(python, Path(scratch), "call")
    check_replay(python, Path(scratch), "line", "--algorithm", "vp-grza")
    check_container(python, Path(scratch))
    if system == "windows":
        print(run(python, HERE / "windows.py", scratch), end="")
    print(f"rtlms works on {system}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
