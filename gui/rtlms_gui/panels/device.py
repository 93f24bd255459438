"""The choice of sound devices, channels and probe."""

from collections.abc import Callable
from pathlib import Path

from PyQt5.QtCore import QEvent, Qt, pyqtSignal
from PyQt5.QtGui import QKeyEvent
from PyQt5.QtWidgets import QComboBox, QSpinBox, QWidget

from rtlms.settings import Settings
from rtlms.sources.channels import channels_text
from rtlms.sources.device.devices import Device, Direction, distinct, list_devices
from rtlms.sources.device.setup import (
    DEFAULT_LEVEL_DB,
    MAX_LEVEL_DB,
    MIN_LEVEL_DB,
    PROBES,
    SYSTEM,
    DeviceSetup,
)
from rtlms.sources.device.source import DeviceSource
from rtlms.sources.source import Source
from rtlms_gui import dialogs
from rtlms_gui.model.background import Background
from rtlms_gui.model.memory import Memory
from rtlms_gui.widgets import (
    button,
    choice,
    column,
    entry,
    form,
    holder,
    label,
    remember,
    select,
    select_or_add,
    typed_channels,
)

RATES = (8000, 16000, 32000, 44100, 48000, 88200, 96000, 192000)
#: Entries of the reference list that are no probe. A file's name cannot look like them.
LOOPBACK, SECOND_INPUT, PICK_FILE = "\0loopback", "\0device", "\0file"
COMPUTER = "\0system"
RECORDED = (COMPUTER, LOOPBACK, SECOND_INPUT)
CHANNEL_FIELDS = ("mic_channels", "output_channels", "reference_channels", "processed_channels")


class LevelBox(QSpinBox):
    """Leaves letters and Space to the shortcuts: a raised level calls for Mute or Stop."""

    def event(self, event: QEvent) -> bool:
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.ShortcutOverride
            and (event.key() == Qt.Key.Key_Space or Qt.Key.Key_A <= event.key() <= Qt.Key.Key_Z)
            and not event.modifiers()
        ):
            return False
        return super().event(event)


