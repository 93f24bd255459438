"""The whole of a replay, from files to the run folder, beside SpeexDSP's canceller alone.

    python -m benchmarks.replay [--only RATE]

Start-up is left out. Each time is the best of three. Run it on an idle machine.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from benchmarks import speex
from rtlms.filters.registry import create_filter
from rtlms.identifier import warm_up
from rtlms.settings import Settings
from rtlms.sources.simulated import synthetic
from rtlms.worker.replay import open_recording, replay

#: The sample rate, the tail in ms, microphones, the reference and its seconds.
CASES = [
    *(
        (rate, 256, 1, sound, 60)
        for rate in (8_000, 16_000, 48_000)
        for sound in ("speech", "music", "noise", "double talk")
    ),
    (16_000, 256, 1, "speech", 10),
    (16_000, 256, 1, "speech", 600),
    (16_000, 256, 16, "speech", 20),
    (48_000, 1000, 1, "speech", 60),
    (96_000, 1000, 1, "noise", 10),
]
DELAY_S = 0.09


def signals(rate, mics, sound, seconds):
    rng = np.random.default_rng(rate + seconds)
    if sound == "noise":
        reference = rng.normal(0, 0.05, rate * seconds).astype(np.float32)
    else:
        reference = (synthetic.music if sound == "music" else synthetic.speech)(
            rate, seconds, seed=7
        )
    path = synthetic.room_response(rate, t60_s=0.5, mics=mics, seed=7)
    mic = synthetic.convolve(reference, np.pad(path, ((0, 0), (round(DELAY_S * rate), 0))))
    level = mic.std()
    mic += rng.normal(0, level * 10 ** (-35 / 20), mic.shape)
    if sound == "double talk":  # half of the time
        talking = np.arange(len(mic)) // (5 * rate) % 2
        mic += (talking * synthetic.speech(rate, seconds, seed=8) * level / synthetic.LEVEL)[
            :, None
        ]
    return reference, mic


def timed(work, *arguments):
    """The seconds on the clock, and those of all threads' work."""
    clock, processor = time.perf_counter(), time.process_time()
    work(*arguments)
    return time.perf_counter() - clock, time.process_time() - processor


def measure(rate, tail_ms, mics, sound, seconds):
    """Seconds: of a replay on the clock and in all threads, of the filter alone, and of Speex."""
    reference, mic = signals(rate, mics, sound, seconds)
    aligned, settings = (
        speex.delayed(reference, round(0.08 * rate), len(mic)),
        Settings(tail_ms=tail_ms),
    )
    with tempfile.TemporaryDirectory() as folder:
        files, runs = [Path(folder, name) for name in ("reference.wav", "mic.wav")], []
        for file, signal in zip(files, (reference, mic), strict=True):
            soundfile.write(file, signal, rate, "FLOAT")
        for run in range(3):
            whole = timed(
                lambda out: replay(open_recording(files)[0], out, settings), Path(folder, str(run))
            )
            _, alone = timed(create_filter(settings, rate).process, aligned, mic)
            peer = sum(speex.cancel(aligned, each, rate, tail_ms=tail_ms)[1] for each in mic.T)
            runs.append((*whole, alone, peer))
    return np.min(runs, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", type=int, metavar="RATE")
    only = parser.parse_args().only
    warm_up()
    print(
        "| kHz | tail, ms | mics | reference | s | rtlms, µs | SpeexDSP, µs "
        "| ratio | in all threads | the filter alone | of a core |"
    )
    print("|---:|---:|---:|---|" + "---:|" * 7)
    for case in (each for each in CASES if only in (None, each[0])):
        (rate, tail_ms, mics, sound, seconds), (clock, work, alone, peer) = case, measure(*case)
        each = 1e6 / (rate * seconds * mics)
        print(
            f"| {rate // 1000} | {tail_ms} | {mics} | {sound} | {seconds} | {clock * each:.2f} | "
            f"{peer * each:.2f} | {clock / peer:.1f} | {work / peer:.1f} | {alone / peer:.2f} | "
            f"{work / seconds:.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
