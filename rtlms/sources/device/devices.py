"""The sound devices, and which of them and of their channels a setup means."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

from rtlms.errors import RtlmsError, UsageError
from rtlms.settings import MAX_REFERENCES, check_stream
from rtlms.sources.device.link import Link
from rtlms.sources.device.setup import SYSTEM, DeviceSetup

Direction = Literal["input", "output"]

ALSA, CORE_AUDIO, JACK, WASAPI = "ALSA", "Core Audio", "JACK Audio Connection Kit", "Windows WASAPI"
#: Not PortAudio's: the host API of the device that `system.loopback_devices` gives.
LOOPBACK_API = "loopback"
#: These list WASAPI's devices again, under names that may be cut short and at a made-up rate.
_OLDER_WINDOWS_APIS = ("MME", "Windows DirectSound", "Windows WDM-KS")
#: ALSA's other names for its first card, and the converters that it puts before that card.
_ALSA_ALIASES = re.compile(
    r"sysdefault|front|rear|side|center_lfe|surround\d+|iec958|spdif|hdmi|dmix|dsnoop|a52"
    r"|lavrate|samplerate|speex(rate)?|upmix|vdownmix"
)
_MAC_LOOPBACK_DRIVERS = re.compile("BlackHole|Loopback Audio|Soundflower|VB-Cable|Background Music")


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    host_api: str
    inputs: int
    outputs: int
    samplerate: int
    #: Of its host API. In what `list_devices` gives, only the defaults that rtlms takes have these.
    default_input: bool
    default_output: bool

    @property
    def full_name(self) -> str:
        """A name that picks this device, even where several sound systems list it."""
        return f"{self.name}, {self.host_api}"

    @property
    def is_plugin(self) -> bool:
        """One of ALSA's ways to a sound server or a mixer. It claims any rate and many channels."""
        return self.host_api == ALSA and not re.search(r"hw:\d", self.name)

    def channels(self, direction: Direction) -> int:
        return self.inputs if direction == "input" else self.outputs

    def is_default(self, direction: Direction) -> bool:
        return self.default_input if direction == "input" else self.default_output

    def width(self, direction: Direction, channels: Sequence[int], mixer: int = 0) -> int:
        """How many channels to open, so that the host mixes no others with `channels`.

        Every host but JACK spreads or mixes a mono stream. WASAPI and the sound servers do that to
        any stream that is narrower than the device, which behind a plugin has `mixer` channels.
        """
        count = self.channels(direction)
        if self.host_api in (WASAPI, "PulseAudio"):
            return count
        return min(max(*channels, 1 if self.host_api == JACK else 2, mixer), count)


@dataclass(frozen=True)
class Plan:
    """A setup with nothing left to choose. Without an output, nothing is played."""

    input: Device
    mic_channels: tuple[int, ...]
    samplerate: int
    #: Channels of `output`, or else of `reference`, or else of `input`.
    reference_channels: tuple[int, ...]
    output: Device | None = None
    reference: Device | None = None
    #: Channels of `processed`, or else of `input`.
    processed_channels: tuple[int, ...] = ()
    processed: Device | None = None

    @property
    def input_channels(self) -> tuple[int, ...]:
        """What is taken from `input`, besides any reference."""
        return self.mic_channels + (() if self.processed else self.processed_channels)

    @property
    def names(self) -> str:
        devices = (self.input, self.output, self.reference, self.processed)
        return " and ".join(dict.fromkeys(f"'{device.name}'" for device in devices if device))

    @property
    def duplex(self) -> bool:
        """Whether one stream plays and records, which needs one clock and gives an exact delay.

        PortAudio joins two devices with no regard for their drift, and its duplex stream through
        PulseAudio's plugin mostly dies as it starts.
        """
        if not self.output or self.output.host_api != self.input.host_api:
            return False
        return self.input.host_api == JACK or (
            self.output == self.input and not self.input.is_plugin
        )

    @property
    def reference_samplerate(self) -> int:
        """The rate at which the reference is played or recorded."""
        return self.samplerate_of(self.output or self.reference or self.input)

    def samplerate_of(self, device: Device) -> int:
        converts = device.is_plugin or device.host_api == LOOPBACK_API
        own = not converts and device.samplerate != self.input.samplerate
        return device.samplerate if own else self.samplerate

    def found_again(self, devices: Sequence[Device]) -> "Plan":
        """The same devices under their present numbers. Another one never stands in."""
        return replace(
            self,
            input=_find_again(self.input, devices),
            output=self.output and _find_again(self.output, devices),
            reference=self.reference and _find_again(self.reference, devices),
            processed=self.processed and _find_again(self.processed, devices),
        )


