"""How fast the worker is: its load, the block that suits it, and whether it keeps up."""

import dataclasses
from collections import deque

from rtlms.findings.codes import TOO_SLOW
from rtlms.settings import Settings
from rtlms.snapshot import Finding

MIN_BLOCK, MAX_BLOCK = 1024, 65536
#: A block should take about this long, so that commands and snapshots never wait much longer.
BLOCK_TIME_S = 0.03
#: Load is measured over stretches of this much audio, or of this much work.
STRETCH_S = 0.25
#: This many overloaded stretches in a row are no passing spike, such as locking onto the echo.
STRETCHES = 5
#: The load that advice aims for.
SAFE_LOAD = 0.6
#: Catching up on a newly found echo leaves less of a backlog than this, if the machine is up to it.
BEHIND_S = 2.5
FALLING_BEHIND = (
    f"This machine has fallen over {BEHIND_S:g} s behind the sound. If it cannot keep up, shorten "
    "the tail (--tail-ms), use fewer microphones (--mic-channels) or lower the sample rate "
    "(--samplerate)."
)


class Pace:
    """Belongs to the worker's thread; others may read `load`."""

    def __init__(self, samplerate: int, mics: int) -> None:
        self._samplerate = samplerate
        self._mics = mics
        self._busy_s = self._audio_s = 0.0
        self._stretches: deque[tuple[float, float]] = deque(maxlen=STRETCHES)
        #: Seconds of work for a second of audio, lately.
        self.load = 0.0
        self.block = MIN_BLOCK
        self.findings: tuple[Finding, ...] = ()

    def spend(self, busy_s: float) -> None:
        """Take note of work beside the frames, such as making a snapshot."""
        self._busy_s += busy_s

    def measure(self, frames: int, busy_s: float) -> None:
        """Take note that `frames` took `busy_s`."""
        suited = int(frames * BLOCK_TIME_S / max(busy_s, 1e-6))
        self.block = max(MIN_BLOCK, min(suited, 4 * self.block, MAX_BLOCK))
        self._busy_s += busy_s
        self._audio_s += frames / self._samplerate
        if max(self._audio_s, self._busy_s) >= STRETCH_S:
            self._stretches.append((self._busy_s, self._audio_s))
            self._busy_s = self._audio_s = 0.0
            busy, audio = zip(*self._stretches, strict=True)
            self.load = sum(busy) / sum(audio)

    def judge(self, backlog: int, settings: Settings) -> None:
        """Say what to reduce as soon as a live source pulls ahead, long before frames are lost."""
        behind = backlog > STRETCH_S * self._samplerate
        if self.findings and self.findings[0].active:
            if not behind and self.load < 1:
                self.findings = (dataclasses.replace(self.findings[0], active=False),)
        elif behind and sum(busy > audio for busy, audio in self._stretches) == STRETCHES:
            loads = sorted(busy / audio for busy, audio in self._stretches)
            self.findings = (Finding(TOO_SLOW, self._advice(loads[STRETCHES // 2], settings)),)

    def _advice(self, load: float, settings: Settings) -> str:
        share = SAFE_LOAD / load
        ways = [f"shorten the tail to {max(settings.tail_ms * share, 1):.0f} ms (--tail-ms)"]
        if mics := int(self._mics * share):
            ways.append(f"use {mics} of the {self._mics} microphones (--mic-channels)")
        ways.append("lower the sample rate (--samplerate)")
        return (
            f"This machine cannot keep up: a second of audio takes {load:.1f} s, so frames will "
            f"be skipped. Close other programs, {', '.join(ways[:-1])}, or {ways[-1]}."
        )
