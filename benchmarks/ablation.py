"""What each heuristic of the default filter and of tracking buys, by switching it off.

    python -m benchmarks.ablation [DATA] [--only WORD...]

DATA is the folder of `benchmarks.echo`; without it the scenes are generated, and no recordings run.
Each row is a run over all scenes and pairs and some calls of `benchmarks.diagnosis`, in a process
of its own, since kernels compile their constants in.
"""

import argparse
import importlib
import multiprocessing
import os
import pickle
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.heuristics import HEURISTICS
from rtlms.identifier import warm_up
from scenes import calls, faults, standard

CALLS = 30


def cases(folder):
    """The scenes, and then the recorded pairs, each with the samples that are scored."""
    for number in range(standard.SETS):
        material = standard.recorded(number, folder) if folder else standard.generated(number)
        for name in standard.SCORED:
            scene = standard.make(name, material)
            yield f"{name} {number + 1}", scene, scene.scored
    for far in sorted(folder.glob("pairs/*_far.wav")) if folder else ():
        reference, rate = soundfile.read(far)
        mic = soundfile.read(str(far).replace("_far.", "_mic."), always_2d=True)[0][:, 0]
        name, frames = far.stem.removesuffix("_far"), min(len(mic), len(reference))
        scene = standard.Scene("pair", rate, 0, reference[:frames], mic[:frames], np.zeros(frames))
        yield name, scene, slice(None)


def run(stored, switches):
    """Each case's echo reduction in dB, the calls diagnosed right, and the processor's seconds."""
    for place, value in switches.items():
        module, _, name = place.rpartition(".")
        owner = importlib.import_module(f"rtlms.{module}")
        assert hasattr(owner, name), place
        setattr(owner, name, value)
    warm_up()
    (every, drawn), scores, started = pickle.loads(stored.read_bytes()), [], time.process_time()
    for _, scene, scored in every:
        result = calls.identify(scene.reference, scene.mic, rate=scene.samplerate)
        scores.append(calls.decibels(scene.echo[scored], (result.residual - scene.near)[scored]))
    seconds = time.process_time() - started
    found = (calls.identify(each.reference, each.mic, rate=each.samplerate).codes for each in drawn)
    return np.array(scores), sum(a == b.codes for a, b in zip(found, drawn, strict=True)), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="rows that have one of these words")
    options = parser.parse_args()
    chosen = [name for name in HEURISTICS if any(word in name for word in options.only)]
    every = list(cases(options.data))
    drawn = [faults.draw(seed) for seed in range(CALLS)]
    paired = np.array([scene.name == "pair" for _, scene, _ in every])
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NUMBA_CACHE_DIR"] = scratch
        (stored := Path(scratch, "cases")).write_bytes(pickle.dumps((every, drawn)))
        with multiprocessing.get_context("spawn").Pool(maxtasksperchild=1) as pool:
            runs = pool.imap(partial(run, stored), [{}, *(HEURISTICS[name] for name in chosen)])
            whole, all_right, usual_s = next(runs)
            print(f"With all: {whole[~paired].mean():.2f} dB in the scenes.\n")
            print("| heuristic | scenes, dB | pairs, dB | most, dB | calls | time |")
            print("|---|---:|---:|---|---:|---:|")
            for name, (scores, right, seconds) in zip(chosen, runs, strict=True):
                gain = whole - scores
                means = (f"{gain[k].mean():+.2f}" if k.any() else "" for k in (~paired, paired))
                most = f"{gain.max():+.1f} in {every[gain.argmax()][0]}"
                cells = (
                    name,
                    *means,
                    most,
                    f"{all_right - right:+d}",
                    f"{usual_s / seconds - 1:+.0%}",
                )
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
