"""Generated inputs. Each function fills an empty folder, and returns what a user would name."""

from dataclasses import replace

import numpy as np
import soundfile
import soxr

from benchmarks.command import rtlms
from rtlms.runs import encoding, load_run, storage
from rtlms.sources.device import probe
from rtlms.sources.simulated import synthetic
from scenes import conversations
from scenes.containers import RATE as CONTAINER_RATE
from scenes.containers import encode

#: No constant of rtlms was chosen on this seed.
SEED = 1700
CALL_RATE, ROOM_RATE = 16_000, 48_000


def _write(folder, rate, **signals):
    files = [folder / f"{name}.wav" for name in signals]
    for file, signal in zip(files, signals.values(), strict=True):
        soundfile.write(file, signal, rate, "FLOAT")
    return files


def _conversation(seconds):
    """The reference, the microphone, and a canceller's output. Half a minute is repeated."""
    call = conversations.converse(SEED)
    leaks = conversations.leaked(call, conversations.plan_leaks(call, SEED))
    signals = call.reference, call.mic, conversations.attenuated(call, 35) + leaks
    return [np.resize(each, seconds * CALL_RATE) for each in signals]


def _heard(reference, path, rate):
    """After 50 ms, and with noise 35 dB down."""
    echo = synthetic.convolve(reference, np.pad(path, ((0, 0), (rate // 20, 0))))
    return echo + np.random.default_rng(SEED).normal(0, 0.018 * echo.std(), echo.shape)


def _hall(seed=SEED):
    return synthetic.room_response(ROOM_RATE, 1.0, t60_s=0.7, distance_m=2.0, seed=seed)


def call(folder, seconds):
    reference, mic, _ = _conversation(seconds)
    return _write(folder, CALL_RATE, ref=reference, mic=mic)


def audited_call(folder, seconds):
    reference, mic, processed = _conversation(seconds)
    return _write(folder, CALL_RATE, ref=reference, mic=mic, processed=processed)


def two_echoes(folder, seconds):
    """They are 1.2 s apart, and the clocks differ by 300 ppm."""
    reference, mic, _ = _conversation(seconds)
    path = synthetic.room_response(CALL_RATE, seed=SEED)[0]
    second = conversations.delayed(synthetic.convolve(reference, path), round(1.2 * CALL_RATE))
    mic = conversations.on_another_clock(mic + second * (0.5 * mic.std() / second.std()), 300)
    return _write(folder, CALL_RATE, ref=reference, mic=mic)


def compressed_call(folder, seconds):
    signals = soxr.resample(np.transpose(_conversation(seconds)[:2]), CALL_RATE, CONTAINER_RATE)
    reference, mic = np.ascontiguousarray(signals.T, np.float32)[..., None]
    return [
        encode(folder / "ref.webm", reference, "libopus"),
        encode(folder / "mic.m4a", mic, "aac"),
    ]


def noise(folder, seconds, mics=1):
    played = np.random.default_rng(SEED + 1).normal(0, 0.05, seconds * ROOM_RATE)
    path = synthetic.room_response(ROOM_RATE, mics=mics, seed=SEED) if mics > 1 else _hall()
    return _write(folder, ROOM_RATE, ref=played, mic=_heard(played, path, ROOM_RATE))


def array(folder, seconds):
    return noise(folder, seconds, mics=8)


def sweeps(folder, count):
    """Through a loudspeaker that distorts."""
    pause = round(probe.SWEEP_PAUSE_S * ROOM_RATE)
    played = 0.1 * np.tile(np.pad(probe.sweep(ROOM_RATE), (0, pause)), count)
    heard = _heard(played + 0.1 * played**2 + played**3, _hall(), ROOM_RATE)
    return _write(folder, ROOM_RATE, ref=played, mic=heard)


def calibration(folder):
    hz = np.geomspace(10, 20_000, 600)
    np.savetxt(file := folder / "calibration.txt", np.c_[hz, np.sin(np.log(hz))], "%.3f")
    return file


def responses(folder, count):
    rng = np.random.default_rng(SEED)
    paths = (_hall(SEED + n)[0] for n in range(count))
    noisy = {f"seat{n}": each + rng.normal(0, 1e-6, len(each)) for n, each in enumerate(paths)}
    return _write(folder, ROOM_RATE, **noisy)


def corpus(folder, count):
    """Calls of 8 to 24 s."""
    for n, seconds in enumerate(np.random.default_rng(SEED).uniform(8, 24, count)):
        speech = synthetic.speech(CALL_RATE, seconds, seed=SEED + n)
        heard = _heard(speech, synthetic.room_response(CALL_RATE, seed=SEED + n), CALL_RATE)
        _write(folder, CALL_RATE, **{f"{n}_ref": speech, f"{n}_mic": heard})
    return [folder]


def audited_run(folder, seconds):
    *files, processed = audited_call(folder, seconds)
    rtlms("replay", *files, "--processed", processed, "-o", folder / "run")
    return [folder / "run"]


def log(folder, hours):
    return _stretched_run(folder, CALL_RATE, 1, 256, round(3600 * hours))


def array_run(folder, mics):
    return _stretched_run(folder, ROOM_RATE, mics, 1000, 600)


def _stretched_run(folder, rate, mics, tail_ms, seconds):
    """Two seconds are replayed. The path and the metrics are then stretched to the size asked."""
    played, run = np.random.default_rng(SEED + 1).normal(0, 0.1, 2 * rate), folder / "run"
    heard = _heard(played, synthetic.room_response(rate, 0.02, mics=mics, seed=SEED), rate)
    rtlms("replay", *_write(folder, rate, ref=played, mic=heard), "--tail-ms", 32, "-o", run)
    path = synthetic.room_response(rate, tail_ms / 1000, mics=mics, seed=SEED)[:, None]
    snapshot = replace(load_run(run).snapshot, path=path, frames=seconds * rate)
    (run / storage.SNAPSHOT).write_bytes(encoding.snapshot_file(snapshot))
    header, *lines = (run / storage.METRICS).read_text().splitlines(keepends=True)
    rows = [line.partition(",")[2] for line in lines]
    with (run / storage.METRICS).open("w") as file:
        file.write(header)
        for n in range(10 * seconds * mics):
            file.write(f"{(n // mics + 1) / 10:.3f},{rows[n % len(rows)]}")
    return [run]
