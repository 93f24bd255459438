"""Sources and helpers that the tests of the worker, the run folder and the commands share."""

import subprocess
import sys
import time

import numpy as np

from rtlms.settings import Settings
from rtlms.sources.simulated.synthetic import convolve
from rtlms.sources.source import Block, Source

RATE = 8000
SETTINGS = Settings(tail_ms=32)
DELAY_SAMPLES = 400
RTLMS = [sys.executable, "-m", "rtlms"]


def echo_pair(seconds, mics=1, seed=0):
    """White noise, and its echo with the largest tap at `DELAY_SAMPLES`, 40 dB over the noise."""
    rng = np.random.default_rng(seed)
    reference = rng.normal(0, 0.1, round(seconds * RATE)).astype(np.float32)
    path = np.zeros((mics, DELAY_SAMPLES + 60))
    path[:, DELAY_SAMPLES:] = rng.normal(0, 0.05, (mics, 60)) * 0.95 ** np.arange(60)
    path[:, DELAY_SAMPLES] = 0.5
    mic = convolve(reference, path) + rng.normal(0, 5e-4, (len(reference), mics))
    return reference[:, None], mic.astype(np.float32)


class Scripted(Source):
    """Yields an echo pair. `script` maps a frame to what happens there: an item, or a call."""

    samplerate = RATE
    references = 1

    def __init__(self, seconds, script=None, mics=1, live=False, block=500):
        self.reference, self.mic = echo_pair(seconds, mics)
        self.mics, self.frames, self.live = mics, len(self.mic), live
        self.script = dict(script or {})
        self.position = 0
        self.closed = False
        self._block = block

    def describe(self):
        return {"kind": "test"}

    def read(self, frames):
        start = self.position
        if start in self.script:
            item = self.script.pop(start)
            if callable(item):
                item()
                return Block(self.reference[:0], self.mic[:0])
            self.position += getattr(item, "frames", 0)
            return item
        marks = [frame for frame in self.script if frame > start]
        self.position = end = min(start + min(frames, self._block), self.frames, *marks)
        return Block(self.reference[start:end], self.mic[start:end]) if end > start else None

    def close(self):
        self.closed = True


def audio(run, kind):
    return np.concatenate(list(run.audio(kind)))


def codes(summary):
    return {finding["code"] for finding in summary["findings"]}


def wait_for(condition, timeout=60):
    """Wait, patiently enough for a busy machine, until `condition()` is true."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def rtlms(*arguments, prefix=(), **options):
    """Run the command in a process of its own. It must never show a traceback."""
    command = [*prefix, *RTLMS, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result
