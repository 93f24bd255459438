"""Which part of a recording to use. Imports nothing heavy, so `--help` stays quick."""

from dataclasses import dataclass

from rtlms.errors import UsageError
from rtlms.sources.channels import channels_text

#: Headerless sample formats, by FFmpeg's names: libsndfile's subtype and byte order for each.
RAW_FORMATS = {
    "u8": ("PCM_U8", "FILE"),
    "s8": ("PCM_S8", "FILE"),
    "s16le": ("PCM_16", "LITTLE"),
    "s16be": ("PCM_16", "BIG"),
    "s24le": ("PCM_24", "LITTLE"),
    "s24be": ("PCM_24", "BIG"),
    "s32le": ("PCM_32", "LITTLE"),
    "s32be": ("PCM_32", "BIG"),
    "f32le": ("FLOAT", "LITTLE"),
    "f32be": ("FLOAT", "BIG"),
    "f64le": ("DOUBLE", "LITTLE"),
    "f64be": ("DOUBLE", "BIG"),
    "mulaw": ("ULAW", "FILE"),
    "alaw": ("ALAW", "FILE"),
}
#: Files so named are decoded by FFmpeg, and all others by libsndfile.
CONTAINER_SUFFIXES = frozenset(
    {".m4a", ".m4b", ".mp4", ".mov", ".3gp", ".3ga", ".aac", ".amr"}
    | {".webm", ".weba", ".mka", ".mkv", ".wma"}
)
#: Files so named have a header, even beside a headerless one.
HEADER_SUFFIXES = CONTAINER_SUFFIXES | (
    {".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".ogg", ".oga", ".opus", ".mp3"}
    | {".aif", ".aiff", ".aifc", ".caf", ".au", ".snd", ".sph"}
)
RAW_SUFFIXES = frozenset({".raw", ".pcm"})
#: Asterisk's headerless files, whose suffix gives their rate and format.
TELEPHONE_SUFFIXES = {
    ".sln": (8000, RAW_FORMATS["s16le"]),
    ".sln16": (16_000, RAW_FORMATS["s16le"]),
    ".ulaw": (8000, RAW_FORMATS["mulaw"]),
    ".alaw": (8000, RAW_FORMATS["alaw"]),
    ".gsm": (8000, ("GSM610", "FILE")),
}
AUDIO_SUFFIXES = HEADER_SUFFIXES | RAW_SUFFIXES | TELEPHONE_SUFFIXES.keys()
#: `NAME_true_path.wav` beside `NAME.wav` or `NAME_mic.wav` is its known path, from lag 0.
TRUE_PATH_SUFFIX = "_true_path.wav"
#: The most channels that libsndfile takes in a file.
MAX_FILE_CHANNELS = 1024
#: The latest time that can be named in a file. No recording lasts these 31 years.
MAX_TIME_S = 1_000_000_000


@dataclass(frozen=True)
class Selection:
    """Channels (from 1), a span of time, and what a headerless file cannot say of itself."""

    reference_channels: tuple[int, ...] | None = None
    mic_channels: tuple[int, ...] | None = None
    start_s: float = 0.0
    end_s: float | None = None
    raw_samplerate: int | None = None
    raw_format: str | None = None
    raw_channels: int = 1
    #: Of the processed file or, without one, of the microphones' file.
    processed_channels: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        if not self.start_s >= 0:
            raise UsageError(f"A start at {self.start_s:g} s is out of range.\nGive 0 or later.")
        if self.start_s > MAX_TIME_S:
            raise UsageError(
                f"A start at {self.start_s:g} s is past the end of any recording.\n"
                "Give a time in seconds within the files."
            )
        if self.end_s is not None and not self.start_s < self.end_s <= MAX_TIME_S:
            raise UsageError(
                f"The span from {self.start_s:g} s to {self.end_s:g} s cannot be read.\n"
                f"Give an --end that is later than --start, and at most {MAX_TIME_S:,} s."
            )
        if self.raw_format is not None and self.raw_format not in RAW_FORMATS:
            raise UsageError(
                f"There is no sample format called {self.raw_format!r}.\n"
                f"Give one of {', '.join(RAW_FORMATS)}."
            )
        if (self.raw_samplerate is None) != (self.raw_format is None):
            raise UsageError(
                "Headerless audio needs both its rate and its sample format.\n"
                "Give, for example, --raw-samplerate 16000 --raw-format s16le."
            )
        if not 1 <= self.raw_channels <= MAX_FILE_CHANNELS:
            raise UsageError(
                f"A file cannot have {self.raw_channels} channels.\nGive 1 to {MAX_FILE_CHANNELS}."
            )
        for channels in (self.reference_channels, self.mic_channels, self.processed_channels):
            if channels is not None and len(set(channels)) < len(channels):
                raise UsageError(
                    f"The channels {channels_text(channels)} name one twice.\n"
                    "Name each channel once."
                )
