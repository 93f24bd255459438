"""Runs the canceller beside the identifier, for as long as its output is stored or listened to."""

from rtlms.arrays import Floats
from rtlms.canceller.recording import RecordingCanceller
from rtlms.settings import Settings
from rtlms.sources.source import Block, Source
from rtlms.worker.listener import Listener
from rtlms.worker.recorder import Recorder


class Suppression:
    """One session's. The canceller keeps the settings that it started with."""

    def __init__(self, source: Source, listener: Listener) -> None:
        self._source, self._listener = source, listener
        self._canceller: RecordingCanceller | None = None
        self._recorder: Recorder | None = None
        self._heard, self._frames_out = False, 0

    def listen(self, heard: bool, settings: Settings) -> None:
        """Start or stop handing the output to the listener."""
        self._heard = heard
        if not self._recorder:
            self._renew(settings)

    def record(self, recorder: Recorder, settings: Settings) -> None:
        """Store the output, if the recorder is to. Only before the session's first frame."""
        if recorder.storage.clean:
            self._recorder, self._canceller = recorder, None
            self._renew(settings)

    def end_recording(self, frames: int, settings: Settings) -> None:
        """Store the rest, up to so many frames in all."""
        if self._recorder and self._canceller:
            self._hand_on(self._canceller.flush()[: max(frames - self._frames_out, 0)])
            self._recorder = self._canceller = None
            self._renew(settings)

    def process(self, block: Block) -> None:
        if self._canceller:
            self._hand_on(self._canceller.process(block.reference, block.mic))

    def skip(self, frames: int) -> None:
        if self._canceller:
            self._hand_on(self._canceller.skip(frames))

    def _renew(self, settings: Settings) -> None:
        source = self._source
        if not (self._heard or self._recorder):
            self._canceller = None
        elif self._canceller is None:
            stream = source.samplerate, settings, source.references, source.mics
            self._canceller, self._frames_out = RecordingCanceller(*stream), 0

    def _hand_on(self, clean: Floats) -> None:
        if self._recorder:
            self._recorder.append_clean(self._frames_out, clean)
        self._frames_out += len(clean)
        if self._heard and len(clean):
            self._listener.clean_audio(clean)
