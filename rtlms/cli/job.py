"""Runs a source into a run folder while the terminal watches: the body of replay and log."""

import os
import signal
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import typer

from rtlms.cli.options import GateFlags
from rtlms.cli.shell import THRESHOLD_MISSED, abandon, before_console_closes, say, stop_signals
from rtlms.cli.terminal import StatusLine, bar, result_text
from rtlms.errors import RtlmsError
from rtlms.findings.codes import DEVICE_LOST, TOO_SLOW, URGENT
from rtlms.reports.wording import COMPILING, about_mics, clock, figure, has_echo
from rtlms.runs.encoding import json_line
from rtlms.runs.storage import Storage
from rtlms.runs.summary import summarize
from rtlms.settings import INTERVAL_S, Settings
from rtlms.snapshot import Event, Metrics, Snapshot
from rtlms.sources.source import Source
from rtlms.worker import Listener, Worker

#: A finding that comes and goes, as double talk does, is told at most this often.
REPEAT_S = 60.0
#: If standard output or error is not read, the oldest lines are dropped past this many.
MAX_WAITING_LINES = 10_000


class _Narrator(Listener):
    """Turns what the worker tells into lines, for the main thread to print."""

    def __init__(self, source: Source, live: bool) -> None:
        self.messages: deque[str] = deque(maxlen=MAX_WAITING_LINES)
        self.records: deque[dict[str, Any]] = deque(maxlen=MAX_WAITING_LINES)
        self._source = source
        self._live = live
        self._told: dict[tuple[str, int | None], float] = {}

    def compiling(self) -> None:
        self.messages.append(COMPILING)

    def refused(self, error: RtlmsError) -> None:
        self.messages.append(str(error))

    def item(self, item: Metrics | Event) -> None:
        if not (self._live and isinstance(item, Event) and item.kind == "finding"):
            return
        time_s = item.sample / self._source.samplerate
        code, mic = item.data["code"], item.data["mic"]
        due = item.data["active"] and time_s >= self._told.get((code, mic), -REPEAT_S) + REPEAT_S
        if due or code in URGENT:
            self._told[code, mic] = time_s
            mics = [mic] if mic and self._source.mics > 1 else []
            self.messages.append(f"{clock(int(time_s))}  {about_mics(item.data['message'], mics)}")

    def snapshot(self, snapshot: Snapshot) -> None:
        record = summarize(snapshot, complete=False)
        for entry, mic in zip(record["mics"], snapshot.mics, strict=True):
            entry |= {"level_db": mic.level_db, "residual_db": mic.residual_db}
        record["findings"] = [finding for finding in record["findings"] if finding["active"]]
        self.records.append(record | {"reference_db": snapshot.reference_db} | self.stamp(record))

    def warn(self, warning: str | None) -> None:
        """Pass on the worker's early warning, unless the finding itself has been told."""
        if warning and (TOO_SLOW, None) not in self._told:
            self._told[TOO_SLOW, None] = 0.0
            self.messages.append(warning)

    def stamp(self, record: dict[str, Any]) -> dict[str, Any]:
        stamp = {"time_s": record["duration_s"]}
        if self._live:
            stamp["utc"] = datetime.now(UTC).isoformat(timespec="milliseconds")
        return stamp


def run_job(
    source: Source,
    settings: Settings,
    folder: Path,
    storage: Storage,
    gate: GateFlags,
    *,
    json: bool,
    interval_s: float = 1.0,
    duration_s: float | None = None,
    live: bool = False,
    realtime: bool = False,
    greeting: str | None = None,
) -> None:
    """Identify until the end or a signal, then print the result and apply the gate."""
    narrator = _Narrator(source, live)
    with closing(source):
        worker = Worker(
            source,
            settings,
            narrator,
            realtime=realtime,
            duration_s=duration_s,
            snapshot_every_s=interval_s if json else None,
        )
        with _stopping_on_signals(worker) as signals:
            recorder = worker.record(folder, storage)
            if greeting:
                say(greeting)
            worker.start()
            _watch(worker, narrator, live, duration_s)
    worker.raise_error()
    summary = recorder.summary
    if summary is None:
        raise RtlmsError("Stopped before the first frame, so nothing was stored.")
    if json:
        _print(json_line(summary | narrator.stamp(summary)))
        say(result_text(summary, folder))
    else:
        _print(result_text(summary, folder) + "\n")

    if any(each.code == DEVICE_LOST and each.active for each in source.findings):
        raise RtlmsError(
            "The run ended while its device was lost.\nCheck the cable, and try again."
        )
    if signals and not live:
        raise RtlmsError(f"Stopped early: the result covers {summary['duration_s']:.1f} s only.")
    if misses := gate.misses(summary):
        say("\n".join(misses))
        raise typer.Exit(THRESHOLD_MISSED)


def _watch(worker: Worker, narrator: _Narrator, live: bool, duration_s: float | None) -> None:
    line = StatusLine()
    source = worker.source
    total = duration_s * source.samplerate if duration_s else source.frames
    finished = False
    try:
        while not finished:
            finished = worker.wait(INTERVAL_S)
            narrator.warn(worker.status.warning)
            while narrator.messages:
                line.say(narrator.messages.popleft())
            while narrator.records:
                line.clear()
                if not _print(json_line(narrator.records.popleft())) and live:
                    worker.ask_to_stop()
            if worker.recording_error:
                worker.ask_to_stop()
            if line.visible and worker.status.state == "running":
                line.show(_status(worker, total, live))
        line.clear()
    finally:
        # Even if the terminal has gone, the folder is finished.
        worker.stop(timeout=30)


def _status(worker: Worker, total: float | None, live: bool) -> str:
    status, snapshot = worker.status, worker.snapshot
    parts = [clock(int(status.frames / worker.source.samplerate))]
    if total and live:
        parts[0] += f" of {clock(int(total / worker.source.samplerate))}"
    elif total:
        parts.insert(0, bar(status.frames / total))
    if snapshot:
        mic = snapshot.mics[0]
        if has_echo(vars(mic)):
            parts.append(f"delay {figure(mic.delay_ms, 'z.2f', 'ms')}")
            parts.append(f"ERLE {figure(mic.recent_erle_db, 'z.1f', 'dB')}")
        else:
            parts.append("no echo yet")
        if live:
            parts.append(f"mic {max(mic.level_db, -99):z.0f} dB")
    if live:
        parts += [f"load {status.load:.0%}", f"lost {status.dropped_frames}"]
    elif total and status.load:
        left_s = max(total - status.frames, 0) / worker.source.samplerate * status.load
        parts.append(f"{clock(int(left_s))} left")
    return "  ".join(parts)


def _print(text: str) -> bool:
    """Write to standard output. False if its reader has gone, as `head` does."""
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        abandon(sys.stdout)
        return False
    return True


@contextmanager
def _stopping_on_signals(worker: Worker) -> Iterator[list[float]]:
    """Stop at Ctrl-C, SIGTERM or a closed terminal, and exit at once if one comes again later.

    Yields the times at which they came.
    """
    times: list[float] = []

    def note(number: int, _: object) -> None:
        times.append(time.monotonic())
        if times[-1] - times[0] > 1:  # `timeout` and `uv run` each send two in a row
            os._exit(128 + number)
        worker.ask_to_stop()

    before = {number: signal.signal(number, note) for number in stop_signals()}
    try:
        with before_console_closes(lambda: worker.stop(timeout=30)):
            yield times
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