def list_devices() -> list[Device]:
    """The devices that are there now. It takes a few tenths of a second."""
    with closing(Link("list")) as link:
        return list(link.answer())


def with_one_default(devices: Sequence[Device]) -> list[Device]:
    """The devices, of which only those that a plan takes by default are marked so."""
    mic = _default("input", devices, None)
    output = _default("output", devices, mic)
    return [
        replace(each, default_input=each == mic, default_output=each == output) for each in devices
    ]


def distinct(direction: Direction, devices: Sequence[Device]) -> list[Device]:
    """Each input or output once. The other entries can still be chosen by name or number."""
    able = [device for device in devices if device.channels(direction)]
    repeats = _OLDER_WINDOWS_APIS if any(device.host_api == WASAPI for device in able) else ()
    return [
        device
        for device in able
        if device.host_api not in repeats
        and not (device.is_plugin and _ALSA_ALIASES.fullmatch(device.name))
    ] or able


def make_plan(setup: DeviceSetup, devices: Sequence[Device], probe_channels: int) -> Plan:
    mic_device = find_device(setup.input_device, "input", devices)
    references = setup.reference_channels
    output = second = None
    if setup.plays:
        output = find_device(setup.output_device, "output", devices, mic_device)
        references = setup.output_channels or _first(min(probe_channels, output.outputs))
        _check_channels(references, output, "output", "--output-channels")
    else:
        device = mic_device
        if setup.records_system:
            device = _find_loopback(setup, devices, mic_device)
        elif setup.reference_device:
            device = find_device(setup.reference_device, "input", devices, mic_device)
        second = None if device == mic_device else device
        # What a system plays is stereo, and the echo has both sides in it.
        references = references or _first(second.inputs if second else 1)
        _check_channels(references, device, "input", "--reference-channels")
    taken = set() if output or second else set(references)
    processed, third = _find_processed(setup, devices, mic_device)
    beside = set() if third else set(processed)
    mics = setup.mic_channels or (min(set(range(1, len(taken | beside) + 2)) - taken - beside),)
    _check_channels(mics, mic_device, "input", "--mic-channels")
    if shared := taken & set(mics):
        raise UsageError(
            f"Input {min(shared)} is named as both a reference and a microphone.\n"
            "Give --reference-channels and --mic-channels different channels."
        )
    if shared := beside & {*taken, *mics}:
        raise UsageError(
            f"Input {min(shared)} is named as the processed signal, and as a reference or a "
            "microphone too.\nGive --processed-channels a channel of its own."
        )
    samplerate = mic_device.samplerate if setup.samplerate is None else setup.samplerate
    check_stream(samplerate, len(references), len(mics), len(processed))
    return Plan(mic_device, mics, samplerate, references, output, second, processed, third)


def _find_processed(
    setup: DeviceSetup, devices: Sequence[Device], mic: Device
) -> tuple[tuple[int, ...], Device | None]:
    """The processed signal's channels, and its device unless that is the microphones'."""
    wanted, channels = setup.processed_device, setup.processed_channels
    device = find_device(wanted, "input", devices, mic) if wanted else mic
    if wanted and device == mic and not channels:
        raise UsageError(
            f"'{mic.name}' is the microphones' device too.\n"
            "Say which of its inputs has the processed signal, with --processed-channels."
        )
    channels = channels or ((1,) if wanted else ())
    _check_channels(channels, device, "input", "--processed-channels")
    return channels, None if device == mic else device


