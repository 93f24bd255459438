"""Two trained models that judge a canceller's output at 16 kHz: AECMOS, and Silero's detector."""

import logging
from functools import cache
from importlib import resources
from itertools import groupby

import numpy as np
from pipecat.audio.vad.silero import SileroOnnxModel
from speechmos import aecmos

RATE = 16_000
#: AECMOS takes under 20 s, and Silero frames of 32 ms.
MOS_FRAMES, VOICE_FRAME = 20 * RATE - 1, 512
#: Silero's own threshold for a frame; and Pipecat's, with the frames that start a turn there.
VOICED, TURN, TURN_FRAMES = 0.5, 0.7, 6


def mos(reference, mic, output, double_talk):
    """The echo score and the degradation score of the last 20 s, from 1 to 5."""
    logging.getLogger().setLevel(logging.ERROR)
    signals = (np.clip(each[-MOS_FRAMES:], -1, 1) for each in (reference, mic, output))
    sample = dict(zip(("lpb", "mic", "enh"), signals, strict=True))
    scores = aecmos.run(sample, RATE, "dt" if double_talk else "st")
    return scores["echo_mos"], scores["deg_mos"]


@cache
def _silero():
    return SileroOnnxModel(str(resources.files("pipecat.audio.vad.data") / "silero_vad.onnx"))


def voice(output):
    """The frames that are taken for a voice, how often such frames begin, and the turns."""
    model = _silero()
    model.reset_states()
    frames = output[: len(output) // VOICE_FRAME * VOICE_FRAME].reshape(-1, VOICE_FRAME)
    odds = np.array([model(frame.astype(np.float32), RATE).item() for frame in frames])
    voiced, sure = (
        [len(list(run)) for above, run in groupby(odds > least) if above]
        for least in (VOICED, TURN)
    )
    return np.array([sum(voiced), len(voiced), sum(run >= TURN_FRAMES for run in sure)])
