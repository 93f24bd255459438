"""The PortAudio streams. Only `rtlms.sources.device.host` imports this, in a process of its own.

A callback copies between PortAudio's buffers and preallocated rings. It takes no lock, does no
I/O and allocates no samples. Everything else happens in `tend`, on another thread.
"""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from rtlms.arrays import Floats
from rtlms.errors import RtlmsError, UsageError
from rtlms.sources.blocks import BlockReader
from rtlms.sources.device.devices import Device, Plan
from rtlms.sources.device.pairing import Pairing
from rtlms.sources.device.probe import BLOCK, Playback, Probe
from rtlms.sources.ring import Ring
from rtlms.sources.source import Gap

try:
    import sounddevice
except OSError as error:
    raise RtlmsError(
        "Live sound needs the PortAudio library, which is not installed.\n"
        "On Debian or Ubuntu: sudo apt install libportaudio2"
    ) from error

#: Frames wait this long for our parent, and the probe is made this far ahead.
RING_S, PROBE_AHEAD_S = 5, 1
#: Drivers flag the first blocks as late while they fill their buffers, with nothing lost.
PRIMING_S = 0.5
#: The driver does not say how much an xrun lost. Past this, the pause of the callbacks does.
MEASURABLE_PAUSE_S = 0.25
#: What is listened to waits for this much, so that uneven blocks do not click.
LISTEN_AHEAD_S = 0.15

#: Blocks are the host's own. With any other size JACK's xruns go unreported, and the delay through
#: PulseAudio creeps a few samples at a time.
_OPTIONS = {"blocksize": 0, "dtype": "float32", "latency": "high"}
_INVALID_SAMPLE_RATE = -9997


def query_devices() -> list[Device]:
    apis = sounddevice.query_hostapis()
    default_input, default_output = sounddevice.default.device
    return [
        Device(
            index,
            device["name"],
            apis[device["hostapi"]]["name"],
            device["max_input_channels"],
            device["max_output_channels"],
            round(device["default_samplerate"]),
            default_input=index == default_input,
            default_output=index == default_output,
        )
        for index, device in enumerate(sounddevice.query_devices())
    ]


@contextmanager
def _opening(names: str, samplerate: int, own_rate: int) -> Iterator[None]:
    try:
        yield
    except sounddevice.PortAudioError as error:
        if error.args[1:2] == (_INVALID_SAMPLE_RATE,):
            raise UsageError(
                f"{names} cannot run at {samplerate} Hz.\n"
                f"Leave out --samplerate, or give a rate that fits, such as {own_rate}."
            ) from error
        permission = ", and may use the microphone" if sys.platform != "linux" else ""
        raise RtlmsError(
            f"{names} cannot be opened: {error.args[0].rpartition(': ')[2]}.\n"
            f"Check that rtlms has it to itself{permission}, and that input and output belong to "
            "one sound system in the list of rtlms devices."
        ) from error


class _Intake:
    """A callback's side of a ring, which counts the xruns and marks the long ones as gaps."""

    def __init__(self, samplerate: int, channels: int) -> None:
        self.ring = Ring(RING_S * samplerate, channels)
        self.xruns = 0
        self._samplerate = samplerate
        self._last_call: float | None = None
        self._pause_s = 0.0
        self._frames = 0

    def put(self, status: Any, *parts: Floats) -> None:
        now = time.monotonic()
        if self._last_call is not None:
            pause_s = now - self._last_call - len(parts[0]) / self._samplerate
            # A pause alone may only have been buffered, and its flag can come a callback later.
            pause_s, self._pause_s = max(pause_s, self._pause_s), 0.0 if status else pause_s
            if status:
                self.xruns += self._frames > PRIMING_S * self._samplerate
                if pause_s > MEASURABLE_PAUSE_S:
                    self.ring.lose(round(pause_s * self._samplerate))
        self._last_call = now
        self._frames += len(parts[0])
        self.ring.write(*parts)

    def record(self, indata: Floats, _frames: int, _time: Any, status: Any) -> None:
        self.put(status, indata)


def _columns(channels: Sequence[int], offset: int = 0) -> list[int]:
    return [offset + channel - 1 for channel in channels]


class Capture:
    """Open streams whose frames gather in `ring`. `columns` picks references, then microphones."""

    ring: Ring
    columns: list[int]
    streams: list[Any]
    playback: Playback | None = None
    _intakes: list[_Intake]

    @property
    def xruns(self) -> int:
        return sum(intake.xruns for intake in self._intakes)

    def tend(self) -> None:
        """Do the work that is no callback's. Call it every few milliseconds."""


