"""One identification from its first frame, and where its output goes. It knows no threads."""

import dataclasses
from collections.abc import Callable, Iterable

import numpy as np

from rtlms.arrays import Floats
from rtlms.identifier import Identifier
from rtlms.settings import Settings
from rtlms.snapshot import Event, Finding, Metrics, Snapshot
from rtlms.sources.source import Block, Gap, Source
from rtlms.worker.intake import Skipped
from rtlms.worker.listener import Listener
from rtlms.worker.pace import BEHIND_S
from rtlms.worker.recorder import Recorder
from rtlms.worker.suppression import Suppression


class Session:
    """Feeds the identifier, and a second one for comparison, and hands on what they return."""

    def __init__(
        self, source: Source, settings: Settings, listener: Listener, every_s: float | None
    ) -> None:
        self._source = source
        self._listener = listener
        self._items: list[Metrics | Event] = []
        self.identifier = self._new_identifier(settings, self._items.append, source.processed)
        self.compared: Identifier | None = None
        self._compared_from = 0
        self.suppression = Suppression(source, listener)
        #: The frames that have gone in, and those that have come out.
        self.frames = self._frames_out = 0
        self.dropped_frames = 0
        #: The microphones, and any processed signal beside them, whose residual is still to come.
        self._waiting_mic: Floats = np.empty((0, source.mics + source.processed), np.float32)
        self._no_residual = self._waiting_mic[:, : source.mics]
        self._findings: dict[tuple[str, int | None], tuple[Finding, ...]] = {}
        self._listener_interval = self._interval(every_s)
        self._path_interval = 0
        self.recorder: Recorder | None = None
        self._recording_end: int | None = None
        self._skipped_but_captured = 0

    def _new_identifier(
        self, settings: Settings, listener: Callable[[Metrics | Event], object], processed: int = 0
    ) -> Identifier:
        source = self._source
        stream = source.samplerate, settings, source.references, source.mics
        return Identifier(*stream, listener, mic_channels=source.mic_channels, processed=processed)

    def _interval(self, seconds: float | None) -> int:
        return max(round(seconds * self._source.samplerate), 1) if seconds else 0

    @property
    def frames_to_next_snapshot(self) -> int | None:
        intervals = (self._listener_interval, self._path_interval)
        return min((each - self.frames % each for each in intervals if each), default=None)

    def record(self, recorder: Recorder) -> None:
        """Store this session. Only before its first frame."""
        self.recorder = recorder
        self.suppression.record(recorder, self.identifier.settings)
        self._path_interval = self._interval(recorder.storage.path_interval_s)
        recorder.checkpoint(self.snapshot())

    def checkpoint(self) -> None:
        """Store the result so far. In case of a kill, it says if the capture is far ahead of it."""
        assert self.recorder
        snapshot, waiting = self.snapshot(self._source.live), self.recorder.frames - self.frames
        if self.recorder.captures and waiting > BEHIND_S * self._source.samplerate:
            finding = self._replay_needed(self.recorder, waiting)
            others = (each for each in snapshot.findings if each.code != finding.code)
            snapshot = dataclasses.replace(snapshot, findings=(*others, finding))
        self.recorder.checkpoint(snapshot)

    def stop_recording(self) -> None:
        """End the capture now, and the recording once the identifier has let go of all of it."""
        if self.recorder:
            self._recording_end = self.recorder.end_capture()
            if self._frames_out >= self._recording_end:
                self.close_recording()

    @property
    def recording_ends(self) -> bool:
        return self._recording_end is not None

    def close_recording(self, complete: bool = True) -> None:
        recorder, self.recorder = self.recorder, None
        self._path_interval, self._recording_end = 0, None
        if recorder:
            snapshot = None
            try:
                self.suppression.end_recording(self._frames_out, self.identifier.settings)
                snapshot = self.snapshot(preview=True)
            finally:
                recorder.close(snapshot, complete)

    def compare(self, settings: Settings | None) -> None:
        if settings is None:
            self.compared = None
        elif self.compared:
            self.compared.configure(settings)
        else:
            self.compared = self._new_identifier(settings, self._compared_item)
            self._compared_from = self.frames

    def _compared_item(self, item: Metrics | Event) -> None:
        if isinstance(item, Event):
            item = dataclasses.replace(item, sample=item.sample + self._compared_from)
        else:
            time_s = item.time_s + self._compared_from / self._source.samplerate
            item = dataclasses.replace(item, time_s=time_s)
        self._listener.compared_item(item)

    def process(self, block: Block) -> None:
        residual = self.identifier.process(block.reference, block.mic, block.processed)
        if self.compared:
            self.compared.process(block.reference, block.mic)
        self.suppression.process(block)
        heard = block.mic if block.processed is None else np.hstack([block.mic, block.processed])
        self._hand_on(heard, residual)

    def skip(self, gap: Gap) -> None:
        recorder, end = self.recorder, self._recording_end
        if recorder and isinstance(gap, Skipped) and (end is None or self.frames < end):
            frames = min(gap.frames, recorder.frames - self.frames)
            self._mark_unidentified(recorder, frames)
        residual = self.identifier.skip(gap.frames)
        if self.compared:
            self.compared.skip(gap.frames)
        self.suppression.skip(gap.frames)
        self.dropped_frames += gap.frames
        self._hand_on(np.zeros((gap.frames, self._waiting_mic.shape[1]), np.float32), residual)

    def abandon(self) -> None:
        """Account for the recorded frames after the last one: there is no time left for them."""
        if self.recorder and (frames := self.recorder.end_capture() - self.frames) > 0:
            if self.recorder.captures:
                self.note([self._replay_needed(self.recorder, frames)])
            else:
                self.dropped_frames += frames
                self._mark_unidentified(self.recorder, frames)

    def _mark_unidentified(self, recorder: Recorder, frames: int) -> None:
        """The recorder marks the frames that never arrived. These did, and were not identified."""
        data = {"frames": frames}
        if recorder.captures:
            data["captured"] = True
            self._skipped_but_captured += frames
            self.note([self._replay_needed(recorder, 0)])
        recorder.append(0, self._no_residual, [Event(self.frames, "gap", data)])

    def _replay_needed(self, recorder: Recorder, waiting: int) -> Finding:
        seconds = (self._skipped_but_captured + waiting) / self._source.samplerate
        return Finding(
            "replay_needed",
            f"The filter fell behind, so {seconds:.1f} s of sound are not in this result. They are "
            f'stored all the same. To identify all of it, run: rtlms replay "{recorder.folder}"',
        )

    def flush(self) -> None:
        """End the stream."""
        if self.compared:
            self.compared.flush()
        self._hand_on(self._waiting_mic[:0], self.identifier.flush())

    def tell(self) -> None:
        """Hand on the events that came without audio, as a change of settings does."""
        if self._items:
            self._hand_on(self._waiting_mic[:0], self._no_residual)

    def note(self, findings: Iterable[Finding]) -> None:
        """Take up findings from outside the identifier. One that starts or ends is an event."""
        kinds: dict[tuple[str, int | None], tuple[Finding, ...]] = {}
        for finding in findings:
            key = finding.code, finding.mic
            kinds[key] = (*kinds.get(key, ()), finding)
            if finding not in self._findings.get(key, ()):
                self._items.append(Event(self.frames, "finding", vars(finding)))
        self._findings |= kinds

    def snapshot(self, preview: bool = False) -> Snapshot:
        snapshot = self.identifier.snapshot(preview)
        outer = tuple(finding for kind in self._findings.values() for finding in kind)
        inner = tuple(each for each in snapshot.findings if not self._is_moot(each.code))
        return dataclasses.replace(
            snapshot, findings=outer + inner, dropped_frames=self.dropped_frames
        )

    def _is_moot(self, code: object) -> bool:
        """Two devices' buffers can make the delay negative, with nothing wrong."""
        return code == "reference_late" and ("two_devices", None) in self._findings

    def _hand_on(self, mic: Floats, residual: Floats) -> None:
        before = self.frames
        residual = residual.reshape(-1, self._source.mics)
        items = [
            item
            for item in self._items
            if not (isinstance(item, Event) and self._is_moot(item.data.get("code")))
        ]
        self._items.clear()
        self.frames += len(mic)
        self._frames_out += len(residual)
        self._store(residual, items)
        for item in items:
            self._listener.item(item)
        if len(self._waiting_mic):
            mic = np.concatenate([self._waiting_mic, mic])
        self._waiting_mic = mic[len(residual) :]
        if len(residual):
            self._listener.audio(mic[: len(residual), : self._source.mics], residual)
            if self._source.processed:
                self._listener.processed_audio(mic[: len(residual), self._source.mics :])

        def passed(interval: int) -> bool:
            return interval > 0 and self.frames // interval > before // interval

        if passed(self._listener_interval):
            self._listener.snapshot(self.snapshot(self._source.live))
            if self.compared:
                self._listener.compared_snapshot(self.compared.snapshot())
        if self.recorder and passed(self._path_interval):
            self.recorder.store_path(self.snapshot())

    def _store(self, residual: Floats, items: list[Metrics | Event]) -> None:
        if self.recorder is None:
            return
        # Gaps were marked as they came, so that a capture that is ahead of us replays rightly.
        items = [item for item in items if not (isinstance(item, Event) and item.kind == "gap")]
        end = self._recording_end
        if end is None:
            self.recorder.append(self._frames_out, residual, items)
            return
        beyond = max(self._frames_out - end, 0)
        end_s = end / self._source.samplerate
        items = [
            item
            for item in items
            if (item.sample < end if isinstance(item, Event) else item.time_s <= end_s)
        ]
        self.recorder.append(self._frames_out - beyond, residual[: len(residual) - beyond], items)
        self.stop_recording()
