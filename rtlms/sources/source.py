"""What the worker reads from. Devices, files, stored runs and the simulated room all fit it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtlms.analysis.truth import TruePath
from rtlms.arrays import Floats
from rtlms.settings import Settings
from rtlms.snapshot import Finding


@dataclass(frozen=True)
class Block:
    """Float32 frames of equal number. The reader keeps them, so a source never reuses them."""

    reference: Floats  # (frames, references)
    mic: Floats  # (frames, mics)
    processed: Floats | None = None  # (frames, processed), if the source has any

    @classmethod
    def from_columns(cls, frames: Floats, references: int, mics: int) -> "Block":
        """Views of what `columns` gives."""
        end = references + mics
        processed = frames[:, end:] if frames.shape[1] > end else None
        return cls(frames[:, :references], frames[:, references:end], processed)

    @property
    def signals(self) -> list[Floats]:
        return [each for each in (self.reference, self.mic, self.processed) if each is not None]

    def columns(self) -> Floats:
        """All signals side by side, as a capture stores them."""
        return np.hstack(self.signals)


@dataclass(frozen=True)
class Gap:
    """Frames that were lost here."""

    frames: int


@dataclass(frozen=True)
class Reset:
    """The user made the identifier forget its path here."""


#: A stored run also yields each change of settings and each reset, where it happened.
Item = Block | Gap | Settings | Reset


class Source(ABC):
    """A stream of reference and microphone frames.

    The constructor opens it, or raises `RtlmsError`. From then on the worker calls `start`,
    `read` and `close`, from one thread at a time. A file is read no faster than it is identified.
    A device cannot wait: it keeps a ring buffer, which is emptied however slow the filter is.
    """

    samplerate: int
    references: int
    mics: int
    #: Channels of the user's own canceller's output: one for each of the first so many microphones.
    processed: int = 0
    #: Where the reference and the microphones share one file or device: the latter's channels.
    mic_channels: tuple[int, ...] | None = None
    #: The length, where it is known. It serves for progress; only `read` says where the end is.
    frames: int | None = None
    #: True for a device: frames come at their own pace, and are lost unless they are read.
    live: bool = False
    #: True if the samples cannot be had again, so that a run folder needs a copy of them.
    needs_capture: bool = True
    #: What the source has to tell. Assign a new tuple at any time; the worker passes it on.
    findings: tuple[Finding, ...] = ()
    #: Assign a new one whenever the path changes.
    true_path: TruePath | None = None

    @property
    def backlog(self) -> int:
        """The frames of sound that a live source holds unread. Gaps do not count."""
        return 0

    @abstractmethod
    def describe(self) -> Mapping[str, Any]:
        """The source's entry in `run.json`: its `kind`, and where each channel comes from."""

    @abstractmethod
    def read(self, frames: int) -> Item | None:
        """The next item, or None at the end. A block has at most `frames` frames.

        A live source returns what it has, which is an empty block after a short wait in vain.
        """

    def fingerprints(self) -> list[str | None]:
        """Where no capture is stored: what tells whether each origin is still the same later."""
        return []

    def start(self) -> None:  # noqa: B027
        """Begin to play and to record. Nothing sounds before this."""

    def close(self) -> None:  # noqa: B027
        """Release everything, without a long wait. It may be called twice.

        A live source's backlog can still be read afterwards.
        """
