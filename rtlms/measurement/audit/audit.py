"""Gathers the audit's frames into its result, in flat memory.

The last minute stays open to revision, since the signal's gain and the canceller's usual work are
known only as the call goes on. What is older is closed into a tally.
"""

from collections import deque
from dataclasses import replace

import numpy as np

from rtlms.arrays import Floats
from rtlms.dsp.buffer import Excerpt
from rtlms.dsp.decibels import decibels
from rtlms.measurement.audit.frames import FRAME, Powers
from rtlms.measurement.audit.observer import Context, Observer, split
from rtlms.measurement.audit.tally import LISTED, Call, Span, Tally
from rtlms.measurement.ledger import erle_db
from rtlms.measurement.measurement import Measurement
from rtlms.snapshot import Cut, Leak, Processed
from rtlms.tracking.interval import Interval

#: So much is open at the most. Half of it is then closed, and the last of that kept as context.
OPEN, CONTEXT = FRAME.count(60), FRAME.count(3)
#: A figure needs so much of the echo alone, or of a clear talker in double talk.
LEAST_ALONE, LEAST_TALK = FRAME.count(0.3), FRAME.count(0.4)
#: It works half-duplex if this share of the talker's speech in double talk is cut.
HALF_DUPLEX = 0.8
#: Drift below this does a canceller no harm.
HARMFUL_PPM = 10.0
#: An output with no trace of the microphone is of another call if it varies by this share of that.
#: While a run goes on, that is said only after so long.
UNRELATED, PATIENCE = 0.01, FRAME.count(15)
#: An echo with less than this share of the output cannot be told from the noise in it.
LEAST_ECHO = 0.1
CAUSES = ("start", "delay_jump", "path_moved", "clipping", "double_talk", "drift")

_WITHHOLDABLE = "latency_ms", "gain_db", "erle_db", "talker_loss_db"
_UNRELATED = "The processed signal holds nothing of the microphone's."
_SWAPPED = "The reference and the microphone are the wrong way round."
_REASONS = {
    "latency_ms": "Too little of the microphone's sound comes through to time it.",
    "gain_db": "No sound passes that shows it, as a talker alone would. It is taken as 0 dB.",
    "erle_db": "The echo never sounded alone for long enough.",
    "talker_loss_db": "There was too little double talk.",
}


