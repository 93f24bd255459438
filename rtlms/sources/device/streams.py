"""The PortAudio streams. Only `rtlms.sources.device.host` imports this, in a process of its own.

A callback copies between PortAudio's buffers and preallocated rings. It takes no lock, does no
I/O and allocates no samples. Everything else happens in `tend`, on another thread.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from rtlms.arrays import Floats
from rtlms.errors import RtlmsError, UsageError
from rtlms.sources.blocks import BlockReader
from rtlms.sources.device.devices import LOOPBACK_API, WASAPI, Device, Direction, Plan
from rtlms.sources.device.pairing import Converter, Pairing
from rtlms.sources.device.probe import BLOCK, Playback, Probe
from rtlms.sources.device.system import LoopbackStream, mixer_channels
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
#: Drivers flag blocks as late while they fill their buffers, until this much has come on time.
PRIMING_S = 0.5
#: The driver does not say how much an xrun lost. Past this, the pause of the callbacks does.
MEASURABLE_PAUSE_S = 0.25
#: What is listened to waits for this much, so that uneven blocks do not click.
LISTEN_AHEAD_S = 0.15
#: The "high" latency is 35 ms with ALSA's plugins and 10 ms with WASAPI. A busy machine overruns
#: that, and the delay then jumps, so these get more.
SAFE_BUFFER_S = 0.1

#: Blocks are the host's own. With any other size JACK's xruns go unreported, and the delay through
#: PulseAudio creeps a few samples at a time.
_OPTIONS = {"blocksize": 0, "dtype": "float32"}
_INVALID_SAMPLE_RATE = -9997


def query_devices() -> list[Device]:
    apis = sounddevice.query_hostapis()
    return [
        Device(
            index,
            device["name"],
            apis[device["hostapi"]]["name"],
            device["max_input_channels"],
            device["max_output_channels"],
            round(device["default_samplerate"]),
            default_input=index == apis[device["hostapi"]]["default_input_device"],
            default_output=index == apis[device["hostapi"]]["default_output_device"],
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
        permission = ", and that rtlms may use the microphone" if sys.platform != "linux" else ""
        raise RtlmsError(
            f"{names} cannot be opened: {error.args[0].rpartition(': ')[2]}.\n"
            f"Check that no other program has it to itself{permission}."
        ) from error


def _open(
    device: Device,
    direction: Direction,
    rate: int,
    channels: Sequence[int],
    callback: Callable[..., None],
) -> Any:
    """A stream in one direction that has at least these channels."""
    served = device.is_plugin and device.name in ("default", "pulse", "pipewire")
    if device.is_plugin and direction == "output":
        # PortAudio has PulseAudio start on one period. A server that takes it before the second is
        # written runs dry, and again at each restart. With this it waits for a full buffer.
        os.environ.setdefault("PULSE_LATENCY_MSEC", f"{1000 * SAFE_BUFFER_S:.0f}")
    wasapi = device.host_api == WASAPI
    with _opening(f"'{device.name}'", rate, device.samplerate):
        return (sounddevice.InputStream if direction == "input" else sounddevice.OutputStream)(
            device=device.index,
            channels=device.width(direction, channels, mixer_channels(direction) if served else 0),
            callback=callback,
            samplerate=rate,
            latency=SAFE_BUFFER_S if wasapi or device.is_plugin else "high",
            # Without this, WASAPI takes only its mixer's rate.
            extra_settings=sounddevice.WasapiSettings(auto_convert=True) if wasapi else None,
            **_OPTIONS,
        )


class _Intake:
    """A callback's side of a ring, which counts the xruns and marks the long ones as gaps."""

    def __init__(self, samplerate: int, channels: int) -> None:
        self.ring = Ring(RING_S * samplerate, channels)
        self.xruns = 0
        self._samplerate = samplerate
        self._last_call: float | None = None
        self._pause_s = 0.0
        self._on_time = 0

    def put(self, status: Any, *parts: Floats) -> None:
        now = time.monotonic()
        if self._last_call is not None:
            pause_s = now - self._last_call - len(parts[0]) / self._samplerate
            # A pause alone may only have been buffered, and its flag can come a callback later.
            pause_s, self._pause_s = max(pause_s, self._pause_s), 0.0 if status else pause_s
            if status and self._on_time > PRIMING_S * self._samplerate:
                self.xruns += 1
                if pause_s > MEASURABLE_PAUSE_S:
                    self.ring.lose(round(pause_s * self._samplerate))
        self._last_call = now
        self._on_time += 0 if status else len(parts[0])
        self.ring.write(*parts)


