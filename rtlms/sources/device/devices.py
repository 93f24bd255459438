"""The sound devices, and which of them and of their channels a setup means."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal

from rtlms.errors import RtlmsError, UsageError
from rtlms.settings import MAX_REFERENCES, check_stream
from rtlms.sources.device.link import Link
from rtlms.sources.device.setup import DeviceSetup

Direction = Literal["input", "output"]


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    host_api: str
    inputs: int
    outputs: int
    samplerate: int
    default_input: bool
    default_output: bool

    @property
    def full_name(self) -> str:
        """A name that picks this device, even where several sound systems list it."""
        return f"{self.name}, {self.host_api}"

    def channels(self, direction: Direction) -> int:
        return self.inputs if direction == "input" else self.outputs

    def is_default(self, direction: Direction) -> bool:
        return self.default_input if direction == "input" else self.default_output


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

    @property
    def names(self) -> str:
        devices = (self.input, self.output, self.reference)
        return " and ".join(dict.fromkeys(f"'{device.name}'" for device in devices if device))

    def found_again(self, devices: Sequence[Device]) -> "Plan":
        """The same devices under their present numbers. Another one never stands in."""
        return replace(
            self,
            input=_find_again(self.input, devices),
            output=self.output and _find_again(self.output, devices),
            reference=self.reference and _find_again(self.reference, devices),
        )


def list_devices() -> list[Device]:
    """The devices that are there now. It takes a few tenths of a second."""
    with closing(Link("list")) as link:
        return list(link.answer())


def make_plan(setup: DeviceSetup, devices: Sequence[Device], probe_channels: int) -> Plan:
    mic_device = find_device(setup.input_device, "input", devices)
    references = setup.reference_channels
    output = second = None
    if setup.plays:
        output = find_device(setup.output_device, "output", devices)
        references = setup.output_channels or _first(min(probe_channels, output.outputs))
        _check_channels(references, output, "output", "--output-channels")
    else:
        device = find_device(setup.reference_device or setup.input_device, "input", devices)
        second = None if device == mic_device else device
        # What a system plays is stereo, and the echo has both sides in it.
        references = references or _first(second.inputs if second else 1)
        _check_channels(references, device, "input", "--reference-channels")
    taken = set() if output or second else set(references)
    mics = setup.mic_channels or (min(set(range(1, len(taken) + 2)) - taken),)
    _check_channels(mics, mic_device, "input", "--mic-channels")
    if shared := taken & set(mics):
        raise UsageError(
            f"Input {min(shared)} is named as both a reference and a microphone.\n"
            "Give --reference-channels and --mic-channels different channels."
        )
    samplerate = mic_device.samplerate if setup.samplerate is None else setup.samplerate
    check_stream(samplerate, len(references), len(mics))
    return Plan(mic_device, mics, samplerate, references, output, second)


def find_device(wanted: str | None, direction: Direction, devices: Sequence[Device]) -> Device:
    """The default, or the device with this number, this name, or all these words in its name."""
    able = [device for device in devices if device.channels(direction)]
    if not able:
        raise RtlmsError(
            f"There is no sound {direction} on this machine.\n"
            "Connect one, or try the simulated room: rtlms log --demo"
        )
    default = next((device for device in able if device.is_default(direction)), None)
    if wanted is None and default:
        return default
    if wanted is None:
        raise RtlmsError(f"No sound {direction} is the default.\nChoose one of:{_listed(able)}")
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
    # Windows lists each device once for each of its sound systems.
    usual = [device for device in matches if default and device.host_api == default.host_api]
    matches = usual or matches
    if len(matches) == 1:
        return matches[0]
    raise UsageError(
        f"'{wanted}' matches {'more than one' if matches else 'no'} sound {direction}.\n"
        f"Give the number or the name of one of:{_listed(matches or able)}"
    )


def _find_again(old: Device, devices: Sequence[Device]) -> Device:
    def model(device: Device) -> str:  # ALSA may give a card another number when it returns
        return re.sub(r"\(hw:\d+,", "", device.name)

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
