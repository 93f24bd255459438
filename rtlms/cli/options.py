"""The options that several commands share, in groups that `as_command` spreads out."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from rtlms.errors import UsageError
from rtlms.filters.registry import algorithms, load_algorithm
from rtlms.findings import codes
from rtlms.reports.audit_wording import echo_left_db
from rtlms.runs.storage import DEFAULT_PATH_INTERVAL_S, Storage, check_free, new_folder_name
from rtlms.settings import DEFAULT_ALGORITHM, DEFAULT_TAIL_MS, Settings
from rtlms.sources.channels import parse_channels
from rtlms.sources.device.setup import DEFAULT_LEVEL_DB, DeviceSetup
from rtlms.sources.files.calibration import read_calibration
from rtlms.sources.files.selection import RAW_FORMATS, Selection

#: Pink noise gives the bass, where rooms are noisiest, as much energy as each octave above it.
#: A second of tail holds the 35 dB of decay that T20 needs in rooms up to a T60 of about 1.4 s.
ROOM_PROBE, ROOM_TAIL_MS = "pink", 1000.0

_SIZE_UNITS = {"k": 1, "m": 2, "g": 3, "t": 4}


def option(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False)


CalibrationOption = Annotated[
    Path | None, option("FILE", "The microphone's calibration, to take out of its response.")
]


def parse_size(text: str) -> int:
    """Bytes from text such as `500MB`, `1.5G` or `2 GiB`."""
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) *(?:([kmgt])(i?))?b?", text.strip().lower())
    if not match:
        raise UsageError(f"'{text}' is not a size.\nGive one such as 500MB or 2GB.")
    return round(
        float(match[1]) * int((1024 if match[3] else 1000) ** _SIZE_UNITS.get(match[2], 0))
    )


def parse_parameter(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise UsageError(
            f"'{text}' is not a parameter.\nGive a name and a number, as in --param mu=0.01"
        ) from None


@dataclass(frozen=True)
class FilterFlags:
    algorithm: Annotated[
        str | None,
        option(
            "NAME",
            f"One of {', '.join(algorithms())}, or your own FILE.py:CLASS. "
            f"[default: {DEFAULT_ALGORITHM}]",
        ),
    ] = None
    tail_ms: Annotated[
        float | None,
        option("MS", f"Length of the path that is modelled. [default: {DEFAULT_TAIL_MS:g}]"),
    ] = None
    delay_ms: Annotated[float | None, option("MS", "Where the echo starts. [default: found]")] = (
        None
    )
    group_size: Annotated[int | None, option("TAPS", "Taps in a group. [default: chosen]")] = None
    param: Annotated[
        list[str] | None,
        option("NAME=VALUE", "A keyword of the filter, such as mu=0.01. May be repeated."),
    ] = None
    preset: Annotated[
        Literal["room"] | None,
        option("room", f"Measure a room: {ROOM_PROBE} noise and a tail of {ROOM_TAIL_MS:g} ms."),
    ] = None
    calibration: CalibrationOption = None

    def settings(self, base: Settings | None = None) -> Settings:
        """`base`, or the defaults, with the options that were given laid over it."""
        given: dict[str, Any] = {"tail_ms": ROOM_TAIL_MS} if self.preset else {}
        for name in ("tail_ms", "delay_ms", "group_size"):
            if (value := getattr(self, name)) is not None:
                given[name] = value
        if self.algorithm is not None:
            given["algorithm"] = load_algorithm(self.algorithm)
        if self.calibration is not None:
            given["calibration"] = read_calibration(self.calibration)
        settings = (base or Settings()).overlaid(given)
        typed = dict(map(parse_parameter, self.param or []))
        return replace(settings, parameters={**settings.parameters, **typed})


@dataclass(frozen=True)
class ChannelFlags:
    mic_channels: Annotated[
        str | None,
        option("1,2", "The microphones. [default: all of a file's, the first of a device's]"),
    ] = None
    reference_channels: Annotated[
        str | None,
        option("1,2", "The reference. Live, these are inputs, and nothing is played."),
    ] = None
    processed_channels: Annotated[
        str | None,
        option("1,2", "Your canceller's output, a channel for each microphone, to audit it."),
    ] = None


@dataclass(frozen=True)
class FileFlags:
    start: Annotated[float, option("S", "Begin at this time in the files.")] = 0.0
    end: Annotated[float | None, option("S", "End at this time in the files.")] = None
    raw_samplerate: Annotated[int | None, option("HZ", "The rate of headerless PCM.")] = None
    raw_format: Annotated[str | None, option("NAME", f"Its format: {', '.join(RAW_FORMATS)}.")] = (
        None
    )
    raw_channels: Annotated[int, option("N", "Its channels. [default: 1]")] = 1

    def selection(self, channels: ChannelFlags) -> Selection:
        return Selection(
            reference_channels=parse_channels(channels.reference_channels),
            mic_channels=parse_channels(channels.mic_channels),
            start_s=self.start,
            end_s=self.end,
            raw_samplerate=self.raw_samplerate,
            raw_format=self.raw_format,
            raw_channels=self.raw_channels,
            processed_channels=parse_channels(channels.processed_channels),
        )


@dataclass(frozen=True)
class DeviceFlags:
    device: Annotated[
        str | None, option("NAME", "Input and output, by number or part of the name.")
    ] = None
    input_device: Annotated[str | None, option("NAME", "The microphones' device.")] = None
    output_device: Annotated[str | None, option("NAME", "The loudspeaker's device.")] = None
    reference_device: Annotated[
        str | None,
        option("NAME", "Record the reference: 'system' for what the computer plays, or an input."),
    ] = None
    processed_device: Annotated[
        str | None, option("NAME", "The input that has your canceller's output, to audit it.")
    ] = None
    output_channels: Annotated[
        str | None, option("1,2", "Where to play; each is a reference. [default: 1]")
    ] = None
    samplerate: Annotated[int | None, option("HZ", "[default: the device's own]")] = None
    probe: Annotated[
        str | None,
        option("KIND", "What to play: white, pink, sweep or an audio file. [default: white]"),
    ] = None
    level_db: Annotated[
        float,
        option("DB", f"The probe's RMS, 0 being full scale. [default: {DEFAULT_LEVEL_DB:g}]"),
    ] = DEFAULT_LEVEL_DB

    def setup(self, channels: ChannelFlags, filter: FilterFlags) -> DeviceSetup:
        setup = DeviceSetup(
            input_device=self.input_device or self.device,
            output_device=self.output_device or self.device,
            reference_device=self.reference_device,
            mic_channels=parse_channels(channels.mic_channels),
            reference_channels=parse_channels(channels.reference_channels),
            output_channels=parse_channels(self.output_channels),
            samplerate=self.samplerate,
            probe=self.probe or (ROOM_PROBE if filter.preset else DeviceSetup.probe),
            level_db=self.level_db,
            processed_device=self.processed_device,
            processed_channels=parse_channels(channels.processed_channels),
        )
        if not setup.plays and (self.probe or self.output_device or self.output_channels):
            raise UsageError(
                "With --reference-channels or --reference-device nothing is played.\n"
                "Leave out --probe, --output-device and --output-channels, or else the reference."
            )
        return setup


@dataclass(frozen=True)
class StorageFlags:
    output: Annotated[
        Path | None, option("DIR", "The run folder. [default: rtlms-DATE-TIME]", "-o", "--output")
    ] = None
    no_audio: Annotated[
        bool, Option("--no-audio", help="Store neither the capture nor the residual.")
    ] = False
    suppress: Annotated[
        bool, Option("--suppress", help="Also store the echo canceller's output, as clean.wav.")
    ] = False
    max_disk: Annotated[
        str | None, option("SIZE", "Delete the run's oldest files to stay under this, e.g. 2GB.")
    ] = None
    path_interval: Annotated[
        float, option("S", f"Store the path this often. [default: {DEFAULT_PATH_INTERVAL_S:g}]")
    ] = DEFAULT_PATH_INTERVAL_S

    def folder(self) -> Path:
        folder = self.output or new_folder_name()
        check_free(folder)
        return folder

    def storage(self) -> Storage:
        max_bytes = None if self.max_disk is None else parse_size(self.max_disk)
        return Storage(not self.no_audio, max_bytes, self.path_interval, self.suppress)


@dataclass(frozen=True)
class GateFlags:
    min_erle: Annotated[
        float | None,
        option("DB", "Exit with 3 unless each ERLE, of your canceller if given, is this or more."),
    ] = None
    max_echo_db: Annotated[
        float | None, option("DB", "Exit with 3 if the echo that is left is louder, in dBFS.")
    ] = None
    max_delay_ms: Annotated[
        float | None, option("MS", "Exit with 3 unless every delay stays within this, either way.")
    ] = None
    fail_on: Annotated[
        list[str] | None,
        option("CODE,...", "Exit with 3 if the run has one of these findings, even if it is over."),
    ] = None

    def __post_init__(self) -> None:
        numbers = self.min_erle, self.max_echo_db, self.max_delay_ms
        for name, value in zip(
            ("--min-erle", "--max-echo-db", "--max-delay-ms"), numbers, strict=True
        ):
            if value is not None and not math.isfinite(value):
                raise UsageError(f"{name} is {value}.\nGive a finite number.")
        if self.max_delay_ms is not None and self.max_delay_ms < 0:
            raise UsageError(
                f"--max-delay-ms is {self.max_delay_ms:g}, which no delay can meet.\n"
                "Give 0 or more: it holds for negative delays too."
            )
        for code in self._codes():
            if code not in codes.ALL:
                raise UsageError(
                    f"--fail-on names '{code}', which is no finding's code.\n"
                    f"Choose from {', '.join(sorted(codes.ALL))}."
                )

    def _codes(self) -> list[str]:
        named = (code.strip() for text in self.fail_on or () for code in text.split(","))
        return list(dict.fromkeys(named))

    def misses(self, summary: dict[str, Any]) -> list[str]:
        """A sentence for each threshold that is missed. A figure that is unknown misses it."""
        misses, found = [], {finding["code"] for finding in summary["findings"]}
        unjudged = bool(found & {"swapped", "processed_unrelated"})
        for mic in summary["mics"]:
            audit, whose = mic.get("processed"), f"microphone {mic['mic']}'s"
            erle, judged = (audit or mic)["erle_db"], f"{whose} processed" if audit else whose
            if self.min_erle is not None and (erle is None or erle < self.min_erle):
                value = "unknown" if erle is None else f"{erle:z.2f} dB"
                misses.append(f"Missed --min-erle {self.min_erle:g}: {judged} ERLE is {value}.")
            left = None if unjudged or self.max_echo_db is None else echo_left_db(mic)
            if self.max_echo_db is not None and (left is None or left > self.max_echo_db):
                value = "unknown" if left is None else f"{left:z.2f} dBFS"
                misses.append(
                    f"Missed --max-echo-db {self.max_echo_db:g}: {judged} echo left is {value}."
                )
            delays = (mic["delay_ms"], *(mic["delay_range_ms"] or ()))
            delay = max((each for each in delays if each is not None), key=abs, default=None)
            if self.max_delay_ms is not None and (delay is None or abs(delay) > self.max_delay_ms):
                verb = "is" if delay == mic["delay_ms"] else "reached"
                value = "unknown" if delay is None else f"{delay:z.2f} ms"
                misses.append(
                    f"Missed --max-delay-ms {self.max_delay_ms:g}: {whose} delay {verb} {value}."
                )
        for code in self._codes():
            if code in found:
                misses.append(f"Missed --fail-on {code}: the run has that finding.")
            elif unjudged and code in ("echo_leak", "talker_cut"):
                misses.append(f"Missed --fail-on {code}: the canceller could not be judged.")
        return misses
