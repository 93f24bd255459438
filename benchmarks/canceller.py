"""`EchoCanceller` beside WebRTC's AEC3, both fed frames of 10 ms and told nothing.

    python -m benchmarks.canceller [DATA] [--only mos talker voice interruptions time]

DATA is the folder of `benchmarks.echo`. Without it the scenes are generated, and there are no
recorded pairs. The status is 1 if a target is missed.
"""

import argparse
import itertools
import sys
import time
from pathlib import Path

import numpy as np
import soundfile
import soxr

from benchmarks import aec3, judges
from benchmarks.replay import signals, timed
from rtlms.canceller import EchoCanceller
from rtlms.sources.simulated import synthetic
from scenes import agent, standard

RATE = judges.RATE
#: The pairs that the suppressor's constants were tuned on, beside the first set of scenes.
TUNED = {
    *("ms_fst_a", "ms_fst_b", "ms_fst_gated", "ms_fst_move", "speaker_fst"),
    *("ms_dt_a", "ms_dt_c", "ms_dt_move_a", "ms_dt_move_b"),
}
ECHO_LEAD, DEGRADATION, CLEAN_DB = 0.1, 3.7, 20
CAUGHT, BELOW_DB, WITHIN_HOPS, ALARMS_IN_5_MINUTES = 0.95, (0, 10), 15, 1
SLOWEST_MS = {16_000: 2, 48_000: 5}
#: Each call lasts so long, in the first second of a room. It is interrupted so often, from then on.
CALLS, CALL_S, ROOM_S, EVERY_S, FIRST_S = 15, 60, 1.0, 2.6, 3.0
CALL_ROOMS = "booth_0.5m", "office_1m", "office_2m", "phone_handsfree_kitchen", "stairway_2m"


def outputs(reference, mic, rate=RATE):
    return {
        "rtlms": agent.cancel(reference, mic, rate).clean,
        "AEC3": aec3.process(reference, mic, rate),
    }


def read(file, channel=0):
    samples, rate = soundfile.read(file, always_2d=True)
    return soxr.resample(samples[:, channel], rate, RATE) if rate != RATE else samples[:, channel]


def pairs(folder, pattern):
    for far in sorted(folder.glob(f"pairs/{pattern}_far.wav")) if folder else ():
        reference, mic = read(far), read(str(far).replace("_far.", "_mic."))
        frames = min(len(reference), len(mic))
        yield far.stem.removesuffix("_far"), reference[:frames], mic[:frames]


def material(folder, number):
    return standard.recorded(number, folder) if folder else standard.generated(number)


def show(title, columns, rows):
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{each:.4g}' for each in row)} |", flush=True)


def mos(folder):
    met = []
    for title, pattern in ("far end alone", "*fst*"), ("double talk", "*_dt*"):
        rows, both = {}, title == "double talk"
        for name, reference, mic in pairs(folder, pattern):
            scores = [
                judges.mos(reference, mic, each, both) for each in outputs(reference, mic).values()
            ]
            rows[name] = np.ravel(scores, "F")[: 2 + 2 * both]
        if rows:
            parts = {"tuned on": {*rows} & TUNED, "others": {*rows} - TUNED, "all": {*rows}}
            for part, names in parts.items():
                if names:
                    rows[f"mean, {part}"] = mean = np.mean([rows[name] for name in names], axis=0)
            columns = ["echo", "AEC3's", "degradation", "AEC3's"][: len(mean)]
            show(f"AECMOS, {title}", columns, {name: row.round(2) for name, row in rows.items()})
            met += [mean[0] >= mean[1] + ECHO_LEAD, not both or mean[2] >= DEGRADATION]
    return met


def talker(folder):
    """Each output is compared with what the same canceller makes of the near end alone."""
    rows = {}
    for number in range(standard.SETS):
        scene = standard.make("double talk", material(folder, number))
        rate, part = scene.samplerate, scene.scored
        both = outputs(scene.reference, scene.mic, rate)
        alone = outputs(0 * scene.reference, scene.near, rate)
        errors = (standard.rms((both[each] - alone[each])[part]) for each in both)
        clean = [20 * np.log10(standard.rms(scene.near[part]) / each) for each in errors]
        changed = np.abs(alone["rtlms"] - scene.near.astype(np.float32)).max()
        rows[f"set {number + 1}"] = [*np.round(clean, 1), changed]
    show("the talker's cleanness, dB", ["rtlms", "AEC3", "change of the near end alone"], rows)
    return [row[0] >= CLEAN_DB and not row[2] for row in rows.values()]


