"""A day of simulated audio through the worker and into a capped run folder, at full speed.

    python -m benchmarks.soak [--hours 24]

Every hour has the same silences and talkers, but its own speech, and moves at its own random times
to its own random places. The score is the echo's energy over that of what is left of it. The
seconds after each move, slip and silence count too; only the first lock, which no other hour has,
does not.

Exits with 1 unless memory is flat, the weights are finite, and the last third of the hours is on
average as good as the first third. Single hours differ by their moves, so a run of under 12 hours
is not judged on that.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import numpy as np
import soxr
from scipy.signal import oaconvolve

from rtlms.runs import load_run
from rtlms.runs.storage import Storage
from rtlms.settings import Settings
from rtlms.sources.simulated.synthetic import room_response, speech
from rtlms.sources.source import Block, Source
from rtlms.worker import Listener, Worker

RATE = 8000
HOUR = 3600 * RATE
PIECE_S = 20
LATENCY_S = 0.08
DRIFT_PPM = 50
#: The microphone's device drops a buffer whenever its clock has gained this much.
SLIP_FRAMES = RATE // 50
#: About 35 dB under the echo.
NOISE_RMS = 3e-4
#: Seconds of each hour.
SILENCES = [(600, 660), (1500, 2100), (3000, 3020)]
TALKS = [(300, 340), (1600, 1640), (2700, 2740)]
#: Equally many in each hour, so that hours can be compared.
MOVES_AN_HOUR = 4
DISTANCES_M = (0.9, 1.3)
CAP_BYTES = 200_000_000
#: What counts as flat, and as equally good.
MAX_GROWTH_MB, MAX_LOSS_DB = 20, 1.5
#: Fewer hours than this have too few moves for their mean to be compared.
MIN_HOURS_COMPARED = 4


class Day(Source):
    samplerate, references, mics = RATE, 1, 1

    def __init__(self):
        #: For each block handed out, what the microphone heard besides the echo.
        self.near = deque()
        self._rng = np.random.default_rng(0)
        self._path = self._place()
        self._voices = [speech(RATE, PIECE_S, seed=seed) for seed in range(40)]
        self._clock = soxr.ResampleStream(RATE, RATE * (1 + DRIFT_PPM * 1e-6), 1, quality="VHQ")
        self._time_s = self._slips = 0
        self._played = np.zeros(RATE, np.float32)
        self._reference = self._echo = self._near = np.zeros(0, np.float32)

    def describe(self):
        return {"kind": "soak"}

    def _voice(self, on):
        voice = self._voices[self._rng.integers(len(self._voices))]
        return np.roll(voice, self._rng.integers(len(voice))) * np.float32(on)

    def _place(self):
        path = room_response(RATE, t60_s=0.3, distance_m=self._rng.uniform(*DISTANCES_M))[0]
        return np.pad(path, (round(LATENCY_S * RATE), 0))

    def _heard(self):
        return oaconvolve(self._played, self._path)[RATE:][: PIECE_S * RATE]

    def _simulate(self):
        def within(spans):
            return any(start <= second < end for start, end in spans)

        second = self._time_s % 3600
        if second == 0:
            self._moves = self._rng.choice(range(PIECE_S, 3600, PIECE_S), MOVES_AN_HOUR, False)
        reference = self._voice(not within(SILENCES))
        noise = NOISE_RMS * self._rng.standard_normal(len(reference), np.float32)
        near = 0.3 * self._voice(within(TALKS)) + noise
        self._played = np.concatenate([self._played[-RATE:], reference])
        echo = self._heard()
        if second in self._moves:
            self._path, at = self._place(), self._rng.integers(len(echo))
            echo[at:] = self._heard()[at:]
        echo = self._clock.resample_chunk(echo)
        self._time_s += PIECE_S
        if self._time_s * RATE * DRIFT_PPM * 1e-6 >= (self._slips + 1) * SLIP_FRAMES:
            self._slips += 1
            echo = np.delete(echo, np.arange(SLIP_FRAMES) + self._rng.integers(len(echo) // 2))
        self._reference = np.concatenate([self._reference, reference])
        self._echo = np.concatenate([self._echo, echo])
        self._near = np.concatenate([self._near, near])

    def read(self, frames):
        while min(len(self._echo), len(self._reference)) < frames:
            self._simulate()
        reference, self._reference = self._reference[:frames], self._reference[frames:]
        echo, self._echo = self._echo[:frames], self._echo[frames:]
        near, self._near = self._near[:frames], self._near[frames:]
        self.near.append(near)
        return Block(reference[:, None], (echo + near)[:, None])


class Score(Listener):
    """Prints a row for each hour."""

    def __init__(self, day):
        self.reductions_db, self.memories_mb, self.finite = [], [], True
        self._day = day
        self._near = np.zeros(0, np.float32)
        self._echo = self._left = 0.0
        self._unscored = PIECE_S * RATE
        self._started = time.perf_counter()

    def audio(self, mic, residual):
        self._near = np.concatenate([self._near, *self._day.near])
        self._day.near.clear()
        near, self._near = self._near[: len(mic)], self._near[len(mic) :]
        self._echo += np.sum(np.square(mic[:, 0] - near)[self._unscored :], dtype=float)
        self._left += np.sum(np.square(residual[:, 0] - near)[self._unscored :], dtype=float)
        self._unscored = max(self._unscored - len(mic), 0)

    def snapshot(self, snapshot):
        self.reductions_db.append(10 * np.log10(self._echo / self._left))
        self.memories_mb.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
        self.finite &= bool(np.isfinite(snapshot.path).all() and np.isfinite(self._left))
        drift = "unknown" if snapshot.drift_ppm is None else f"{snapshot.drift_ppm:.1f}"
        now = time.perf_counter()
        print(
            f"| {len(self.memories_mb)} | {self.reductions_db[-1]:.1f} | {drift} "
            f"| {self.memories_mb[-1]:.0f} | {3600 / (now - self._started):.0f} |",
            flush=True,
        )
        self._echo, self._left, self._started = 0.0, 0.0, now


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hours", type=int, default=24)
    hours = parser.parse_args().hours
    print("| hour | echo reduction, dB | drift, ppm | peak memory, MB | times real time |")
    print("|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as name:
        day, folder = Day(), Path(name)
        score = Score(day)
        worker = Worker(day, Settings(), score, duration_s=3600 * hours, snapshot_every_s=3600)
        worker.record(folder, Storage(max_bytes=CAP_BYTES))
        worker.run()
        size = sum(path.stat().st_size for path in folder.rglob("*"))
        whole = load_run(folder).audio_span("capture").stop == hours * HOUR
    growth_mb = score.memories_mb[-1] - score.memories_mb[0]
    checks = {
        f"Peak memory grew by {growth_mb:.0f} MB after the first hour": growth_mb < MAX_GROWTH_MB,
        "The weights and the residual are finite": score.finite,
        f"The folder has {size / 1e6:.0f} MB and the run's end": whole and size <= CAP_BYTES,
    }
    if (third := hours // 3) >= MIN_HOURS_COMPARED:
        loss_db = np.mean(score.reductions_db[:third]) - np.mean(score.reductions_db[-third:])
        text = f"The last {third} hours are {-loss_db:+.1f} dB from the first {third}"
        checks[text] = loss_db < MAX_LOSS_DB
    else:
        print(f"\nAgeing is not judged on fewer than {3 * MIN_HOURS_COMPARED} hours.")
    print("", *(f"{text}: {'ok' if ok else 'FAILED'}" for text, ok in checks.items()), sep="\n")
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
