"""Axes whose ticks fall on round values and carry their unit."""

import math

import pyqtgraph as pg

from rtlms.analysis.octaves import NOMINAL_HZ
from rtlms.analysis.spectrogram import hertz, mel
from rtlms.reports.wording import clock
from rtlms_gui import theme

Ticks = list[tuple[float, list[float]]]

#: Half a label's height, which must fit beyond an upright axis's outer ticks.
LABEL_PIXELS = 8
ROUND_SECONDS = (15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600)


def hertz_text(hz: float) -> str:
    return f"{hz / 1000:g} kHz" if hz >= 1000 else f"{hz:g} Hz"


class Axis(pg.AxisItem):  # type: ignore[misc]
    """A linear axis with a grid. With no unit, not even "", it shows the grid alone."""

    def __init__(self, unit: str | None, side: str = "bottom") -> None:
        super().__init__(side, pen=theme.LINE, textPen=theme.MUTED, tickPen=theme.FAINT)
        self.unit = unit or ""
        self.setStyle(tickFont=theme.font(10), showValues=unit is not None, tickAlpha=70)
        self.enableAutoSIPrefix(False)
        self.setGrid(255)

    def round_step(self, least: float) -> float:
        decade = 10.0 ** math.floor(math.log10(least))
        return next(step * decade for step in (1, 2, 5, 10) if step * decade >= least)

    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        if low == high or size <= 0:
            return []
        pixels = 60 if self.orientation == "bottom" else 16
        return [(self.round_step(abs(high - low) * pixels / size), 0)]

    def tickValues(self, low: float, high: float, size: float) -> Ticks:
        """An upright axis whose usual step leaves it one number, or none, gets a less round one."""
        ticks: Ticks = super().tickValues(low, high, size)
        if self.orientation == "bottom" or not ticks or size < 4 * LABEL_PIXELS:
            return ticks
        (low, high), (step, usual) = sorted((low, high)), ticks[0]
        room = LABEL_PIXELS * (high - low) / size
        if sum(low + room <= each <= high - room for each in usual) > 1:
            return ticks
        step = self.round_step((high - low - 2 * room) / 8)
        first, last = math.ceil((low + room) / step), math.floor((high - room) / step)
        stride = max(min(math.ceil(2 * room / step), last - first), 1)
        return [(step, [step * each for each in range(last, first - 1, -stride)])]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [f"{round(value / spacing) * spacing + 0:g} {self.unit}".strip() for value in values]


class ClockAxis(Axis):
    """Seconds, as minutes and seconds."""

    def round_step(self, least: float) -> float:
        if 10 < least <= ROUND_SECONDS[-1]:
            return next(step for step in ROUND_SECONDS if step >= least)
        return super().round_step(least)

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        decimals = max(0, math.ceil(-math.log10(spacing) - 1e-9))
        return [clock(value, decimals) if value >= 0 else "" for value in values]


class PhaseAxis(Axis):
    """Degrees, in eighths, quarters or halves of a turn."""

    def round_step(self, least: float) -> float:
        return next((step for step in (45, 90) if least <= step / 1.3), 180)


class FrequencyAxis(Axis):
    """log10 of Hz, with a grid line at each whole multiple of a decade."""

    def tickValues(self, low: float, high: float, size: float) -> Ticks:
        if high - low < 0.7:
            step = self.round_step((10**high - 10**low) / 6)
            multiples = range(max(math.ceil(10**low / step), 1), math.floor(10**high / step) + 1)
            return [(0, [math.log10(multiple * step) for multiple in multiples])]
        decades = range(math.floor(low), math.ceil(high))
        ticks = [decade + math.log10(digit) for decade in decades for digit in range(1, 10)]
        return [(1, [tick for tick in ticks if low <= tick <= high])]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        def text(hz: float) -> str:
            if spacing and f"{hz:e}"[0] not in "125":
                return ""
            return hertz_text(hz)

        return [text(round(10**value, 3)) for value in values]


class OctaveAxis(Axis):
    """Each of the room's octaves at its number."""

    def __init__(self, unit: str) -> None:
        super().__init__(unit)
        self.setGrid(False)

    def tickValues(self, low: float, high: float, size: float) -> Ticks:
        return [(1, [*range(len(NOMINAL_HZ))])]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [hertz_text(hz) for hz in NOMINAL_HZ]


class MelAxis(Axis):
    """Mels, with ticks at round frequencies as far as they have room."""

    #: In the order in which they are given room.
    HZ = (1000, 4000, 200, 16_000, 2000, 500, 8000, 100)

    def tickValues(self, low: float, high: float, size: float) -> Ticks:
        pixel, ticks = (high - low) / max(size, 1), list[float]()
        for tick in (float(mel(hz)) for hz in self.HZ):
            inside = low + 5 * pixel < tick < high - 5 * pixel
            if inside and all(abs(tick - other) > 15 * pixel for other in ticks):
                ticks.append(tick)
        return [(1, ticks)]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [hertz_text(round(float(hertz(value)))) for value in values]


class NameAxis(Axis):
    """A name for each unit of height, from the bottom."""

    def __init__(self) -> None:
        super().__init__("", "left")
        self.names: list[str] = []
        self.setGrid(False)
        self.setStyle(tickLength=0)

    def tickValues(self, low: float, high: float, size: float) -> Ticks:
        return [(1, [index + 0.55 for index in range(len(self.names))])]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return self.names


class DecadeAxis(Axis):
    """log10 of a value that spans many decades."""

    def round_step(self, least: float) -> float:
        return math.ceil(least)

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [f"{10**value:g}" if -3 < value < 3 else f"1e{value:.0f}" for value in values]
