"""Axes whose ticks fall on round values and carry their unit."""

import math

import pyqtgraph as pg

from rtlms.reports.wording import clock
from rtlms_gui import theme

Ticks = list[tuple[float, list[float]]]

ROUND_SECONDS = (15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600)


class Axis(pg.AxisItem):  # type: ignore[misc]
    """A linear axis with a grid. With no unit, not even "", it shows the grid alone."""

    def __init__(self, unit: str | None, side: str = "bottom") -> None:
        super().__init__(side, pen=theme.LINE, textPen=theme.MUTED, tickPen=theme.FAINT)
        self.unit = unit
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
    """Degrees, in quarter or half turns."""

    def round_step(self, least: float) -> float:
        return 90 if least <= 90 else 180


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
            return f"{hz / 1000:g} kHz" if hz >= 1000 else f"{hz:g} Hz"

        return [text(round(10**value, 3)) for value in values]


class DecadeAxis(Axis):
    """log10 of a value that spans many decades."""

    def round_step(self, least: float) -> float:
        return math.ceil(least)

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [f"{10**value:g}" if -3 < value < 3 else f"1e{value:.0f}" for value in values]
