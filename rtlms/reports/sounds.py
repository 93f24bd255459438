"""A run's signals for its page: their spectrograms, and clips of its worst moments."""

import io
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from rtlms.analysis.spectrogram import BANDS, Spectrogram
from rtlms.arrays import Floats
from rtlms.dsp.decibels import decibels
from rtlms.errors import RtlmsError
from rtlms.runs.reader import Run
from rtlms.runs.source import open_samples
from rtlms.snapshot import Snapshot

#: Spectrograms are drawn of so many microphones, and of runs up to so long.
DRAWN_MICS, LONGEST_S = 4, 3 * 3600
#: A picture has up to twice so many columns, each at least so long.
COLUMNS, LEAST_COLUMN_S = 600, 0.02
#: So many leaks and cuts get a clip. It has so much before and after, and is at most so long.
LEAKS, CUTS, MARGIN_S, CLIP_S = 3, 2, 0.7, 5.0
CLIP_RATE, CLIP_PEAK = 24_000, 0.9
_BLOCK = 1 << 16
_MAX_SAMPLE = 1e12


def _finite(block: Floats) -> Floats:
    return np.where(np.abs(block) < _MAX_SAMPLE, block, 0)


class Picture:
    """One signal's spectrogram. Its columns widen as it grows, so its memory is flat."""

    def __init__(self, samplerate: int, channels: int, start_s: float) -> None:
        self._spectrogram = Spectrogram(samplerate, channels, LEAST_COLUMN_S)
        self._sums = np.zeros((2 * COLUMNS, channels, BANDS), np.float32)
        self._count, self._width, self.start_s = 0, 1, start_s

    def add(self, block: Floats) -> None:
        """Take (frames, channels)."""
        power = 10 ** (self._spectrogram.add(_finite(block).T).transpose(2, 0, 1) / 10)
        while self._count + len(power) > self._width * len(self._sums):
            self._sums[:COLUMNS] = self._sums[::2] + self._sums[1::2]
            self._sums[COLUMNS:], self._width = 0, 2 * self._width
        slots = (self._count + np.arange(len(power))) // self._width
        if len(slots):
            firsts = np.flatnonzero(np.diff(slots, prepend=-1))
            self._sums[slots[firsts]] += np.add.reduceat(power, firsts)
        self._count += len(power)

    @property
    def end_s(self) -> float:
        columns = self._count // self._width * self._width
        return float(self.start_s + columns * self._spectrogram.column_s)

    def levels_db(self, channel: int) -> Floats:
        """(bands, columns), or no columns for a channel that it lacks."""
        columns = self._count // self._width * (channel < self._sums.shape[1])
        return decibels(self._sums[:columns, channel % self._sums.shape[1]].T / self._width)


class Pictures:
    """The spectrograms of `mic`, `residual` and `processed`, from a worker or from a stored run."""

    def __init__(self, samplerate: int) -> None:
        self._rate = samplerate
        self.of: dict[str, Picture] = {}
        #: Why some are lacking.
        self.notes: list[str] = []

    def add(self, name: str, block: Floats, start: int = 0) -> None:
        block = block[:, :DRAWN_MICS]
        if name not in self.of:
            self.of[name] = Picture(self._rate, block.shape[1], start / self._rate)
        self.of[name].add(block)


def read_pictures(run: Run) -> Pictures:
    pictures = Pictures(run.samplerate)
    if run.snapshot.frames > LONGEST_S * run.samplerate:
        pictures.notes.append(f"A run of over {LONGEST_S // 3600} hours has no spectrograms.")
        return pictures
    for signals in _inputs, _residual:
        try:
            for name, start, block in signals(run):
                pictures.add(name, block, start)
        except RtlmsError:  # whose words hold full paths, which a page must not
            pass
    if "mic" not in pictures.of:
        pictures.notes.append("The microphone's audio was not stored, or has moved or changed.")
    if "residual" not in pictures.of:
        pictures.notes.append("The residual's audio was not stored.")
    return pictures


def _inputs(run: Run) -> Iterator[tuple[str, int, Floats]]:
    with closing(open_samples(run)) as source:
        at, end = source.first_frame, run.snapshot.frames
        while at < end and (block := source.read(min(_BLOCK, end - at))):
            yield "mic", at, block.mic
            if block.processed is not None:
                yield "processed", at, block.processed
            at += len(block.mic)


def _residual(run: Run) -> Iterator[tuple[str, int, Floats]]:
    at = run.audio_span("residual").start
    for block in run.audio("residual", _BLOCK):
        yield "residual", at, block
        at += len(block)


class Moment(NamedTuple):
    mic: int  # from 0
    what: str
    start_s: float
    end_s: float


def worst_moments(snapshot: Snapshot) -> list[Moment]:
    """The leaks that let most through and the longest cuts, or else the filter's worst second."""
    leaks, cuts, seconds = [], [], []
    for m, mic in enumerate(snapshot.mics):
        for leak in mic.processed.leaks if mic.processed else ():
            leaks.append((-leak.energy, Moment(m, "Echo leaks", leak.start_s, leak.end_s)))
        for cut in mic.processed.cuts if mic.processed else ():
            cuts.append(
                (cut.start_s - cut.end_s, Moment(m, "Words are cut", cut.start_s, cut.end_s))
            )
        if worst := mic.worst:
            moment = Moment(m, "The linear filter's worst second", worst.start_s, worst.end_s)
            seconds.append((worst.erle_db, moment))
    chosen = sorted(leaks)[:LEAKS] + sorted(cuts)[:CUTS] or sorted(seconds)[:1]
    return sorted((moment for _, moment in chosen), key=lambda moment: moment.start_s)


def read_clips(run: Run, moments: list[Moment]) -> list[dict[str, bytes]]:
    """For each moment, a WAV file of each signal. They share one gain, so that they compare."""
    rate, pieces = run.samplerate, [dict[str, list[Floats]]() for _ in moments]
    for signals in (_inputs, _residual) if moments else ():
        for name, at, block in signals(run):
            for moment, found in zip(moments, pieces, strict=True):
                audit = run.snapshot.mics[moment.mic].processed
                late_s = (audit.latency_ms or 0) / 1000 if audit and name == "processed" else 0
                start_s = max(moment.start_s - MARGIN_S, 0)
                span_s = start_s, min(moment.end_s + MARGIN_S, start_s + CLIP_S)
                first, last = (max(round((each + late_s) * rate) - at, 0) for each in span_s)
                if first < min(last, len(block)) and moment.mic < block.shape[1]:
                    found.setdefault(name, []).append(_finite(block[first:last, moment.mic]))
    return [_encoded({k: np.concatenate(v) for k, v in each.items()}, rate) for each in pieces]


def _encoded(signals: dict[str, Floats], rate: int) -> dict[str, bytes]:
    own = int(np.clip(rate, 8000, CLIP_RATE))
    signals = {name: soxr.resample(each, rate, own) for name, each in signals.items()}
    peak = max((float(np.abs(each).max(initial=0)) for each in signals.values()), default=0.0)
    files = {name: io.BytesIO() for name in signals}
    for name, file in files.items():
        soundfile.write(
            file, signals[name] * (CLIP_PEAK / (peak or 1)), own, "PCM_16", format="WAV"
        )
    return {name: file.getvalue() for name, file in files.items()}
