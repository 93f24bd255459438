"""Lets the user listen to one of the signals on the default output."""

from rtlms.arrays import Floats
from rtlms.sources.device.player import Player
from rtlms_gui.model.background import Background


class Monitor(Background):
    """Its jobs open and close the output, which can take seconds."""

    def __init__(self) -> None:
        super().__init__()
        self.mic = 1
        self.muted = False
        self._heard = "mic"
        self._player: Player | None = None

    def listen(self, heard: str, samplerate: int) -> None:
        self._heard = heard
        if self._player is None:
            self.run(lambda: Player(samplerate), self._opened, Player.close)

    def stop(self) -> None:
        self.cancel()
        player, self._player = self._player, None
        if player:
            self.run(player.close)

    def play(self, kind: str, block: Floats) -> None:
        """Called on the worker's thread."""
        if (player := self._player) and kind == self._heard and not self.muted:
            player.play(block[:, min(self.mic, block.shape[1]) - 1])

    def _opened(self, player: Player) -> None:
        self._player = player
