"""The example agent's own canceller: `python agent_canceller.py REFERENCE MIC OUTPUT`.

It is a Wiener filter behind a fixed delay, calibrated once on the agent's greeting. Like many in
applications, it has no way to follow a delay that changes.
"""

import sys

import numpy as np
import soundfile
from scipy.linalg import solve_toeplitz
from scipy.signal import correlate, fftconvolve

#: In samples at 16 kHz. The greeting ends in a pause.
DELAY, TAPS, GREETING, LATENCY = 1200, 1600, 46_400, 160
GAIN = 0.7


def cancel(reference, mic):
    played = np.pad(reference, (DELAY, 0))
    own, cross = (
        correlate(each[:GREETING], played[:GREETING])[GREETING - 1 :][:TAPS]
        for each in (played, mic)
    )
    echo = fftconvolve(played, solve_toeplitz(own, cross))[: len(mic)]
    return GAIN * np.pad(mic - echo, (LATENCY, 0))[: len(mic)]


if __name__ == "__main__":
    (reference, rate), (mic, _) = map(soundfile.read, sys.argv[1:3])
    soundfile.write(sys.argv[3], cancel(reference, mic), rate)
