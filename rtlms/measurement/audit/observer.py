"""Turns intervals into the frames that the audit judges, some seconds late."""

from collections import deque
from typing import NamedTuple

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.buffer import Excerpt
from rtlms.dsp.rows import variance
from rtlms.measurement.audit.frames import FRAME, Framer, Powers
from rtlms.measurement.audit.latency import MAX_LATENCY_S, Latency
from rtlms.measurement.audit.smoother import Signals, Smoother
from rtlms.measurement.bands import ESTIMATE, Bands
from rtlms.measurement.talk import TalkDetector
from rtlms.settings import INTERVAL_S, INTERVALS_A_SECOND
from rtlms.tracking.interval import INTERVAL, Interval
from rtlms.tracking.scoring import Scorer

#: So much is taken at once, with so much more for the search of the latency.
CHUNK, SEARCHED_S = INTERVAL.count(1), 2.0
LOOKAHEAD = INTERVAL.count(SEARCHED_S + MAX_LATENCY_S) - CHUNK
FRAMES = FRAME.count(INTERVAL_S)  # in an interval
#: A known latency is looked for anew only when the output has this share of its greatest power.
WORTH_SEARCHING = 0.01
#: An echo with so many times the power of all before it is the first that the detector can learn.
FIRST_ECHO = 100.0


class Context(NamedTuple):
    """A value for each frame, from its interval. Flags are 0 or 1."""

    time_s: Floats  # of the frame's middle
    valid: Floats  # no sample of any signal is lacking
    modelled: Floats
    clipped: Floats
    echo: Floats  # the talk detector's labels, on the smoothed residual
    talk: Floats
    surprise: Floats
    noise: Floats
    played: Floats  # the reference's power, as it left or as it arrives, whichever is more
    #: The microphone's power, and what our filter left of it at the time.
    tracked_mic: Floats
    tracked_residual: Floats


class _Note(NamedTuple):
    start: int
    stop: int
    gap: bool
    clipped: bool
    changing: bool
    played: float
    mic: float
    residual: float


def split(table: Floats) -> tuple[Context, Powers]:
    """The rows of what `Observer.add` returns."""
    return Context(*table[: len(Context._fields)]), Powers(*table[len(Context._fields) :])


class Observer:
    """One microphone's."""

    def __init__(self, samplerate: int, mic: int, start: int) -> None:
        self._rate, self._m = samplerate, mic
        self._smoother, self._framer = Smoother(samplerate, mic, start), Framer(samplerate)
        self._scorer = Scorer(samplerate // INTERVALS_A_SECOND)
        self._bands = Bands(samplerate, self._scorer.bins)
        self._talk = TalkDetector(self._bands)
        self._notes: deque[_Note] = deque()
        #: The output's greatest power over a chunk.
        self.loudest = 0.0
        self.latency = Latency(samplerate)

    def add(self, now: Interval, output: Excerpt) -> list[Floats]:
        """The tables, (fields, frames), of the chunks that are now due."""
        m, tables = self._m, []
        self._smoother.add(now)
        if not now.final:
            levels, played = now.mic_levels[m], sum(each.power for each in now.reference_levels)
            flags = now.gap or not levels.power, levels.clipped, now.changing
            powers = played, levels.power, now.residual_powers[m]
            self._notes.append(_Note(now.start, now.stop, *flags, *powers))
        while len(self._notes) >= (1 if now.final else CHUNK + LOOKAHEAD):
            notes = [self._notes.popleft() for _ in range(min(CHUNK, len(self._notes)))]
            tables.append(
                self._observe(notes, now, Excerpt(output.samples[m : m + 1], output.start))
            )
        return tables

    def _observe(self, notes: list[_Note], now: Interval, output: Excerpt) -> Floats:
        start, stop, size = notes[0].start, notes[-1].stop, self._framer.size
        count = FRAMES * len(notes)
        middles = start + (np.arange(count) + 0.5) * (stop - start) / count
        first = start - size
        signals = self._smoother.smooth(now, first, stop + size)
        starts = np.round(middles).astype(int) - size // 2
        mic, echo = (self._framer.spectra(each, starts - first) for each in signals[:2])
        for searched in (False, True):
            lags = np.round(self.latency.at(middles)).astype(int)
            samples, whole = _excerpt(output, starts + lags, size)
            heard = self._framer.spectra(samples, starts + lags - starts[0] - lags[0])
            cross = self._framer.cross_spectrum(mic, echo, heard)
            follows = self.latency.follow(cross, size, (start + stop) / 2, float(lags.mean()))
            if follows or searched or not self._search(start, output):
                break
        powers = self._framer.powers(mic, echo, heard)
        self.loudest = max(self.loudest, float(powers.output.mean()))
        gap, clipped, mic_power, residual = np.repeat(
            [(each.gap, each.clipped, each.mic, each.residual) for each in notes], FRAMES, axis=0
        ).T
        labels = np.repeat(self._label(notes, signals, first), FRAMES, axis=0).T
        flags = whole * (1 - gap), np.full(count, signals.modelled), clipped
        return np.array([middles / self._rate, *flags, *labels, mic_power, residual, *powers])

    def _search(self, start: int, output: Excerpt) -> bool:
        stop = start + round(SEARCHED_S * self._rate)
        lag = round(float(self.latency.at(np.array(start))))
        power = np.nan_to_num(output.read(start + lag, stop + lag)).var(dtype=float)
        if self.latency.known and power <= WORTH_SEARCHING * self.loudest:
            return False
        return self.latency.search(self._smoother.as_tracked(start, stop), start, output)

    def _label(self, notes: list[_Note], signals: Signals, first: int) -> Floats:
        """For each interval, `Context` from `echo` to `played`."""
        rows, residual = [], signals.mic - signals.echo
        for note in notes:
            span = slice(note.start - first, note.stop - first)
            played = signals.played[:, span]
            loudest = max(note.played, sum(map(variance, played)))
            if note.gap:
                rows.append((0.0, 0.0, 0.0, 0.0, loudest))
                continue
            d, e, r = (each[None, span] for each in (signals.mic, signals.echo, residual))
            spectra = self._scorer.spectra(d, e, r, played * signals.modelled)
            bands = self._bands.of(spectra, 0)
            fresh = bool(bands[ESTIMATE].sum() > FIRST_ECHO * self._talk.echo_peak)
            power = variance(r[0])
            label = self._talk.update(bands, power, fresh, note.changing and signals.modelled)
            rows.append((label.echo, label.talk, label.surprise, label.noise, loudest))
        return np.array(rows, float)


def _excerpt(
    output: Excerpt, starts: np.typing.NDArray[np.int_], size: int
) -> tuple[Floats, Floats]:
    """The samples under frames that begin at `starts`, and 1 for each frame that lacks none."""
    samples = output.read(starts[0], starts[-1] + size)[0]
    lacking, at = np.isnan(samples), starts - starts[0]
    middles = starts + size // 2
    whole = (middles >= output.start) & (middles < output.stop)
    if not lacking.any():
        return samples - samples.mean(), whole.astype(float)
    counts = np.r_[0, np.cumsum(lacking)]
    whole &= counts[at + size] == counts[at]
    samples -= samples[~lacking].mean() if not lacking.all() else 0
    return np.nan_to_num(samples), whole.astype(float)
