"""Level meters with peak hold and clip lights."""

from collections.abc import Mapping
from dataclasses import dataclass

from PyQt5.QtCore import QRectF, Qt, pyqtSignal
from PyQt5.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PyQt5.QtWidgets import QWidget

from rtlms.snapshot import SILENCE_DB, Snapshot
from rtlms_gui import theme

FLOOR_DB = -90.0
TICKS_DB = (-80, -60, -40, -20, 0)
HOLD_S = 1.5
#: The largest 16-bit sample lies just below full scale.
FULL_SCALE_DB = -0.01
NAME_WIDTH, VALUE_WIDTH, LIGHT_WIDTH, SCALE_HEIGHT = 42, 28, 10, 14


@dataclass
class Meter:
    name: str
    colour: str
    mic: int | None = None
    level_db: float = SILENCE_DB
    residual_db: float | None = None
    held_db: float = SILENCE_DB
    held_at: float = 0.0
    #: Stays lit until it is clicked, so that a clip is seen by someone who looked away.
    clipped: bool = False
    clips_seen: int = 0

    def read(self, time_s: float, level_db: float, peak_db: float, clipping: bool) -> None:
        self.level_db = level_db
        self.clipped |= clipping
        if peak_db >= self.held_db or not 0 <= time_s - self.held_at <= HOLD_S:
            self.held_db, self.held_at = peak_db, time_s


class Meters(QWidget):
    """A bar for each reference and microphone. A microphone's bright part is its residual."""

    mic_chosen = pyqtSignal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip(
            "RMS level in dBFS, with the peak held. The bright part of a microphone's bar is its\n"
            "residual. The light at the right stays on after clipping: click to put it out."
        )
        self.meters: list[Meter] = []
        self._shown: object = None
        self.clear()

    def clear(self, references: int = 1, mics: int = 1) -> None:
        self.meters = [
            Meter("Ref" if references == 1 else f"Ref {index + 1}", theme.REFERENCE)
            for index in range(references)
        ] + [Meter(f"Mic {mic}", theme.mic_colour(mic), mic) for mic in range(1, mics + 1)]
        self._channels = references, mics
        self._row_height = 20 if len(self.meters) <= 5 else 13
        self._shown = None
        self.setFixedHeight(len(self.meters) * self._row_height + SCALE_HEIGHT)
        self.update()

    def show_levels(self, snapshot: Snapshot, clips: Mapping[int | None, int]) -> None:
        """`clips` counts each microphone's spells of clipping, those between two frames too."""
        references = len(snapshot.reference_db)
        if (references, len(snapshot.mics)) != self._channels:
            self.clear(references, len(snapshot.mics))
        if (snapshot.reference_db, snapshot.mics) == self._shown:
            return
        self._shown = (snapshot.reference_db, snapshot.mics)
        time_s = snapshot.frames / snapshot.samplerate
        for meter, level_db, peak_db in zip(
            self.meters, snapshot.reference_db, snapshot.reference_peak_db, strict=False
        ):
            meter.read(time_s, level_db, peak_db, peak_db >= FULL_SCALE_DB)
        for meter, mic in zip(self.meters[references:], snapshot.mics, strict=True):
            seen, meter.clips_seen = meter.clips_seen, clips[meter.mic]
            meter.read(time_s, mic.level_db, mic.peak_db, mic.clipping or meter.clips_seen > seen)
            meter.residual_db = mic.residual_db
        self.update()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        assert event is not None
        row = event.y() // self._row_height
        if row < len(self.meters):
            self.meters[row].clipped = False
            self.update()
            if self.meters[row].mic is not None:
                self.mic_chosen.emit(self.meters[row].mic)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            painter.setFont(theme.font(11))
            for row, meter in enumerate(self.meters):
                self._paint_meter(painter, meter, row * self._row_height)
            painter.setFont(theme.font(9))
            painter.setPen(QColor(theme.MUTED))
            for tick in TICKS_DB:
                place = QRectF(self._x(tick) - 15, self.height() - SCALE_HEIGHT, 30, SCALE_HEIGHT)
                painter.drawText(place, Qt.AlignmentFlag.AlignCenter, str(tick))

    def _x(self, level_db: float) -> float:
        length = self.width() - NAME_WIDTH - VALUE_WIDTH - LIGHT_WIDTH - 4
        return NAME_WIDTH + length * min(max(1 - level_db / FLOOR_DB, 0), 1)

    def _paint_meter(self, painter: QPainter, meter: Meter, top: int) -> None:
        height = self._row_height

        def bar(left: float, right: float, colour: QColor) -> None:
            painter.fillRect(QRectF(left, top + height * 0.2, right - left, height * 0.6), colour)

        bar(NAME_WIDTH, self._x(0), QColor(theme.PLOT))
        bar(NAME_WIDTH, self._x(meter.level_db), theme.faded(meter.colour, 0.5))
        bright_db = meter.level_db if meter.residual_db is None else meter.residual_db
        bar(NAME_WIDTH, self._x(bright_db), QColor(meter.colour))
        for tick in TICKS_DB[:-1]:
            bar(self._x(tick), self._x(tick) + 1, QColor(theme.CARD))
        if meter.held_db > FLOOR_DB:
            bar(self._x(meter.held_db) - 2, self._x(meter.held_db), QColor(theme.TEXT))
        light = QColor(theme.ALARM if meter.clipped else theme.LINE)
        bar(self.width() - LIGHT_WIDTH, self.width(), light)

        painter.setPen(QColor(theme.TEXT))
        painter.drawText(
            QRectF(0, top, NAME_WIDTH, height), Qt.AlignmentFlag.AlignVCenter, meter.name
        )
        painter.setPen(QColor(theme.MUTED))
        painter.drawText(
            QRectF(self._x(0), top, VALUE_WIDTH + 4, height),
            Qt.AlignmentFlag.AlignCenter,
            f"{meter.level_db:.0f}" if meter.level_db > SILENCE_DB else "-∞",
        )
