"""What the reader needs of a library that decodes audio."""

from typing import Protocol

from rtlms.arrays import Floats


class Decoder(Protocol):
    samplerate: int
    channels: int
    #: As the file states it, or None.
    frames: int | None
    #: Whether the file should have gone on. It is known for sure once the end is reached.
    incomplete: bool

    def read(self, frames: int) -> Floats:
        """Float32 (frames, channels), full scale being 1. Fewer frames mean the end."""

    def seek(self, frame: int) -> bool:
        """Go to `frame` if that gives the very samples that reading on would."""

    def close(self) -> None: ...
