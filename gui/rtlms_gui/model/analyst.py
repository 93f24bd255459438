"""Has the traces analysed in the background, as often as the visible view needs."""

import time
from collections.abc import Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from rtlms.analysis.path import read_path
from rtlms.analysis.response import frequency_response
from rtlms.analysis.truth import TruePath, misalignment_db
from rtlms_gui.model.scene import Analysis, Trace

#: While only the read-outs and the marks wait for the result.
IDLE_INTERVAL_S = 0.125
#: However many and long the paths are, analysis takes at most this share of a core.
MAX_LOAD = 0.25


@dataclass(frozen=True)
class Needs:
    """What the visible view wants of every trace. The chosen one is always read."""

    reading: bool = False
    response: bool = False
    fraction: float | None = None


class Analyst:
    """Belongs to the window's thread, which calls `ask` in every frame."""

    def __init__(self) -> None:
        self.results: dict[str, Analysis] = {}
        self._thread = ThreadPoolExecutor(1, "rtlms analyst")
        self._job: Future[dict[str, Analysis]] | None = None
        self._needs = Needs()
        self._asked: tuple[Hashable, tuple[Trace, ...]] = (None, ())
        self._due = 0.0

    def clear(self) -> None:
        """Forget the results, those on their way included: they belong to another run."""
        self.results, self._asked, self._job = {}, (None, ()), None

    def ask(self, traces: tuple[Trace, ...], truth: TruePath | None, needs: Needs) -> None:
        if self._job and self._job.done():
            finished, self._job = self._job, None
            self.results = finished.result()
        key = tuple(trace.key for trace in traces), id(truth), needs
        same_needs = needs == self._needs
        if key == self._asked[0] or self._job or (same_needs and time.monotonic() < self._due):
            return
        self._asked = key, traces  # the traces are held so that their keys stay unique
        known, self._needs = self.results if same_needs else {}, needs

        def job() -> dict[str, Analysis]:
            started, busy_s = time.monotonic(), time.thread_time()
            results = {
                trace.name: _analyse(trace, truth, needs, known.get(trace.name)) for trace in traces
            }
            rest_s = IDLE_INTERVAL_S if needs == Needs() else 0
            self._due = started + max(rest_s, (time.thread_time() - busy_s) / MAX_LOAD)
            return results

        self._job = self._thread.submit(job)


def _analyse(trace: Trace, truth: TruePath | None, needs: Needs, old: Analysis | None) -> Analysis:
    if old and old.trace.key == trace.key:
        return old
    scored = trace.role in ("chosen", "compared") and trace.taps.any()
    return Analysis(
        trace,
        read_path(*trace.path) if needs.reading or trace.role == "chosen" else None,
        frequency_response(*trace.shown.path, needs.fraction) if needs.response else None,
        misalignment_db(trace.snapshot, truth, trace.mic) if truth and scored else None,
    )
