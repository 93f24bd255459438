"""Writes the example recordings: `python scripts/make_recordings.py [FOLDER]`.

All of them are simulated from seeds, so their true paths are known.
"""

import runpy
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr

from rtlms.sources.device.probe import PINK_CORNER_HZ
from rtlms.sources.files.selection import TRUE_PATH_SUFFIX
from rtlms.sources.simulated import synthetic

RECORDINGS = Path(__file__).parents[1] / "recordings"


def delayed(paths, frames):
    return np.pad(np.atleast_2d(paths), ((0, 0), (frames, 0)))


def noisy(echo, snr_db):
    noise = np.random.default_rng(len(echo)).standard_normal(echo.shape)
    return echo + echo.std() * 10 ** (-snr_db / 20) * noise


def call():
    """A speakerphone with 120 ms of latency, a clock that is 80 ppm off, and an interruption."""
    rate, seconds, drift = 16000, 12.5, 80e-6
    reference = synthetic.speech(rate, seconds, seed=1)
    room = synthetic.room_response(rate, 0.2, t60_s=0.25, distance_m=0.6, seed=1)
    path = delayed(room, round(0.12 * rate))
    echo = soxr.resample(synthetic.convolve(reference, path), rate, rate * (1 + drift), "VHQ")
    mic = noisy(echo[: len(reference)], 40)
    talker = synthetic.speech(rate, 2, seed=4)
    mic[3 * rate : 5 * rate, 0] += talker * echo.std() / talker.std()
    # A path holds at the last sample, and by then the drift has added 16 whole samples of delay.
    path = delayed(path, round(drift * len(reference)))
    return rate, {"call_ref": reference, "call_mic": mic}, path


def agent():
    """A voice agent whose playback ran dry for 60 ms at 8 s, and its canceller's output."""
    rate, frames = 16000, 240_000
    reference = np.pad(synthetic.speech(rate, 12, seed=7), (0, 3 * rate))
    played = np.insert(reference, 8 * rate, np.zeros(960))[:frames]
    room = synthetic.room_response(rate, 0.1, t60_s=0.2, distance_m=0.5, seed=7)
    mic = noisy(synthetic.convolve(played, delayed(room, 1280)), 45)[:, 0]
    talker = synthetic.speech(rate, 4, seed=8) * mic.std() / synthetic.LEVEL
    mic[4 * rate : 6 * rate] += talker[: 2 * rate]
    mic[13 * rate :] += talker[2 * rate :]
    cancel = runpy.run_path(RECORDINGS / "agent_canceller.py")["cancel"]
    sounds = {"agent_ref": reference, "agent_mic": mic, "agent_processed": cancel(reference, mic)}
    return rate, sounds, None


def room():
    """Pink noise in a room with a T60 of half a second, as one capture."""
    rate, frames = 16000, 160_000
    hz = np.fft.rfftfreq(frames, 1 / rate)
    white = np.fft.rfft(np.random.default_rng(2).standard_normal(frames))
    probe = np.fft.irfft(white / np.sqrt(np.maximum(hz, PINK_CORNER_HZ)))
    probe *= 0.1 / probe.std()
    path = delayed(synthetic.room_response(rate, 0.7, t60_s=0.5, distance_m=2, seed=2), 480)
    return rate, {"room": np.c_[probe, noisy(synthetic.convolve(probe, path), 45)]}, path


def line():
    """White noise through a telephone hybrid, 40 ms away: a sparse path."""
    rate = 8000
    reference = np.random.default_rng(3).normal(0, 0.1, 4 * rate)
    path = delayed(synthetic.line_response(rate, seed=3), 320)
    mic = noisy(synthetic.convolve(reference, path), 35)
    return rate, {"line_ref": reference, "line_mic": mic}, path


def headset():
    """Two people talk, and the microphone does not hear the far one."""
    rate = 8000
    far, near = (synthetic.speech(rate, 5, seed=seed) for seed in (5, 6))
    return rate, {"headset_ref": far, "headset_mic": near}, None


def main(folder):
    folder.mkdir(exist_ok=True)
    for scene in (call, agent, room, line, headset):
        rate, sounds, path = scene()
        for name, samples in sounds.items():
            soundfile.write(folder / f"{name}.wav", samples, rate, "PCM_16")
        if path is not None:
            # Whole numbers, because a float WAV file would carry the time at which it was written.
            soundfile.write(folder / (scene.__name__ + TRUE_PATH_SUFFIX), path.T, rate, "PCM_32")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else RECORDINGS)