def calls(folder):
    """Each has its own far voices, room, delay, level and noise, and words for the near end."""
    files = sorted(folder.glob("speech/*.wav")) if folder else []
    voices = [read(file) for file in files] or [
        synthetic.speech(RATE, 8, seed=n) for n in range(12)
    ]
    for number in range(CALLS):
        rng = np.random.default_rng([number, 15])
        order = [voices[n] / standard.rms(voices[n]) for n in rng.permutation(len(voices))]
        far = np.concatenate([np.pad(each, (0, rng.integers(RATE))) for each in order[::2]])
        reference = 0.05 * np.resize(far, CALL_S * RATE)
        if folder:
            name = CALL_ROOMS[number % len(CALL_ROOMS)]
            path = read(folder / "rirs" / f"air_{name}.wav", number % 2)[: round(ROOM_S * RATE)]
        else:
            t60_s = rng.uniform(0.2, 0.8)
            path = synthetic.room_response(RATE, ROOM_S, t60_s=t60_s, seed=number)[0]
        echo = synthetic.convolve(reference, np.pad(path, (rng.integers(RATE // 3), 0)))
        echo = echo * (rng.uniform(0.01, 0.08) / standard.rms(echo))
        noise = rng.normal(0, standard.rms(echo) * 10 ** (-rng.uniform(30, 50) / 20), len(echo))
        words = [word for each in order[1::2] for word in agent.utterances(each, RATE)]
        yield reference, echo + noise, words


def voice(folder):
    scenes = (
        standard.make(name, material(folder, number))
        for number in range(standard.SETS)
        for name in ("speech", "move", "drift", "dropout")
    )
    groups = {
        "recorded pairs": ((*each[1:], RATE) for each in pairs(folder, "*fst*")),
        "scenes": ((each.reference, each.mic, each.samplerate) for each in scenes),
        "calls": ((*each[:2], RATE) for each in calls(folder)),
    }
    rows = {}
    for name, group in groups.items():
        counts = [
            [
                judges.voice(soxr.resample(each, rate, RATE))
                for each in outputs(*signals, rate).values()
            ]
            for *signals, rate in group
        ]
        if counts:
            rows[name] = np.sum(counts, axis=0).ravel("F")
    rows["all"] = total = np.sum([*rows.values()], axis=0)
    columns = ["frames", "AEC3's", "onsets", "AEC3's", "turns", "AEC3's"]
    show("Silero hears a voice, far end alone", columns, rows)
    return list(total[::2] <= total[1::2])


def interrupt(reference, mic, words, seed):
    """The false alarms without a talker, and for each level which interruptions were caught."""
    rng, seconds = np.random.default_rng(seed), len(mic) / RATE
    starts = np.arange(FIRST_S, seconds - 1, EVERY_S).round(2)
    near = agent.placed({at: words[rng.integers(len(words))] for at in starts}, seconds, RATE)
    alone, caught = agent.cancel(reference, mic, RATE), []
    near *= agent.active_rms(mic - alone.clean, RATE)  # the echo's level, without the noise
    for below_db in BELOW_DB:
        alarms = agent.cancel(reference, mic + near * 10 ** (-below_db / 20), RATE).alarms
        waits = alarms - np.round(100 * starts)[:, None]
        caught.append(((waits >= 0) & (waits < WITHIN_HOPS)).any(axis=1))
    return len(alone.alarms), np.array(caught)


def interruptions(folder):
    simulated = list(calls(folder))
    groups = {
        "calls": simulated,
        "recorded pairs": [(*each[1:], simulated[0][2]) for each in pairs(folder, "*fst*")],
    }
    rows = {}
    for name, group in groups.items():
        if group:
            results = (interrupt(*each, seed) for seed, each in enumerate(group))
            alarms, caught = zip(*results, strict=True)
            caught, minutes = np.hstack(caught), sum(len(each[1]) for each in group) / RATE / 60
            shares = (100 * caught.mean(axis=1)).round(1)
            rows[name] = [caught.shape[1], *shares, sum(alarms), round(minutes, 1)]
    levels = [f"caught {each} dB below, %" for each in BELOW_DB]
    show("near_end_active", ["interruptions", *levels, "false alarms", "in minutes"], rows)
    return [
        min(row[1:3]) >= 100 * CAUGHT and 5 * row[3] < ALARMS_IN_5_MINUTES * row[4]
        for row in rows.values()
    ]


def frame_times(played, heard, rate):
    canceller, times = EchoCanceller(rate), []
    for far, near in zip(played, heard, strict=True):
        started = time.perf_counter()
        canceller.play(far)
        canceller.process(near)
        times.append(time.perf_counter() - started)
    return 1000 * np.array(times)


def eventful(folder, rate):
    """A lock, a jump at 5 s, a move at 10 s, and from 20 s no echo, so that the search goes on."""
    scene = standard.make("move", material(folder, 3 if rate == 48_000 else 0))
    reference, echo = np.tile(scene.reference, 2), np.pad(scene.echo, (0, 20 * rate))
    echo[: 5 * rate] = np.roll(echo, rate // 40)[: 5 * rate]
    return reference, echo + np.tile(scene.near, 2)


def timing(folder):
    """The work repeats exactly, so a frame's least time over the runs leaves out other programs."""
    rows, met = {}, []
    for rate, call in itertools.product(SLOWEST_MS, ("speech", "double talk", "eventful")):
        reference, mic = (
            eventful(folder, rate) if call == "eventful" else signals(rate, 1, call, 60)
        )
        played, heard = (
            np.round(each * 32767).astype(np.int16).reshape(-1, rate // 100)
            for each in (reference, mic)
        )
        runs = np.array([frame_times(played, heard, rate) for _ in range(3)])
        peer_s = min(timed(aec3.process, reference, mic.ravel(), rate)[0] for _ in range(3))
        slowest, mean, peer = (
            runs.min(axis=0).max(),
            runs.mean(axis=1).min(),
            1000 * peer_s / len(heard),
        )
        times = np.round([slowest, runs.max(), mean, peer], 3)
        rows[f"{rate // 1000} kHz, {call}"] = [*times, round(mean / peer, 1), int(10 / mean)]
        met += [slowest < SLOWEST_MS[rate], mean < peer or rate > 16_000]
    columns = ["slowest", "in any run", "mean", "AEC3's mean", "ratio", "calls a core"]
    show("ms for a frame of 10 ms", columns, rows)
    return met


PARTS = {
    "mos": mos,
    "talker": talker,
    "voice": voice,
    "interruptions": interruptions,
    "time": timing,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    missed = [name for name in options.only if not all(PARTS[name](options.data))]
    print(f"\nMissed: {', '.join(missed) or 'nothing'}.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
