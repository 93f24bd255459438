"""Strips of a page that share one time axis. They stretch to its width, and their text does not."""

import io
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from rtlms.analysis.spectrogram import mel
from rtlms.arrays import Floats
from rtlms.reports.html import Html, data_address, tag
from rtlms.reports.wording import clock, hz_tick

#: Drawings are this many units wide and high, whatever size they are shown at.
_UNITS = 1000
_TIME_STEPS_S = (
    0.1,
    0.2,
    0.5,
    1,
    2,
    5,
    10,
    15,
    30,
    60,
    120,
    300,
    600,
    900,
    1800,
    3600,
    7200,
    21600,
)
_TICKS = 8
#: From silence to the loudest, growing evenly in lightness.
_SHADES = (10, 8, 28), (68, 22, 112), (166, 50, 118), (244, 118, 84), (253, 240, 180)
_HZ_TICKS = 250, 1000, 3000, 8000, 20000


class Curve(NamedTuple):
    name: str
    colour: str
    values: Floats  # NaN where unknown
    shift_s: float = 0.0


class Axis:
    def __init__(self, start_s: float, end_s: float) -> None:
        self.start_s, self.end_s = start_s, end_s
        length = end_s - start_s
        days = 86400 * math.ceil(length / _TICKS / 86400)
        step = next((each for each in _TIME_STEPS_S if length / each <= _TICKS), days)
        self._decimals = int(step < 1)
        self._ticks = [n * step for n in range(math.ceil(start_s / step), int(end_s / step) + 1)]

    def percent(self, time_s: float) -> float:
        return 100 * (time_s - self.start_s) / (self.end_s - self.start_s)

    def scale(self) -> Html:
        labels = (
            tag("span", clock(each, self._decimals), style=f"left:{self.percent(each):.2f}%")
            for each in self._ticks
            if self.percent(each) < 97
        )
        return _lane("", tag("div", *labels, css="times"))

    def bars(self, name: str, colour: str, spans: Iterable[tuple[float, float, str]]) -> Html:
        """Each span has a start, an end, and a text that shows when it is pointed at."""
        bars = (
            tag(
                "div",
                css="span",
                style=f"{self._place(start_s, end_s)};background:{colour}",
                title=text,
            )
            for start_s, end_s, text in spans
        )
        return _lane(name, tag("div", *bars, css="bars"))

    def marks(self, name: str, marks: Iterable[tuple[float, str, str]]) -> Html:
        """Each mark has a time, a letter and a text."""
        pins = (
            tag("strong", letter, style=f"left:{self.percent(time_s):.2f}%", title=text)
            for time_s, letter, text in marks
        )
        return _lane(name, tag("div", *pins, css="bars marks"))

    def curves(
        self,
        title: str,
        time_s: Floats,
        curves: Sequence[Curve],
        limits: tuple[float, float],
        shaded: Iterable[tuple[float, float, str]] = (),
        low: bool = False,
    ) -> Html:
        """`shaded` spans have a colour each. A `low` lane takes less height."""
        ticks = _round_ticks(*limits, 3 if low else 4)
        heights = [(limits[1] - each) / (limits[1] - limits[0]) for each in ticks]
        grid = [f"M0 {_UNITS * each:.0f}H{_UNITS}" for each in heights]
        grid += [f"M{_UNITS * self.percent(each) / 100:.1f} 0V{_UNITS}" for each in self._ticks]
        paths = [tag("path", d="".join(grid), stroke="#e3e7ec")]
        paths += [tag("path", d=self._path(time_s, c, limits), stroke=c.colour) for c in curves]
        drawing = tag("svg", *paths, viewBox=f"0 0 {_UNITS} {_UNITS}", preserveAspectRatio="none")
        shades = (
            tag("div", css="span", style=f"{self._place(a, b)};background:{c}")
            for a, b, c in shaded
        )
        named = [each for each in curves if each.name]
        keys = (tag("span", c.name, css="key", style=f"border-color:{c.colour}") for c in named)
        labels = _labels(zip((f"{each:g}" for each in ticks), heights, strict=True))
        plot = tag("div", *shades, drawing, *labels, css="plot" + " low" * low)
        return _lane("", tag("div", tag("div", title, *keys, css="title"), plot))

    def spectrogram(
        self, title: str, levels: Floats, span_s: tuple[float, float], samplerate: int
    ) -> Html:
        """`levels` are (mel bands, columns), from 0 for silence to 1."""
        stops = np.linspace(0, 1, len(_SHADES))
        palette = np.array(
            [np.interp(np.linspace(0, 1, 256), stops, c) for c in zip(*_SHADES, strict=True)]
        )
        pixels = palette.T.astype(np.uint8)[(255 * levels[::-1].clip(0, 1)).astype(np.uint8)]
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=70)
        address = data_address("image/jpeg", file.getvalue())
        image = tag("img", src=address, alt=f"Spectrogram: {title}", style=self._place(*span_s))
        labels = _labels(
            (hz_tick(hz), float(1 - mel(hz) / mel(samplerate / 2)))
            for hz in _HZ_TICKS
            if hz < 0.45 * samplerate
        )
        plot = tag("div", tag("div", image, css="dark"), *labels, css="plot")
        return _lane("", tag("div", tag("div", title, css="title"), plot))

    def _place(self, start_s: float, end_s: float) -> str:
        left, right = self.percent(start_s), self.percent(end_s)
        return f"left:{left:.2f}%;width:{right - left:.2f}%"

    def _path(self, time_s: Floats, curve: Curve, limits: tuple[float, float]) -> str:
        x = _UNITS * (time_s + curve.shift_s - self.start_s) / (self.end_s - self.start_s)
        y = _UNITS * ((limits[1] - curve.values) / (limits[1] - limits[0])).clip(0, 1)
        known = np.isfinite(y)
        moves = np.where(np.r_[False, known[:-1]], "L", "M")
        points = zip(moves[known].tolist(), x[known].tolist(), y[known].tolist(), strict=True)
        return "".join(f"{move}{a:.1f} {b:.0f}" + "h0" * (move == "M") for move, a, b in points)


def _lane(name: str, content: Html) -> Html:
    return tag("div", tag("span", name), content, css="lane" + " named" * bool(name))


def _labels(labels: Iterable[tuple[str, float]]) -> list[Html]:
    return [tag("small", text, style=f"top:{100 * height:.1f}%") for text, height in labels]


def _round_ticks(low: float, high: float, most: int) -> list[float]:
    unit = 10 ** math.floor(math.log10((high - low) / most))
    step = next(unit * each for each in (1, 2, 5, 10) if (high - low) / (unit * each) <= most + 0.5)
    return [round(n * step, 6) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
