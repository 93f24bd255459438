"""Sound devices as a source, which outlasts their being unplugged."""

import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rtlms.errors import RtlmsError
from rtlms.findings.codes import DEVICE_LOST
from rtlms.snapshot import Finding
from rtlms.sources.device.devices import Plan
from rtlms.sources.device.link import Link, Trouble
from rtlms.sources.device.setup import PROBES, DeviceSetup, check_level
from rtlms.sources.ring import Ring
from rtlms.sources.source import Block, Gap, Source

#: Long enough for the identifier to catch up on an echo, or for a new filter to compile.
RING_S = 15
#: A stream that delivers nothing for this long is lost.
SILENCE_S = 1.5
#: It gets longer until it has delivered `STARTED_S`: a wireless device is slow to start, and
#: PulseAudio hands over a block or two and then rests for up to two seconds.
STARTING_SILENCE_S, STARTED_S = 5.0, 0.25
#: The wait between attempts to reopen grows from the first of these to the second.
FIRST_RETRY_S, LAST_RETRY_S = 0.3, 3.0
#: The process of a lost device gets this long to leave in good order. Mostly it hangs.
LOST_CLOSE_S = 0.3
#: While the device is lost, time goes on in gaps of this length.
GAP_S = 1.0
#: Xruns that are closer together than this are told as one.
XRUN_NOTICE_S = 1.0
_READ_WAIT_S = 0.05


class _Closed(Exception):
    """The source was closed while its thread waited."""


