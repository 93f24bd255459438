"""A sound card with a loudspeaker, a room and microphones, made of a private JACK server.

    with VirtualRoom(room_response(48_000, mics=2)) as room:
        subprocess.run(["rtlms", "log", "--duration", "5"])

Inside the block, PortAudio finds one device, `Room`, in this process's children. The loop is
exact to the sample and adds a constant delay. The server waits for a late client, so a busy
machine slows the room down and loses no audio. It needs Linux, jackd2 and JACK-Client.
"""

import contextlib
import fcntl
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

DEVICE = "Room"
#: With `application=True`, a second device that carries what the loudspeaker plays.
MONITOR = "Monitor"
APPLICATION_RMS = 0.05
#: JACK has room for this many servers, and frees a dead one's place only if its name is reused.
SERVER_NAMES = [f"rtlms-room-{number}" for number in range(8)]


class VirtualRoom:
    """`path` is (mics, taps) or (mics, loudspeakers, taps).

    With `application`, another program is playing noise in the room. That noise is also on the
    device's last input, as a loopback, and on `MONITOR`. With `patient=False`, the room does not
    wait for a late client.
    """

    def __init__(
        self, path, samplerate=48_000, noise_db=-90.0, period=1024, application=False, patient=True
    ):
        self.path = np.reshape(path, (len(path), -1, np.shape(path)[-1]))
        self.samplerate = samplerate
        self._options = {
            "noise_db": noise_db,
            "period": period,
            "application": application,
            "patient": patient,
        }
        self._process = None

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self._name = _take_server_name(stack)
            # ALSA gets no real card, and one unusable entry, without which PortAudio aborts.
            config = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "alsa.conf"
            config.write_text("pcm.nothing.type empty\n")
            environment = {
                "ALSA_CONFIG_PATH": str(config),
                "JACK_DEFAULT_SERVER": self._name,
                "JACK_NO_START_SERVER": "1",
                "JACK_NO_AUDIO_RESERVATION": "1",
                "PULSE_SERVER": f"unix:{config.parent}/none",
            }
            stack.callback(_set_environment, {name: os.environ.get(name) for name in environment})
            _set_environment(environment)
            stack.callback(self.unplug)
            self.plug()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def plug(self, **options):
        """Start the server and the room, perhaps with another `period`, and so another delay."""
        self._options |= options
        self._process = subprocess.Popen(
            [sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        self._send({"path": self.path, "samplerate": self.samplerate, **self._options})
        if self._process.stdout.readline() != b"ready\n":
            raise RuntimeError("The virtual room did not start. Is jackd2 installed?")

    def unplug(self):
        """Stop the server under its clients."""
        if self._process:
            process, self._process = self._process, None
            process.communicate(timeout=20)
            for leftover in Path("/dev/shm").glob(f"jack*_{self._name}_*"):
                leftover.unlink(missing_ok=True)

    def move(self, path):
        """Change to another path of the same shape."""
        self.path = np.reshape(path, self.path.shape)
        self._send(self.path)

    def misalignment_db(self, path):
        """The error of an identified (mics, references, taps) path, whatever the loop's delay."""
        lag = np.correlate(path[0, 0], self.path[0, 0], "full").argmax()
        margin = self.path.shape[-1] - 1
        error = np.pad(path.astype(float), ((0, 0), (0, 0), (margin, margin)))
        error[..., lag : lag + margin + 1] -= self.path
        return 10 * np.log10(np.sum(error**2) / np.sum(self.path.astype(float) ** 2))

    def _send(self, message):
        pickle.dump(message, self._process.stdin)
        self._process.stdin.flush()


def _take_server_name(stack):
    for name in SERVER_NAMES:
        lock = os.open(Path(tempfile.gettempdir(), f"{name}-{os.getuid()}"), os.O_CREAT, 0o600)
        stack.callback(os.close, lock)
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return name
    raise RuntimeError("Too many virtual rooms are running.")


def _set_environment(values):
    for name, value in values.items():
        os.environ.pop(name, None)
        if value is not None:
            os.environ[name] = value


class _Acoustics:
    """Convolves a period at a time: each one adds its echo to those of the periods to come."""

    def __init__(self, path, period):
        self._period = period
        self.set_path(path)
        self._to_come = np.zeros_like(self._spectra[:, :, 0])
        self._overhang = np.zeros((len(path), period))

    def set_path(self, path):
        padded = np.pad(path, ((0, 0), (0, 0), (0, -path.shape[-1] % self._period)))
        pieces = np.moveaxis(padded.reshape(*path.shape[:2], -1, self._period), 2, 0)
        self._spectra = np.fft.rfft(pieces.astype(float), 2 * self._period)

    def hear(self, played):
        for loudspeaker, spectrum in enumerate(np.fft.rfft(played, 2 * self._period)):
            self._to_come += self._spectra[:, :, loudspeaker] * spectrum
        echo = np.fft.irfft(self._to_come[0])
        self._to_come[:-1], self._to_come[-1] = self._to_come[1:], 0
        heard = echo[:, : self._period] + self._overhang
        self._overhang = echo[:, self._period :]
        return heard


def _connect(name, server):
    import jack

    jack.set_error_function(lambda _: None)
    jack.set_info_function(lambda _: None)
    deadline = time.monotonic() + 20
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(jack.JackError):
            return jack.Client(name, use_exact_name=True, no_start_server=True)
        time.sleep(0.05)
    raise RuntimeError("jackd did not start")


def _serve(server, path, samplerate, noise_db, period, application):
    """Be the room until standard input ends. Returns the clients, which must not be collected."""
    rng = np.random.default_rng(0)
    acoustics = _Acoustics(path, period)
    sound = APPLICATION_RMS * rng.standard_normal((30 * samplerate // period, period))
    hardware = {"is_physical": True, "is_terminal": True}
    room = _connect(DEVICE, server)
    clients = [room]
    for number in range(path.shape[1]):
        room.inports.register(f"loudspeaker_{number + 1}", **hardware)
    for number in range(len(path) + application):
        room.outports.register(f"input_{number + 1}", **hardware)

    def application_sound(client):
        return sound[client.last_frame_time // period % len(sound)]

    @room.set_process_callback
    def _(_frames):
        played = np.array([port.get_array() for port in room.inports], float)
        if application:
            played[0] += application_sound(room)
            room.outports[-1].get_array()[:] = played[0]
        heard = acoustics.hear(played)
        heard += rng.normal(0, 10 ** (noise_db / 20), heard.shape)
        for port, samples in zip(room.outports, heard, strict=False):
            port.get_array()[:] = samples

    if application:
        monitor = _connect(MONITOR, server)
        clients.append(monitor)
        tap = monitor.outports.register("input_1", **hardware)

        @monitor.set_process_callback
        def _(_frames):
            tap.get_array()[:] = application_sound(monitor)

    for client in clients:
        client.activate()
    print("ready", flush=True)
    with contextlib.suppress(EOFError):
        while True:
            acoustics.set_path(pickle.load(sys.stdin.buffer))
    return clients


def _main():
    room = pickle.load(sys.stdin.buffer)
    waiting = ["--sync", "--timeout", "2000"] if room.pop("patient") else []
    driver = ["-d", "dummy", "-C0", "-P0", f"-r{room['samplerate']}", f"-p{room['period']}"]
    server = subprocess.Popen(
        ["jackd", "--name", os.environ["JACK_DEFAULT_SERVER"], *waiting, *driver],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        _clients = _serve(server, **room)
    finally:
        server.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(5)
        server.kill()
    os._exit(0)  # closing a client of a stopped server can hang


if __name__ == "__main__":
    _main()