def find_device(
    wanted: str | None, direction: Direction, devices: Sequence[Device], mic: Device | None = None
) -> Device:
    """The default, or the device with this number, this name, or all these words in its name.

    Where several host APIs have it, that of `mic` comes first.
    """
    able = [each for each in devices if each.channels(direction) and each.host_api != LOOPBACK_API]
    if not able:
        raise RtlmsError(
            f"There is no sound {direction} on this machine.\n"
            "Connect one, or try the simulated room: rtlms log --demo"
        )
    default = _default(direction, able, mic)
    if wanted is None and default:
        return default
    choices = distinct(direction, able)
    if wanted is None:
        raise RtlmsError(f"No sound {direction} is the default.\nChoose one of:{_listed(choices)}")
    text = wanted.strip().casefold()
    if text.isdecimal():
        matches = [device for device in able if str(device.index) == (text.lstrip("0") or "0")]
    else:
        matches = [
            device
            for device in able
            if text in (device.name.strip().casefold(), device.full_name.strip().casefold())
        ] or [
            device
            for device in able
            if all(word in device.full_name.casefold() for word in text.split())
        ]
    matches = _on_best_api(matches, mic)
    if len(matches) == 1:
        return matches[0]
    raise UsageError(
        f"'{wanted}' matches {'more than one' if matches else 'no'} sound {direction}.\n"
        f"Give the number or the name of one of:{_listed(matches or choices)}"
    )


def _on_best_api(devices: Sequence[Device], mic: Device | None) -> list[Device]:
    """Those on the microphones' host API, or else on WASAPI, or else on PortAudio's first."""
    apis = [device.host_api for device in devices]
    best = next((api for api in (mic and mic.host_api, WASAPI, *apis) if api in apis), None)
    return [device for device in devices if device.host_api == best]


def _default(direction: Direction, devices: Sequence[Device], mic: Device | None) -> Device | None:
    defaults = [device for device in devices if device.is_default(direction)]
    return next(iter(_on_best_api(defaults, mic)), None)


def _find_loopback(setup: DeviceSetup, devices: Sequence[Device], mic: Device) -> Device:
    """The input that carries what the computer plays."""
    inputs = [device for device in devices if device.inputs]
    found = [device for device in inputs if device.host_api == LOOPBACK_API]
    if mic.host_api == CORE_AUDIO:
        found = [device for device in inputs if _MAC_LOOPBACK_DRIVERS.match(device.name)]
        if not found:
            raise RtlmsError(
                "macOS needs a loopback driver to record what it plays, and none is installed.\n"
                "Install BlackHole (brew install blackhole-2ch). In Audio MIDI Setup, make a "
                "Multi-Output Device of it and your loudspeakers, and use that for sound output."
            )
        if found == [mic]:
            raise UsageError(
                f"'{mic.name}' carries what the computer plays, so it is no microphone.\n"
                "Name the microphone with --input-device."
            )
    # JACK calls the sound card "system", and a cable may bring the reference to it.
    cabled = [each for each in inputs if each != mic or setup.reference_channels]
    found = [each for each in found if each != mic] or [e for e in cabled if e.name == SYSTEM]
    if found:
        return max(found, key=lambda device: device.default_output)
    remedy = "Connect a sound output and make it the default."
    if mic.host_api not in (WASAPI, *_OLDER_WINDOWS_APIS):
        remedy = (
            "Start PulseAudio, or PipeWire with pipewire-pulse; both need libpulse0. Or name an "
            "input that carries the reference, from the list of rtlms devices."
        )
    raise RtlmsError(f"No mixer was found that can record what the computer plays.\n{remedy}")


def _find_again(old: Device, devices: Sequence[Device]) -> Device:
    def model(device: Device) -> str:  # ALSA may give a card another number when it returns
        follows_default = device.host_api == LOOPBACK_API
        return "" if follows_default else re.sub(r"\(hw:\d+,", "", device.name)

    alike = [
        device
        for device in devices
        if (model(device), device.host_api) == (model(old), old.host_api)
        and (bool(device.inputs), bool(device.outputs)) >= (bool(old.inputs), bool(old.outputs))
    ]
    if not alike:
        raise RtlmsError(f"'{old.name}' is not there.")
    return min(alike, key=lambda device: (device.name != old.name, abs(device.index - old.index)))


def _first(channels: int) -> tuple[int, ...]:
    return tuple(range(1, min(channels, MAX_REFERENCES) + 1))


def _check_channels(
    channels: Sequence[int], device: Device, direction: Direction, option: str
) -> None:
    count = device.channels(direction)
    for channel in channels:
        if not 1 <= channel <= count:
            raise UsageError(
                f"'{device.name}' has {count} {direction}{'s' * (count != 1)}, so there is no "
                f"channel {channel}.\nChoose others with {option}, or another device."
            )


def _listed(devices: Sequence[Device]) -> str:
    return "".join(f"\n  {device.index}  {device.name} ({device.host_api})" for device in devices)