class DeviceSource(Source):
    """Opens the devices at once, and plays nothing until `start`.

    A thread of its own fills the ring from the sound process, and replaces that process for as
    long as it takes when the frames stop coming. Any thread may set the level and mute.
    """

    live = True

    def __init__(self, setup: DeviceSetup) -> None:
        self.setup = setup
        self._link = Link("capture", setup, None)
        plan, probe_channels = self._link.opened()
        self.plan: Plan = plan
        self.samplerate = plan.samplerate
        self.references, self.mics = len(plan.reference_channels), len(plan.mic_channels)
        self.mic_channels = None if plan.output or plan.reference else plan.mic_channels
        self.processed = len(plan.processed_channels)
        self._ring = Ring(RING_S * self.samplerate, self.references + self.mics + self.processed)
        self._arrived = threading.Event()
        self._closed = threading.Event()
        self._gain_lock = threading.Lock()
        self._level_db, self._muted, self._playing = setup.level_db, False, False
        #: True from when the frames stop until they come again.
        self.lost = False
        #: How often the driver has reported a callback that came too late.
        self.xruns = 0
        self._slips = 0
        self._covered_until = self._lost_at = 0.0
        self._xrun_told = -XRUN_NOTICE_S
        self._thread = threading.Thread(target=self._supervise, name="rtlms device", daemon=True)
        if plan.output and probe_channels > self.references:
            self._tell(
                "probe_mixed",
                f"The probe's {probe_channels} channels are mixed into one for playing. "
                "To play a stereo file as it is, give two --output-channels.",
            )
        if plan.reference:
            self._tell(
                "two_devices",
                "The reference and the microphone come from two devices, so the delay holds the "
                "difference between their buffers and may even be negative. The path and the ERLE "
                "do not depend on it. For an exact delay, record both on one device.",
            )
        if plan.reference_samplerate != self.samplerate:
            self._tell(
                "resampled",
                f"The reference is resampled from {plan.reference_samplerate} Hz to the "
                f"microphone's {self.samplerate} Hz.",
            )

    def describe(self) -> Mapping[str, Any]:
        probe = self.setup.probe
        probe = probe if probe in PROBES else str(Path(probe).absolute())
        played = {"probe": probe, "level_db": self._level_db} if self.plan.output else {}
        return {"kind": "device", **vars(self.plan), **played}

    def set_level(self, level_db: float) -> None:
        check_level(level_db)
        self._level_db = level_db
        self._send_gain()

    def set_muted(self, muted: bool) -> None:
        self._muted = muted
        self._send_gain()

    @property
    def backlog(self) -> int:
        return self._ring.filled

    def start(self) -> None:
        self._covered_until = time.monotonic()
        self._thread.start()

    def read(self, frames: int) -> Block | Gap:
        self._arrived.clear()
        item = self._ring.read(frames)
        if not isinstance(item, Gap) and not len(item) and self._arrived.wait(_READ_WAIT_S):
            item = self._ring.read(frames)
        if isinstance(item, Gap):
            return item
        return Block.from_columns(item, self.references, self.mics)

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join(timeout=3)
        self._link.close()

    def _send_gain(self) -> None:
        with self._gain_lock:
            if self._playing:
                self._link.send(0.0 if self._muted else 10 ** (self._level_db / 20))

    # The rest runs on the source's thread.

    def _supervise(self) -> None:
        retry_s = FIRST_RETRY_S
        try:
            while True:
                try:
                    if self.lost:
                        self._link = Link("capture", self.setup, self.plan)
                        self._link.answer(while_waiting=self._pass_time)
                    self._receive()
                except (RtlmsError, OSError) as error:
                    self._playing = False
                    retry_s = min(1.5 * retry_s, LAST_RETRY_S) if self.lost else FIRST_RETRY_S
                    self._lose(error)
                self._link.close(timeout=LOST_CLOSE_S)
                resume = time.monotonic() + retry_s
                while time.monotonic() < resume:
                    self._pass_time()
                    self._closed.wait(_READ_WAIT_S)
        except _Closed:
            self._link.close(timeout=LOST_CLOSE_S if self.lost else 1)

    def _receive(self) -> None:
        self._playing = True
        self._send_gain()
        received = 0
        while not self._closed.is_set():
            started = received > STARTED_S * self.samplerate
            message = self._link.answer(
                SILENCE_S if started else STARTING_SILENCE_S, self._pass_time
            )
            if self.lost:
                self._regain()
            if isinstance(message, Trouble):
                self._count_xruns(message.xruns)
                self._count_slips(message.slips)
            elif isinstance(message, Gap):
                self._ring.lose(message.frames)
            else:
                self._ring.write(message)
                received += len(message)
            self._covered_until = time.monotonic()
            self._arrived.set()
        raise _Closed

    def _pass_time(self, at_least_s: float = GAP_S) -> None:
        """While the device is lost, mark the time as gaps, so that the run's clock stays true."""
        if self._closed.is_set():
            raise _Closed
        frames = int((time.monotonic() - self._covered_until) * self.samplerate)
        if self.lost and frames > at_least_s * self.samplerate:
            self._covered_until += frames / self.samplerate
            self._ring.lose(frames)
            self._arrived.set()

    def _lose(self, error: Exception) -> None:
        if not self.lost:
            self.lost, self._lost_at = True, self._covered_until
            self._tell(
                DEVICE_LOST,
                f"The device was lost: no more sound comes from {self.plan.names}. "
                f"{str(error).splitlines()[0]} Plug it in again, and it is reopened by itself.",
            )

    def _regain(self) -> None:
        self._pass_time(at_least_s=0)
        self.lost = False
        self._tell(
            DEVICE_LOST,
            f"{self.plan.names} was reopened after being lost for "
            f"{time.monotonic() - self._lost_at:.1f} s.",
            active=False,
        )

    def _count_xruns(self, more: int) -> None:
        self.xruns += more
        if more and time.monotonic() - self._xrun_told >= XRUN_NOTICE_S:
            self._xrun_told = time.monotonic()
            self._tell(
                "xrun",
                f"The sound driver reported {self.xruns} late block{'s' * (self.xruns > 1)} "
                "(xruns), which can each cost a moment of audio. If more follow, close other "
                "programs or give the sound server a larger buffer.",
            )

    def _count_slips(self, more: int) -> None:
        self._slips += more
        if more:
            self._tell(
                "out_of_step",
                f"The reference and the microphone fell out of step {self._slips} "
                f"time{'s' * (self._slips > 1)}, and what one of them lacked was marked as lost. "
                "Two devices' clocks drift that far apart a few times an hour, which does no harm; "
                "one device for both avoids it. If it comes more often, a device is losing sound.",
            )

    def _tell(self, code: str, message: str, active: bool = True) -> None:
        others = tuple(finding for finding in self.findings if finding.code != code)
        self.findings = (*others, Finding(code, message, active=active))
