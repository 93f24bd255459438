"""A private PulseAudio server whose microphones hear its loudspeakers, channel for channel.

    with PulseServer():
        subprocess.run(["rtlms", "log", "--duration", "5"])

Inside the block, this process's children find the server as they would on a desktop: PortAudio
lists it as ALSA's `default`. No other server and no real card is within their reach. It needs
Linux, and Debian's pulseaudio, pulseaudio-utils and libasound2-plugins.
"""

import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile

POSITIONS = ["front-left", "front-right", "rear-left", "rear-right"]


class PulseServer:
    """With `crossed`, the first input hears the last output, and so on."""

    def __init__(self, samplerate=48_000, channels=2, crossed=False):
        self.samplerate, self._positions, self._crossed = samplerate, POSITIONS[:channels], crossed
        self._server = None

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self._folder = folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            (folder / "alsa.conf").write_text("pcm.default.type pulse\n")
            environment = {
                "ALSA_CONFIG_PATH": str(folder / "alsa.conf"),
                "JACK_DEFAULT_SERVER": "rtlms-none",
                "JACK_NO_START_SERVER": "1",
                "PULSE_SERVER": f"unix:{folder}/socket",
                "PULSE_COOKIE": str(folder / "cookie"),
                "PULSE_RUNTIME_PATH": str(folder),
                "PULSE_STATE_PATH": str(folder),
            }
            stack.enter_context(mock.patch.dict(os.environ, environment))
            stack.callback(self.stop)
            self.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start(self):
        layout = f"channels={len(self._positions)} channel_map={','.join(self._positions)}"
        script = [
            f"load-module module-null-sink sink_name=speakers format=float32le {layout} "
            f"rate={self.samplerate} sink_properties=device.description=Speakers"
        ]
        if self._crossed:
            script += [
                f"load-module module-remap-source source_name=mics master=speakers.monitor {layout}"
                f" master_channel_map={','.join(reversed(self._positions))} remix=no",
                "set-default-source mics",
            ]
        socket = self._folder / "socket"
        script += [f"load-module module-native-protocol-unix auth-anonymous=1 socket={socket}"]
        (self._folder / "server.pa").write_text("\n".join(script) + "\n")
        options = ["-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no"]
        self._server = subprocess.Popen(
            ["pulseaudio", *options, "--disable-shm", "--file", self._folder / "server.pa"],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"HOME": str(self._folder), "DBUS_SESSION_BUS_ADDRESS": "disabled:"},
        )
        deadline = time.monotonic() + 30
        while subprocess.run(["pactl", "info"], capture_output=True).returncode:
            if self._server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("PulseAudio did not start.")
            time.sleep(0.05)

    def stop(self):
        """Stop the server under its clients."""
        if self._server:
            self._server.kill()
            self._server.wait()
            self._server = None
            (self._folder / "socket").unlink(missing_ok=True)

    def control(self, *command):
        subprocess.run(["pactl", *command], check=True, capture_output=True)

    def play(self, sound):
        """Have another program play (frames, channels), and return at once."""
        soundfile.write(self._folder / "played.wav", sound, self.samplerate, "FLOAT")
        self._run("paplay", f"--channel-map={','.join(self._positions)}", "played.wav")

    def listen(self):
        """Have another program record the outputs. Returns a call that gives all heard so far."""
        channels = len(self._positions)
        layout = [f"--channels={channels}", f"--channel-map={','.join(self._positions)}"]
        form = ["--raw", "--format=float32le", f"--rate={self.samplerate}", "--latency-msec=50"]
        heard = self._folder / "heard.raw"
        with heard.open("wb") as file:
            self._run("parec", "--device=speakers.monitor", *layout, *form, stdout=file)

        def so_far():
            samples = np.fromfile(heard, "<f4")
            return samples[: len(samples) // channels * channels].reshape(-1, channels)

        return so_far

    def _run(self, *command, **options):
        process = self._stack.enter_context(subprocess.Popen(command, cwd=self._folder, **options))
        self._stack.callback(process.kill)
