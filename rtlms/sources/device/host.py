"""The process that holds PortAudio: the far end of a `Link`. It does one job and exits.

- `list` answers with the devices.
- `capture` takes a setup and perhaps an earlier plan, and answers with the plan and the probe's
  channels. Each message is then a gain for the probe. The first starts the stream, from which
  come frames, gaps and `Trouble`.
- `play` takes a device and a rate, answers with the device, and plays each block that follows.
"""

import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from rtlms.errors import RtlmsError
from rtlms.sources.device.devices import Plan, find_device, make_plan, with_one_default
from rtlms.sources.device.link import CLOSE_TIMEOUT_S, Trouble
from rtlms.sources.device.setup import DeviceSetup

if TYPE_CHECKING:
    from rtlms.sources.device.probe import Playback, Probe
    from rtlms.sources.device.streams import Capture

POLL_S = 0.005


class _Parent:
    """The pipes to the process that started us."""

    def __init__(self) -> None:
        # A driver that prints must not write into the messages.
        self._pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(self, message: object) -> None:
        try:
            self._pipe.write(pickle.dumps(message))
            self._pipe.flush()
        except OSError:
            pass  # it has gone, and `messages` ends

    def messages(self) -> Iterator[Any]:
        """What it sends, until it hangs up. From then on we have a moment left, come what may."""
        try:
            while True:
                yield pickle.load(sys.stdin.buffer)
        except (EOFError, pickle.UnpicklingError):
            faulthandler.dump_traceback_later(CLOSE_TIMEOUT_S, exit=True)

    def fail(self, error: Exception) -> None:
        """Tell of an error. The parent then hangs up."""
        if not isinstance(error, RtlmsError):
            error = RtlmsError(f"The sound driver failed: {error}.\nCheck the device.")
        self.send(error)

    def repeat(self, work: Callable[[], None]) -> None:
        """Call `work` every few milliseconds on a thread of its own."""

        def loop() -> None:
            try:
                while True:
                    work()
                    time.sleep(POLL_S)
            except Exception as error:
                self.fail(error)

        threading.Thread(target=loop, daemon=True).start()


def main() -> None:
    # The parent gets these too, and ends us once it has finished its files.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        signal.signal(getattr(signal, name, signal.SIGINT), signal.SIG_IGN)
    sys.setswitchinterval(0.001)  # the longest that a callback waits for another thread
    sys.argv = ["rtlms"]  # the name that a sound server shows
    parent = _Parent()
    try:
        job, *arguments = next(parent.messages())
        jobs: dict[str, Callable[..., None]] = {"list": _list, "capture": _capture, "play": _play}
        jobs[job](parent, *arguments)
    except Exception as error:
        parent.fail(error)
    faulthandler.dump_traceback_later(CLOSE_TIMEOUT_S, exit=True)


def _list(parent: _Parent) -> None:
    from rtlms.sources.device.streams import query_devices

    parent.send(with_one_default(query_devices()))


def _capture(parent: _Parent, setup: DeviceSetup, earlier: Plan | None) -> None:
    from rtlms.sources.device.probe import Probe
    from rtlms.sources.device.streams import query_devices
    from rtlms.sources.device.system import loopback_devices
    from rtlms.sources.source import Gap

    devices = query_devices() + (loopback_devices() if setup.records_system else [])
    plan = earlier and earlier.found_again(devices)
    probe = Probe(setup.probe)
    plan = plan or make_plan(setup, devices, probe.channels)
    capture = _open(plan, probe)
    parent.send((plan, probe.channels))
    told = Trouble(0, 0)

    def forward() -> None:
        nonlocal told
        while isinstance(item := capture.ring.read(plan.samplerate), Gap) or len(item):
            parent.send(item if isinstance(item, Gap) else item.take(capture.columns, axis=1))
        if (now := Trouble(capture.xruns, capture.slips)) != told:
            parent.send(Trouble(now.xruns - told.xruns, now.slips - told.slips))
            told = now

    for count, gain in enumerate(parent.messages()):
        if capture.playback:
            capture.playback.fade_to(gain)
        if count == 0:
            gc.freeze()
            parent.repeat(capture.tend)
            parent.repeat(forward)
            for stream in capture.streams:
                stream.start()
    _close(capture.streams, capture.playback)


def _open(plan: Plan, probe: "Probe") -> "Capture":
    from rtlms.sources.device import streams

    capture: Capture
    if plan.duplex:
        capture = streams.DuplexCapture(plan, probe)
    elif plan.output or plan.reference:
        capture = streams.PairedCapture(plan, probe)
    else:
        capture = streams.InputCapture(plan)
    return streams.ProcessedCapture(plan, capture) if plan.processed else capture


def _play(parent: _Parent, wanted: str | None, samplerate: int) -> None:
    from rtlms.sources.device.streams import Loudspeaker, query_devices

    device = find_device(wanted, "output", query_devices())
    loudspeaker = Loudspeaker(device, samplerate)
    loudspeaker.stream.start()
    loudspeaker.playback.fade_to(1)
    parent.send(device)
    for block in parent.messages():
        loudspeaker.play(block)
    _close([loudspeaker.stream], loudspeaker.playback)


def _close(streams: list[Any], playback: "Playback | None") -> None:
    from rtlms.sources.device.probe import FADE_OUT_S

    if playback and streams[0].active:
        playback.fade_to(0)
        time.sleep(2 * FADE_OUT_S)
    for stream in streams:
        stream.stop()  # plays out what the driver still holds
        stream.close()
