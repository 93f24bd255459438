"""What the user chooses about a live source. Imports nothing heavy, so `--help` stays quick."""

from dataclasses import dataclass

from rtlms.errors import UsageError

#: The probes that rtlms makes, in words. Any other is the name of an audio file.
PROBES = {"white": "white noise", "pink": "pink noise", "sweep": "a repeated sweep"}
#: The reference device that stands for what the computer is playing.
SYSTEM = "system"
#: The probe's RMS in dB relative to full scale. Quiet: nobody knows where the volume knob stands.
DEFAULT_LEVEL_DB = -30.0
#: Above this, the peaks of noise would clip.
MAX_LEVEL_DB = -12.0
MIN_LEVEL_DB = -90.0


def check_level(level_db: float) -> None:
    if not MIN_LEVEL_DB <= level_db <= MAX_LEVEL_DB:
        raise UsageError(
            f"A level of {level_db:g} dB is out of range.\n"
            f"Give {MIN_LEVEL_DB:g} to {MAX_LEVEL_DB:g} dB; the default is {DEFAULT_LEVEL_DB:g}."
        )


@dataclass(frozen=True)
class DeviceSetup:
    """Devices go by number or by part of their name, None being the default. Channels count from 1.

    The reference is the probe that we play, unless `reference_channels` or `reference_device`
    says where to record it. Then nothing is played.
    """

    input_device: str | None = None
    output_device: str | None = None
    reference_device: str | None = None
    #: None takes the first channel that is no reference.
    mic_channels: tuple[int, ...] | None = None
    reference_channels: tuple[int, ...] | None = None
    #: Each is a reference of its own. None takes the first, or two for a stereo file.
    output_channels: tuple[int, ...] | None = None
    #: None takes the input device's own rate.
    samplerate: int | None = None
    probe: str = "white"
    level_db: float = DEFAULT_LEVEL_DB
    #: Where the user's own canceller's output comes in. With no device, it is the microphones'.
    processed_device: str | None = None
    processed_channels: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        check_level(self.level_db)

    @property
    def records_system(self) -> bool:
        return (self.reference_device or "").strip().casefold() == SYSTEM

    @property
    def plays(self) -> bool:
        return self.reference_device is None and self.reference_channels is None
