"""How a worker tells its owner what happens."""

from rtlms.arrays import Floats
from rtlms.errors import RtlmsError
from rtlms.snapshot import Event, Metrics, Snapshot


class Listener:
    """Override what you need. It is called on the worker's thread: queue things, never wait."""

    def compiling(self) -> None:
        """The kernels are being compiled, which takes some seconds once."""

    def item(self, item: Metrics | Event) -> None:
        """A row or an event, the findings of the source and the worker included."""

    def compared_item(self, item: Metrics | Event) -> None:
        """The same from the second identifier, on the first one's clock."""

    def audio(self, mic: Floats, residual: Floats) -> None:
        """The next frames of both, aligned, as (frames, mics). They may be kept."""

    def processed_audio(self, processed: Floats) -> None:
        """After each `audio`, if the source has a processed signal: the same frames of that."""

    def clean_audio(self, clean: Floats) -> None:
        """After `Worker.suppress(True)`: the canceller's next frames, (frames, mics)."""

    def snapshot(self, snapshot: Snapshot) -> None:
        """The state after every `snapshot_every_s` of the stream."""

    def compared_snapshot(self, snapshot: Snapshot) -> None:
        """The second identifier's state, straight after each `snapshot`."""

    def restarted(self) -> None:
        """A recording began in mid-stream, so time and learning start again from nothing."""

    def refused(self, error: RtlmsError) -> None:
        """New settings could not be used, and the old ones still hold."""
