"""What phones and browsers record, decoded by FFmpeg through PyAV."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import av
import numpy as np

from rtlms.arrays import Floats
from rtlms.errors import RtlmsError
from rtlms.sources.blocks import BlockReader

#: Browsers save any of these as `.webm`. FFmpeg's other formats include playlists, which would
#: open further files and addresses.
_FORMATS = "mov,matroska,aac,asf,amr,ogg,wav,mp3,flac"
#: A stated length includes the codec's run-up and padding.
_LENGTH_SLACK_S = 0.5


class ContainerDecoder:
    """A `Decoder` of a file's first audio track."""

    def __init__(self, path: Path) -> None:
        self.incomplete, self._position = False, 0
        with ExitStack() as opened:
            try:
                file = opened.enter_context(path.open("rb"))
                options = {"format_whitelist": _FORMATS}
                container = av.open(file, "r", options=options)
                opened.callback(container.close)
                frames = container.decode(track := container.streams.audio[0])
                first = next(frames)
            except (av.FFmpegError, IndexError, StopIteration) as error:
                raise RtlmsError(
                    f"{path} holds no audio that can be read, or is cut off or damaged.\n"
                    "Copy or export it again. An M4A or MP4 file is whole only once its recorder "
                    "has closed it."
                ) from error
            self._opened = opened.pop_all()
        self.samplerate, self.channels = first.sample_rate, first.layout.nb_channels
        seconds = None  # a browser states none, and that of bare AAC or AMR is a guess
        if track.duration and track.time_base and container.format.name not in ("aac", "amr"):
            seconds = float(track.duration * track.time_base)
        elif container.duration and len(container.streams) == 1 and "webm" in container.format.name:
            seconds = container.duration / av.time_base
        self.frames = round(seconds * self.samplerate) if seconds else None
        self._blocks = BlockReader(self._samples(chain([first], frames)), self.channels)

    def read(self, frames: int) -> Floats:
        block = self._blocks.read(frames)
        self._position += len(block)
        if len(block) < frames:
            missing = (self.frames or 0) - self._position
            self.incomplete |= missing > _LENGTH_SLACK_S * self.samplerate
        return block

    def seek(self, frame: int) -> bool:
        return False

    def close(self) -> None:
        self._opened.close()

    def _samples(self, frames: Iterator[av.AudioFrame]) -> Iterator[Floats]:
        interleaved = av.AudioResampler("flt")
        try:
            for frame in frames:
                for each in interleaved.resample(frame):
                    yield np.asarray(each.to_ndarray(), np.float32).reshape(-1, self.channels)
        except (av.FFmpegError, ValueError):  # the latter if the rate or the channels change
            self.incomplete = True