class DevicePage(QWidget):
    failed = pyqtSignal(str)
    #: A search began, so what the last one said is out of date.
    searching = pyqtSignal()

    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self.input = choice("The microphones' device")
        self.mic_channels = entry("The microphones' channels, such as 1,2 or 1-4", "1")
        rates = [("Device's own", None)] + [(f"{rate / 1000:g} kHz", rate) for rate in RATES]
        self.rate = choice("The sample rate", rates)
        self.reference = choice(
            "What the loudspeaker plays: a probe of ours, or a signal that is only recorded",
            [(f"Play {words}", probe) for probe, words in PROBES.items()]
            + [("Play a file…", PICK_FILE), ("System sound", COMPUTER)]
            + [("Input channel", LOOPBACK), ("Another input", SECOND_INPUT)],
        )
        self.output = choice("The loudspeaker's device")
        self.output_channels = entry("Where to play. Each of 1,2 is a reference of its own.", "1")
        self.level = LevelBox()
        self.level.setRange(round(MIN_LEVEL_DB), round(MAX_LEVEL_DB))
        self.level.setSuffix(" dBFS")
        # Otherwise typing -35 over -40 could pass through a louder level on the way.
        self.level.setKeyboardTracking(False)
        self.level.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.level.setToolTip("The probe's RMS level. It is never remembered above the default.")
        self.second_input = choice("The input that carries the reference")
        self.reference_channels = entry("The input channels that carry the reference", "1")
        self.processed = choice("Your own canceller's output, to audit it: the input that has it")
        self.processed_channels = entry("The processed signal's channels, one for each mic", "1")
        self._processed_row = holder(form(("Its channels", self.processed_channels)))
        self.rescan = button("Look for devices", "List the sound devices again")
        self._probe_rows = holder(
            form(
                ("Output", self.output),
                ("Out channels", self.output_channels),
                ("Level", self.level),
            )
        )
        self._second_row = holder(form(("From", self.second_input)))
        self._recorded_row = holder(form(("Ref channels", self.reference_channels)))
        self._note = label("", "note", wrap=True)
        inputs = form(
            ("Input", self.input),
            ("Mic channels", self.mic_channels),
            ("Rate", self.rate),
            ("Reference", self.reference),
        )
        rows = self._probe_rows, self._second_row, self._recorded_row
        audited = form(("Processed", self.processed)), self._processed_row
        self.setLayout(column(inputs, *rows, *audited, self._note, self.rescan, spacing=5))

        self._background = Background()
        self._background.failed.connect(self._none_found)
        self._scanned = False
        self._reference_before = DeviceSetup.probe
        self.reference.currentIndexChanged.connect(self._reference_chosen)
        self.processed.currentIndexChanged.connect(self._processed_chosen)
        self.rescan.clicked.connect(self.scan)
        for name in ("rate", *CHANNEL_FIELDS):
            remember(memory, f"device/{name}", getattr(self, name))
        for name, box in self._device_boxes().items():
            self._fill(box, [], memory.get(f"device/{name}", "") or None)
            memory.keep(f"device/{name}", box.currentData)
        self._choose_reference(memory.get("device/reference", DeviceSetup.probe))
        remembered_db = memory.get("device/level_db", round(DEFAULT_LEVEL_DB))
        self.level.setValue(round(max(min(remembered_db, DEFAULT_LEVEL_DB), MIN_LEVEL_DB)))
        memory.keep("device/reference", self.reference.currentData)
        memory.keep("device/level_db", self.level.value)
        self._reference_chosen()
        self._processed_chosen()

    def setup(self) -> DeviceSetup:
        """What the fields say, or `UsageError`."""
        self.level.interpretText()  # a level that is typed counts, with or without Return
        reference = self.reference.currentData()
        plays = reference not in RECORDED
        second = {COMPUTER: SYSTEM, SECOND_INPUT: self.second_input.currentData()}.get(reference)
        channels = None if plays else typed_channels(self.reference_channels)
        processed = self.processed.currentData()
        audited = processed and (typed_channels(self.processed_channels) or (1,))
        return DeviceSetup(
            input_device=self.input.currentData(),
            output_device=self.output.currentData() if plays else None,
            reference_device=second,
            mic_channels=typed_channels(self.mic_channels),
            reference_channels=channels if plays or second else channels or (1,),
            output_channels=typed_channels(self.output_channels) if plays else None,
            samplerate=self.rate.currentData(),
            probe=reference if plays else DeviceSetup.probe,
            level_db=self.level.value(),
            processed_device=None if processed == LOOPBACK else processed,
            processed_channels=audited,
        )

    def show_setup(self, setup: DeviceSetup) -> None:
        second = None if setup.records_system else setup.reference_device
        processed = setup.processed_device or (LOOPBACK if setup.processed_channels else None)
        devices = setup.input_device, setup.output_device, second, processed
        for box, device in zip(self._device_boxes().values(), devices, strict=True):
            self._fill(box, [], device)
        self._scanned = False
        for name in CHANNEL_FIELDS:
            getattr(self, name).setText(channels_text(getattr(setup, name)))
        select_or_add(self.rate, f"{setup.samplerate} Hz", setup.samplerate)
        recorded = COMPUTER if setup.records_system else SECOND_INPUT if second else LOOPBACK
        self._choose_reference(setup.probe if setup.plays else recorded)
        self.level.setValue(round(setup.level_db))

    def opener(self, settings: Settings) -> Callable[[], Source]:
        setup = self.setup()
        return lambda: DeviceSource(setup)

    def set_running(self, running: bool) -> None:
        """Only the level can change while the stream is open."""
        lists = (*self._device_boxes().values(), self.rate, self.reference, self.rescan)
        for field in (*lists, *(getattr(self, name) for name in CHANNEL_FIELDS)):
            field.setEnabled(not running)
        self._note.setVisible(not running)

    def enter(self) -> None:
        if not self._scanned:
            self.scan()

    def scan(self) -> None:
        self._scanned = True
        self.searching.emit()
        self._note.setText("Looking for devices…")
        self._background.run(list_devices, self._list)

    def _device_boxes(self) -> dict[str, QComboBox]:
        return {
            name: getattr(self, name) for name in ("input", "output", "second_input", "processed")
        }

    def _list(self, devices: list[Device]) -> None:
        for box in self._device_boxes().values():
            self._fill(box, devices, box.currentData())
        if any(device.inputs for device in devices):
            self._note.setText("Nothing plays until you press Start.")
        else:
            self._none_found(
                "No sound input was found.\n"
                "Plug one in and press Look for devices, or open recordings or the demo."
            )

    def _none_found(self, message: str) -> None:
        self._note.setText("No device was found.")
        self.failed.emit(message)

    def _fill(self, box: QComboBox, devices: list[Device], chosen: str | None) -> None:
        """A chosen device that is not listed stays chosen: another never takes its place."""
        box.clear()
        if box is self.processed:
            box.addItem("None", None)
            box.addItem("Input channel", LOOPBACK)
        elif box is not self.second_input:
            box.addItem("System default", None)
        direction: Direction = "output" if box is self.output else "input"
        listed = distinct(direction, devices)
        names = [device.full_name for device in listed]
        for device in listed:
            if names.count(device.full_name) > 1:  # two of one model differ only by number
                box.addItem(f"{device.name} #{device.index}", str(device.index))
            else:
                box.addItem(device.name, device.full_name)
            count = device.channels(direction)
            tip = f"{device.host_api}: {count} channels, {device.samplerate / 1000:g} kHz"
            box.setItemData(box.count() - 1, tip, Qt.ItemDataRole.ToolTipRole)
        if chosen:
            select_or_add(box, chosen, chosen)
        if view := box.view():
            view.setMinimumWidth(view.sizeHintForColumn(0) + 30)

    def _choose_reference(self, reference: str) -> None:
        if reference != PICK_FILE and not select(self.reference, reference):
            self.reference.insertItem(len(PROBES), f"Play {Path(reference).name}", reference)
            select(self.reference, reference)

    def _processed_chosen(self) -> None:
        self._processed_row.setVisible(self.processed.currentData() is not None)

    def _reference_chosen(self) -> None:
        reference = self.reference.currentData()
        if reference == PICK_FILE:
            select(self.reference, self._reference_before)
            dialogs.ask_files(
                self, "Play a file", lambda paths: self._choose_reference(str(paths[0]))
            )
            return
        self._reference_before = reference
        self._probe_rows.setVisible(reference not in RECORDED)
        self._second_row.setVisible(reference == SECOND_INPUT)
        self._recorded_row.setVisible(reference in RECORDED)
        self.reference_channels.setPlaceholderText("1" if reference == LOOPBACK else "1,2")
