"""`rtlms batch` on one core and on two, and `rtlms export` and `rtlms report` on runs of all sizes.

    python -m benchmarks.batch [--pairs 30] [--only batch|audits|outputs]

Run it on an idle Linux machine. Each time is the best of three whole commands, start-up included.
Those of `audits`, a replay with and without a processed signal, are of one.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from rtlms.runs import encoding, load_run, storage
from rtlms.sources.simulated import synthetic
from scenes import conversations

RATE, TURNS = 16000, 3
#: The sample rate, microphones, tail in ms and length in seconds.
RUNS = [
    (8000, 1, 32, 2),
    (48000, 2, 256, 60),
    (48000, 2, 1000, 3600),
    (16000, 1, 256, 86400),
    (96000, 16, 1000, 3600),
]


def rtlms(*arguments, cores=None):
    """The seconds that the command takes, confined to so many cores."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "rtlms", *map(str, arguments)],
        check=True,
        capture_output=True,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    )
    return time.perf_counter() - started


def write_pair(stem, reference, paths, rate):
    echo = synthetic.convolve(reference, np.pad(paths, ((0, 0), (rate // 20, 0))))
    noise = np.random.default_rng(0).normal(0, 0.02 * echo.std(), echo.shape)
    soundfile.write(f"{stem}_ref.wav", reference, rate)
    soundfile.write(f"{stem}_mic.wav", echo + noise, rate)


def batch(folder, pairs):
    (corpus := folder / "corpus").mkdir()
    lengths_s = np.random.default_rng(0).uniform(8, 24, pairs)
    for seed, seconds in enumerate(lengths_s):
        speech = synthetic.speech(RATE, seconds, seed=seed)
        write_pair(corpus / str(seed), speech, synthetic.room_response(RATE, seed=seed), RATE)
    rtlms("replay", corpus / "0_ref.wav", corpus / "0_mic.wav", "-o", folder / "compiled")
    times = [
        [rtlms("batch", corpus, "-o", folder / f"{turn}-{n}", cores=n) for n in (1, 2)]
        for turn in range(TURNS)
    ]
    one, two = np.min(times, axis=0)
    again = rtlms("batch", corpus, "-o", folder / "0-2")
    print(f"{pairs} pairs, {lengths_s.sum():.0f} s of speech at {RATE} Hz\n")
    print("| one core, s | two cores, s | speed-up | again, all done, s |\n|---|---|---|---|")
    print(f"| {one:.1f} | {two:.1f} | {one / two:.2f} | {again:.2f} |\n", flush=True)


def audits(folder):
    print(
        "| Hz | length, s | replay, s | with --processed, s | report --with-audio, s | page, kB |"
    )
    print("|---" * 6 + "|")
    for rate, repeats in (16000, 1), (16000, 20), (48000, 4):
        call = conversations.converse(0, rates=(rate,))
        leaks = conversations.leaked(call, conversations.plan_leaks(call, 0))
        signals = call.reference, call.mic, conversations.attenuated(call, 35) + leaks
        files = [folder / f"{name}.wav" for name in ("ref", "mic", "processed")]
        for file, signal in zip(files, signals, strict=True):
            soundfile.write(file, np.tile(signal, repeats), rate)
        run = folder / f"audit{rate}-{repeats}"
        times = (
            rtlms("replay", *files[:2], "-o", f"{run}-plain"),
            rtlms("replay", *files[:2], "--processed", files[2], "-o", run),
            rtlms("report", run, "--with-audio"),
        )
        seconds, page_kb = (
            repeats * len(call.mic) // rate,
            (run / "report.html").stat().st_size // 1000,
        )
        cells = rate, seconds, *(f"{each:.1f}" for each in times), page_kb
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print()


def stand_in_run(folder, rate, mics, tail_ms, seconds):
    """Two seconds are replayed. The path and the metrics are then stretched to the size asked."""
    noise = np.random.default_rng(1).normal(0, 0.1, 2 * rate)
    write_pair(folder, noise, synthetic.room_response(rate, 0.02, mics=mics), rate)
    rtlms("replay", f"{folder}_ref.wav", f"{folder}_mic.wav", "--tail-ms", 32, "-o", folder)
    path = synthetic.room_response(rate, tail_ms / 1000, mics=mics)[:, None]
    snapshot = replace(load_run(folder).snapshot, path=path, frames=seconds * rate)
    (folder / storage.SNAPSHOT).write_bytes(encoding.snapshot_file(snapshot))
    header, *lines = (folder / storage.METRICS).read_text().splitlines(keepends=True)
    rows = [line.partition(",")[2] for line in lines]
    with (folder / storage.METRICS).open("w") as file:
        file.write(header)
        for n in range(10 * seconds * mics):
            file.write(f"{(n // mics + 1) / 10:.3f},{rows[n % len(rows)]}")


def outputs(folder):
    print("| Hz | microphones | tail, ms | length, s | export, s | report, s | page, kB |")
    print("|---" * 7 + "|")
    for number, size in enumerate(RUNS):
        stand_in_run(run := folder / f"run{number}", *size)
        turns = [[rtlms(name, run) for name in ("export", "report")] for _ in range(TURNS)]
        times = [f"{seconds:.2f}" for seconds in np.min(turns, axis=0)]
        page_kb = (run / "report.html").stat().st_size // 1000
        print(f"| {' | '.join(map(str, [*size, *times, page_kb]))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--pairs", type=int, default=30)
    parser.add_argument("--only", choices=["batch", "audits", "outputs"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only in (None, "batch"):
            batch(Path(folder), arguments.pairs)
        if arguments.only in (None, "audits"):
            audits(Path(folder))
        if arguments.only in (None, "outputs"):
            outputs(Path(folder))


if __name__ == "__main__":
    main()
