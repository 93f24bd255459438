"""The canceller on a stream whose reference and microphones come together, as a run's do."""

import numpy as np

from rtlms.arrays import Floats
from rtlms.canceller.echo_canceller import EchoCanceller
from rtlms.canceller.sizes import hop_frames
from rtlms.dsp.buffer import SampleBuffer
from rtlms.settings import MIN_DELAY_MS, Settings


class RecordingCanceller:
    """One `EchoCanceller` for each microphone, fed hop by hop, with its latency taken out.

    Signals are (frames, channels). Of the settings, the tail and the delay count. A microphone that
    leads the reference is held back, which no application could do.
    """

    def __init__(self, samplerate: int, settings: Settings, references: int, mics: int) -> None:
        self._cancellers = [
            EchoCanceller(
                samplerate,
                playback_channels=references,
                tail_ms=settings.tail_ms,
                delay_ms=settings.delay_ms,
            )
            for _ in range(mics)
        ]
        self._hop, self._most_held = hop_frames(samplerate), -2 * MIN_DELAY_MS * samplerate / 1000
        self._reference, self._mic = SampleBuffer(references), SampleBuffer(mics)
        self._handed_out = -self._cancellers[0].latency_frames

    def process(self, reference: Floats, mic: Floats) -> Floats:
        """Return the clean frames that are ready."""
        self._reference.append(reference.T)
        self._mic.append(mic.T)
        return self._advance(self._mic.stop)

    def skip(self, frames: int) -> Floats:
        """Take lost frames as silence."""
        reference, mic = (
            np.zeros((frames, len(each.excerpt().samples)), np.float32)
            for each in (self._reference, self._mic)
        )
        return self.process(reference, mic)

    def flush(self) -> Floats:
        """End the stream, and return the rest."""
        wanted = self._mic.stop - max(self._handed_out, 0)
        return self.skip(round(self._most_held) + 4 * self._hop)[:wanted]

    def _advance(self, stop: int) -> Floats:
        hop, first = self._hop, self._handed_out
        pieces = [np.zeros((len(self._cancellers), 0), np.float32)]
        while (at := self._reference.start) + hop <= stop:
            played = self._reference.excerpt().raw(at, at + hop).T
            self._reference.forget(at + hop)
            for each in self._cancellers:
                each.play(played)
            held = at - (start := self._mic.start)
            if held < min(max(each.early_frames for each in self._cancellers), self._most_held):
                continue
            heard = self._mic.excerpt().raw(start, start + hop)
            self._mic.forget(start + hop)
            cleaned = (each.process(row) for each, row in zip(self._cancellers, heard, strict=True))
            pieces.append(np.stack(list(cleaned)))
            self._handed_out += hop
        return np.concatenate(pieces, axis=1)[:, max(-first, 0) :].T