class Audit:
    """Of one microphone's processed signal, from frame `start` on."""

    def __init__(self, samplerate: int, mic: int, run: Measurement, start: int) -> None:
        self._rate, self._run, self._mic = samplerate, run, run.mics[mic]
        self._observer = Observer(samplerate, mic, start)
        self._table: Floats = np.zeros((len(Context._fields) + len(Powers._fields), 0))
        self._counted = 0  # of the table's frames, those that are closed
        self._closed = Tally()
        self._events: deque[tuple[float, str]] = deque(maxlen=LISTED)
        self.result = Processed(withheld=dict.fromkeys(_WITHHOLDABLE, "Too little has been heard."))
        self.unrelated = False

    def add(self, now: Interval, output: Excerpt) -> bool:
        """Take an interval that the run has measured. True if the result was made anew."""
        changes = [(each.kind, each.frame) for each in now.changes if each.kind == "jump"]
        for kind, frame in [*changes, *(each[:2] for each in self._mic.path.differences)]:
            self._events.append(
                (frame / self._rate, "delay_jump" if kind == "jump" else "path_moved")
            )
        if not (tables := self._observer.add(now, output)):
            return False
        self._table = np.hstack([self._table, *tables])
        self._judge(now.final)
        return True

    def _judge(self, final: bool) -> None:
        named, run = self._mic.diagnose().named, self._run
        call = Call(
            has_echo=self._mic.path.held is not None or not run.waited,
            has_talker="talker" in named,
            bursts=bool(named & {"gain_changes", "distortion", "path_changes"}),
            events=self._events,
        )
        if self._table.shape[1] > OPEN:
            self._closed = self._closed.extended(self._table, self._counted, OPEN // 2, call)
            self._table, self._counted = self._table[:, OPEN // 2 - CONTEXT :], CONTEXT
        tally = self._closed.extended(self._table, self._counted, self._table.shape[1], call)
        sums, swapped = tally.sums, run.lead and run.lead.swapped
        alien = sums.all_output > UNRELATED * sums.all_mic or not self._observer.loudest
        unrelated = bool(sums.all_mic and alien and not (self._observer.latency.known or swapped))
        self.unrelated = unrelated and (final or self._table.shape[1] >= PATIENCE)
        if swapped or unrelated:
            reason = _SWAPPED if swapped else _UNRELATED
            self.result = Processed(withheld=dict.fromkeys(_WITHHOLDABLE, reason))
            return
        result = self._with_latency(
            _with_talker(_with_echo(self._stretches(tally), tally), tally, call)
        )
        reasons = _REASONS | ({} if self._mic.path.held else {"erle_db": "No echo was found."})
        withheld = {name: why for name, why in reasons.items() if getattr(result, name) is None}
        self.result = replace(result, withheld=withheld)

    def _stretches(self, tally: Tally) -> Processed:
        run = self._run
        ppm = run.drift_ppm(run.last.estimate) if run.last else None
        drifts = abs(ppm or 0) >= max(HARMFUL_PPM, 2 * run.drift_scatter_ppm)
        return Processed(
            gain_db=tally.gain_db,
            leaks=tuple(_leak(each, drifts) for each in tally.leaks.latest),
            leak_count=tally.leaks.count,
            leak_s=round(tally.leaks.seconds, 2),
            cuts=tuple(Cut(*_rounded(each)) for each in tally.cuts.latest),
            cut_count=tally.cuts.count,
            cut_s=round(tally.cuts.seconds, 2),
        )

    def _with_latency(self, result: Processed) -> Processed:
        latency = self._observer.latency
        if not latency.known:
            return result
        end = split(self._table)[0].time_s[-1:] * self._rate
        ppm = None if latency.slope is None else latency.slope * 1e6
        return replace(result, latency_ms=latency.at(end).item() * 1000 / self._rate, drift_ppm=ppm)


def _with_echo(result: Processed, tally: Tally) -> Processed:
    sums, gain = tally.sums, 10 ** ((tally.gain_db or 0.0) / 10)

    def removed_db(frames: float, mic: float, output: float) -> float | None:
        return erle_db(gain * mic, output) if frames >= LEAST_ALONE else None

    if sums.alone < LEAST_ALONE:
        return result
    converged_s = None
    if tally.converged_at_s is not None:
        converged_s = round(max(tally.converged_at_s - (tally.first_echo_s or 0.0), 0.0), 1)
    return replace(
        result,
        erle_db=removed_db(sums.alone, sums.mic, sums.output),
        linear_erle_db=erle_db(sums.tracked_mic, sums.tracked_residual),
        converged_s=converged_s,
        converged_erle_db=removed_db(sums.converged, sums.converged_mic, sums.converged_output),
        between_leaks_erle_db=removed_db(sums.tight, sums.tight_mic, sums.tight_output),
        echo_db=decibels(max(sums.output_echo, LEAST_ECHO * sums.output) / sums.alone),
    )


def _with_talker(result: Processed, tally: Tally, call: Call) -> Processed:
    sums, gain = tally.sums, 10 ** ((tally.gain_db or 0.0) / 10)
    if sums.clear < LEAST_TALK or (call.bursts and not call.has_talker):
        return result
    mutes = sums.cut > HALF_DUPLEX * sums.clear
    return replace(result, talker_loss_db=erle_db(gain * sums.talker, sums.kept), half_duplex=mutes)


def _rounded(span: Span) -> tuple[float, float, float]:
    """Its start, its end, and how much was removed in it."""
    removed_db = erle_db(span.before, span.after) or 0.0
    return round(span.start_s, 2), round(span.end_s, 2), round(removed_db, 1)


def _leak(span: Span, drifts: bool) -> Leak:
    causes = tuple(each for each in CAUSES if each in span.causes or (each == "drift" and drifts))
    return Leak(*_rounded(span), round(decibels(span.level / max(span.frames, 1)), 1), causes)
