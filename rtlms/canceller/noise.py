"""The background noise N: the error's mean where it is near its recent minimum, and little echo is.

The minimum is that of minimum statistics (Martin, 2001).
"""

from rtlms.arrays import Floats
from rtlms.canceller.sizes import HOP
from rtlms.canceller.state import (
    ERROR,
    ERROR_SLOW,
    FLOOR,
    MIC,
    NOISE,
    RESIDUAL,
    TINY,
    Record,
    around,
)
from rtlms.dsp.jit import kernel

#: The minimum is that of so many stretches, each so long, of the error averaged over so long.
STRETCHES, STRETCH, SLOW_RATE = 5, HOP.count(0.4), HOP.rate(0.083)
#: The first hops' averages are too rough for a minimum. The noise is known after so many.
ROUGH, SETTLED = HOP.count(0.05), HOP.count(0.2)
#: Noise lies within the first factor of the minimum, and its mean within the second. That is
#: usually the third.
NEAR_MINIMUM, MOST_BIAS, USUAL_BIAS = 4.0, 3.0, 1.8
MEAN_RATE = HOP.rate(0.33)
#: A minimum that has risen is followed this fast, and that fast while someone talks.
RISE, TALK_RISE = HOP.slew(db_per_s=9), HOP.slew(db_per_s=0.9)
#: The noise that follows digital silence starts this far below the minimum.
FAINTEST = 1e-3


@kernel(inline=True, reorder=True)
def track_noise(minima: Floats, s: Floats, now: Record) -> None:
    """`minima` is (STRETCHES, bins). A wrong estimate can add to the error, and is no noise."""
    now.noise_hops += 1
    age = int(now.noise_hops)
    rate, stretch = max(1 / age, SLOW_RATE), age // STRETCH % STRETCHES
    mean_rate = max(MEAN_RATE * (1 - now.talk), 1 / age)
    rise = RISE + now.talk * (TALK_RISE - RISE)
    for k in range(s.shape[1]):
        power = min(around(s, ERROR, k), 2 * around(s, MIC, k))
        s[ERROR_SLOW, k] = slow = s[ERROR_SLOW, k] + rate * (power - s[ERROR_SLOW, k])
        fresh = age <= ROUGH or age % STRETCH == 0
        minima[stretch, k] = least = slow if fresh else min(minima[stretch, k], slow)
        for other in range(STRETCHES):
            least = min(least, minima[other, k])
        noise = s[NOISE, k]
        if slow < NEAR_MINIMUM * least:
            share = noise / (noise + 2 * s[RESIDUAL, k] + TINY)
            noise += mean_rate * share * (min(s[ERROR, k], NEAR_MINIMUM * noise) - noise)
        lowest = least if age < SETTLED else min(least, max(rise * noise, FAINTEST * least))
        s[NOISE, k] = min(max(noise, lowest), MOST_BIAS * least)
        s[FLOOR, k] = max(s[NOISE, k], USUAL_BIAS * least)
