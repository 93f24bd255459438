"""What PortAudio cannot tell or record of the system's mixer, through the SoundCard library.

That is PulseAudio or PipeWire on Linux, and WASAPI on Windows. Only the sound process uses this.
"""

import contextlib
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from rtlms.arrays import Floats
from rtlms.errors import RtlmsError
from rtlms.sources.device.devices import LOOPBACK_API, Device, Direction

#: The mixer converts to any rate and layout. This is the usual one.
SAMPLERATE, CHANNELS = 48_000, 2
#: PulseAudio delivers in pieces of this length. WASAPI takes the figure as its whole buffer.
PIECE_S, WINDOWS_BUFFER_S = 0.01, 1.0

_WINDOWS = sys.platform == "win32"
#: SoundCard sets up COM on the thread that imports it, and not in the way that PortAudio does.
_thread = ThreadPoolExecutor(1)


def _ask(question: Callable[[Any], Any]) -> Any:
    """`question(soundcard)`, or None where there is no mixer to ask."""

    def ask() -> Any:
        import soundcard

        return question(soundcard)

    try:
        return None if sys.platform == "darwin" else _thread.submit(ask).result()
    except (AssertionError, IndexError, OSError, RuntimeError):  # all are its ways of saying so
        return None


def loopback_devices() -> list[Device]:
    """The default output as an input, if it can be recorded."""
    name = _ask(lambda soundcard: soundcard.default_speaker().name)
    if name is None:
        return []
    return [Device(-1, name, LOOPBACK_API, CHANNELS, 0, SAMPLERATE, False, False)]


def mixer_channels(direction: Direction) -> int:
    """The channels of the sound server's default device, or 0."""
    default = "default_microphone" if direction == "input" else "default_speaker"
    return _ask(lambda soundcard: getattr(soundcard, default)().channels) or 0


class LoopbackStream:
    """Records the default output. It is used like a PortAudio input stream."""

    def __init__(self, samplerate: int, put: Callable[[bool, Floats], None]) -> None:
        self._samplerate, self._put = samplerate, put
        self._running: Future[None] | None = None
        self._stopping = False
        try:
            self._recorder, self._silence = _thread.submit(self._open).result()
        except (AssertionError, IndexError, RuntimeError) as error:
            raise RtlmsError(
                f"What the computer plays cannot be recorded: {str(error) or 'unknown format'}.\n"
                "Check that no program has the default output to itself, or choose another "
                "default output."
            ) from error

    def start(self) -> None:
        self._running = _thread.submit(self._record)

    def stop(self) -> None:
        self._stopping = True

    def close(self) -> None:
        if self._running:
            self._running.exception()  # waits. Its failure was seen as silence.

    def _open(self) -> tuple[Any, Any]:
        import soundcard

        speaker = soundcard.default_speaker()
        name = speaker.id if _WINDOWS else f"{speaker.id}.monitor"
        frames = round((WINDOWS_BUFFER_S if _WINDOWS else PIECE_S) * self._samplerate)
        form = self._samplerate, CHANNELS, frames
        recorder = soundcard.get_microphone(name, include_loopback=True).recorder(*form)
        # WASAPI delivers nothing while nothing is played, so we play silence.
        return recorder, speaker.player(*form) if _WINDOWS else None

    def _record(self) -> None:
        recorder, silence = self._recorder, self._silence
        # SoundCard warns of each discontinuity that WASAPI flags.
        with (
            silence or contextlib.nullcontext(),
            recorder,
            warnings.catch_warnings(record=True) as flags,
        ):
            while not self._stopping:
                if silence:
                    silence.play(np.zeros(silence.buffersize - silence.currentpadding))
                block = recorder.record()
                # After waiting for four periods it makes up zeros, though the frames are only late.
                periods = silence and len(block) / self._samplerate / recorder.deviceperiod[0]
                if len(block) and (not silence or periods < 3 or block.any()):
                    self._put(bool(flags), block)
                    flags.clear()
