"""The whole of a replay, from files to the run folder, beside SpeexDSP's canceller alone.

    python -m benchmarks.replay [--only RATE]

Start-up is left out. Each time is the best of three, on the clock. Run it on an idle machine.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from benchmarks import speex
from rtlms.identifier import warm_up
from rtlms.settings import Settings
from rtlms.sources.simulated import synthetic
from rtlms.worker.replay import open_recording, replay

#: The sample rate, the tail in ms, microphones, the reference and its seconds.
CASES = [
    *(
        (16_000, 256, 1, sound, seconds)
        for sound in ("speech", "noise")
        for seconds in (20, 60, 600)
    ),
    (16_000, 256, 1, "music", 60),
    (16_000, 256, 1, "double talk", 60),
    (16_000, 256, 16, "speech", 20),
    (8_000, 256, 1, "speech", 60),
    (48_000, 256, 1, "speech", 60),
    (48_000, 256, 1, "noise", 60),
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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", type=int, metavar="RATE")
    only = parser.parse_args().only
    warm_up()
    print(
        "| rate | tail, ms | mics | reference | s | rtlms, µs | SpeexDSP, µs | ratio | of a core |"
    )
    print("|---:|---:|---:|---|---:|---:|---:|---:|---:|")
    for rate, tail_ms, mics, sound, seconds in (each for each in CASES if only in (None, each[0])):
        reference, mic = signals(rate, mics, sound, seconds)
        aligned, ours, theirs = speex.delayed(reference, round(0.08 * rate), len(mic)), [], []
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, name) for name in ("reference.wav", "mic.wav")]
            for file, signal in zip(files, (reference, mic), strict=True):
                soundfile.write(file, signal, rate, "FLOAT")
            for run in range(3):
                start = time.perf_counter()
                replay(open_recording(files)[0], Path(folder, str(run)), Settings(tail_ms=tail_ms))
                ours.append(time.perf_counter() - start)
                theirs.append(
                    sum(speex.cancel(aligned, each, rate, tail_ms=tail_ms)[1] for each in mic.T)
                )
        each = 1e6 / mic.size
        print(
            f"| {rate} | {tail_ms} | {mics} | {sound} | {seconds} | {min(ours) * each:.2f} | "
            f"{min(theirs) * each:.2f} | {min(ours) / min(theirs):.1f} | "
            f"{min(ours) / seconds:.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
