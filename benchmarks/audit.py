"""The audit of another canceller, against what the known parts of each call show.

    python -m benchmarks.audit [DATA] [--first 2000] [--calls 40] [--only figures|leaks] [--wrong]

DATA is the folder of `benchmarks.echo`. With it, every other call is made of recorded voices and
rooms. The constants were tuned on seeds below 2,000. The status is 1 if a target is missed.
"""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy.signal import correlate

from benchmarks import aec3, speex
from scenes import calls
from scenes import conversations as scene

RATES = (8000, 16_000, 16_000, 16_000, 48_000)
ERLE_DB, LOSS_DB, FOUND, WITHIN_S, FALSE_IN_TEN_MINUTES = 1.5, 2.0, 0.95, 0.2, 1.0
#: A leak that was not planted is false if the known parts show this much of the echo removed in it.
NO_LEAK_DB = 24.0
STEADY = "a steady 30 to 50 dB"


def in_step(output, call):
    """A peer's output without its latency, which the talker and the noise show."""
    slopes = [np.diff(each) for each in (output, call.near)]
    lag = int(np.abs(correlate(*slopes, method="fft")).argmax()) - len(output) + 2
    return scene.delayed(output, -lag)


def cancellers(call, rng):
    rate, ahead = call.samplerate, round((call.delay_s - 0.01) * call.samplerate)
    aligned = speex.delayed(call.reference, ahead, len(call.mic))
    return {
        "SpeexDSP": speex.cancel(aligned, call.mic, rate)[0],
        "AEC3": in_step(aec3.process(call.reference, call.mic, rate), call),
        "half-duplex mute": scene.half_duplex(call, rng.uniform(20, 50)),
    }


def audit(call, output, rng):
    """Of the output at a latency and a gain that the audit is not told."""
    frames, gain_db = round(rng.uniform(-0.05, 0.3) * call.samplerate), rng.uniform(-12, 12)
    stored = scene.delayed(output, frames) * scene.level(gain_db)
    found = calls.identify(call.reference, call.mic, rate=call.samplerate, processed=stored).audit
    return found, frames * 1000 / call.samplerate, gain_db


def draw(seed, folder):
    call = scene.converse(seed, folder=folder if seed % 2 else None, rates=RATES)
    return call, np.random.default_rng([seed, 16])


def figures(seed, folder):
    """For each canceller: the true ERLE and loss, and the errors of those, latency and gain."""
    (call, rng), rows = draw(seed, folder), {}
    for name, output in cancellers(call, rng).items():
        found, latency_ms, gain_db = audit(call, output, rng)
        truths = call.erle_db(output), call.talker_loss_db(output), latency_ms, gain_db
        given = found.erle_db, found.talker_loss_db, found.latency_ms, found.gain_db
        rows[name] = *truths[:2], *(np.array(given, float) - truths)
    return rows


def behind(call):
    """What may follow a canceller."""
    rate, silence = call.samplerate, np.zeros(len(call.mic))

    def webrtc(**parts):
        return lambda x: in_step(
            aec3.process(silence, x, rate, echo_cancellation=False, **parts), call
        )

    return {
        "WebRTC's noise suppressor": webrtc(noise_suppression=True),
        "WebRTC's automatic gain": webrtc(auto_gain_control=True),
        "both of those": webrtc(noise_suppression=True, auto_gain_control=True),
        "a fast automatic gain of 20 dB": lambda x: scene.automatic_gain(x, rate),
    }


