"""Takes a run to the disk on a thread of its own, so that the worker never waits for one."""

import errno
import queue
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rtlms.arrays import Floats
from rtlms.errors import RtlmsError
from rtlms.runs.storage import Storage
from rtlms.runs.writer import Batch, RunWriter
from rtlms.settings import Settings
from rtlms.snapshot import Event, Finding, Metrics, Snapshot
from rtlms.sources.source import Block, Gap, Source

#: What may wait for the disk: over a minute of 8 microphones at 48 kHz. A file can wait instead.
LIVE_QUEUE_BYTES = 256_000_000
FILE_QUEUE_BYTES = 8_000_000
#: A queued batch's objects weigh about this much beside their samples.
BATCH_BYTES = 2_000

DISK_SLOW = Finding(
    "disk_slow",
    "The disk was too slow, so some audio and metrics were not stored; identification was not "
    "affected. Use a faster disk, or --no-audio.",
)


class Recorder:
    """The intake gives it the capture, and the worker all else. Any thread may read from it."""

    def __init__(
        self, folder: Path, source: Source, settings: Settings, storage: Storage, capture: bool
    ) -> None:
        try:
            self._writer = RunWriter(folder, source, settings, storage, capture)
        except OSError as error:
            raise RtlmsError(
                f"The run folder {folder} cannot be made: {error.strerror}.\n"
                "Choose another place with -o."
            ) from error
        self.folder = folder
        self.storage = storage
        #: Whether the samples are stored, and how many frames of them have come.
        self.captures = capture and storage.audio
        self.frames = 0
        self.error: RtlmsError | None = None
        #: The content of `summary.json`, once the run is closed.
        self.summary: dict[str, Any] | None = None
        self.findings: tuple[Finding, ...] = ()
        self._live = source.live
        self._jobs: queue.SimpleQueue[tuple[Callable[[], object], int] | None] = queue.SimpleQueue()
        self._progress = threading.Condition()
        self._queued_bytes = 0
        self._result_waits = self._capture_ended = self._closed = False
        self._unstored_from: int | None = None
        self._held = Batch(0, 0)
        self._thread = threading.Thread(target=self._work, name="rtlms disk", daemon=True)
        self._thread.start()

    @property
    def done(self) -> bool:
        return not self._thread.is_alive()

    def capture(self, item: Block | Gap) -> None:
        """Store the source's next frames, however far behind them the identification is."""
        with self._progress:
            if self._capture_ended:
                return
            if isinstance(item, Gap):
                gap = Event(self.frames, "gap", {"frames": item.frames})
                batch = Batch(self.frames + item.frames, 0, items=[gap])
            else:
                batch = Batch(self.frames + len(item.mic), 0, item if self.captures else None)
            self._append(batch)
            self.frames = batch.frames_in

    def end_capture(self) -> int:
        """Take no more frames, and say how many there are."""
        with self._progress:
            self._capture_ended = True
            return self.frames

    def append(self, frames_out: int, residual: Floats, items: list[Metrics | Event]) -> None:
        """Store what the identifier made. `residual` ends at frame `frames_out`."""
        with self._progress:
            self._append(Batch(0, frames_out, None, residual, items))

    def append_clean(self, start: int, clean: Floats) -> None:
        """Store what the canceller made of the frames from `start` on, if they were captured."""
        with self._progress:
            clean = clean[: max(self.frames - start, 0)]
            if len(clean) and self._has_room():
                size = BATCH_BYTES + clean.nbytes
                self._submit(lambda: self._writer.append_clean(start, clean), size)

    def store_path(self, snapshot: Snapshot) -> None:
        if self._has_room():
            self._submit(lambda: self._writer.store_path(snapshot), snapshot.path.nbytes)

    def checkpoint(self, snapshot: Snapshot) -> None:
        """Store the result so far, unless the last one is still on its way."""

        def store() -> None:
            self._writer.store_result(snapshot, complete=False, last=False)
            self._result_waits = False

        if not self._result_waits:
            self._result_waits = True
            self._submit(store)

    def close(self, snapshot: Snapshot | None, complete: bool = True) -> None:
        """Finish the folder in the background. A run that got no frame is removed."""

        def store() -> None:
            if snapshot is not None:
                self.summary = self._writer.store_result(snapshot, complete)

        if not self._closed:
            self._closed = True
            frames = self.end_capture()
            self._end_unstored()
            self._submit(store if frames else self._writer.discard)
            self._jobs.put(None)

    def wait(self, patience_s: float) -> None:
        """Wait for the closed folder, unless the disk takes nothing for `patience_s`."""
        queued = None
        while not self.done and queued != self._jobs.qsize():
            queued = self._jobs.qsize()
            self._thread.join(patience_s)
        if not self.done:
            self.error = RtlmsError(
                f"The disk of {self.folder} has not answered for {patience_s:g} s, so the end of "
                "the run is not stored.\nCheck the disk, or choose another place with -o."
            )

    def _append(self, batch: Batch) -> None:
        """If the disk is too far behind a live source, only the batch's events are kept."""
        if self._has_room():
            self._end_unstored()
            size = BATCH_BYTES + (0 if batch.residual is None else batch.residual.nbytes)
            if batch.capture:
                size += sum(each.nbytes for each in batch.capture.signals)
            self._submit(lambda: self._writer.append(batch), size)
            return
        if self._unstored_from is None:
            self._unstored_from = self.frames
            self.findings = (DISK_SLOW,)
        self._held.items += (item for item in batch.items if isinstance(item, Event))
        self._held.frames_out = max(self._held.frames_out, batch.frames_out)

    def _has_room(self) -> bool:
        if self._live:
            # After an overflow, let the queue shrink, so that what is stored is not in scraps.
            share = 1 if self._unstored_from is None else 0.5
            return self._queued_bytes < share * LIVE_QUEUE_BYTES
        with self._progress:
            return self._progress.wait_for(lambda: self._queued_bytes < FILE_QUEUE_BYTES)

    def _end_unstored(self) -> None:
        if self._unstored_from is not None:
            held, start = self._held, self._unstored_from
            held.frames_in = self.frames
            if frames := self.frames - start:
                held.items.insert(0, Event(start, "gap", {"frames": frames, "unstored": True}))
            self._submit(lambda: self._writer.append(held))
            self._held, self._unstored_from = Batch(0, 0), None

    def _submit(self, job: Callable[[], object], size: int = 0) -> None:
        with self._progress:
            self._queued_bytes += size
        self._jobs.put((job, size))

    def _work(self) -> None:
        for job, size in iter(self._jobs.get, None):
            try:
                if self.error is None:
                    job()
            except Exception as error:  # whatever it is, the owner must hear of it
                self.error = _explain(error, self.folder)
                self.error.__cause__ = error
            with self._progress:
                self._queued_bytes -= size
                self._progress.notify()
        self._writer.close()


def _explain(error: Exception, folder: Path) -> RtlmsError:
    if not isinstance(error, OSError):
        return RtlmsError(f"Writing {folder} failed: {error!r}")
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        cause, remedy = "the disk is full", "Free some space"
    elif error.errno == errno.EFBIG:
        cause, remedy = "a file has reached the size limit", "Raise the limit (ulimit -f)"
    else:
        cause, remedy = str(error.strerror), "Check the disk"
    return RtlmsError(
        f"Writing {folder} stopped: {cause}. What was written so far opens.\n"
        f"{remedy}, or store less with --max-disk or --no-audio."
    )
