"""Short simulated calls, and what the identifier makes of them."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from rtlms.identifier import Identifier
from rtlms.snapshot import Event, Metrics, Snapshot
from rtlms.sources.simulated import synthetic

RATE = 8000


def frames(seconds, rate=RATE):
    return round(seconds * rate)


def noise(seconds, seed=0, rate=RATE):
    return np.random.default_rng(seed).normal(0, 0.05, frames(seconds, rate))


@cache
def speech(seconds, seed=0, rate=RATE):
    return synthetic.speech(rate, seconds, seed=seed).astype(float)


@cache
def room(rate=RATE, length_s=0.15, **options):
    """(mics, taps), or (taps,) if `mics` is not given."""
    paths = synthetic.room_response(rate, length_s, **{"t60_s": 0.3} | options)
    return paths if "mics" in options else paths[0]


def echo_of(reference, path=None, delay_ms=40, rate=RATE):
    path = room(rate) if path is None else path
    delay = frames(delay_ms / 1000, rate)
    padded = np.pad(reference, (max(delay, 0), len(reference)))[max(-delay, 0) :]
    return synthetic.convolve(padded[: len(reference)], path).astype(float)


def hiss(echo, db=-40, seed=99):
    return np.random.default_rng(seed).normal(0, echo.std() * 10 ** (db / 20), echo.shape)


def decibels(signal, against):
    return 10 * np.log10(np.sum(np.square(signal)) / np.sum(np.square(against)))


@dataclass
class Result:
    residual: np.ndarray
    snapshot: Snapshot
    events: list[Event]
    rows: list[Metrics]

    @property
    def codes(self):
        """The findings that stand at the end."""
        return {finding.code for finding in self.snapshot.findings}

    @property
    def delay_ms(self):
        return self.snapshot.mics[0].delay_ms

    @property
    def audit(self):
        return self.snapshot.mics[0].processed

    def message(self, code):
        return next(each.message for each in self.snapshot.findings if each.code == code)

    def times(self, code):
        """When a finding began, in seconds."""
        return [
            event.sample / self.snapshot.samplerate
            for event in self.events
            if event.data.get("code") == code and event.data["active"]
        ]

    def reduction(self, echo, near, start_s, stop_s=None):
        """Echo reduction in dB. Damage to the near end counts as echo left."""
        rate = self.snapshot.samplerate
        span = slice(frames(start_s, rate), stop_s and frames(stop_s, rate))
        return decibels(echo[span], (self.residual - near)[span])

    def misalignment(self, path, delay_ms=40, mic=0, reference=0):
        """The error of the identified path, in dB."""
        found = self.snapshot.path[mic, reference]
        start = frames(delay_ms / 1000, self.snapshot.samplerate) - self.snapshot.ir_offset_samples
        truth = np.pad(path, (max(start, 0), len(found)))[max(-start, 0) :][: len(found)]
        return decibels(found - truth, path)


def identify(reference, mic, settings=None, rate=RATE, block=None, processed=None):
    heard = []
    channels = [1 if np.ndim(each) == 1 else each.shape[1] for each in (reference, mic)]
    audited = 0 if processed is None else np.size(processed) // len(mic)
    identifier = Identifier(rate, settings, *channels, listener=heard.append, processed=audited)
    signals = [reference, mic, processed][: 2 + bool(audited)]
    block = block or max(len(mic), 1)
    pieces = [
        identifier.process(*(each[at : at + block] for each in signals))
        for at in range(0, len(mic), block)
    ]
    residual = np.concatenate([*pieces, identifier.flush()])
    events, rows = ([each for each in heard if isinstance(each, kind)] for kind in (Event, Metrics))
    return Result(residual, identifier.snapshot(), events, rows)


def call(reference, path=None, delay_ms=40, noise_db=-40, rate=RATE, **options):
    """Identify a plain echo. Returns the result, the echo and the noise."""
    echo = echo_of(reference, path, delay_ms, rate)
    near = hiss(echo, noise_db)
    return identify(reference, echo + near, rate=rate, **options), echo, near
