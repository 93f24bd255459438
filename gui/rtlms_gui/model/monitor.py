"""Lets the user listen to a microphone or its residual on the default output."""

from typing import Literal

from rtlms.arrays import Floats
from rtlms.sources.device.player import Player
from rtlms_gui.model.background import Background

Heard = Literal["mic", "residual"]


class Monitor(Background):
    """Its jobs open and close the output, which can take seconds."""

    def __init__(self) -> None:
        super().__init__()
        self.mic = 1
        self.muted = False
        self._heard: Heard = "mic"
        self._player: Player | None = None

    def listen(self, heard: Heard, samplerate: int) -> None:
        self._heard = heard
        if self._player is None:
            self.run(lambda: Player(samplerate), self._opened, Player.close)

    def stop(self) -> None:
        self.cancel()
        player, self._player = self._player, None
        if player:
            self.run(player.close)

    def play(self, mic: Floats, residual: Floats) -> None:
        """Called on the worker's thread."""
        if (player := self._player) and not self.muted:
            block = mic if self._heard == "mic" else residual
            player.play(block[:, min(self.mic, block.shape[1]) - 1])

    def _opened(self, player: Player) -> None:
        self._player = player