def leaks(seed, folder):
    """Counts by row of the table, and a line for each mistake."""
    (call, rng), counts, mistakes = draw(seed, folder), defaultdict(Counter), []
    planted, outputs = scene.plan_leaks(call, seed), cancellers(call, rng)
    outputs[STEADY] = scene.attenuated(call, rng.uniform(30, 50))

    def count_false(row, found, output, known):
        """Leaks within the `known` spans are not counted."""
        counts[row]["minutes"] += len(output) / call.samplerate / 60
        for leak in found.leaks:
            if not any(leak.start_s < end and start < leak.end_s for start, end in known):
                removed_db = call.parts_in(output, call.between(leak.start_s, leak.end_s))[1]
                counts[row]["false" if removed_db >= NO_LEAK_DB else "own"] += 1
                if removed_db >= NO_LEAK_DB:
                    mistakes.append(f"{row}: false, {removed_db:.0f} dB, {leak}")

    for name, output in outputs.items():
        found = audit(call, output + scene.leaked(call, planted), rng)[0]
        count_false(name, found, output, [each[1:3] for each in planted])
        for kind, start_s, end_s, erle_db in planted:
            around = call.between(start_s - 1, end_s + 1)
            if call.parts_in(output, around)[1] < NO_LEAK_DB:
                counts[name]["hidden"] += 1  # the canceller's own leak blurs its edges
                continue
            near = [each for each in found.leaks if each.start_s < end_s and start_s < each.end_s]
            errors = [max(abs(each.start_s - start_s), abs(each.end_s - end_s)) for each in near]
            hit = min(errors, default=np.inf) <= WITHIN_S
            counts[name].update({kind: 1, f"{kind} found": hit, f"{kind} touched": bool(near)})
            what = f"{name}: missed {kind} {start_s:.2f}-{end_s:.2f} {erle_db:.0f} dB, {near}"
            mistakes.extend([what] * (not hit))
    for name in "AEC3", STEADY:
        output = outputs[name]
        before = [(each.start_s, each.end_s) for each in audit(call, output, rng)[0].leaks]
        for after, process in behind(call).items():
            count_false(f"then {after}", audit(call, process(output), rng)[0], output, before)
    return counts, mistakes


def report_figures(results, seeds, wrong):
    print("| canceller | true ERLE | its error | true loss | its error | latency's, ms | gain's |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    met = True
    for name in results[0]:
        table = np.array([each[name] for each in results])
        errors = np.nan_to_num(np.abs(table[:, 2:]), nan=np.inf)
        within = errors[:, :2] <= (ERLE_DB, LOSS_DB)
        erle, loss = (f"{each.min():z.0f} to {each.max():z.0f}" for each in table.T[:2])
        sizes = [f"{np.median(each):.2f}, {each.max():.2f}" for each in errors.T]
        counts = [f"{sizes[n]} ({within[:, n].sum()} of {len(table)} within)" for n in (0, 1)]
        print("|", " | ".join([name, erle, counts[0], loss, counts[1], *sizes[2:]]), "|")
        met &= within.all()
        for at in np.flatnonzero(~within.all(axis=1)) if wrong else ():
            print(seeds[at], table[at].round(1))
    print("\nAll in dB but the latency. Errors are the median and the largest.\n")
    return met


def report_leaks(results, seeds, wrong):
    rows = defaultdict(Counter)
    for seed, (counts, mistakes) in zip(seeds, results, strict=True):
        for row, count in counts.items():
            rows[row].update(count)
        for mistake in mistakes if wrong else ():
            print(seed, mistake)
    total = rows["all"] = sum(rows.values(), Counter())
    print("| output | found, echo alone | found, double talk | its own leaks | false | minutes |")
    print("|---|---:|---:|---:|---:|---:|")
    for name, row in rows.items():
        found = [f"{row[f'{k} found']} of {row[k]}" if row[k] else "" for k in ("far", "both")]
        cells = [name, *found, str(row["own"]), str(row["false"]), f"{row['minutes']:.0f}"]
        print("|", " | ".join(cells), "|")
    share = (total["far found"] + total["both found"]) / (total["far"] + total["both"])
    touched = (total["far touched"] + total["both touched"]) / (total["far"] + total["both"])
    false = 10 * total["false"] / total["minutes"]
    print(
        f"\n{share:.1%} found to {WITHIN_S} s, {touched:.1%} at all; {false:.2f} false in 10 min."
    )
    print(
        f"{total['hidden']} more were planted beside a canceller's own leak, and are not counted."
    )
    raised = sum(row["false"] for name, row in rows.items() if name.startswith("then"))
    return share >= FOUND and false < FALSE_IN_TEN_MINUTES and not raised


def main():
    parts = {"figures": (figures, report_figures), "leaks": (leaks, report_leaks)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--first", type=int, default=2000, help="the first seed")
    parser.add_argument("--calls", type=int, default=40)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--wrong", action="store_true", help="list what comes out wrong")
    options = parser.parse_args()
    seeds, met = range(options.first, options.first + options.calls), True
    for measure, report in [parts[options.only]] if options.only else parts.values():
        results = Parallel(options.jobs)(delayed(measure)(seed, options.data) for seed in seeds)
        met &= report(results, seeds, options.wrong)
    return not met


if __name__ == "__main__":
    sys.exit(main())
