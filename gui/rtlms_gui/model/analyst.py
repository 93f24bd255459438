"""Has the traces analysed in the background, as often as the visible view needs."""

import time
from collections.abc import Hashable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from rtlms.analysis.learning import earlier_misalignment_db
from rtlms.analysis.overlay import averaged, divided, group_delay_ms
from rtlms.analysis.path import PathReader
from rtlms.analysis.response import frequency_response
from rtlms.analysis.traces import gated, single, summed
from rtlms.analysis.truth import TruePath
from rtlms_gui.model.scene import Analysis, Trace

#: While only the read-outs and the marks wait for the result.
IDLE_INTERVAL_S = 0.125
#: However many and long the paths are, analysis takes at most this share of a core.
MAX_LOAD = 0.3
#: The microphones in the background take turns in what a round has left of this, one at the
#: least, so the chosen one's curve is renewed in every frame.
ROUND_S = 0.003


@dataclass(frozen=True)
class Needs:
    """What the visible view wants of every trace. The chosen one is always read."""

    reading: bool = False
    octaves: bool = False
    response: bool = False
    fraction: float | None = None
    gate_ms: float | None = None
    group_delay: bool = False


class Analyst:
    """Belongs to the window's thread, which calls `ask` in every frame."""

    def __init__(self) -> None:
        self.results: Mapping[str, Analysis] = {}
        self._thread = ThreadPoolExecutor(1, "rtlms analyst")
        self._job: Future[Mapping[str, Analysis]] | None = None
        self._asked: tuple[Needs, TruePath | None] = (Needs(), None)
        self._due = 0.0

    def clear(self) -> None:
        """Forget the results, those on their way included: they belong to another run."""
        self.results, self._job = {}, None

    def ask(self, traces: tuple[Trace, ...], truth: TruePath | None, needs: Needs) -> None:
        if self._job and self._job.done():
            finished, self._job = self._job, None
            self.results = finished.result()
        same_needs = needs == self._asked[0]
        known = self.results if same_needs and truth is self._asked[1] else {}
        keys = {each.trace.key for each in known.values()}
        stale = [each for each in traces if each.key not in keys]
        # What the user has changed does not wait. A stream's next state does.
        paced = all(each.live and each.slot in known for each in stale)
        if self._job or not stale or (paced and time.monotonic() < self._due):
            return
        self._asked = needs, truth

        def job() -> Mapping[str, Analysis]:
            started, busy_s = time.monotonic(), time.thread_time()
            results = _round(traces, truth, needs, known)
            rest_s = IDLE_INTERVAL_S if needs == Needs() else 0
            self._due = started + max(rest_s, (time.thread_time() - busy_s) / MAX_LOAD)
            return results

        self._job = self._thread.submit(job)


def _round(
    traces: tuple[Trace, ...], truth: TruePath | None, needs: Needs, known: Mapping[str, Analysis]
) -> dict[str, Analysis]:
    """Renew every analysis, but of the microphones in the background only the oldest."""

    def rank(trace: Trace) -> int:
        old = known.get(trace.slot)
        waits = old is not None and old.trace.role == trace.role == "other"
        return old.trace.snapshot.frames if old and waits else -1

    results, end_s, turns = {}, time.thread_time() + ROUND_S, 0
    for trace in sorted(traces, key=rank):
        old = known.get(trace.slot)
        if old and (old.trace.key == trace.key or (turns and time.thread_time() > end_s)):
            results[trace.slot] = old
        else:
            results[trace.slot] = _analyse(trace, truth, needs, old)
            turns += rank(trace) >= 0
    return results


def _analyse(trace: Trace, truth: TruePath | None, needs: Needs, old: Analysis | None) -> Analysis:
    result = _respond(trace, needs) if needs.response else Analysis(trace)
    same = old if old and _same_result(old.trace, trace) else Analysis(trace)
    reader = PathReader(*trace.path)
    if trace.role == "chosen" or (needs.reading and trace.is_path):
        result = replace(result, reading=same.reading or reader.reading)
    if needs.octaves and trace.is_path:
        result = replace(result, octaves=same.octaves or reader.octaves)
    if truth and trace.role == "chosen" and trace.taps.any():
        error_db = earlier_misalignment_db(trace.snapshot, truth, trace.mic, trace.truth_ahead_s)
        result = replace(result, misalignment_db=error_db)
    return result


def _same_result(old: Trace, new: Trace) -> bool:
    """The result changes far less often than the snapshot that carries it."""

    def context(trace: Trace) -> Hashable:
        return trace.snapshot.ir_offset_samples, trace.snapshot.findings

    errors = (each.snapshot.response_error[each.mic - 1] for each in (old, new))
    return (
        context(old) == context(new)
        and np.array_equal(old.taps, new.taps)
        and np.array_equal(*errors)
    )


def _respond(trace: Trace, needs: Needs) -> Analysis:
    """Each part of a combination is gated by itself, since each has its own direct sound."""
    parts = trace.parts or (single(*trace.shown.path),)
    if needs.gate_ms:
        parts = tuple(gated(each, needs.gate_ms) for each in parts)
    if not trace.is_path:
        responses = [
            r for each in parts if (r := frequency_response(each, fraction=needs.fraction))
        ]
        if len(responses) < len(parts):
            return Analysis(trace)
        blend = averaged(responses) if trace.how == "average" else divided(*responses)
        return Analysis(trace, response=blend)
    path = summed(parts) if trace.parts else parts[0]
    response = frequency_response(path, fraction=needs.fraction)
    if response is None or not needs.group_delay:
        return Analysis(trace, response=response)
    delay_ms = group_delay_ms(path, response.hz, fraction=needs.fraction)
    return Analysis(trace, response=response, group_delay_ms=delay_ms)
