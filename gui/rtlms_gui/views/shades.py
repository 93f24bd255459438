"""The colours in which pictures show levels."""

import numpy as np
import pyqtgraph as pg

_COLOURS = pg.colormap.get("inferno")
#: Red, green and blue for each of 256 shades, the faintest first.
SHADES = _COLOURS.getLookupTable(nPts=256)
LEGEND_STEPS = 5


def shade_legend(top_db: float, depth_db: float) -> list[tuple[str, str]]:
    return [
        (f"{top_db - depth_db * share:z.0f} dB", _COLOURS.map(1 - share, "qcolor").name())
        for share in np.linspace(0, 0.8, LEGEND_STEPS)
    ]
