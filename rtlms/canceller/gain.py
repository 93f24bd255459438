"""The gain at each frequency, and the noise that fills in for what it takes:

    G = (S + N) / (S + N + caution R)        out = G E + sqrt((1 - G²) N) white

S is the talker's power, by the decision-directed estimate. With no echo left G is 1.
"""

import math

from rtlms.arrays import Floats, Spectrum
from rtlms.canceller.state import (
    ENVELOPE,
    ERROR,
    ERROR_SLOW,
    GAIN,
    KEPT,
    NOISE,
    RESIDUAL,
    TINY,
    Record,
    around,
)
from rtlms.dsp.jit import kernel

#: The caution while nobody talks, and under a talker, who masks much of what is left.
CAUTION, TALK_CAUTION = 200.0, 0.04
#: The share of S that is the last hop's output.
MEMORY = 0.988
#: The amplitude of the noise that fills in, against the real one's. It is never louder than so many
#: times the error has lately been.
COMFORT, MOST_COMFORT = 0.9, 2.0
#: A gain above this is 1.
WHOLE = 0.9999


@kernel(inline=True, reorder=True)
def suppress(
    mic: Spectrum, error: Spectrum, white: Spectrum, removed: Spectrum, s: Floats, now: Record
) -> None:
    """Set `removed` to the microphone less the output."""
    caution = CAUTION * (TALK_CAUTION / CAUTION) ** now.talk
    gust = now.gust + now.talk * (1 - now.gust)
    for k in range(len(mic)):
        echo = caution * (gust * s[RESIDUAL, k] + now.leak * s[ENVELOPE, k])
        wanted = MEMORY * s[KEPT, k] + (1 - MEMORY) * max(s[ERROR, k] - echo, 0.0) + s[NOISE, k]
        s[GAIN, k] = gain = (1 - now.blind) * (wanted + TINY) / (wanted + echo + TINY)
        s[KEPT, k] = gain * gain * s[ERROR, k]
    for k in range(len(mic)):
        gain = around(s, GAIN, k)
        gain = 1.0 if gain > WHOLE else gain
        noise = min(s[NOISE, k], MOST_COMFORT * s[ERROR_SLOW, k])
        removed[k] = (
            mic[k] - gain * error[k] - COMFORT * math.sqrt((1 - gain**2) * noise) * white[k]
        )
