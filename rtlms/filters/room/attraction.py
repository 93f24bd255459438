"""The group attractor, whose strength the data decides.

As in GRZA, its pull weakens as a group grows, but a group is measured against the quietest ones in
units of its own variance, not against a fixed `eps`. The pull is only as strong as the updates of
the quiet groups lead towards zero: they do where the groups hold noise, and not in a dense room.
"""

import math

from rtlms.arrays import Floats
from rtlms.filters.jit import kernel
from rtlms.filters.room.trend import ALONG, LEVEL, TINY

#: Groups within this factor of the one at this quantile may be zero.
GATE, QUIET_QUANTILE = 3.0, 0.1
#: Standard deviations of the evidence that are put down to chance, and how it fades in an epoch.
SIGMAS, MEMORY = 0.75, 0.7
#: A quiet group shrinks by up to this multiple of the share that the epoch taught, and this share.
STRENGTH, MAX_SHRINK = 2.5, 0.5


@kernel(reorder=True, allocates=False)
def _attract(
    w: Floats,
    means: Floats,
    rate: Floats,
    gate: float,
    boldness: float,
    evidence: Floats,
    variance: Floats,
) -> float:
    pull, expected, chance = MEMORY * evidence[0], MEMORY * evidence[1], MEMORY**2 * evidence[2]
    for j in range(len(w)):
        inverse = 1 / (variance[j] + TINY)
        doubt = 1 / (1 + (means[LEVEL, j] * inverse / gate) ** 2)
        along = doubt * inverse * means[ALONG, j]
        pull, chance = pull - along, chance + along * along
        expected += doubt * doubt * inverse * rate[j] * means[LEVEL, j]
        means[ALONG, j] = doubt
    evidence[0], evidence[1], evidence[2] = pull, expected, chance
    strength, most = min((pull - SIGMAS * math.sqrt(chance)) / (expected + TINY), 1.0), 0.0
    for j in range(len(w) if strength > 0 else 0):
        shrink = min(boldness * strength * means[ALONG, j] * rate[j], MAX_SHRINK)
        variance[j] *= 1 - shrink
        most = max(most, shrink)
        for k in range(w.shape[1]):
            w[j, k] *= 1 - shrink
    return most


def attract(
    w: Floats, means: Floats, rate: Floats, efficiency: float, evidence: Floats, variance: Floats
) -> float:
    """Shrink groups of `w`, and their variances with them. Return the largest share taken.

    `evidence` is three running sums, which start at zero. `means[ALONG]` is overwritten.
    """
    used = variance > 0
    contrast = means[LEVEL, used] / variance[used]
    contrast.partition(rank := int(QUIET_QUANTILE * len(contrast)))
    return _attract(
        w, means, rate, GATE * contrast[rank] + TINY, STRENGTH * efficiency, evidence, variance
    )
