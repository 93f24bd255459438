"""The measured path against FFT deconvolution and Welch's H1, and its figures against pyrato's.

    python -m benchmarks.room [FOLDER] [--only signals,talker,...] [--samplerate HZ]

FOLDER holds `rirs`, `speech`, `music` and perhaps `sweep`. Without it, all is generated. The
constants were tuned on the first channel of each response, and the last is used here.
"""

import argparse
import itertools
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
import soxr

from rtlms.analysis.path import read_octaves, read_path
from rtlms.analysis.response import frequency_response
from rtlms.identifier import Identifier, warm_up
from rtlms.settings import Settings
from rtlms.sources.device.probe import SWEEP_PAUSE_S, sweep
from rtlms.sources.simulated import synthetic
from scenes import rooms
from scenes.calls import identify

SNRS_DB = (5, 15, 25, 35, 45)
#: A room gets the preset's tail, or the second if it rings for longer than that.
TAILS_S, HALL_S = (1.0, 4.0), 1.5
FIGURES = ("t20_s", "t30_s", "edt_s", "c50_db", "c80_db")


class Material:
    def __init__(self, folder, samplerate):
        self.folder, self.rate = folder, samplerate
        if folder:
            self.rooms = {file.stem: self.read(file)[:, -1] for file in self.files("rirs")}
            # Speech that was recorded at a lower rate would leave the treble unplayed.
            voices = [
                each
                for each in self.files("speech")
                if soundfile.info(each).samplerate >= samplerate
            ]
            far, near = (
                np.concatenate([self.read(each)[:, 0] for each in voices[i::2]]) for i in (0, 1)
            )
            music = self.read(self.files("music")[0])[:, 0][-25 * samplerate :]
        else:
            self.rooms = {
                f"T60 {t60_s} s": synthetic.room_response(samplerate, t60_s, t60_s=t60_s)[0]
                for t60_s in (0.3, 0.6, 0.9)
            }
            far, near = (synthetic.speech(samplerate, 25, seed=seed) for seed in (11, 12))
            music = synthetic.music(samplerate, 25, seed=11)
        self.near, self.truths = near, {}
        self.signals = {f"sweep of {s} s": sweep(samplerate, s) for s in (1, 5, 20)} | {
            "pink noise, 20 s": rooms.pink(samplerate, 20, seed=6),
            "speech, up to 25 s": far[: 25 * samplerate],
            "music, 25 s": music,
        }

    def files(self, name):
        return sorted((self.folder / name).glob("*.wav"))

    def read(self, file):
        samples, rate = soundfile.read(file, always_2d=True)
        padded = np.pad(samples, ((rate // 200, 0), (0, 0)))  # for the resampler's ringing
        return soxr.resample(padded, rate, self.rate) if rate != self.rate else padded

    def truth(self, room):
        if room not in self.truths:
            self.truths[room] = rooms.true_figures(self.rooms[room], self.rate)
        return self.truths[room]

    def measure(self, room, signal, snr_db, talk=None):
        tail_s = TAILS_S[self.truth(room)[500]["t20_s"] > HALL_S]
        recording = rooms.record(signal, self.rooms[room], self.rate, snr_db, tail_s, talk, seed=8)
        settings = Settings(tail_ms=1000 * tail_s)
        return recording, identify(recording.reference, recording.mic, settings, self.rate).snapshot


def compare(material, signals, snrs_db, talk, verbose):
    print(
        "| signal | cases | less error, mean | least | stated error, lowest | highest |\n"
        + "|---" * 6
        + "|"
    )
    everything, errors, possible = [], defaultdict(list), 0
    for name, signal in signals.items():
        rows = []
        for room, snr_db in itertools.product(material.rooms, snrs_db):
            recording, snapshot = material.measure(room, signal, snr_db, talk)
            classical = min(recording.deconvolution_db(), recording.welch_db())
            ours = recording.error_db(snapshot.path[0, 0], snapshot.ir_offset_samples)
            rows.append((classical - ours, recording.overstated_db(snapshot)))
            octaves, wrong = read_octaves(snapshot), []
            for hz, truth in material.truth(room).items():
                possible += 1
                for key in FIGURES:
                    if (value := getattr(octaves[hz], key).value) is not None:
                        error = (
                            100 * (value / truth[key] - 1)
                            if key.endswith("_s")
                            else value - truth[key]
                        )
                        errors[key].append(abs(error))
                        wrong += [f"{key} {hz} {error:+.1f}"] * bool(abs(error) > allowed(key))
            if verbose:
                print(
                    f"  {name}, {room}, {snr_db} dB: {ours:.1f} {np.round(rows[-1], 1)}",
                    *wrong,
                    flush=True,
                )
        everything += rows
        print(row(name, rows), flush=True)
    print(row("all", everything))
    print(f"\n| figure | given, of {possible} | within bounds | worst |\n" + "|---" * 4 + "|")
    for key, values in errors.items():
        within = sum(each <= allowed(key) for each in values)
        worst = f"{max(values):.1f}%" if key.endswith("_s") else f"{max(values):.2f} dB"
        print(f"| {key} | {len(values)} | {within} | {worst} |")


def allowed(key):
    return 5 if key.endswith("_s") else 0.5


def row(name, rows):
    gains, stated = np.transpose(rows)
    span = f"{np.nanmin(stated):+.1f} | {np.nanmax(stated):+.1f}"
    return f"| {name} | {len(rows)} | {gains.mean():.1f} | {gains.min():.1f} | {span} |"


def signals(material, verbose):
    compare(material, material.signals, SNRS_DB, None, verbose)


def talker(material, verbose):
    turn = np.pad(sweep(material.rate), (0, round(SWEEP_PAUSE_S * material.rate)))
    played = {"three sweeps": np.tile(turn, 3)} | dict(list(material.signals.items())[3:])
    compare(material, played, SNRS_DB[1::2], material.near, verbose)


def one_sweep(material, verbose):
    spoiled, trusted = 0, []
    for room, seconds in itertools.product(material.rooms, (2, 10)):
        recording, snapshot = material.measure(
            room, sweep(material.rate, seconds), 35, material.near
        )
        response = frequency_response(snapshot, fraction=3, points_per_octave=3)
        truth = recording.truth[snapshot.ir_offset_samples :][: snapshot.path.shape[2]]
        spectra = np.abs(np.fft.rfft([snapshot.path[0, 0] - truth, truth])) ** 2
        thirds = (
            np.abs(
                np.log2(
                    np.linspace(1e-9, material.rate / 2, spectra.shape[1]) / response.hz[:, None]
                )
            )
            < 1 / 6
        )
        shares = 10 * np.log10(np.divide(*(spectra @ thirds.T)))[heard := response.hz > 100]
        spoiled += np.sum(shares > -10)
        trusted += shares[response.trusted[heard] & (shares > -10)].tolist()
    print(
        f"\nA talker in one sweep left {spoiled} third-octaves with an error above -10 dB. "
        f"Of those, {len(trusted)} were trusted, the worst at {max(trusted, default=-10):.1f} dB."
    )


def longer(material, verbose):
    """Pink noise, 10 dB above the room's."""
    print(
        "| room | drift, ppm | error after 1 min | after 10 min | stated then |\n"
        + "|---" * 5
        + "|"
    )
    rate = material.rate
    for (name, response), ppm in itertools.product(list(material.rooms.items())[2::3], (0, 100)):
        recording = rooms.record(rooms.pink(rate, 600, seed=5), response[:rate], rate, 200, 1.0)
        echo = rooms.drifting(recording.mic, ppm)
        mic = echo + 0.316 * echo.std() * np.random.default_rng(7).standard_normal(len(echo))
        truth, cells = recording.truth, []
        for frames in 60 * rate, 600 * rate:
            snapshot = identify(
                recording.reference[:frames], mic[:frames], Settings(tail_ms=1000), rate
            ).snapshot
            cells.append(rooms.shifted_error_db(snapshot.path[0, 0], truth))
        stated = snapshot.response_error[np.isfinite(snapshot.response_error)].mean()
        cells.append(10 * np.log10(stated / np.sum(truth**2)))
        print(
            f"| {name} | {ppm} | " + " | ".join(f"{each:.1f}" for each in cells) + " |", flush=True
        )


def real_sweep(material, verbose):
    for far in sorted(material.folder.glob("sweep/*_far.*")) if material.folder else ():
        (reference, rate), (mic, _) = map(soundfile.read, (far, str(far).replace("_far", "_mic")))
        for settings in Settings(), Settings(tail_ms=1000):
            result = identify(reference, mic, settings, rate)
            reading = read_path(result.snapshot)
            print(
                f"{far.name}, {settings.tail_ms:g} ms: delay {result.delay_ms:.2f} ms, band "
                f"{np.round(reading.band_hz)}, findings {sorted(result.codes)}, T20 {reading.t20_s}"
            )


def solving(material, verbose):
    """`flush` solves what is left. At 11.9 s that is the longest first take, from a cold start."""
    print("| 48 kHz, a tail of 1 s | flush, s | slowest 20 ms block, ms |\n" + "|---" * 3 + "|")
    material, rate = Material(material.folder, 48000), 48000
    response, seconds = list(material.rooms.values())[2], round(10.8 * rate)
    for name, signal in [*material.signals.items(), ("pink noise, 60 s", rooms.pink(rate, 60))]:
        signal = signal if "sweep" in name or "60" in name else signal[:seconds]
        recording, times = rooms.record(signal, response, rate, 30, 1.0), []
        identifier = Identifier(rate, Settings(tail_ms=1000))
        for at in range(0, len(recording.mic), block := rate // 50):
            began = time.perf_counter()
            identifier.process(recording.reference[at : at + block], recording.mic[at : at + block])
            times.append(time.perf_counter() - began)
        began = time.perf_counter()
        identifier.flush()
        label = name if "sweep" in name or "60" in name else f"{name.partition(',')[0]}, 11 s"
        print(
            f"| {label} | {time.perf_counter() - began:.2f} | {1000 * max(times):.0f} |", flush=True
        )


PARTS = {
    "signals": signals,
    "talker": talker,
    "one-sweep": one_sweep,
    "longer": longer,
    "sweep": real_sweep,
    "time": solving,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", default=",".join(PARTS))
    parser.add_argument("--samplerate", type=int, default=16000)
    parser.add_argument("--verbose", action="store_true", help="print every case")
    arguments = parser.parse_args()
    material = Material(arguments.folder, arguments.samplerate)
    warm_up()
    for name in arguments.only.split(","):
        print(f"\n## {name}\n")
        PARTS[name](material, arguments.verbose)


if __name__ == "__main__":
    main()
