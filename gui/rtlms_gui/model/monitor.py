"""Lets the user listen to a microphone or its residual on the default output."""

from typing import Literal

from PyQt5.QtCore import QObject, pyqtSignal

from rtlms.arrays import Floats
from rtlms.sources.device.player import Player
from rtlms_gui.model.background import Background

Heard = Literal["mic", "residual"]


class Monitor(QObject):
    failed = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.mic = 1
        self.muted = False
        self._heard: Heard = "mic"
        self._player: Player | None = None
        self._background = Background()
        self._background.failed.connect(self.failed)

    def listen(self, heard: Heard, samplerate: int) -> None:
        self._heard = heard
        if self._player is None:
            self._background.run(lambda: Player(samplerate), self._opened, Player.close)

    def stop(self) -> None:
        self._background.cancel()
        player, self._player = self._player, None
        if player:
            self._background.run(player.close)

    def wait(self, timeout_s: float) -> bool:
        """False if the output is still opening or closing after this long."""
        return self._background.wait(timeout_s)

    def play(self, mic: Floats, residual: Floats) -> None:
        """Called on the worker's thread."""
        if (player := self._player) and not self.muted:
            block = mic if self._heard == "mic" else residual
            player.play(block[:, min(self.mic, block.shape[1]) - 1])

    def _opened(self, player: Player) -> None:
        self._player = player
