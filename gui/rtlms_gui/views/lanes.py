"""Strips over the timeline that say who is sounding, and where the user's canceller fails."""

import numpy as np
import pyqtgraph as pg
from PyQt5.QtCore import QRectF
from PyQt5.QtGui import QColor

from rtlms.arrays import Floats
from rtlms.settings import INTERVAL_S
from rtlms.snapshot import Processed
from rtlms_gui import theme
from rtlms_gui.model.history import FIELDS, SOUNDINGS
from rtlms_gui.views.axes import NameAxis
from rtlms_gui.views.plot import MARGINS, Plot

#: From the top. The last two belong to a processed signal.
LANES = {"Echo": theme.SHADE, "Near": theme.WARNING, "Leak": theme.ALARM, "Cut": theme.PROCESSED}
LANE_PIXELS, GAP_PIXELS = 12, 2
SOUNDING_WORDS = {"nobody": "silence", "echo": "echo", "near": "near end", "both": "double talk"}


class Lanes(Plot):
    """A pixel that spans many intervals is as bright as the share of them that count."""

    def __init__(self) -> None:
        self._names = NameAxis()
        super().__init__("", left=self._names)
        self.item.layout.setContentsMargins(MARGINS[0], 2, MARGINS[2], 0)
        self.item.hideAxis("bottom")
        self.image = self.add(pg.ImageItem(axisOrder="row-major"))
        #: For each lane by its name, the share at each pixel.
        self.shares: dict[str, Floats] = {}
        self.draw(np.empty((len(FIELDS), 0)), None)

    def draw(self, rows: Floats, processed: Processed | None) -> None:
        """`rows` is a microphone's table."""
        edges = np.linspace(*self.x_span, self.pixels + 1)
        first, last = np.searchsorted(rows[0], (edges[0], edges[-1] + INTERVAL_S))
        ends_s, kinds = rows[0, first:last], rows[FIELDS.index("sounding"), first:last]
        stretches = {
            name: np.column_stack([ends_s - INTERVAL_S, ends_s])[
                (kinds == SOUNDINGS.index(alone)) | (kinds == SOUNDINGS.index("both"))
            ]
            for name, alone in (("Echo", "echo"), ("Near", "near"))
        }
        self.shares = {name: _covered(each, edges) for name, each in stretches.items()}
        if processed:
            for name, faults in (("Leak", processed.leaks), ("Cut", processed.cuts)):
                times = np.array([(each.start_s, each.end_s) for each in faults])
                # A fault shows in full, however short it is.
                self.shares[name] = np.ceil(_covered(times, edges))
        count = len(self.shares)
        picture = np.zeros((count, LANE_PIXELS // GAP_PIXELS, self.pixels, 4), np.uint8)
        for lane, (name, share) in zip(picture[::-1], self.shares.items(), strict=True):
            lane[1:, :, :3], lane[1:, :, 3] = QColor(LANES[name]).getRgb()[:3], 20 + 235 * share
        self.image.setImage(picture.reshape(-1, self.pixels, 4), levels=None, autoLevels=False)
        self.image.setRect(QRectF(edges[0], 0, edges[-1] - edges[0], count))
        if self._names.names != (names := [*self.shares][::-1]):
            self._names.names = names
            self.follow(y=(0, count))
            self.widget.setFixedHeight(count * LANE_PIXELS + 4)


def _covered(stretches: Floats, edges: Floats) -> Floats:
    """The share of the time between each two edges that lies in these (start, end) in order."""
    if not len(stretches):
        return np.zeros(len(edges) - 1)
    total = np.cumsum(lengths := stretches[:, 1] - stretches[:, 0])
    times = np.maximum.accumulate(stretches.ravel())
    so_far = np.interp(edges, times, np.column_stack([total - lengths, total]).ravel())
    return np.clip(np.diff(so_far) / np.diff(edges), 0, 1)