def _columns(channels: Sequence[int], offset: int = 0) -> list[int]:
    return [offset + channel - 1 for channel in channels]


class Capture:
    """Open streams whose frames gather in `ring`. `columns` picks a block's from them."""

    ring: Ring
    columns: list[int]
    streams: list[Any]
    playback: Playback | None = None
    #: How often two streams were put back into step.
    slips = 0
    _intakes: list[_Intake]

    @property
    def xruns(self) -> int:
        return sum(intake.xruns for intake in self._intakes)

    def tend(self) -> None:
        """Do the work that is no callback's. Call it every few milliseconds."""


class _ProbePlayer:
    """Fills an output's buffers. What it played, fades and all, is the reference."""

    def __init__(self, plan: Plan, probe: Probe) -> None:
        rate, references = plan.reference_samplerate, len(plan.reference_channels)
        self.playback = Playback(rate, references, PROBE_AHEAD_S * rate + 2 * BLOCK)
        self._probe = BlockReader(probe.blocks(rate, references), references)
        self._outputs = list(enumerate(_columns(plan.reference_channels)))
        self.tend()

    def fill(self, outdata: Floats) -> Floats:
        played = self.playback.take(len(outdata))
        outdata.fill(0)
        for reference, column in self._outputs:
            outdata[:, column] = played[:, reference]
        return played

    def tend(self) -> None:
        while self.playback.ring.free >= BLOCK:
            self.playback.ring.write(self._probe.read(BLOCK))


class DuplexCapture(Capture):
    """One stream that plays the probe and records."""

    def __init__(self, plan: Plan, probe: Probe) -> None:
        assert plan.output
        rate, references = plan.samplerate, len(plan.reference_channels)
        inputs = max(plan.input_channels)
        self._player = player = _ProbePlayer(plan, probe)
        intake = _Intake(rate, references + inputs)
        self._intakes, self.ring, self.playback = [intake], intake.ring, player.playback
        self.columns = [*range(references), *_columns(plan.input_channels, references)]

        def callback(indata: Floats, outdata: Floats, _: int, _time: Any, status: Any) -> None:
            intake.put(status, player.fill(outdata), indata[:, :inputs])

        with _opening(plan.names, rate, plan.input.samplerate):
            stream = sounddevice.Stream(
                device=(plan.input.index, plan.output.index),
                channels=(
                    plan.input.width("input", plan.input_channels),
                    plan.output.width("output", plan.reference_channels),
                ),
                callback=callback,
                samplerate=rate,
                latency="high",
                **_OPTIONS,
            )
        self.streams = [stream]

    def tend(self) -> None:
        self._player.tend()


def _open_input(device: Device, samplerate: int, channels: int) -> tuple[_Intake, Any]:
    """A stream, and the intake that gets its first `channels`."""
    intake = _Intake(samplerate, channels)

    def put(status: Any, block: Floats) -> None:
        intake.put(status, block[:, :channels])

    def callback(indata: Floats, _frames: int, _time: Any, status: Any) -> None:
        put(status, indata)

    if device.host_api == LOOPBACK_API:
        return intake, LoopbackStream(samplerate, put)
    return intake, _open(device, "input", samplerate, [channels], callback)