class ProbeCapture(Capture):
    """One full-duplex stream. The reference is what was played, fades and all."""

    def __init__(self, plan: Plan, output: Device, probe: Probe) -> None:
        rate, references = plan.samplerate, len(plan.reference_channels)
        inputs = max(plan.mic_channels)
        self.playback = playback = Playback(rate, references, PROBE_AHEAD_S * rate + 2 * BLOCK)
        self._probe = BlockReader(probe.blocks(rate, references), references)
        intake = _Intake(rate, references + inputs)
        self._intakes, self.ring = [intake], intake.ring
        self.columns = [*range(references), *_columns(plan.mic_channels, references)]
        outputs = list(enumerate(_columns(plan.reference_channels)))

        def callback(indata: Floats, outdata: Floats, frames: int, _time: Any, status: Any) -> None:
            played = playback.take(frames)
            outdata.fill(0)
            for reference, column in outputs:
                outdata[:, column] = played[:, reference]
            intake.put(status, played, indata)

        self.tend()
        own_rate = output.samplerate if rate == plan.input.samplerate else plan.input.samplerate
        with _opening(plan.names, rate, own_rate):
            stream = sounddevice.Stream(
                device=(plan.input.index, output.index),
                channels=(inputs, max(plan.reference_channels)),
                callback=callback,
                samplerate=rate,
                **_OPTIONS,
            )
        self.streams = [stream]

    def tend(self) -> None:
        assert self.playback
        ring = self.playback.ring
        while ring.free >= BLOCK:
            ring.write(self._probe.read(BLOCK))


def _open_input(device: Device, samplerate: int, channels: int) -> tuple[_Intake, Any]:
    intake = _Intake(samplerate, channels)
    with _opening(f"'{device.name}'", samplerate, device.samplerate):
        return intake, sounddevice.InputStream(
            device=device.index,
            channels=channels,
            callback=intake.record,
            samplerate=samplerate,
            **_OPTIONS,
        )


class LoopbackCapture(Capture):
    """One input stream, some of whose channels carry the reference."""

    def __init__(self, plan: Plan) -> None:
        channels = plan.reference_channels + plan.mic_channels
        intake, stream = _open_input(plan.input, plan.samplerate, max(channels))
        self._intakes, self.ring, self.streams = [intake], intake.ring, [stream]
        self.columns = _columns(channels)


class PairedCapture(Capture):
    """Two input streams, each on its own clock. The reference's runs at its own rate."""

    def __init__(self, plan: Plan, second: Device) -> None:
        rate, references = plan.samplerate, max(plan.reference_channels)
        inputs = max(plan.mic_channels)
        reference, reference_stream = _open_input(second, second.samplerate, references)
        mic, mic_stream = _open_input(plan.input, rate, inputs)
        self._intakes, self.streams = [reference, mic], [reference_stream, mic_stream]
        self.ring = Ring(RING_S * rate, references + inputs)
        self.columns = _columns(plan.reference_channels) + _columns(plan.mic_channels, references)
        self._widths = references, inputs
        self._convert = _Converter(second.samplerate, rate, references)
        self._pairing = Pairing(rate, references, inputs)

    def tend(self) -> None:
        reference, mic = (intake.ring.read(intake.ring.capacity) for intake in self._intakes)
        if isinstance(reference, Gap):
            reference = np.zeros((reference.frames, self._widths[0]), np.float32)
        if isinstance(mic, Gap):
            self.ring.lose(mic.frames)
            self._pairing.lose(mic.frames)
            mic = np.empty((0, self._widths[1]), np.float32)
        self.ring.write(*self._pairing.add(self._convert(reference), mic))


class _Converter:
    """From one nominal rate to another, block by block."""

    def __init__(self, old_rate: int, new_rate: int, channels: int) -> None:
        self._stream = None
        if old_rate != new_rate:
            import soxr

            self._stream = soxr.ResampleStream(old_rate, new_rate, channels)

    def __call__(self, block: Floats) -> Floats:
        return self._stream.resample_chunk(block) if self._stream else block


class Loudspeaker:
    """An output stream that plays one signal on its first two channels."""

    def __init__(self, device: Device, samplerate: int) -> None:
        rate = device.samplerate
        self.playback = playback = Playback(rate, 1, rate)
        self._convert = _Converter(samplerate, rate, 1)
        self._cushion = np.zeros((round(LISTEN_AHEAD_S * rate), 1), np.float32)

        def callback(outdata: Floats, frames: int, _time: Any, _status: Any) -> None:
            outdata[:] = playback.take(frames)

        with _opening(f"'{device.name}'", rate, rate):
            self.stream = sounddevice.OutputStream(
                device=device.index,
                channels=min(device.outputs, 2),
                callback=callback,
                samplerate=rate,
                **_OPTIONS,
            )

    def play(self, block: Floats) -> None:
        """Queue (frames, 1). What comes faster than it is played is dropped."""
        ring, block = self.playback.ring, self._convert(block)
        if not ring.filled:
            ring.write(self._cushion)
        ring.write(block[: ring.free])
