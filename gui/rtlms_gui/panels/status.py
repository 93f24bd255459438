"""The status bar: what runs, for how long, and whether the machine keeps up."""

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QLabel, QStatusBar

from rtlms.findings.codes import DEVICE_LOST
from rtlms.reports.wording import clock
from rtlms_gui import theme
from rtlms_gui.model.engine import Engine
from rtlms_gui.model.moments import Moment
from rtlms_gui.widgets import ShortLabel, label

#: The load is shown as a warning from here on.
HIGH_LOAD = 0.8


class StatusBar(QStatusBar):
    def __init__(self) -> None:
        super().__init__()
        self.setSizeGripEnabled(False)
        self.state, self.time, self.note = label(), label(), ShortLabel()
        self.stream, self.load, self.lost = label(), label(), label()
        #: What the plots show. After a source fails to open, that is still the one before it.
        self.source = ShortLabel()
        self.source.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.load.setToolTip("The share of one core that the filter needs at real time")
        self.lost.setToolTip("Frames of audio that never reached the filter")
        self.time.setFont(theme.figures(12))
        for part, stretch in ((self.state, 0), (self.time, 0), (self.note, 3), (self.source, 1)):
            self.addPermanentWidget(part, stretch)
        for part in (self.stream, self.load, self.lost):
            self.addPermanentWidget(part)

    def show_engine(self, engine: Engine, moment: Moment | None) -> None:
        status = engine.worker.status if engine.worker else None
        findings = moment.snapshot.findings if moment else ()
        state, colour = "Stopped", theme.MUTED
        if engine.opening:
            state = "Opening…"
        elif engine.compiling:
            state, colour = "Compiling the filter, which is needed once…", theme.WARNING
        elif status and engine.running:
            state = status.state.capitalize()
            colour = theme.GOOD if status.state == "running" else theme.WARNING
            if status.recording and status.state == "running":
                state, colour = "Recording", theme.ALARM
            if any(each.code == DEVICE_LOST and each.active for each in findings):
                state, colour = "Waiting for the device", theme.ALARM
        elif moment and not status:
            state = "Stored run"
        _show(self.state, f"● {state}", colour)
        if moment is None:
            for part in (self.time, self.stream, self.load, self.lost):
                part.clear()
            return
        snapshot, history = moment.snapshot, engine.history
        length = f" / {clock(history.duration_s, 1)}" if history and history.duration_s else ""
        self.time.setText(clock(moment.time_s, 1) + length)
        mics, references, _ = snapshot.path.shape
        taps = snapshot.settings.taps(snapshot.samplerate)
        paths = f"{mics * references} \N{MULTIPLICATION SIGN} " * (mics * references > 1)
        self.stream.setText(f"{snapshot.samplerate / 1000:g} kHz · {paths}{taps:,} taps")
        load = status.load if status else 0
        colour = theme.WARNING if load > HIGH_LOAD else theme.MUTED
        _show(self.load, f"Load {load:.0%}" if status else "", colour)
        lost = snapshot.dropped_frames
        _show(self.lost, f"Lost frames {lost:,}", theme.ALARM if lost else theme.MUTED)


def _show(part: QLabel, text: str, colour: str) -> None:
    part.setText(text)
    if part.styleSheet() != (style := f"color: {colour}"):
        part.setStyleSheet(style)
