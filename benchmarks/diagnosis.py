"""How often each finding is right, over seeded calls with none, one or two known faults.

    python -m benchmarks.diagnosis [DATA] [--first 30000] [--calls 1000] [--wrong]

DATA is the folder of `benchmarks.echo`. With it, every other call is made of recorded voices, music
and rooms. The constants were tuned on seeds below 30,000. The status is 1 if a target is missed.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from joblib import Parallel, delayed

from scenes import calls, faults

#: Of the findings raised, so many must be true; of the faults present, so many must be raised.
PRECISION, RECALL = 0.95, 0.9


def diagnose(seed, folder):
    call = faults.draw(seed, folder=folder if seed % 2 else None)
    return (
        call.faults,
        call.codes,
        calls.identify(call.reference, call.mic, rate=call.samplerate).codes,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--first", type=int, default=30_000, help="the first seed")
    parser.add_argument("--calls", type=int, default=1000)
    parser.add_argument("--wrong", action="store_true", help="list the calls that come out wrong")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.calls)
    present, raised, right, whole = Counter(), Counter(), Counter(), 0
    results = Parallel(-1)(delayed(diagnose)(seed, options.data) for seed in seeds)
    for seed, (names, truth, found) in zip(seeds, results, strict=True):
        present.update(truth)
        raised.update(found)
        right.update(truth & found)
        whole += truth == found
        if options.wrong and truth != found:
            print(seed, "+".join(names), "lacks", *truth - found, "| false", *found - truth)
    print("| finding | present | raised | true | found |\n|---|---:|---:|---:|---:|")
    met = []
    for code in sorted(present | raised):
        precision, recall = (
            right[code] / each[code] if each[code] else 1 for each in (raised, present)
        )
        print(f"| `{code}` | {present[code]} | {raised[code]} | {precision:.1%} | {recall:.1%} |")
        met.append(precision >= PRECISION and recall >= RECALL)
    print(f"\n{whole} of {len(seeds)} calls have exactly the right findings.")
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