class InputCapture(Capture):
    """One input stream, some of whose channels carry the reference."""

    def __init__(self, plan: Plan) -> None:
        channels = plan.reference_channels + plan.input_channels
        intake, stream = _open_input(plan.input, plan.samplerate, max(channels))
        self._intakes, self.ring, self.streams = [intake], intake.ring, [stream]
        self.columns = _columns(channels)


class PairedCapture(Capture):
    """A stream for the microphones, and another that plays or records the reference."""

    def __init__(self, plan: Plan, probe: Probe) -> None:
        rate, own_rate, channels = (
            plan.samplerate,
            plan.reference_samplerate,
            plan.reference_channels,
        )
        self._player = None
        if plan.output:
            self._player = player = _ProbePlayer(plan, probe)
            self.playback, columns = player.playback, list(range(len(channels)))
            reference = _Intake(own_rate, len(channels))

            def callback(outdata: Floats, _frames: int, _time: Any, status: Any) -> None:
                reference.put(status, player.fill(outdata))

            stream = _open(plan.output, "output", own_rate, channels, callback)
        else:
            assert plan.reference
            reference, stream = _open_input(plan.reference, own_rate, max(channels))
            columns = _columns(channels)
        references, inputs = max(columns) + 1, max(plan.input_channels)
        mic, mic_stream = _open_input(plan.input, rate, inputs)
        self._intakes, self.streams = [reference, mic], [stream, mic_stream]
        self.ring = Ring(RING_S * rate, references + inputs)
        self.columns = columns + _columns(plan.input_channels, references)
        self._pairing = Pairing(rate, own_rate, references, inputs)

    def tend(self) -> None:
        if self._player:
            self._player.tend()
        reference, mic = (intake.ring.read(intake.ring.capacity) for intake in self._intakes)
        _fill(self.ring, self._pairing.add(reference, mic))
        self.slips = self._pairing.slips


class ProcessedCapture(Capture):
    """Another capture, and beside it a stream from the device that has the processed signal."""

    def __init__(self, plan: Plan, inner: Capture) -> None:
        assert plan.processed
        rate, own_rate = plan.samplerate, plan.samplerate_of(plan.processed)
        inputs, self._inner = max(plan.processed_channels), inner
        intake, stream = _open_input(plan.processed, own_rate, inputs)
        self._intakes, self.streams = [*inner._intakes, intake], [*inner.streams, stream]
        self.playback, width = inner.playback, inner.ring.channels
        self.ring = Ring(RING_S * rate, inputs + width)
        self.columns = [inputs + each for each in inner.columns] + _columns(plan.processed_channels)
        self._pairing = Pairing(rate, own_rate, inputs, width)

    def tend(self) -> None:
        self._inner.tend()
        processed, rest = (
            ring.read(ring.capacity) for ring in (self._intakes[-1].ring, self._inner.ring)
        )
        _fill(self.ring, self._pairing.add(processed, rest))
        self.slips = self._inner.slips + self._pairing.slips


def _fill(ring: Ring, items: Sequence[Floats | Gap]) -> None:
    for item in items:
        if isinstance(item, Gap):
            ring.lose(item.frames)
        else:
            ring.write(item)


class Loudspeaker:
    """An output stream that plays one signal on its first two channels."""

    def __init__(self, device: Device, samplerate: int) -> None:
        rate = device.samplerate
        self.playback = playback = Playback(rate, 1, rate)
        self._convert = Converter(samplerate, rate, 1)
        self._cushion = np.zeros((round(LISTEN_AHEAD_S * rate), 1), np.float32)

        def callback(outdata: Floats, frames: int, _time: Any, _status: Any) -> None:
            outdata.fill(0)
            outdata[:, :2] = playback.take(frames)

        self.stream = _open(device, "output", rate, [1, 2], callback)

    def play(self, block: Floats) -> None:
        """Queue (frames, 1). What comes faster than it is played is dropped."""
        ring, block = self.playback.ring, self._convert(block)
        if not ring.filled:
            ring.write(self._cushion)
        ring.write(block[: ring.free])
