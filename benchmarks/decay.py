"""The room figures of `rtlms replay`, against those of the true impulse response.

    python -m benchmarks.decay [FOLDER] [--scenes room,noisy] [--samplerate 16000]

FOLDER, or its `rirs` folder, holds impulse responses, a channel for each microphone. Without it,
rooms are simulated. The true T20 is that of pyroomacoustics. The exit status is 1 if a T20 that was
given is more than 5% off.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr
from pyroomacoustics.experimental import measure_rt60

from rtlms.sources.device.probe import PINK_CORNER_HZ
from rtlms.sources.simulated import synthetic

LATENCY_S = 0.061
#: The seconds of pink noise, the room's noise below the echo in dB, and the options.
SCENES = {
    "room": (20, 45, ["--preset", "room"]),
    "hall": (120, 45, ["--preset", "room", "--tail-ms", "4000"]),
    # These two tempt it to say too much.
    "noisy": (20, 20, ["--preset", "room"]),
    "short": (20, 45, []),
}
#: The scene `hall` is for the rooms whose T20 is longer than this.
HALL_S = 1.5
FIGURES = ("t20_s", "edt_s", "c50_db", "drr_db")


def rooms(folder):
    """Each room's name, its (mics, taps) responses and their rate."""
    if folder:
        folder = folder / "rirs" if (folder / "rirs").is_dir() else folder
        for file in sorted(folder.glob("*.wav")):
            taps, rate = soundfile.read(file, always_2d=True)
            yield file.stem, taps.T, rate
        return
    made = [(0.2, 0.7, 48000), (0.45, 1.5, 44100), (0.8, 3.0, 16000), (1.4, 2.0, 16000)]
    for seed, (t60_s, metres, rate) in enumerate(made):
        options = {"t60_s": t60_s, "distance_m": metres, "mics": 2, "seed": seed}
        yield f"T60 {t60_s} s, {metres} m", synthetic.room_response(rate, t60_s, **options), rate


def truth(taps, rate):
    """The figures by their definitions, from the whole response."""
    energy = np.square(taps, dtype=float)
    onset = np.argmax(energy > 0.1 * energy.max())  # a reflection may be louder
    peak = onset + energy[onset : onset + rate // 1000].argmax()
    level = 10 * np.log10(np.cumsum(energy[::-1])[::-1] / energy.sum() + 1e-30)
    early = np.flatnonzero((level <= -0.1) & (level >= -10.1))

    def ratio_db(split_s):
        split = peak + round(split_s * rate)
        return 10 * np.log10(energy[:split].sum() / energy[split:].sum())

    edt_s = -60 / np.polyfit(early / rate, level[early], 1)[0]
    return measure_rt60(taps, rate, 20), edt_s, ratio_db(0.05), ratio_db(0.0025)


def measure(paths, rate, seconds, snr_db, options):
    """What `rtlms replay` says of each microphone, after pink noise was played."""
    rng, frames = np.random.default_rng(0), seconds * rate
    slope = np.maximum(np.fft.rfftfreq(frames, 1 / rate), PINK_CORNER_HZ) ** -0.5
    probe = np.fft.irfft(np.fft.rfft(rng.standard_normal(frames)) * slope)
    probe *= 0.05 / probe.std()
    echo = synthetic.convolve(probe, np.pad(paths, ((0, 0), (round(LATENCY_S * rate), 0))))
    mic = 0.05 * (echo / echo.std() + 10 ** (-snr_db / 20) * rng.standard_normal(echo.shape))
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(f"{folder}/capture.wav", np.c_[probe, mic], rate, "FLOAT")
        command = [sys.executable, "-m", "rtlms", "replay", "capture.wav", "-o", "run", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        summary = json.loads(Path(folder, "run/summary.json").read_text())
    return [mic["paths"][0] for mic in summary["mics"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--scenes", default=",".join(SCENES))
    parser.add_argument("--samplerate", type=int, help="resample the rooms to this rate")
    arguments = parser.parse_args()
    print("Each cell is the true figure, then the measured one.\n")
    print("| scene | room | mic | T20, s | EDT, s | C50, dB | DRR, dB |\n" + "|---" * 7 + "|")
    errors = []
    for scene in arguments.scenes.split(","):
        for name, paths, rate in rooms(arguments.folder):
            if arguments.samplerate:
                padded = np.pad(paths, ((0, 0), (rate // 100, 0)))  # for the resampler's ringing
                paths = soxr.resample(padded.T, rate, arguments.samplerate).T
                rate = arguments.samplerate
            if scene == "hall" and truth(paths[0], rate)[0] < HALL_S:
                continue
            measured = measure(paths, rate, *SCENES[scene])
            for mic, (taps, said) in enumerate(zip(paths, measured, strict=True), 1):
                true = truth(taps, rate)
                cells = [
                    f"{value:.3f} / " + ("withheld" if said[key] is None else f"{said[key]:.3f}")
                    for key, value in zip(FIGURES, true, strict=True)
                ]
                print(f"| {scene} | {name} | {mic} | {' | '.join(cells)} |", flush=True)
                errors.append(said["t20_s"] and abs(said["t20_s"] / true[0] - 1))
    given = [error for error in errors if error is not None]
    worst = max(given, default=0)
    print(f"\nT20 was given for {len(given)} of {len(errors)} paths, at worst {worst:.1%} off.")
    return int(worst > 0.05)


if __name__ == "__main__":
    sys.exit(main())
